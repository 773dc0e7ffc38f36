import { expect, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import { programCall } from "../../src/robot/program-calls.ts";
import { programSteps } from "../../src/sim/skills/run-command.ts";
import { answerQuery } from "../../src/sim/world/queries.ts";
import { digestOf } from "../../src/sim/world/state.ts";
import { finish, openWorld } from "./worlds.ts";

const TABLE = { id: "table", size: [2, 2, 0.1], position: [0, 0, -0.05], fixed: true };

/** An arm and some objects on a table, or a world by name, to drive as a program does. */
export function cell(objects, device = "arm6", mjcf = undefined) {
  const world = openWorld(
    typeof objects === "string" ? objects : { devices: [{ id: "arm", device }], objects: [TABLE, ...objects], mjcf },
  );
  onTestFinished(() => world.dispose());
  const run = (name, payload = {}, afterStep = undefined) =>
    finish(world, programSteps(world, programCall(name, payload), DEFAULT_LIMITS), afterStep);
  const ask = (name, payload = {}) => answerQuery(world, programCall(name, payload), DEFAULT_LIMITS);
  const refusal = (name, payload) => {
    const before = digestOf(world.data);
    try {
      run(name, payload);
    } catch (error) {
      expect(digestOf(world.data), error.message).toBe(before);
      return error;
    }
    throw new Error(`${name} succeeded.`);
  };
  return { world, run, ask, refusal, object: (id = "thing") => ask("world.object", { id }) };
}
