// A jaw's control may lie past the closed end of its range. That asks for a force and not a position: at each step the
// servo's target is kept that far ahead of the jaw. So a grip is saved, recorded and ended like any other control.
import { openingAtPosition, positionAtOpening } from "../../../robot/description.ts";
import { type MjData, type MjModel, mujoco } from "../../engine.ts";
import { restingControl } from "../actuators.ts";
import type { Jaw } from "./jaws.ts";

/** Where a servo whose control has no limit starts to take it as a force, in strokes past closed. */
const UNLIMITED_STROKES = 1000;
/** The speed of a jaw that presses on nothing. */
const PRESSING_STROKES_PER_S = 1;

function rangeEndOf({ actuator: { range }, open, closed }: Jaw): number {
  const end = range[closed < open ? 0 : 1];
  return Number.isFinite(end) ? end : closed + UNLIMITED_STROKES * (closed - open);
}

/** How far ahead of the jaw a control keeps its target. It is positive only for a control that asks for a force. */
function leadOf(jaw: Jaw, control: number): number {
  return (control - rangeEndOf(jaw)) * Math.sign(jaw.closed - jaw.open);
}

/** The control that makes a jaw's servo press with a force, before gearing. */
export function controlForForce(model: MjModel, jaw: Jaw, force: number): number {
  const gain = Math.abs(model.actuator_gainprm[mujoco.mjNGAIN * jaw.actuator.id]);
  return rangeEndOf(jaw) + (Math.sign(jaw.closed - jaw.open) * force) / gain;
}

/** An actuator's control as a target: a jaw that presses with a force is told to close. */
export function targetOf({ jaws }: { jaws: Jaw[] }, controls: Float64Array, control: number): number {
  const jaw = jaws.find(({ actuator }) => actuator.control === control);
  return jaw && leadOf(jaw, controls[control]) > 0 ? jaw.closed : controls[control];
}

/** MuJoCo would cut a target that is past the closed end. Commands keep to the range that the actuator had. */
export function allowForceControl(model: MjModel, jaws: Jaw[]): void {
  for (const { actuator, open, closed } of jaws)
    model.actuator_ctrlrange[2 * actuator.control + (closed < open ? 0 : 1)] =
      Math.sign(closed - open) * mujoco.mjMAXVAL;
}

export function asksForForce(jaws: Jaw[], controls: Float64Array): boolean {
  for (const jaw of jaws) if (leadOf(jaw, controls[jaw.actuator.control]) > 0) return true;
  return false;
}

/** Takes one step, in which each gripper whose controls ask for a force presses with it. */
export function withForceControl(model: MjModel, data: MjData, grippers: Jaw[][], step: () => void): void {
  const controls: Float64Array = data.ctrl.slice();
  const damping: Float64Array = model.dof_damping.slice();
  try {
    for (const jaws of grippers) {
      // The other integrators solve the contacts before they apply damping, and a load would slip.
      if (model.opt.integrator === mujoco.mjtIntegrator.mjINT_DISCRETE.value)
        for (const jaw of jaws) limitSpeed(model, jaw, leadOf(jaw, controls[jaw.actuator.control]));
      setForceTargets(model, jaws, data.qpos, data.ctrl);
    }
    step();
  } finally {
    data.ctrl.set(controls);
    model.dof_damping.set(damping);
  }
}

/**
 * Damps a jaw as a gearbox would. A light finger that loses its contact for one step would otherwise fly millimetres
 * into its load.
 */
function limitSpeed(model: MjModel, { actuator, open, closed }: Jaw, lead: number): void {
  const force = Math.max(0, lead) * Math.abs(model.actuator_gainprm[mujoco.mjNGAIN * actuator.id]);
  const gears = actuator.drives.reduce((sum, { gear }) => sum + Math.abs(gear), 0);
  const travel = Math.abs((open - closed) / (actuator.servo?.scale ?? 1)) / gears;
  for (const { joint, gear } of actuator.drives)
    model.dof_damping[model.jnt_dofadr[joint]] += (force * Math.abs(gear)) / (PRESSING_STROKES_PER_S * travel);
}

/** Replaces each control that asks for a force with the target that gives it, for the jaws as they are in `qpos`. */
function setForceTargets(model: MjModel, jaws: Jaw[], qpos: Float64Array, controls: Float64Array): void {
  const addresses: Int32Array = model.jnt_qposadr;
  // From their mean opening, so that fingers with a servo each stay centred.
  let opening = 0;
  for (const jaw of jaws)
    opening +=
      openingAtPosition(
        jaw,
        restingControl(jaw.actuator, (joint) => qpos[addresses[joint]]),
      ) / jaws.length;
  for (const jaw of jaws) {
    const lead = leadOf(jaw, controls[jaw.actuator.control]);
    if (lead > 0)
      controls[jaw.actuator.control] = positionAtOpening(jaw, opening) + lead * Math.sign(jaw.closed - jaw.open);
  }
}
