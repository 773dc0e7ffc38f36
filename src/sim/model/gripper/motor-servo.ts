// A gripper's motor or velocity servo keeps its own controls. One that lies far above them is a position, and for that
// step the actuator acts as a position servo of the same strength. So it is saved and recorded like any other control.
import { type MjModel, mujoco } from "../../engine.ts";
import type { Actuator } from "../actuators.ts";
import { JOINT } from "../tree.ts";

/** The control for a length of zero. */
const POSITION_OFFSET = 1e6;
/** The servo gives its full force when it is this share of its stroke from its target. */
const FULL_FORCE_STROKES = 0.05;
const MIN_LAG_S = 0.01;
/** Sets the stiffness for a motor that has no limit. In N and N·m. */
const ASSUMED_EFFORT = { slide: 100, hinge: 5 };

/** A motor or a velocity servo on joints with ranges, as a position servo. Any other actuator is returned as it is. */
export function asPositionServo(model: MjModel, actuator: Actuator): Actuator {
  const { id, drives, range } = actuator;
  const gain: number = model.actuator_gainprm[mujoco.mjNGAIN * id];
  const isMotor =
    !actuator.servo &&
    gain !== 0 &&
    model.actuator_gaintype[id] === mujoco.mjtGain.mjGAIN_FIXED.value &&
    model.actuator_dyntype[id] === mujoco.mjtDyn.mjDYN_NONE.value;
  if (!isMotor || !drives.every(({ joint, gear }) => model.jnt_limited[joint] && gear)) return actuator;
  const [shortest, longest] = [Math.min, Math.max].map((end) =>
    drives.reduce(
      (sum, { joint, gear }) => sum + end(gear * model.jnt_range[2 * joint], gear * model.jnt_range[2 * joint + 1]),
      0,
    ),
  );
  const stated = model.actuator_forcelimited[id] ? model.actuator_forcerange.subarray(2 * id) : [-Infinity, Infinity];
  const forces = range.map((control) => gain * control);
  const forceRange = [Math.max(stated[0], Math.min(...forces)), Math.min(stated[1], Math.max(...forces))];
  const maxForce = Math.max(...forceRange.map(Math.abs));
  const [{ joint, gear }] = drives;
  const assumed = ASSUMED_EFFORT[model.jnt_type[joint] === JOINT.slide ? "slide" : "hinge"] / Math.abs(gear);
  const force = Math.min(maxForce, assumed);
  const stiffness = force / (FULL_FORCE_STROKES * (longest - shortest));
  const mass = model.dof_M0[model.jnt_dofadr[joint]] / gear ** 2;
  const damping = Math.max(MIN_LAG_S * stiffness, 2 * Math.sqrt(stiffness * mass));
  const fullControls = forceRange.map((end) => (Number.isFinite(end) ? end : Math.sign(end) * force) / gain);
  return {
    ...actuator,
    range: [POSITION_OFFSET + shortest, POSITION_OFFSET + longest],
    maxForce,
    servo: { offset: POSITION_OFFSET, scale: 1, lead: damping / stiffness },
    motor: { stiffness, damping, forceRange, fullControls },
  };
}

/** Whether a control is one of a motor's own, and no position. */
export function drivesMotor({ motor }: Actuator, control: number): boolean {
  return motor !== undefined && control < POSITION_OFFSET / 2;
}

/** Makes a motor act as its position servo, until the function that is returned is called. */
export function engageServo(model: MjModel, { id, control, motor }: Actuator): () => void {
  if (!motor) return () => {};
  const { stiffness, damping, forceRange } = motor;
  const changes = [
    ["actuator_gainprm", mujoco.mjNGAIN * id, [stiffness]],
    ["actuator_biastype", id, [mujoco.mjtBias.mjBIAS_AFFINE.value]],
    ["actuator_biasprm", mujoco.mjNBIAS * id, [-stiffness * POSITION_OFFSET, -stiffness, -damping]],
    ["actuator_ctrllimited", control, [0]],
    ["actuator_forcelimited", id, [1]],
    ["actuator_forcerange", 2 * id, forceRange],
  ] as const;
  const before = changes.map(([field, at, values]) => model[field].slice(at, at + values.length));
  for (const [field, at, values] of changes) model[field].set(values, at);
  return () => {
    for (const [index, [field, at]] of changes.entries()) model[field].set(before[index], at);
  };
}
