import { clamp } from "../../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../../engine.ts";
import { type Actuator, restingControl } from "../actuators.ts";
import { useDiscreteIntegrator } from "../integrator.ts";
import type { Linkage } from "../linkage.ts";
import { JOINT, jointsAbove, range } from "../tree.ts";
import { asPositionServo, engageServo } from "./motor-servo.ts";

/** A mechanism with passive joints is driven through its travel this slowly, after as long again to reach the start. */
const SWEEP_S = 0.6;
const MAX_SWEEP_STEPS = 1500;
const OVERDRIVE_SHARE = 0.25;
/** A jaw on a hinge is tried this far to each side of its zero. */
const MAX_SWING_RAD = 1.75;
const SWEEP_ROWS = 17;

/** An actuator, with all that moves when it does. */
export interface Mechanism {
  actuator: Actuator;
  /** Those that it drives, those tied to them by mimics or loops, and the passive joints that these carry. */
  joints: number[];
  bodies: number[];
}

/** Where a mechanism's joints are as its servo goes from one control to another, in even steps. */
export interface Travel {
  from: number;
  to: number;
  joints: number[];
  rows: number[][];
  /** True if the model gives the joint far more range than a jaw could use, so that the ends mean nothing. */
  hasNoStops?: boolean;
}

export function mechanismsOf(model: MjModel, linkage: Linkage): Mechanism[] {
  const above = new Map([...linkage.bodies].map((body) => [body, jointsAbove(model, body)]));
  const ties = tiedJoints(model, linkage);
  const driven = new Set(linkage.actuators.flatMap(({ drives }) => drives.map(({ joint }) => joint)));
  const isPassive = (joint: number): boolean => !driven.has(linkage.couplings.get(joint)?.leader ?? joint);
  const powered = new Set(ties.filter((tie) => !tie.every(isPassive)).flat());
  return linkage.actuators
    .filter(({ drives }) => drives.length > 0)
    .map((actuator) => {
      const joints = new Set(actuator.drives.map(({ joint }) => joint));
      // A set's iterator also visits what is added meanwhile.
      for (const joint of joints)
        for (const tie of ties)
          if (tie.includes(joint)) for (const other of tie) if (!driven.has(other)) joints.add(other);
      const bodies = [...linkage.bodies].filter((body) => above.get(body)?.some((joint) => joints.has(joint)));
      for (const joint of linkage.movable)
        if (isPassive(joint) && !powered.has(joint) && bodies.includes(model.jnt_bodyid[joint])) joints.add(joint);
      return { actuator: asPositionServo(model, actuator), joints: [...joints], bodies };
    });
}

/** The joints that each equality ties together. */
function tiedJoints(model: MjModel, { movable }: Linkage): number[][] {
  const { mjEQ_JOINT, mjEQ_TENDON, mjEQ_CONNECT, mjEQ_WELD } = mujoco.mjtEq;
  const onTendon = (tendon: number): number[] =>
    range(model.tendon_num[tendon], model.tendon_adr[tendon])
      .filter((wrap) => model.wrap_type[wrap] === mujoco.mjtWrap.mjWRAP_JOINT.value)
      .map((wrap) => model.wrap_objid[wrap]);
  const tied = (id: number): number[] => {
    const ends: number[] = [model.eq_obj1id[id], model.eq_obj2id[id]].filter((end) => end >= 0);
    switch (model.eq_type[id]) {
      case mjEQ_JOINT.value:
        return ends;
      case mjEQ_TENDON.value:
        return ends.flatMap(onTendon);
      case mjEQ_CONNECT.value:
      case mjEQ_WELD.value: {
        const onSites = model.eq_objtype[id] === mujoco.mjtObj.mjOBJ_SITE.value;
        const [a, b = []] = ends.map((end) => jointsAbove(model, onSites ? model.site_bodyid[end] : end));
        return [...a, ...b].filter((joint) => a.includes(joint) !== b.includes(joint));
      }
      default:
        return [];
    }
  };
  return range(model.neq)
    .filter((id) => model.eq_active0[id])
    .map((id) => tied(id).filter((joint) => movable.includes(joint)));
}

/** Undefined unless a position servo drives it between two ends. It uses the scratch data. */
export function travelOf(model: MjModel, scratch: MjData, linkage: Linkage, mechanism: Mechanism): Travel | undefined {
  const { actuator, joints } = mechanism;
  if (!actuator.servo) return undefined;
  const couplingOf = (joint: number): { leader: number; offset: number; ratio: number } =>
    linkage.couplings.get(joint) ?? { leader: joint, offset: 0, ratio: 1 };
  const controlAt = (position: number): number =>
    restingControl({ ...actuator, range: [-Infinity, Infinity] }, (joint) => {
      const { offset, ratio } = couplingOf(joint);
      return offset + ratio * position;
    });
  const leaders = new Set(actuator.drives.map(({ joint }) => couplingOf(joint).leader));
  const [leader] = leaders;
  const limits: number[] = [...model.jnt_range.subarray(2 * leader, 2 * leader + 2)];
  const isLimited = leaders.size === 1 && model.jnt_limited[leader];
  const zero: number = model.qpos0[model.jnt_qposadr[leader]];
  const hasNoStops = isLimited && model.jnt_type[leader] === JOINT.hinge && limits[1] - limits[0] > 2 * MAX_SWING_RAD;
  const ends = hasNoStops ? limits.map((limit) => clamp(limit, zero - MAX_SWING_RAD, zero + MAX_SWING_RAD)) : limits;
  const stops = isLimited ? ends.map(controlAt) : [-Infinity, Infinity];
  const [from, to] = [Math.max(actuator.range[0], Math.min(...stops)), Math.min(actuator.range[1], Math.max(...stops))];
  if (!Number.isFinite(to - from) || to <= from) return undefined;
  if (joints.some((joint) => couplingOf(joint).leader !== leader) || hasCurvedMimic(model, joints))
    return sweep(model, scratch, linkage, mechanism, [from, to]);
  const rows = [from, to].map((control) => {
    const position = (control - controlAt(0)) / (controlAt(1) - controlAt(0));
    return joints.map((joint) => couplingOf(joint).offset + couplingOf(joint).ratio * position);
  });
  return { from, to, joints, rows, hasNoStops };
}

