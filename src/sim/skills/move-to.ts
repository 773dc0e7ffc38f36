import { ArmatureError } from "../../platform/errors.ts";
import type { Payload } from "../../robot/commands.ts";
import type { Pose } from "../../robot/geometry/pose.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { DOWN, normalized } from "../../robot/geometry/vector.ts";
import type { Joints } from "../../robot/joint-space.ts";
import { ANGLE_TOLERANCE_RAD } from "../../robot/kinematics/inverse-kinematics.ts";
import type { Goal } from "../../robot/kinematics/levenberg-marquardt.ts";
import type { Steps } from "../../robot/robot.ts";
import { Trajectory } from "../../robot/trajectory/trajectory.ts";
import type { RobotModel } from "../model/robots.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { IkResult } from "../results.ts";
import { Arm, frameNamed } from "../world/arm.ts";
import type { World } from "../world/world.ts";
import { type Motion, motionAlong } from "./motion.ts";
import { keepingLoad } from "./outcome.ts";
import { planLine } from "./plan-line.ts";
import { errorOf, planReach, type ReachGoal, solveReach } from "./plan-path.ts";
import { follow, measuredJoints, planAtRest, settleArm, stoppedShortError } from "./servo-control.ts";

const DEFAULT_TOLERANCE_M = 0.001;

/** The `ik` command. */
export function* reach(world: World, request: Payload<"ik">): Steps<IkResult> {
  const { armNow, wanted } = interpret(world, request);
  if (request.move === false) {
    const arm = armNow();
    const joints = solveReach(world, arm, wanted);
    return resultOf(world, arm, joints, arm.chain.poseAt(joints), wanted.goal);
  }
  const { arm, trajectory } = yield* planAtRest(world, () => planIk(world, request));
  return yield* keepingLoad(world, arm.robot, followAndSettle(world, arm, trajectory, wanted));
}

/** What `ik` would do from here. */
export function planIk(world: World, request: Payload<"ik">): Motion {
  const { armNow, wanted } = interpret(world, request);
  const arm = armNow();
  return motionAlong(arm, planReach(world, arm, wanted));
}

/** The `move_line` command. */
export function* reachInLine(world: World, request: Payload<"move_line">): Steps<IkResult> {
  const { armNow, wanted } = interpret(world, request);
  const { arm, path } = yield* planAtRest(world, () => {
    const arm = armNow();
    return { arm, path: planLine(world, arm, wanted) };
  });
  return yield* keepingLoad(world, arm.robot, followAndSettle(world, arm, new Trajectory(path, arm.joints), wanted));
}

function interpret(world: World, request: Payload<"ik">): { armNow(): Arm; wanted: ReachGoal } {
  const robot = world.robot(request.robotId);
  const frame = frameNamed(world.model, robot, request.frame);
  return {
    armNow: () => new Arm(world, robot, frame, request.speed),
    wanted: { goal: goalOf(request, robot), tolerance: request.tolerance ?? DEFAULT_TOLERANCE_M },
  };
}

function* followAndSettle(world: World, arm: Arm, trajectory: Trajectory, wanted: ReachGoal): Steps<IkResult> {
  yield* follow(world, arm, trajectory.setpoints(world.timestep));
  const pose = yield* settleAt(world, arm, trajectory.end, wanted);
  return resultOf(world, arm, measuredJoints(world, arm), pose, wanted.goal);
}

/** Settles at `joints`, as `settleArm` does. Returns where the frame is, or throws if that is not at the goal. */
export function* settleAt(
  world: World,
  arm: Arm,
  joints: Joints,
  { goal, tolerance }: ReachGoal,
  goesOn = false,
): Steps<Pose> {
  const planned = errorOf(arm.chain.poseAt(joints), goal);
  const isCloseEnough = (present: Joints): boolean => {
    const { distance, angle } = errorOf(arm.chain.poseAt(present), goal);
    return distance < (planned.distance + tolerance) / 2 && angle < (planned.angle + ANGLE_TOLERANCE_RAD) / 2;
  };
  yield* settleArm(world, arm, joints, isCloseEnough, goesOn);
  const pose = poseOfFrame(world.posed(), arm.frame);
  const { distance, angle } = errorOf(pose, goal);
  if (distance <= tolerance && angle <= ANGLE_TOLERANCE_RAD) return pose;
  const howFar = `${distance.toFixed(4)} m and ${((angle * 180) / Math.PI).toFixed(1)}°`;
  throw stoppedShortError(world, arm.robot, howFar, { position: rounded(pose.position), distance: rounded(distance) });
}

function goalOf({ target, quat, axis, along }: Payload<"ik">, robot: RobotModel): Goal {
  if (quat && (axis || along))
    throw new ArmatureError(
      "invalid_argument",
      "Give quat for a whole orientation, or axis and along for one direction, not both.",
    );
  if (quat) return { position: target, quat: normalized(quat) };
  if (!axis && !along) return { position: target };
  return { position: target, aim: { axis: normalized(axis ?? robot.approachAxis), along: normalized(along ?? DOWN) } };
}

function resultOf({ data }: World, arm: Arm, solution: Joints, pose: Pose, goal: Goal): IkResult {
  const joints = arm.robot.joints.map((joint) => {
    const value = solution[arm.joints.findIndex(({ id }) => id === joint.id)] ?? data.qpos[joint.qpos];
    return [joint.name, rounded<number>(value)];
  });
  const error = errorOf(pose, goal);
  return {
    position: rounded(pose.position),
    quat: rounded(pose.quat),
    error: rounded(error.distance),
    angleError: goal.quat || goal.aim ? rounded(error.angle) : undefined,
    joints: Object.fromEntries(joints),
    simTime: rounded(data.time),
  };
}
