import { ArmatureError } from "../../platform/errors.ts";
import type { Payload } from "../../robot/commands.ts";
import { homePoseOf, jointsByName, openingAtPosition } from "../../robot/description.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { Joints } from "../../robot/joint-space.ts";
import type { Steps } from "../../robot/robot.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import { restingControl } from "../model/actuators.ts";
import type { RobotJoint } from "../model/robot-joint.ts";
import type { RobotModel } from "../model/robots.ts";
import { Arm } from "../world/arm.ts";
import { checkedJoints } from "../world/joints.ts";
import type { World } from "../world/world.ts";
import { grip } from "./gripper.ts";
import { type Motion, motionAlong } from "./motion.ts";
import { keepingLoad } from "./outcome.ts";
import { pathTo, wouldCollide } from "./plan-path.ts";
import { follow, measuredJoints, planAtRest, settleArm, stoppedShortError } from "./servo-control.ts";

/** Metres for a slide. */
const TOLERANCE_RAD = 0.002;

/** The `move_joints` command: a planned path for the arm's joints, and then the gripper's. */
export function* moveJoints(world: World, request: Payload<"move_joints">): Steps<void> {
  const { opening, ...motion } = yield* planAtRest(world, () => planMoveJoints(world, request));
  const { robot } = motion.arm;
  yield* keepingLoad(world, robot, driveAlong(world, motion));
  if (opening !== undefined) yield* grip(world, robot, opening);
}

/** What `move_joints` would do from here. `opening` is for the gripper, which moves after the arm. */
export function planMoveJoints(
  world: World,
  { robotId, joints, speed }: Payload<"move_joints">,
): Motion & { opening?: number } {
  const robot = world.robot(robotId);
  const wanted = new Map(
    checkedJoints(world.jointsOf(robot), jointsByName(robot.description, joints)).map(([{ name }, value]) => [
      name,
      value,
    ]),
  );
  const arm = new Arm(world, robot, robot.tool, speed);
  const others = robot.joints.filter(
    ({ name }) => wanted.has(name) && !arm.joints.some((joint) => joint.name === name),
  );
  const [opening] = others.map((joint) => openingFor(robot, joint, wanted.get(joint.name) ?? 0));
  const goal = arm.present.map(
    (value, index) =>
      wanted.get(arm.joints[index].name) ?? clamp(value, arm.joints[index].lower, arm.joints[index].upper),
  );
  const checker = collisionCheckerOf(world, arm);
  if (!checker.isClear(goal)) throw wouldCollide(world, checker.deepestAt(goal), "At those joints");
  return { ...motionAlong(arm, pathTo(arm, checker, goal)), opening };
}

function* driveAlong(world: World, { arm, trajectory }: Motion): Steps<void> {
  const goal = trajectory.end;
  const worst = (present: Joints): number =>
    present.reduce((most, value, index) => Math.max(most, Math.abs(value - goal[index])), 0);
  yield* follow(world, arm, trajectory.setpoints(world.timestep));
  yield* settleArm(world, arm, goal, (present) => worst(present) < TOLERANCE_RAD / 2);
  const off = worst(measuredJoints(world, arm));
  if (off > TOLERANCE_RAD) throw stoppedShortError(world, arm.robot, `with a joint ${off.toFixed(4)}`);
}

/** The `home` command. The gripper stays as it is, so that it keeps its load. */
export function* goHome(world: World, { robotId, speed }: Payload<"home">): Steps<void> {
  yield* moveJoints(world, { robotId, speed, joints: homePoseOf(world.robot(robotId).description) });
}

function openingFor({ id, jaws }: RobotModel, joint: RobotJoint, position: number): number {
  const jaw = jaws.find(({ actuator }) => actuator === joint.servo);
  if (!jaw)
    throw new ArmatureError(
      "invalid_argument",
      `${joint.name} does not carry the tool of ${id}, so no path can be planned for it. Drive it with the action ctrl.`,
    );
  return openingAtPosition(
    jaw,
    restingControl(jaw.actuator, () => position),
  );
}
