import { CollisionChecker } from "../../robot/collision/collision-checker.ts";
import type { ShapePoses } from "../../robot/collision/collision-model.ts";
import type { Joints } from "../../robot/joint-space.ts";
import { Chain } from "../../robot/kinematics/forward-kinematics.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import type { WorldObject } from "../model/objects.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { Arm } from "../world/arm.ts";
import { heldObjects } from "../world/held-objects.ts";
import type { World } from "../world/world.ts";
import { collisionModelOf } from "./collision-pairs.ts";

/**
 * A checker for the world's present state. It uses the scratch data, so nothing else may use that between its calls.
 */
export function collisionCheckerOf(world: World, arm: Arm): CollisionChecker {
  const posed = world.posed();
  const held = heldObjects(world, posed, arm.robot);
  const model = collisionModelOf(world.compiled, posed, arm, held);
  return new CollisionChecker(
    model,
    new MujocoShapePoses(world.model, posed, arm, held),
    posed.xpos,
    arm,
    world.envelope,
  );
}

class MujocoShapePoses implements ShapePoses {
  centres: Float64Array;
  axes: Float64Array;
  readonly #model: MjModel;
  readonly #scratch: MjData;
  readonly #arm: Arm;
  readonly #carried: { qpos: number; chain: Chain }[];

  constructor(model: MjModel, scratch: MjData, arm: Arm, held: WorldObject[]) {
    this.centres = scratch.geom_xpos;
    this.axes = scratch.geom_xmat;
    this.#model = model;
    this.#scratch = scratch;
    this.#arm = arm;
    this.#carried = held.map(({ qpos = 0, bodies }) => ({
      qpos,
      chain: new Chain(arm.screwsAbove(arm.robot.tool.body), arm.present, poseOfFrame(scratch, { body: bodies[0] })),
    }));
  }

  place(joints: Joints): void {
    const scratch = this.#scratch;
    this.#arm.write(scratch, joints);
    for (const { qpos, chain } of this.#carried) {
      chain.evaluate(joints);
      scratch.qpos.set(chain.position, qpos);
      scratch.qpos.set(chain.quat, qpos + 3);
    }
    mujoco.mj_kinematics(this.#model, scratch);
    // A view of the engine's memory goes empty when that memory grows.
    if (!this.centres.length) [this.centres, this.axes] = [scratch.geom_xpos, scratch.geom_xmat];
  }

  exactDistance(a: number, b: number, max: number): number {
    return mujoco.mj_geomDistance(this.#model, this.#scratch, a, b, max, null);
  }
}
