import { type MjModel, mujoco } from "../engine.ts";
import { JOINT, nameOf, range } from "./tree.ts";

/** Dry friction that holds a joint nearer than this to its target is left to the servo. Metres for a slide. */
const MAX_DEADBAND_RAD = 0.01;

export interface Actuator {
  name: string;
  id: number;
  /** Its index in `ctrl`. */
  control: number;
  /** Infinite where the model sets no limit. */
  range: [lower: number, upper: number];
  /** Before gearing. Infinite where the model sets no limit. */
  maxForce: number;
  /** The body that it acts on, or the world if it has no single one. */
  body: number;
  /** Its length is the sum of these joints' positions, each times its gear. */
  drives: { joint: number; gear: number }[];
  /** For a position servo: `offset + scale × length + lead × speed` is the control that follows with no error. */
  servo?: { offset: number; scale: number; lead: number };
  /** For a servo too soft for its joint's dry friction: the control that overcomes it, as the length grows. */
  stiction?: number;
  /** Its index in `act`, if its control is filtered. */
  filter?: number;
  /** For a servo that stands in for a gripper's motor. `fullControls` are the motor's, to shorten and to lengthen. */
  motor?: { stiffness: number; damping: number; forceRange: number[]; fullControls: number[] };
}

export function findActuators(model: MjModel): Actuator[] {
  const unlimited: Actuator["range"] = [-Infinity, Infinity];
  return range(model.nactuator).flatMap((id) => {
    if (model.actuator_ctrlnum[id] < 1) return [];
    const control = model.actuator_ctrladr[id];
    const drives = drivesOf(model, id);
    const limits = model.actuator_ctrlrange;
    const filters = [mujoco.mjtDyn.mjDYN_FILTER.value, mujoco.mjtDyn.mjDYN_FILTEREXACT.value] as number[];
    const filter = filters.includes(model.actuator_dyntype[id]) ? model.actuator_actadr[id] : undefined;
    return {
      name: nameOf(model, "actuator", id),
      id,
      control,
      range: model.actuator_ctrllimited[control] ? [limits[2 * control], limits[2 * control + 1]] : unlimited,
      maxForce: model.actuator_forcelimited[id] ? model.actuator_forcerange[2 * id + 1] : Infinity,
      body: bodyOf(model, id),
      drives,
      servo: servoOf(model, id, drives, filter !== undefined),
      stiction: stictionOf(model, id, drives),
      filter,
    };
  });
}

/** The control at which a servo exerts no force, with its joints at `position`. */
export function restingControl({ servo, drives, range }: Actuator, position: (joint: number) => number): number {
  const length = drives.reduce((sum, { joint, gear }) => sum + gear * position(joint), 0);
  return Math.min(range[1], Math.max(range[0], servo ? servo.offset + servo.scale * length : 0));
}

function drivesOf(model: MjModel, id: number): Actuator["drives"] {
  const target = model.actuator_trnid[2 * id];
  const gear = model.actuator_gear[6 * model.actuator_outadr[id]];
  const { mjTRN_JOINT, mjTRN_JOINTINPARENT, mjTRN_TENDON } = mujoco.mjtTrn;
  switch (model.actuator_trntype[id]) {
    case mjTRN_JOINT.value:
    case mjTRN_JOINTINPARENT.value:
      return model.jnt_type[target] >= JOINT.slide ? [{ joint: target, gear }] : [];
    case mjTRN_TENDON.value:
      return range(model.tendon_num[target], model.tendon_adr[target])
        .filter((wrap) => model.wrap_type[wrap] === mujoco.mjtWrap.mjWRAP_JOINT.value)
        .map((wrap) => ({ joint: model.wrap_objid[wrap], gear: gear * model.wrap_prm[wrap] }));
    default:
      return [];
  }
}

function bodyOf(model: MjModel, id: number): number {
  const target = model.actuator_trnid[2 * id];
  const { mjTRN_JOINT, mjTRN_JOINTINPARENT, mjTRN_TENDON, mjTRN_BODY, mjTRN_SITE, mjTRN_SLIDERCRANK } = mujoco.mjtTrn;
  switch (model.actuator_trntype[id]) {
    case mjTRN_JOINT.value:
    case mjTRN_JOINTINPARENT.value:
      return model.jnt_bodyid[target];
    case mjTRN_TENDON.value: {
      const last = model.tendon_adr[target] + model.tendon_num[target] - 1;
      const onJoint = model.wrap_type[last] === mujoco.mjtWrap.mjWRAP_JOINT.value;
      return (onJoint ? model.jnt_bodyid : model.site_bodyid)[model.wrap_objid[last]];
    }
    case mjTRN_SITE.value:
    case mjTRN_SLIDERCRANK.value:
      return model.site_bodyid[target];
    case mjTRN_BODY.value:
      return target;
    default:
      return 0;
  }
}

function stictionOf(model: MjModel, id: number, drives: Actuator["drives"]): number | undefined {
  const stiffness = -model.actuator_biasprm[mujoco.mjNBIAS * id + 1];
  if (drives.length !== 1 || stiffness <= 0) return undefined;
  const [{ joint, gear }] = drives;
  const force = model.dof_frictionloss[model.jnt_dofadr[joint]] / Math.abs(gear);
  const deadband = force / (stiffness * Math.abs(gear));
  return deadband > MAX_DEADBAND_RAD ? force / model.actuator_gainprm[mujoco.mjNGAIN * id] : undefined;
}

/** force = gain × control + bias₀ + bias₁ × length + bias₂ × speed */
function servoOf(model: MjModel, id: number, drives: Actuator["drives"], filtered: boolean): Actuator["servo"] {
  const gain = model.actuator_gainprm[mujoco.mjNGAIN * id];
  const [constant, stiffness, damping] = model.actuator_biasprm.subarray(mujoco.mjNBIAS * id);
  const affine =
    model.actuator_gaintype[id] === mujoco.mjtGain.mjGAIN_FIXED.value &&
    model.actuator_biastype[id] === mujoco.mjtBias.mjBIAS_AFFINE.value &&
    (filtered || model.actuator_dyntype[id] === mujoco.mjtDyn.mjDYN_NONE.value);
  if (!affine || !drives.length || gain === 0 || stiffness >= 0) return undefined;
  const [{ joint, gear }] = drives;
  const jointDamping = model.dof_damping[model.jnt_dofadr[joint]] / gear ** 2;
  const delay = filtered ? model.actuator_dynprm[mujoco.mjNDYN * id] : 0;
  const scale = -stiffness / gain;
  return { offset: -constant / gain, scale, lead: (jointDamping - damping) / gain + scale * delay };
}
