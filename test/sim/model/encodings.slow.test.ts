import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, describe, expect, it } from "vitest";
import { ROOT, Site } from "../../support/host.ts";
import { armUrdf, boxObj, boxStl, boxTextStl } from "../../support/models.ts";

const site = await Site.start();
const agent = await site.agent("reader");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const latin1 = (text) => Buffer.from(text, "latin1");
/** As Windows PowerShell's `>` saves it. */
const utf16 = (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
const UTF16 = [
  ["little-endian", utf16],
  ["big-endian", (text) => utf16(text).swap16()],
];
const ACCENTED = armUrdf().replaceAll('"elbow"', '"coudé"');
const SIZE = [0.1, 0.2, 0.3];
const BOX = '{"id": "box", "size": [0.1, 0.1, 0.1]}';
const withMesh = (file) =>
  `<robot name="r"><link name="a"><collision><geometry><mesh filename="${file}"/></geometry></collision></link></robot>`;
const launched = async (path, content) => (await agent.launch(site.write(path, content))).launched;
const refusal = async (path, content) => (await agent.refusal("launch", { world: site.write(path, content) })).message;

describe.each(UTF16)("UTF-16, %s, with a byte order mark", (name, encode) => {
  it("is read as a URDF, an MJCF and its include, a mesh and a world", async () => {
    expect((await launched(`${name}.urdf`, encode(ACCENTED))).robots[0].joints).toHaveProperty(["coudé"]);
    site.write(
      `${name}-part.xml`,
      encode('<mujoco><worldbody><body name="é"><geom size="1"/></body></worldbody></mujoco>'),
    );
    expect(
      (await launched(`${name}.xml`, encode(`<mujoco><include file="${name}-part.xml"/></mujoco>`))).objects[0].id,
    ).toBe("é");
    for (const mesh of [
      site.write(`${name}.obj`, encode(boxObj(SIZE))),
      site.write(`${name}.stl`, encode(boxTextStl(SIZE))),
    ])
      expect((await launched(`${mesh}.urdf`, withMesh(mesh))).objects[0].size).toEqual(SIZE);
    expect((await launched(`worlds/${name}.json`, encode('{"description": "pièce"}'))).about).toBe("pièce");
  });

  it("is read as a trials file and its program", async () => {
    site.write(`${name}.ts`, encode('params.word === "é"\n'));
    const trials = JSON.stringify({ world: "simulation/desk", trials: 1, path: `${name}.ts`, params: { word: "é" } });
    expect(
      await site.json("trials", join(site.project, site.write(`${name}.json`, encode(trials))), "--workers", "1"),
    ).toMatchObject({ successes: 1 });
  });
});

describe("text in Windows-1252 or ISO-8859-1", () => {
  it("is refused, by file and line, where it would corrupt a name", async () => {
    const declared = ACCENTED.replace('version="1.0"', 'version="1.0" encoding="ISO-8859-1"');
    const line = declared.split("\n").findIndex((text) => text.includes("coudé")) + 1;
    expect(await refusal("old.urdf", latin1(declared))).toMatch(
      new RegExp(`old.urdf, line ${line}: .*Save it as UTF-8`),
    );
    expect(await refusal("worlds/old.json", latin1('{"description":\n"pièce"}'))).toMatch(
      /old.json, line 2: .*Save it as UTF-8/,
    );
    const path = site.write("programs/old.ts", latin1('1;\n"é"'));
    expect((await agent.refusal("sim_trials", { world: "simulation/desk", trials: 1, path })).message).toMatch(
      /line 2: .*Save it as UTF-8/,
    );
  });

  it("does no harm in a model's comments", async () => {
    site.write("signed.obj", latin1(`# José\n${boxObj(SIZE)}`));
    expect((await launched("signed.urdf", latin1(`<!-- © José -->${withMesh("signed.obj")}`))).objects[0].size).toEqual(
      SIZE,
    );
  });
});

it("keeps a replacement character that a UTF-8 file really holds", async () => {
  expect((await launched("worlds/kept.json", `{"description": "\ufffd"}`)).about).toBe("\ufffd");
});

describe("a duplicate JSON key", () => {
  it.each([
    [`{"objects": [${BOX}],\n"objects": []}`, 'line 2: the key "objects" comes twice'],
    ['{"objects": [{"id": "a", "size": [1, 1, 1], "\\u0069d": "b"}]}', 'line 1: the key "id" comes twice'],
  ])("is named in a world (%#)", async (text, cause) => {
    expect(await refusal("worlds/twice.json", text)).toContain(`worlds/twice.json, ${cause}`);
  });

  it("is not reported across two objects, or inside a string", async () => {
    const text = `{"description": "\\"objects\\": {\\\\", "objects": [${BOX}, ${BOX.replace("box", "other").replace("}", ', "position": [1, 0, 0]}')}]}`;
    expect((await launched("worlds/once.json", text)).objects).toHaveLength(2);
  });

  it("is named in a profile", async () => {
    const profile = readFileSync(join(ROOT, "devices/koch/profile.json"), "utf8").replace(
      '"elbow_flex"',
      '"wrist_flex"',
    );
    const device = join(site.project, site.write("twice.json", profile));
    expect((await site.cli(["unit", "add", "arm", "--device", device, "--port", "tty"])).stderr).toContain(
      'the key "wrist_flex" comes twice',
    );
  });
});

describe("a path with accents", () => {
  it.each([
    ["NFC", "NFD"],
    ["NFD", "NFC"],
  ])("written as %s finds a file named as %s", async (written, stored) => {
    site.write(`${stored}/pièces/côté.stl`.normalize(stored), boxStl(SIZE));
    expect(
      (await launched(`${stored}/a.urdf`, withMesh("pièces/côté.stl".normalize(written)))).objects[0].size,
    ).toEqual(SIZE);
    site.write(`worlds/été${stored}.json`.normalize(stored), `{"objects": [${BOX}]}`);
    expect((await agent.launch(`été${stored}`.normalize(written))).launched.objects).toHaveLength(1);
  });
});
