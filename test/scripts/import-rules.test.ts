import { posix } from "node:path";
import { describe, expect, it } from "vitest";
import { brokenImportRules } from "../../scripts/import-rules.js";

const check = (sources) => brokenImportRules(new Map(Object.entries(sources)));

const TOP_DOWN = ["app", "services", "programs", "recording", "hardware", "sim", "robot", "platform"];
const PAIRS = TOP_DOWN.flatMap((upper, at) => TOP_DOWN.slice(at + 1).map((lower) => [upper, lower]));
const FORMS = [
  'import "PATH";',
  'import type { B } from "PATH";',
  'export * from "PATH";',
  'export { b } from "PATH";',
  'type B = import("PATH").B;',
  'await import("PATH");',
];

describe("the import rules", () => {
  it.each(PAIRS)("let %s import %s, and refuse the reverse in every form", (upper, lower) => {
    const importing = (from, to, form) =>
      check({ [`${from}/deep/a.ts`]: form.replace("PATH", posix.join("../..", to, "errors.ts")) });
    for (const form of FORMS) {
      expect(importing(upper, lower, form)).toEqual([]);
      expect(importing(lower, upper, form)).toEqual([expect.stringContaining(`${lower}/deep/a.ts imports`)]);
    }
  });

  it.each([
    ["robot/a.ts", 'import "node:fs";'],
    ["robot/a.ts", 'import type { MjModel } from "@mujoco/mujoco";'],
    ["robot/a.ts", 'import "../platform/store/store.ts";'],
    ["sim/a.ts", 'import "../../test/b.ts";'],
    ["app/workbench/a.ts", 'import "../sdk/b.ts";'],
    ["app/server/a.ts", 'import "../cli/b.ts";'],
    ["app/sdk/a.ts", 'import { type B } from "../server/b.ts";'],
    ["app/server/a.ts", 'import "../../platform/access/owner.ts";'],
    ["platform/access/a.ts", 'import "./owner.js";'],
    ["app/server/a.ts", 'import "../workbench/page-connection.ts";'],
  ])("refuse %s: %s", (path, text) => {
    expect(check({ [path]: text })).toEqual([expect.stringContaining(`${path} imports`)]);
  });

  it("refuse a ninth folder", () => {
    expect(check({ "later/a.ts": "" })).toEqual([expect.stringContaining("later/a.ts must be in one of")]);
  });

  it.each([
    ["platform/access/a.ts", 'import "../store/b.ts"; import "./b.ts"; import "zod";'],
    ["robot/a.ts", 'import "zod"; import "./geometry/b.ts";'],
    ["app/sdk/a.ts", 'import type { B } from "../server/b.ts";'],
    ["app/cli/a.ts", 'import "../../platform/access/owner.ts"; import "../server/b.ts"; import "../sdk/b.ts";'],
    ["app/server/a.ts", 'import type { MjModel } from "../../sim/engine.ts";'],
    ["sim/worker/a.ts", 'import "../engine.ts"; import "../render/scene.ts";'],
  ])("allow %s: %s", (path, text) => {
    expect(check({ [path]: text })).toEqual([]);
  });

  it.each([
    ['import { type MjModel } from "./engine.ts";', "sim/engine.ts"],
    ['export const scene = () => import("./render/scene.ts");', "sim/render/scene.ts"],
    ['import "@mujoco/mujoco";', "@mujoco/mujoco"],
  ])("trace a route from the host to %s", (text, end) => {
    const sources = { "app/server/a.ts": 'import "../../sim/b.ts";', "sim/b.ts": 'import "./c.ts";', "sim/c.ts": text };
    expect(check(sources)).toEqual([`The host would load app/server/a.ts > sim/b.ts > sim/c.ts > ${end}.`]);
  });

  it("trace a route from the port's process to the simulator, through types too", () => {
    const sources = {
      "hardware/port-process/main.ts": 'import "../b.ts"; import "../../robot/b.ts";',
      "hardware/b.ts": 'import type { C } from "../sim/c.ts";',
      "robot/b.ts": "",
      "sim/c.ts": "",
    };
    expect(check(sources)).toEqual([
      "The process that holds a port would import hardware/port-process/main.ts > hardware/b.ts > sim/c.ts.",
    ]);
  });
});
