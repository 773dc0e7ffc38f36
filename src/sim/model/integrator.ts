import { length, vec3At } from "../../robot/geometry/vector.ts";
import { type MjModel, mujoco } from "../engine.ts";
import { findActuators } from "./actuators.ts";
import { idOf, JOINT, range } from "./tree.ts";
import { childrenNamed, element, type XmlNode } from "./xml.ts";

/**
 * A <numeric> of this name lets Armature choose the integrator. It is part of the documents, so that a recording
 * without it replays with the integrator that it was made with.
 */
const MARK = "armature:chooses_integrator";
/** Euler is stable while a servo's load, in `isStableWithEuler`, is under twice its joint's inertia. */
const MAX_SERVO_LOAD = 1.8;
/** In weaker gravity a body may tumble for long enough to gain energy that shows. */
const MIN_GRAVITY_M_PER_S2 = 1;
/** Euler adds energy to a tumbling body, with the square of the angle that it turns in a step. */
const MAX_TURN_RAD_PER_STEP = 0.01;

const { mjINT_EULER, mjINT_IMPLICITFAST } = mujoco.mjtIntegrator;

/** The element that leaves the choice to Armature, unless the document names an integrator. */
export function integratorMarkFor(document: XmlNode): XmlNode[] {
  if (childrenNamed(document, "option").some(({ attributes }) => "integrator" in attributes)) return [];
  return [element("custom", {}, [element("numeric", { name: MARK, data: 1 })])];
}

/**
 * Replaces implicitfast with Euler where that is stable. Implicitfast damps the servos after the contact forces are
 * solved, so an accelerating gripper does not move quite as its load does: the load slips, and the solver works longer.
 */
export function chooseIntegrator(model: MjModel): void {
  if (isMarked(model) && model.opt.integrator === mjINT_IMPLICITFAST.value && isStableWithEuler(model))
    model.opt.integrator = mjINT_EULER.value;
}

/**
 * Switches to the discrete integrator, which damps the servos and solves the contacts as one, and returns whether it did.
 * It holds a load where a servo is too stiff for Euler. Only plain rigid-body models are switched.
 */
export function useDiscreteIntegrator({ opt, nflex, nplugin }: MjModel): boolean {
  const isPlain = !nflex && !nplugin && !opt.noslip_iterations && opt.solver === mujoco.mjtSolver.mjSOL_NEWTON.value;
  if (!isPlain || ![mjINT_EULER.value, mjINT_IMPLICITFAST.value].some((one) => one === opt.integrator)) return false;
  opt.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE.value;
  return true;
}

/** Where each free body's angular velocity starts in `qvel`, if `chooseIntegrator` chose Euler. */
export function spinsToWatch(model: MjModel): number[] {
  if (!isMarked(model) || model.opt.integrator !== mjINT_EULER.value) return [];
  const { jnt_type: types, jnt_dofadr: dofs } = model;
  return range(model.njnt).flatMap((joint) => (types[joint] === JOINT.free ? dofs[joint] + 3 : []));
}

export function spinsFast(spins: number[], speeds: Float64Array, timestep: number): boolean {
  const limit = (MAX_TURN_RAD_PER_STEP / timestep) ** 2;
  for (const at of spins) if (speeds[at] ** 2 + speeds[at + 1] ** 2 + speeds[at + 2] ** 2 > limit) return true;
  return false;
}

/** Takes one step of a model for which Euler was chosen with implicitfast, which keeps a spinning body stable. */
export function withImplicitfast({ opt }: MjModel, step: () => void): void {
  opt.integrator = mjINT_IMPLICITFAST.value;
  try {
    step();
  } finally {
    opt.integrator = mjINT_EULER.value;
  }
}

function isMarked(model: MjModel): boolean {
  return idOf(model, "numeric", MARK) !== undefined;
}

/** Both integrators take a joint's own damping implicitly. Euler takes all other forces that depend on speed as they are. */
function isStableWithEuler(model: MjModel): boolean {
  const { timestep, density, viscosity, gravity, disableflags } = model.opt;
  if (model.ntendon || model.nflex || model.nplugin || density || viscosity) return false;
  if (disableflags & mujoco.mjtDisableBit.mjDSBL_EULERDAMP.value) return false;
  if (length(vec3At(gravity, 0)) < MIN_GRAVITY_M_PER_S2) return false;
  const actuators = findActuators(model);
  if (actuators.length < model.nactuator) return false;
  const loads = new Float64Array(model.nv);
  for (const [id, { servo, drives }] of actuators.entries()) {
    if (!servo) return false;
    const [{ joint, gear }] = drives;
    const [, stiffness, damping] = model.actuator_biasprm.subarray(mujoco.mjNBIAS * id);
    loads[model.jnt_dofadr[joint]] += gear ** 2 * timestep * (Math.abs(damping) + (timestep * Math.abs(stiffness)) / 2);
  }
  // A joint's inertia is at least its armature, in every pose.
  const armatures: Float64Array = model.dof_armature;
  return loads.every((load, dof) => load <= MAX_SERVO_LOAD * armatures[dof]);
}
