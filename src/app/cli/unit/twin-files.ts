import { copyFileSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Unit } from "../../../hardware/units/registry.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import type { Home } from "../../../platform/store/home.ts";
import { angleBetween } from "../../../robot/geometry/vector.ts";
import { type DeviceProfile, isArm } from "../../../robot/profile.ts";
import type { WorldDefinition } from "../../../sim/definition.ts";
import { LoadedWorld } from "../../../sim/host/loaded-world.ts";
import { WorkerPool } from "../../../sim/host/worker-pool.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";

const AXIS_TOLERANCE_RAD = 0.05;

/** The default world: a table under the arm's base. */
const TABLE: WorldDefinition = {
  objects: [
    { id: "table", kind: "table", size: [2, 2, 0.05], position: [0, 0, -0.025], color: "#a88c6e", fixed: true },
  ],
};

/** Where a unit's twin's files are kept. */
export function unitFolder(home: Home, id: string): string {
  return home.file(join("units", id));
}

export function removeUnitFolder(home: Home, id: string | undefined): void {
  if (id) rmSync(unitFolder(home, id), { recursive: true, force: true });
}

/** The twin's world: the given one, with its first device replaced by this arm. */
export function twinFor(profile: DeviceProfile, world: WorldDefinition = TABLE): WorldDefinition | undefined {
  if (!isArm(profile) || !profile.model) return undefined;
  if (world.model)
    throw new ArmatureError("invalid_argument", "A twin's world lists its arm under devices, and has no `model`.");
  const [first = { id: "arm" }, ...others] = world.devices ?? [];
  const { state: _, randomize: __, physics: ___, ...layout } = world;
  return {
    ...layout,
    devices: [{ ...first, joints: undefined, device: profile.model, args: profile.args }, ...others],
  };
}

/**
 * Copies the files that the twin is made of into the home, and checks that it loads from there and fits the profile.
 * Returns the notes on what was assumed or left out in loading it.
 */
export async function copyTwinFiles(home: Home, { id, twin, profile }: Unit, given: WorldSources): Promise<string[]> {
  const sources = { ...given, twin: true };
  const folder = unitFolder(home, id);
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
    if (frame !== tool.frame || angleBetween(approachAxis, tool.approachAxis) > AXIS_TOLERANCE_RAD)
      throw new ArmatureError(
        "invalid_argument",
        `The model's tool is ${tool.frame}, pointing along [${tool.approachAxis}], and the profile says otherwise. Leave out its tool and approachAxis, or give the model a site named tcp there.`,
      );
    return copy.launchInfo.notes ?? [];
  } catch (error) {
    removeUnitFolder(home, id);
    throw error;
  } finally {
    await pool.close();
  }
}

/** Loads a twin from the unit's own copies of its files, for as long as `work` takes. */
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
      await LoadedWorld.open(pool, id, { definition }, { project: { root: unitFolder(home, id) }, limits, twin: true }),
    );
  } finally {
    await pool.close();
  }
}
