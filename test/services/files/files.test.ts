import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join, normalize } from "node:path";
import * as fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { jsonOf, overHttp } from "../../support/clients.ts";
import { Site } from "../../support/host.ts";
import { asOwner } from "../../support/rig.ts";
import { grantFiles } from "./support.ts";

const SECRET = "the-combination";
const FILE_BYTES = 2_000_000;

// The home lies inside the project, where a grant's ** could reach it.
const site = new Site();
site.home = join(site.project, "state");
mkdirSync(site.home);
site.configure({ limits: { fileBytes: FILE_BYTES } });
await site.startHost();
afterAll(() => site.close());
const [writer, plain, broad] = [await site.agent("writer"), await site.agent("plain"), await site.agent("broad")];
await grantFiles(site, writer, "notes/**");
await grantFiles(site, broad, "**");

const at = (path) => join(site.project, path);
const write = (path, content, more) => writer.call("write_file", { path, content, ...more });
const read = (path, more) => writer.call("read_file", { path, ...more });

describe("reading and writing", () => {
  it("gives back any text in pages of any length, and writing it again changes no byte", async () => {
    const texts = fc.array(fc.constantFrom("\ufeff", "\r\n", "\n", "\r", "a", "é", "€", "🦾", "G1 X10 "), {
      maxLength: 25,
    });
    const roundTrip = async (parts, length) => {
      const bytes = Buffer.from(parts.join(""));
      site.write("notes/text.txt", bytes);
      let [content, page] = ["", { next: 0 }];
      while (page.next !== undefined) {
        page = await read("notes/text.txt", { offset: page.next, length });
        expect(Buffer.byteLength(page.content)).toBeLessThanOrEqual(length);
        content += page.content;
      }
      await write("notes/text.txt", content, { version: page.version });
      expect(readFileSync(at("notes/text.txt"))).toEqual(bytes);
    };
    await fc.assert(fc.property(texts, fc.integer({ min: 4, max: 30 }), roundTrip), { seed: 1, numRuns: 25 });
  });

  it("pages by whole lines, and holds one call to the limit", async () => {
    const path = site.write("notes/long.nc", "G1 X10 Y20\n".repeat(200_000));
    const first = await read(path);
    expect(first).toMatchObject({ bytes: 2_200_000, next: 15_994 });
    expect(await writer.refusal("read_file", { path, whole: true })).toMatchObject({ limit: "fileBytes" });
    expect((await writer.refusal("write_file", { path, content: "x".repeat(FILE_BYTES + 1) })).code).toBe("limit");
    const { version } = await write(path, "x".repeat(FILE_BYTES), { version: first.version });
    expect((await read(path, { whole: true })).version).toBe(version);
    expect((await writer.refusal("write_file", { path, content: "", version: first.version })).code).toBe(
      "wrong_state",
    );
  });

  it("takes bytes only as base64, and refuses what it would have to alter", async () => {
    const path = "notes/deep/er/mesh.bin";
    const content = Buffer.from([0xff, 0xfe, 0, 1]).toString("base64");
    await write(path, content, { encoding: "base64" });
    expect([...readFileSync(at(path))]).toEqual([0xff, 0xfe, 0, 1]);
    expect((await read(path, { encoding: "base64" })).content).toBe(content);
    expect((await writer.refusal("read_file", { path })).message).toContain("base64");
    for (const input of [{ content: "not base64!", encoding: "base64" }, { content: "\ud83e" }])
      expect((await writer.refusal("write_file", { path, ...input })).code).toBe("invalid_argument");
  });

  it("lets one of many writers of a version win, and loses no outside edit", async () => {
    const path = "notes/race.txt";
    const race = async (version, round) => {
      const posts = [0, 1, 2, 3, 4].map((n) => writer.post("write_file", { path, content: `${round}${n}`, version }));
      const answers = await Promise.all(posts);
      expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409, 409]);
      const winner = answers.findIndex(({ status }) => status === 200);
      expect(readFileSync(at(path), "utf8")).toBe(`${round}${winner}`);
      return answers[winner].body.version;
    };
    const version = await race(await race(null, "a"), "b");
    site.write(path, "me");
    expect((await writer.refusal("write_file", { path, content: "", version })).code).toBe("wrong_state");
    expect(readFileSync(at(path), "utf8")).toBe("me");
  });

  it("replaces a file whole, with its mode, and leaves nothing behind", async () => {
    const path = site.write(`notes/mode/${"n".repeat(250)}`, "old");
    for (const mode of [0o600, 0o777]) {
      chmodSync(at(path), mode);
      const before = statSync(at(path));
      await write(path, "new");
      expect(statSync(at(path)).mode).toBe(before.mode);
      expect(statSync(at(path)).ino).not.toBe(before.ino);
    }
    expect(readdirSync(at("notes/mode"))).toHaveLength(1);
  });

  it("explains a path that cannot be a file", async () => {
    site.write("notes/odd/file", "");
    execFileSync("mkfifo", [at("notes/odd/pipe")]);
    for (const path of [
      "",
      "notes/odd",
      "notes/new/",
      "notes/odd/pipe",
      "notes/odd/file/x",
      "notes/a\0b",
      `notes/${"n".repeat(300)}`,
    ]) {
      const { code, message } = await writer.refusal("write_file", { path, content: "" });
      expect([code, message.includes(site.folder)], path).toEqual(["invalid_argument", false]);
      expect((await writer.refusal("read_file", { path })).status).toBeLessThan(500);
    }
  });

  it("journals a write by its grant and its hash, and not its text", async () => {
    await write("notes/journaled.txt", "for no other eyes");
    const entry = JSON.stringify((await site.journal()).at(-1));
    expect(entry).toMatch(/"grant":"grant_.*notes\/journaled.txt.*contentSha256/);
    expect(entry).not.toContain("other eyes");
  });
});

