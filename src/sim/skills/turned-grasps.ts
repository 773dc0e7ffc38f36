// An arm with no wrist roll cannot square its jaws to an object. It closes them askew, and the object turns between them.
import { rotate } from "../../robot/geometry/rotation.ts";
import { dot, perpendicularTo } from "../../robot/geometry/vector.ts";
import type { Hand } from "../../robot/grasping/fitting.ts";
import type { Grasp } from "../../robot/grasping/ranking.ts";
import { maxWidthOf } from "../../robot/gripper-geometry.ts";
import { withinLimits } from "../../robot/joint-space.ts";
import { LevenbergMarquardt } from "../../robot/kinematics/levenberg-marquardt.ts";
import type { Arm } from "../world/arm.ts";

/** A little over 45°, so that one pair of a cube's faces always counts. */
const MAX_SKEW_RAD = 0.82;
/** A skewed object is wider. The gaps tried for it, as shares of the way from its own width to the widest. */
const WIDER_SHARES = [0.2, 0.4, 0.7, 1];

/** It takes five joints to place a gripper, tilt it and roll it. */
export function mayLackRoll({ joints }: Arm): boolean {
  return joints.length < 5;
}

/** The grasps, each turned about its approach to close the way that the arm can there. None if the arm can roll. */
export function turnedToSuit(arm: Arm, hand: Hand, grasps: Grasp[]): Grasp[] {
  const { chain, joints: limits, robot } = arm;
  return (mayLackRoll(arm) ? grasps : []).flatMap((grasp) => {
    const { centre, approach, width } = grasp;
    const joints = withinLimits(limits, arm.present);
    const goal = { position: centre, aim: { axis: robot.approachAxis, along: approach } };
    new LevenbergMarquardt(chain, limits, goal).minimize(joints);
    const closing = perpendicularTo(approach, rotate(chain.poseAt(joints).quat, robot.closingAxis));
    if (!closing || Math.abs(dot(closing, grasp.closing)) < Math.cos(MAX_SKEW_RAD)) return [];
    const turned = { ...grasp, closing };
    const gaps = WIDER_SHARES.map((share) => width + share * (maxWidthOf(hand.geometry) - width));
    const clear = gaps.map((gap) => hand.openingsFor(gap)[0].opening).find((each) => hand.isClear(turned, width, each));
    return clear === undefined ? [] : { ...turned, opening: clear };
  });
}
