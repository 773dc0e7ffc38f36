import { readFileSync } from "node:fs";
import { afterAll, expect, it } from "vitest";
import { parseLine } from "../../../src/app/cli/completion.ts";
import { addRange } from "../../../src/app/cli/options.ts";
import { Site } from "../../support/host.ts";
import { Terminal } from "../../support/terminal.ts";

const site = await Site.start();
afterAll(() => site.close());

it("completes tools, arguments and values on a terminal, and calls them", async () => {
  const agent = await site.agent("typist");
  const terminal = new Terminal(site, [], { COMMANDAGI_CREDENTIAL: agent.credential, TMPDIR: site.folder });
  await terminal.sees(/armature> /);
  // Node's readline takes a Tab that comes with more input for pasted text.
  const typeUpTo = async (keys, shown) => {
    terminal.press(keys);
    await terminal.sees(new RegExp(`${keys.slice(-1)}$`));
    terminal.press("\t");
    await terminal.sees(shown);
  };
  await typeUpTo("laun", /ch /);
  await typeUpTo("wo", /rld=/);
  await typeUpTo("simulation/w", /arehouse /);
  terminal.type();
  await terminal.sees(/"contacts"[\s\S]*armature> /);
  terminal.type("ik target=[0.3, 0, 0.4]");
  await terminal.sees(/"error"[\s\S]*armature> /);
  expect((await agent.call("describe_world")).robots[0].tool.position[2]).toBeCloseTo(0.4, 2);
  await typeUpTo("observe camera=w", /rist /);
  terminal.type();
  const [, file] = await terminal.sees(/"jpeg": "(.*)"/);
  expect(readFileSync(file).subarray(0, 2).toString("hex")).toBe("ffd8");
  terminal.type("ik oops");
  await terminal.sees(/name=value/);
  terminal.type("exit");
  expect((await terminal.ended).status).toBe(0);
});

it("prints the help with no terminal, and refuses a command that it does not know", async () => {
  expect((await site.cli([])).stderr).toContain("Usage");
  expect(await site.cli(["hots"])).toMatchObject({ status: 1, stderr: expect.stringContaining("unknown command") });
});

it("refuses a bound with too many digits to be finite", () => {
  expect(() => addRange(`elbow=0:${"9".repeat(400)}`)).toThrow("LOW:HIGH");
});

it("reads values as JSON, except for text arguments", () => {
  const tools = [{ name: "t", inputSchema: { properties: { id: { type: "string" } } } }];
  expect(parseLine(`t id=12 n=-1.5 a="x \\" ]" b='say "hi"' c={"k": [1, "}"]} d=it's`, tools).input).toEqual({
    id: "12",
    n: -1.5,
    a: 'x " ]',
    b: 'say "hi"',
    c: { k: [1, "}"] },
    d: "it's",
  });
});
