import { type MjData, type MjModel, mujoco } from "../../engine.ts";
import { useDiscreteIntegrator } from "../integrator.ts";
import type { RobotModel } from "../robots.ts";
import { collides, geomsOf } from "../tree.ts";
import { matchWeldRounding } from "../weld-rounding.ts";
import { childrenNamed, type XmlNode } from "../xml.ts";
import { forceLimitOf } from "./force.ts";

/** Those of the built-in devices' pads. A load creeps in proportion to 1 - solimp. */
const PAD = { timeConstant: 0.004, solimp: [0.99, 0.999, 0.0005], condim: 4 };
/** As a multiple of a servo's damping times the timestep. It chatters below a half. */
const MIN_INERTIA_STEPS = 0.75;
/** Elliptic cones with a high impratio keep a grasp from creeping. */
export const GRASPING_FRICTION = { cone: "elliptic", impratio: 10 };

/** Gives the pads stiff contacts that resist twisting. With MuJoCo's defaults a load sinks in, creeps and spins. */
export function firmPads(model: MjModel, { gripperBodies, padBodies }: RobotModel): boolean {
  const pads = [...gripperBodies]
    .filter((body) => padBodies.some((pad) => model.body_weldid[pad] === model.body_weldid[body]))
    .flatMap((body) => geomsOf(model, body))
    .filter((geom) => collides(model, geom));
  const soft = pads.filter(
    (geom) => model.geom_solimp[mujoco.mjNIMP * geom] < PAD.solimp[0] || model.geom_condim[geom] < PAD.condim,
  );
  for (const geom of soft) {
    model.geom_solref.set([Math.max(PAD.timeConstant, 2 * model.opt.timestep), 1], mujoco.mjNREF * geom);
    model.geom_solimp.set(PAD.solimp, mujoco.mjNIMP * geom);
    model.geom_condim[geom] = Math.max(PAD.condim, model.geom_condim[geom]);
  }
  return soft.length > 0;
}

/**
 * A servo at its force limit is not damped, so on a light finger it overshoots to the opposite limit at every step, and
 * stalls. This gives such a finger the rotor inertia that it lacks, and returns whether there was one.
 */
export function steadyJaws(model: MjModel, scratch: MjData, { jaws }: RobotModel): boolean {
  let changed = false;
  for (const jaw of jaws.filter((one) => Number.isFinite(forceLimitOf(model, one)))) {
    const { id, drives, motor } = jaw.actuator;
    const damping =
      (motor?.damping ?? -model.actuator_biasprm[mujoco.mjNBIAS * id + 2]) *
      drives.reduce((sum, { gear }) => sum + Math.abs(gear), 0);
    for (const { joint, gear } of drives) {
      const dof = model.jnt_dofadr[joint];
      const lack = MIN_INERTIA_STEPS * model.opt.timestep * damping * Math.abs(gear) - model.dof_M0[dof];
      if (lack <= 0) continue;
      model.dof_armature[dof] += lack;
      changed = true;
    }
  }
  if (changed) {
    mujoco.mj_setConst(model, scratch);
    matchWeldRounding(model);
  }
  return changed;
}

/** Sets the options in which a grasp holds, where the document leaves them open. Returns a phrase for each change. */
export function setGraspingOptions(model: MjModel, document: XmlNode): string[] {
  const stated = Object.assign({}, ...childrenNamed(document, "option").map(({ attributes }) => attributes));
  const changes: string[] = [];
  if (Object.keys(GRASPING_FRICTION).every((name) => !(name in stated))) {
    Object.assign(model.opt, { cone: mujoco.mjtCone.mjCONE_ELLIPTIC.value, impratio: GRASPING_FRICTION.impratio });
    changes.push(`elliptic friction cones with an impratio of ${GRASPING_FRICTION.impratio}`);
  }
  if (stated.integrator !== "Euler" && useDiscreteIntegrator(model)) changes.push("the discrete integrator");
  return changes;
}
