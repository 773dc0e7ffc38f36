import { createHash } from "node:crypto";
import { ArmatureError } from "../../platform/errors.ts";
import type { WorldState } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { nameOf, range } from "../model/tree.ts";

/** The part of a world's state that MuJoCo holds. */
export type PhysicsState = Omit<WorldState, "materials" | "variation" | "spring">;

/** By joint type: free, ball, slide, hinge. */
const QPOS_SIZES = [7, 4, 1, 1];
const DOF_SIZES = [6, 3, 1, 1];
const { mjSTATE_HISTORY, mjSTATE_USERDATA, mjSTATE_PLUGIN, mjSTATE_PLASTIC } = mujoco.mjtState;
const REST_OF_STATE = mjSTATE_HISTORY.value | mjSTATE_USERDATA.value | mjSTATE_PLUGIN.value | mjSTATE_PLASTIC.value;

type Slices = Record<string, Float64Array>;

/** Views of each joint's share of the state. They last until MuJoCo next allocates. */
function jointSlices(model: MjModel, data: MjData): [string, Slices][] {
  const { jnt_type: types, jnt_qposadr: qposAddresses, jnt_dofadr: dofAddresses } = model;
  const { qpos: positions, qvel: velocities, qacc_warmstart: warmstarts } = data;
  return range(model.njnt).map((joint) => {
    const [type, qpos, dof] = [types[joint], qposAddresses[joint], dofAddresses[joint]];
    const slices = {
      position: positions.subarray(qpos, qpos + QPOS_SIZES[type]),
      velocity: velocities.subarray(dof, dof + DOF_SIZES[type]),
      warmstart: warmstarts.subarray(dof, dof + DOF_SIZES[type]),
    };
    return [nameOf(model, "joint", joint), slices];
  });
}

function actuatorSlices(model: MjModel, data: MjData): [string, Slices][] {
  return range(model.nactuator).map((id) => {
    const [control, act, acts] = [model.actuator_ctrladr[id], model.actuator_actadr[id], model.actuator_actnum[id]];
    const slices: Slices = { control: data.ctrl.subarray(control, control + model.actuator_ctrlnum[id]) };
    if (acts > 0) slices.activation = data.act.subarray(act, act + acts);
    return [nameOf(model, "actuator", id), slices];
  });
}

/** Saves by name, so that the state survives an edit to the world. `modelKey` detects such an edit. */
export function saveState(model: MjModel, data: MjData, modelKey: string): PhysicsState {
  const copy = <T>(entries: [string, Slices][]): T => {
    const plain = (slices: Slices): object => Object.fromEntries(Object.entries(slices).map(([k, v]) => [k, [...v]]));
    return Object.fromEntries(entries.map(([name, slices]) => [name, plain(slices)])) as T;
  };
  const trees: number[] = [...data.tree_asleep];
  return {
    time: data.time,
    joints: copy(jointSlices(model, data)),
    actuators: copy(actuatorSlices(model, data)),
    sleep: { trees, check: sleepCheck(data, trees, modelKey) },
    engine: restOfState(model, data),
  };
}

/**
 * Restores onto freshly reset data. Parts that the state does not name keep their values. Unknown names are ignored.
 */
export function restoreState(model: MjModel, data: MjData, state: PhysicsState, modelKey: string): void {
  const write = (): void => {
    data.time = state.time;
    writeSlices(jointSlices(model, data), state.joints, "joints");
    writeSlices(actuatorSlices(model, data), state.actuators, "actuators");
    if (state.engine?.length === mujoco.mj_stateSize(model, REST_OF_STATE))
      mujoco.mj_setState(model, data, state.engine, REST_OF_STATE);
  };
  write();
  const { sleep } = state;
  if (!sleep || sleep.check !== sleepCheck(data, sleep.trees, modelKey)) return;
  // A sleeping body's derived quantities are not computed again, so they must be right before it is put to sleep.
  mujoco.mj_forward(model, data);
  write();
  putToSleep(model, data, sleep.trees);
}

function writeSlices(
  entries: [string, Slices][],
  saved: Record<string, Record<string, number[]>>,
  group: string,
): void {
  for (const [name, slices] of entries) {
    for (const [field, values] of Object.entries(Object.hasOwn(saved, name) ? saved[name] : {})) {
      const wanted = slices[field]?.length ?? 0;
      if (values.length !== wanted) {
        const problem = `state.${group}.${name}.${field} has ${values.length} numbers, and the model takes ${wanted}`;
        throw new ArmatureError("invalid_argument", `${problem}. Correct it, or delete that entry.`);
      }
      slices[field]?.set(values);
    }
  }
}

function restOfState(model: MjModel, data: MjData): number[] | undefined {
  const size = mujoco.mj_stateSize(model, REST_OF_STATE);
  if (size === 0) return undefined;
  const buffer = new mujoco.DoubleBuffer(size);
  mujoco.mj_getState(model, data, buffer, REST_OF_STATE);
  const values = [...buffer.GetView()];
  buffer.delete();
  return values;
}

/** Detects any edit. An object left asleep after it or its support was moved would hang in the air. */
function sleepCheck(data: MjData, trees: number[], modelKey: string): string {
  return shortHash([modelKey, trees, [...data.qpos]]);
}

/** MuJoCo updates these lists from `tree_asleep` only when it puts a tree to sleep itself. */
function putToSleep(model: MjModel, data: MjData, trees: number[]): void {
  const asleep = (body: number): boolean => trees[model.body_treeid[body]] >= 0;
  const bodies = range(model.nbody);
  const awakeBodies = bodies.filter((body) => !asleep(body));
  const awakeParents = bodies.slice(1).filter((body) => !asleep(model.body_parentid[body]));
  const awakeDofs = range(model.nv).filter((dof) => !asleep(model.dof_bodyid[dof]));
  data.tree_asleep.set(trees);
  data.tree_awake.set(trees.map((tree) => +(tree < 0)));
  for (const body of bodies.filter(asleep)) data.body_awake[body] = mujoco.mjtSleepState.mjS_ASLEEP.value;
  data.body_awake_ind.set(awakeBodies);
  data.parent_awake_ind.set(awakeParents);
  data.dof_awake_ind.set(awakeDofs);
  data.ntree_awake = trees.filter((tree) => tree < 0).length;
  data.nbody_awake = awakeBodies.length;
  data.nparent_awake = awakeParents.length;
  data.nv_awake = awakeDofs.length;
}

/** Equal for two states only if their times, positions, velocities and controls are, to the last bit. */
export function digestOf(data: MjData): string {
  return shortHash([data.time, [...data.qpos], [...data.qvel], [...data.ctrl], [...data.act]]);
}

/** JSON prints each double exactly, and makes no difference between the two zeros. */
function shortHash(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
}
