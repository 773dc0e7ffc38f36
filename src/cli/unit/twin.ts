import { copyFileSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Unit } from "../../control/units.ts";
import { ArmatureError } from "../../core/errors.ts";
import { angleBetween } from "../../robot/geometry/vector.ts";
import { type DeviceProfile, isArm } from "../../robot/profile.ts";
import type { WorldDefinition } from "../../sim/definition.ts";
import { LoadedWorld } from "../../sim/loaded-world.ts";
import type { Sources } from "../../sim/model/compose.ts";
import { WorkerPool } from "../../sim/pool.ts";
import type { Home } from "../../store/home.ts";

/** In radians. */
const SAME_AXIS = 0.05;

/** The base stands on it. */
const TABLE: WorldDefinition = {
  objects: [
    { id: "table", kind: "table", size: [2, 2, 0.05], position: [0, 0, -0.025], color: "#a88c6e", fixed: true },
  ],
};

/** Where a unit's twin's files are kept. */
export function folderOf(home: Home, id: string): string {
  return home.file(join("units", id));
}

export function removeFolder(home: Home, id: string | undefined): void {
  if (id) rmSync(folderOf(home, id), { recursive: true, force: true });
}

/** The world with this arm as its first device, in the place of the world's own first one. */
export function twinFor(profile: DeviceProfile, world: WorldDefinition = TABLE): WorldDefinition | undefined {
  if (!isArm(profile) || !profile.model) return undefined;
  if (world.model)
    throw new ArmatureError("invalid_argument", "A twin's world lists its arm under devices, and has no `model`.");
  const [first = { id: "arm" }, ...others] = world.devices ?? [];
  const { state: _, randomize: __, physics: ___, ...layout } = world;
  return { ...layout, devices: [{ ...first, joints: undefined, device: profile.model }, ...others] };
}

/**
 * Copies the files that the twin is made of into the home, and checks that it loads from there and fits the profile.
 * Returns the notes on what was assumed or left out in loading it.
 */
export async function pinTwin(home: Home, { id, twin, profile }: Unit, given: Sources): Promise<string[]> {
  const sources = { ...given, twin: true };
  const folder = folderOf(home, id);
  mkdirSync(folder, { recursive: true });
  if (!twin || !isArm(profile)) return [];
  const pool = new WorkerPool(sources.limits);
  try {
    const original = await LoadedWorld.open(pool, id, { definition: twin }, sources);
    for (const path of Object.keys((await original.call("snapshot", {})).launchedFrom ?? {})) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      copyFileSync(join(sources.project.root, path), join(folder, path));
    }
    const copy = await LoadedWorld.open(pool, id, { definition: twin }, { ...sources, project: { root: folder } });
    const [{ joints }] = await copy.call("controls", {});
    const [modelled, listed] = [joints, profile.joints].map((each) => Object.keys(each).sort().join(", "));
    if (modelled !== listed)
      throw new ArmatureError(
        "invalid_argument",
        `The model's joints are ${modelled}, and the profile's are ${listed}. They must be the same.`,
      );
    const [{ tool }] = (await copy.call("describe", { embodimentId: id })).robots;
    const { tool: frame = tool.frame, approachAxis = tool.approachAxis } = profile;
    if (frame !== tool.frame || angleBetween(approachAxis, tool.approachAxis) > SAME_AXIS)
      throw new ArmatureError(
        "invalid_argument",
        `The model's tool is ${tool.frame}, pointing along [${tool.approachAxis}], and the profile says otherwise. Leave out its tool and approachAxis, or give the model a site named tcp there.`,
      );
    return copy.introduction.notes ?? [];
  } catch (error) {
    removeFolder(home, id);
    throw error;
  } finally {
    await pool.close();
  }
}

/** Loads a pinned twin for as long as `work` takes. */
export async function withTwin<Result>(
  home: Home,
  id: string,
  definition: WorldDefinition,
  work: (world: LoadedWorld) => Promise<Result>,
): Promise<Result> {
  const { limits } = home.readConfig();
  const pool = new WorkerPool(limits);
  try {
    return await work(
      await LoadedWorld.open(pool, id, { definition }, { project: { root: folderOf(home, id) }, limits, twin: true }),
    );
  } finally {
    await pool.close();
  }
}
