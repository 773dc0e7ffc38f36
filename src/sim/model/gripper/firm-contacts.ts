import { type MjModel, mujoco } from "../../engine.ts";
import { useDiscreteIntegrator } from "../integrator.ts";
import type { RobotModel } from "../robots.ts";
import { collides, geomsOf } from "../tree.ts";
import { childrenNamed, type XmlNode } from "../xml.ts";

/** Those of the built-in devices' pads. A load creeps in proportion to 1 - solimp. */
const PAD = { timeConstant: 0.004, solimp: [0.99, 0.999, 0.0005], condim: 4 };
/** Elliptic cones with a high impratio keep a grasp from creeping. */
export const GRASPING_FRICTION = { cone: "elliptic", impratio: 10 };

/** Gives the pads stiff contacts that resist twisting. With MuJoCo's defaults a load sinks in, creeps and spins. */
export function firmPads(model: MjModel, { gripperBodies, padBodies }: RobotModel): boolean {
  const pads = [...gripperBodies]
    .filter((body) => padBodies.includes(model.body_weldid[body]))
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