function hasCurvedMimic(model: MjModel, joints: number[]): boolean {
  return range(model.neq).some(
    (id) =>
      model.eq_type[id] === mujoco.mjtEq.mjEQ_JOINT.value &&
      joints.includes(model.eq_obj1id[id]) &&
      [2, 3, 4].some((power) => model.eq_data[mujoco.mjNEQDATA * id + power] !== 0),
  );
}

/** Springs and stops decide where passive joints go, so this simulates the mechanism, with all else held still. */
function sweep(
  model: MjModel,
  scratch: MjData,
  { actuators }: Linkage,
  { actuator, joints }: Mechanism,
  [from, to]: number[],
): Travel | undefined {
  const { opt } = model;
  const { disableflags, enableflags, integrator } = opt;
  const { mjDSBL_CONTACT, mjDSBL_GRAVITY, mjDSBL_FRICTIONLOSS, mjDSBL_SENSOR, mjDSBL_CLAMPCTRL } = mujoco.mjtDisableBit;
  const steps = Math.min(MAX_SWEEP_STEPS, Math.ceil(SWEEP_S / opt.timestep));
  const [addresses, dofs]: number[][] = [model.jnt_qposadr, model.jnt_dofadr].map((of) => joints.map((id) => of[id]));
  const controlAt = (row: number[]): number =>
    restingControl({ ...actuator, range: [-Infinity, Infinity] }, (joint) => row[joints.indexOf(joint)]);
  const start = controlAt(addresses.map((address) => model.qpos0[address]));
  // Springs hold it short of a target.
  const [low, high] = [from - OVERDRIVE_SHARE * (to - from), to + OVERDRIVE_SHARE * (to - from)];
  const samples: { control: number; row: number[] }[] = [];
  mujoco.mj_resetData(model, scratch);
  for (const other of actuators)
    scratch.ctrl[other.control] = restingControl(other, (joint) => model.qpos0[model.jnt_qposadr[joint]]);
  opt.disableflags |=
    mjDSBL_CONTACT.value |
    mjDSBL_GRAVITY.value |
    mjDSBL_FRICTIONLOSS.value |
    mjDSBL_SENSOR.value |
    mjDSBL_CLAMPCTRL.value;
  opt.enableflags &= ~mujoco.mjtEnableBit.mjENBL_SLEEP.value;
  useDiscreteIntegrator(model);
  const disengage = engageServo(model, actuator);
  try {
    for (let step = -steps; step < 2 * steps; step++) {
      const share = clamp(step < 0 ? (-2 * step) / steps - 1 : step / steps, 0, 1);
      scratch.ctrl[actuator.control] = low + share * ((step < 0 ? start : high) - low);
      mujoco.mj_step(model, scratch);
      const [qpos, qvel]: Float64Array[] = [scratch.qpos, scratch.qvel];
      const [row, speeds] = [addresses.map((address) => qpos[address]), dofs.map((dof) => qvel[dof])];
      qpos.set(model.qpos0);
      qvel.fill(0);
      for (const [index, address] of addresses.entries())
        [qpos[address], qvel[dofs[index]]] = [row[index], speeds[index]];
      const control = controlAt(row);
      if (step >= 0 && control > (samples.at(-1)?.control ?? -Infinity)) samples.push({ control, row });
    }
  } finally {
    disengage();
    Object.assign(opt, { disableflags, enableflags, integrator });
    mujoco.mj_resetData(model, scratch);
  }
  if (samples.length < 2) return undefined;
  const rows = range(SWEEP_ROWS).map((index) => {
    const control = from + (index / (SWEEP_ROWS - 1)) * (to - from);
    const next = samples.findIndex((sample) => sample.control >= control);
    if (next <= 0) return samples[next === 0 ? 0 : samples.length - 1].row;
    const [a, b] = [samples[next - 1], samples[next]];
    return between(a.row, b.row, (control - a.control) / (b.control - a.control));
  });
  return { from, to, joints, rows };
}

/** Writes to `qpos` the positions that a control leads to. */
export function poseTravel(
  model: MjModel,
  qpos: Float64Array,
  { from, to, joints, rows }: Travel,
  control: number,
): void {
  const at = clamp((control - from) / (to - from), 0, 1) * (rows.length - 1);
  const before = Math.min(Math.floor(at), rows.length - 2);
  const addresses: Int32Array = model.jnt_qposadr;
  for (const [index, position] of between(rows[before], rows[before + 1], at - before).entries())
    qpos[addresses[joints[index]]] = position;
}

function between(a: number[], b: number[], share: number): number[] {
  return a.map((value, index) => value + share * (b[index] - value));
}
