import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import { World } from "../../src/sim/world/world.ts";
import { readWorld } from "../../src/sim/world-files.ts";
import { ROOT, SHARED } from "./host.ts";

const MODELS = join(SHARED, "models");
export const HAS_SHARED_MODELS = existsSync(MODELS);

/** A world in this process, from a built-in's name, a shared model's path or a definition. */
export function openWorld(world, seed, root = HAS_SHARED_MODELS ? MODELS : ROOT) {
  const sources = { project: { root: realpathSync(root) }, limits: DEFAULT_LIMITS };
  return new World(typeof world === "string" ? readWorld(world, sources) : world, seed, sources);
}

/** Runs a command to its end. */
export function finish(world, steps, afterStep = () => {}) {
  for (let next = steps.next(); ; next = steps.next()) {
    if (next.done) return next.value;
    world.step();
    afterStep();
  }
}