describe("a grant", () => {
  const outside = join(site.folder, "outside");
  mkdirSync(outside);
  writeFileSync(join(outside, "key.txt"), SECRET);
  for (const path of [
    "vault/key.txt",
    "vault/twin.txt",
    "notes/.env",
    "notes/.git/config",
    "programs/.env",
    "Notes/key.txt",
  ])
    if (path !== "Notes/key.txt" || !existsSync(at("Notes"))) site.write(path, SECRET);
  site.write("vault/keys.json", JSON.stringify({ [SECRET]: 1 }));
  site.write("notes/own.txt", "mine");
  site.write("worlds/empty.json", "{}");
  const links = {
    "notes/out": outside,
    "notes/in": at("vault"),
    "notes/home": site.home,
    "notes/up": site.project,
    "notes/key": at("vault/key.txt"),
    "notes/hidden": at("notes/.env"),
    "notes/dangling": join(outside, "new.txt"),
    "notes/dangling-in": at("vault/new"),
    "notes/loop": at("notes/loop"),
    "notes/alias": at("notes/own.txt"),
    "programs/key.ts": at("vault/key.txt"),
    "worlds/keys.json": at("vault/keys.json"),
  };
  for (const [path, target] of Object.entries(links)) symlinkSync(target, at(path));
  linkSync(at("vault/twin.txt"), at("notes/twin.txt"));

  const guarded = () =>
    [outside, at("vault"), at("notes/.git")].flatMap((folder) =>
      readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]),
    );

  it("is needed to write anywhere, and to read outside programs/ and worlds/", async () => {
    const path = site.write("programs/free.ts", "1");
    const client = await overHttp("2.x", site.info.hostUrl, plain.credential);
    const offered = async () => (await client.listTools()).tools.some(({ name }) => name === "write_file");
    expect((await jsonOf(client, "read_file", { path })).content).toBe("1");
    expect((await jsonOf(client, "read_file", { path: "notes/own.txt" })).error).toMatchObject({ verb: "read" });
    expect((await jsonOf(client, "write_file", { path, content: "2" })).error).toMatchObject({ verb: "write" });
    expect(await offered()).toBe(false);
    const { id } = await grantFiles(site, plain, "programs/*.ts", ["write"]);
    expect(await offered()).toBe(true);
    await jsonOf(client, "write_file", { path, content: "3" });
    await asOwner(site, (owner) => owner.revokeGrant(id));
    await jsonOf(client, "write_file", { path, content: "4" });
    expect(readFileSync(at(path), "utf8")).toBe("3");
    await client.close();
  });

  it("cannot be escaped by a link, dots or letter case, and no refusal reveals what is there", async () => {
    const before = guarded();
    const folders = [
      "notes/out",
      "notes/in",
      "notes/home",
      "notes/up/vault",
      "notes/dangling-in",
      "notes/loop",
      "notes/../vault",
      "../outside",
      outside,
      "Notes",
      "notes/.git",
      "state",
    ];
    const alone = [
      "notes/key",
      "notes/hidden",
      "notes/dangling",
      "notes/twin.txt",
      "notes/.env",
      "programs/.env",
      "programs/key.ts",
    ];
    for (const [tool, more] of [
      ["read_file"],
      ["write_file", { content: "x" }],
      ["write_file", { content: "x", version: null }],
    ]) {
      const answerTo = async (path) => {
        const { code, message } = await writer.refusal(tool, { path, ...more });
        expect(code, `${tool} ${path}`).toBe("forbidden");
        return message.replaceAll(path, "PATH").replaceAll(normalize(path), "PATH");
      };
      for (const folder of folders) {
        const there = await answerTo(`${folder}/key.txt`);
        for (const name of ["absent.txt", "new/deep.txt", "key.txt/x", "config.json"])
          expect(await answerTo(`${folder}/${name}`)).toBe(there);
        expect(there).not.toMatch(/vault|state|key\.txt/);
      }
      for (const path of alone) expect(await answerTo(path)).not.toMatch(/vault|new\.txt|\.env/);
      expect(await answerTo("notes/dangling")).toBe(await answerTo("notes/key"));
    }
    expect(guarded()).toEqual(before);
    expect(readFileSync(at("notes/.env"), "utf8")).toBe(SECRET);
  });

  it("holds for paths made at random", async () => {
    const before = guarded();
    const part = fc.constantFrom(
      "..",
      ".",
      "",
      "notes",
      "NOTES",
      "in",
      "out",
      "up",
      "vault",
      "key",
      "key.txt",
      "dangling-in",
    );
    const holds = async (parts) => {
      const path = `notes/${parts.join("/")}`;
      expect(JSON.stringify(await writer.post("read_file", { path }))).not.toContain(SECRET);
      const { status, body } = await writer.post("write_file", { path, content: "x" });
      expect(status).toBeLessThan(500);
      if (status === 200) expect(body.path).toMatch(/^notes\//);
    };
    await fc.assert(fc.property(fc.array(part, { minLength: 1, maxLength: 5 }), holds), { seed: 2, numRuns: 80 });
    expect(guarded()).toEqual(before);
  });

  it("follows a link that stays inside it", async () => {
    expect(await write("notes/alias", "through")).toMatchObject({ path: "notes/own.txt" });
    expect(readFileSync(at("notes/own.txt"), "utf8")).toBe("through");
    expect(lstatSync(at("notes/alias")).isSymbolicLink()).toBe(true);
  });

  it("on everything still leaves out the home and dot files", async () => {
    for (const path of ["state/config.json", "notes/home/config.json", "notes/home/new.json", "notes/.env"]) {
      expect((await broad.refusal("read_file", { path })).code).toBe("forbidden");
      expect((await broad.refusal("write_file", { path, content: "" })).code).toBe("forbidden");
    }
    const paths = (await broad.call("list_files")).files.map(({ path }) => path);
    expect(paths).toContain("vault/key.txt");
    expect(paths.filter((path) => /^state|\/\./.test(path))).toEqual([]);
  });

  it("bounds listing and searching as it does reading", async () => {
    expect((await writer.call("graph_search", { query: SECRET })).results).toEqual([]);
    const { files } = await writer.call("list_files");
    expect(files.map(({ path }) => path)).toEqual(expect.arrayContaining(["notes/own.txt", "worlds/empty.json"]));
    for (const { path } of files) await read(path, { encoding: "base64" });
    const [first, second] = [files[0].path, files[1].path];
    expect(await writer.call("list_files", { limit: 1, after: first })).toMatchObject({
      files: [{ path: second }],
      more: true,
    });
    expect(await writer.call("list_files", { query: "OWN notes/" })).toMatchObject({
      files: [{ path: "notes/own.txt" }],
      more: false,
    });
    await grantFiles(site, plain, "notes/.git/*", ["read"]);
    expect((await plain.call("graph_search", { query: SECRET })).results).toMatchObject([{ id: "notes/.git/config" }]);
  });

  it("is not bypassed by a link in worlds/", async () => {
    const { code, message } = await plain.refusal("get_world", { name: "keys" });
    expect([code, message.includes(SECRET)]).toEqual(["forbidden", false]);
  });
});
