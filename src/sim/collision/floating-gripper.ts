import { type Collision, CollisionChecker } from "../../robot/collision/collision-checker.ts";
import type { Pose } from "../../robot/geometry/pose.ts";
import { inverse, multiply } from "../../robot/geometry/rotation.ts";
import { AXES, clamp, subtract } from "../../robot/geometry/vector.ts";
import type { Joints } from "../../robot/joint-space.ts";
import { Chain, type Screw } from "../../robot/kinematics/forward-kinematics.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { Arm } from "../world/arm.ts";
import type { World } from "../world/world.ts";
import { collisionModelOf } from "./collision-model.ts";

const FREE = { lower: -Infinity, upper: Infinity, maxSpeed: Infinity, maxAcceleration: Infinity };

/**
 * The gripper and its load without the arm, to check at any pose. That takes a few microseconds and no inverse
 * kinematics, so it can sift many grasps. It keeps the opening that the gripper had when it was made.
 */
export class FloatingGripper {
  readonly #from: Pose;
  readonly #checker: CollisionChecker;

  /** `margin` is kept from the fixed world, in metres. */
  constructor(world: World, arm: Arm, margin = world.envelope.margin) {
    const from = poseOfFrame(world.posed(), arm.robot.tool);
    const { shapes, pairs, groupCount, tool } = collisionModelOf(world, arm);
    // Three slides, and then yaw, pitch and roll about the tool.
    const screws = [...AXES, ...AXES.toReversed()].map(
      (axis, joint): Screw => ({ anchor: from.position, axis, slides: joint < 3, joint, ratio: 1 }),
    );
    const reference = new Float64Array(screws.length);
    const carried = shapes.filter(({ link }) => link > 0 && link === tool.link);
    const model = {
      reference,
      links: screws.map((screw, parent) => ({ screw, parent })),
      shapes: [...carried.map((shape) => ({ ...shape, link: screws.length })), ...shapes.filter(({ link }) => !link)],
      pairs,
      groupCount,
      tool: { ...tool, link: screws.length },
    };
    const floating = { joints: screws.map(() => FREE), toolChain: new Chain(screws, reference, from) };
    this.#from = from;
    this.#checker = new CollisionChecker(model, floating, { maxSpeed: 1, margin });
  }

  isClear(tool: Pose): boolean {
    return this.#checker.isClear(this.#jointsFor(tool));
  }

  deepestAt(tool: Pose): Collision {
    return this.#checker.deepestAt(this.#jointsFor(tool));
  }

  #jointsFor({ position, quat }: Pose): Joints {
    const [w, x, y, z] = multiply(quat, inverse(this.#from.quat));
    // In half angles, which stay exact where the pitch is a right angle.
    const [sum, difference] = [Math.atan2(z + x, w - y), Math.atan2(z - x, w + y)];
    const pitch = Math.asin(clamp(2 * (w * y - x * z), -1, 1));
    return Float64Array.of(...subtract(position, this.#from.position), sum + difference, pitch, sum - difference);
  }
}
