import { ArmatureError, listed } from "../../platform/errors.ts";
import type { Joints } from "../../robot/joint-space.ts";
import type { Steps } from "../../robot/robot.ts";
import { settle } from "../../robot/trajectory/settling.ts";
import type { Setpoint } from "../../robot/trajectory/trajectory.ts";
import type { RobotModel } from "../model/robots.ts";
import type { Arm } from "../world/arm.ts";
import { holdStill } from "../world/joints.ts";
import { SimulatedRobot } from "../world/simulated-robot.ts";
import type { World } from "../world/world.ts";
import { labelsOf, motionFailed, shapesTouching } from "./outcome.ts";

/** For a slide, these two are in m/s. */
const REST_SPEED_RAD_PER_S = 0.002;
const MOVING_SPEED_RAD_PER_S = 0.05;
/** A swinging joint is at rest for an instant at each end, so rest must last for this many steps in a row. */
const REST_STEPS = 5;
const REST_TIMEOUT_S = 2;
const SETTLING = { maxOffset: 0.05, deadband: 0, maxCorrections: 4, timeoutS: Infinity };

/**
 * Makes a plan that starts with the arm at rest. It plans before doing anything else, so that a refusal changes
 * nothing, and plans again if the arm first had to stop.
 */
export function* planAtRest<Plan extends { arm: Arm }>(world: World, plan: () => Plan): Steps<Plan> {
  const first = plan();
  const { arm } = first;
  const bare = arm.joints.filter(({ servo }) => !servo).map(({ name }) => name);
  if (bare.length) {
    const wayOut = "Add <position> actuators to the model, or use ik with move: false and then the action pose.";
    throw new ArmatureError(
      "wrong_state",
      `A planned move needs position servos, and these joints have none: ${listed(bare)}. ${wayOut}`,
    );
  }
  holdStill(world.model, world.data, arm.robot);
  if (fastestJoint(world, arm) <= MOVING_SPEED_RAD_PER_S) return first;
  const isAtRest = restTest(world, arm);
  do yield;
  while (!isAtRest());
  return plan();
}

/** Whether a real arm will play what is sent. It plays one move or one grip at a time. */
export function isRehearsal({ setpointListener }: World): boolean {
  return setpointListener !== undefined;
}

/** Runs `other` in the same steps as `main`, for as long as `main` lasts. */
export function* alongside<Result>(main: Steps<Result>, other: Steps<unknown>): Steps<Result> {
  for (let next = main.next(); ; next = main.next()) {
    if (next.done) return next.value;
    other.next();
    yield;
  }
}

/** Sends the servos one setpoint per step. */
export function* follow(world: World, arm: Arm, setpoints: Iterable<Setpoint>): Steps<void> {
  const robot = new SimulatedRobot(world, arm.robot);
  const joints = arm.joints.map(({ index }) => index);
  world.setpointListener?.move(arm);
  for (const { position, velocity } of setpoints) {
    robot.sendAction({ joints, positions: position, velocities: velocity });
    world.setpointListener?.setpoint(position);
    yield;
  }
}

/**
 * Waits at `target` until the measured joints are `closeEnough`, or come no closer. It throws if they do not rest.
 * If the command `goesOn` from here, joints that are close enough need only be slow.
 */
export function* settleArm(
  world: World,
  arm: Arm,
  target: Joints,
  closeEnough: (present: Joints) => boolean,
  goesOn = false,
): Steps<void> {
  const joints = arm.joints.map(({ index }) => index);
  const isMoving = (): boolean => fastestJoint(world, arm) > MOVING_SPEED_RAD_PER_S;
  yield* settle(new SimulatedRobot(world, arm.robot), joints, target, {
    ...SETTLING,
    restTest: () => {
      const isAtRest = restTest(world, arm);
      const isSlow = restTest(world, arm, MOVING_SPEED_RAD_PER_S);
      return () => isAtRest() || (goesOn && isSlow() && closeEnough(measuredJoints(world, arm)));
    },
    isCloseEnough: (present) => closeEnough(present) && !isMoving(),
  });
  if (isMoving())
    throw motionFailed(
      "The arm moved, but does not come to rest. Its servos may need more damping, or something shakes it.",
    );
}

export function measuredJoints({ data }: World, { joints }: Arm): Joints {
  const positions: Float64Array = data.qpos;
  return Float64Array.from(joints, ({ qpos }) => positions[qpos]);
}

/** Holds the arm, and gives the error for a move that ended `howFar` from its target. */
export function stoppedShortError(
  world: World,
  robot: RobotModel,
  howFar: string,
  details: Record<string, unknown> = {},
): ArmatureError {
  holdStill(world.model, world.data, robot);
  const touched = shapesTouching(world, robot.bodies);
  const cause = touched.length
    ? `It touches ${labelsOf(world, touched)}. Look with observe, and move away`
    : "Its servos may be too weak for the load, or something pulls on it. Try a nearer target or a larger tolerance";
  return motionFailed(`The arm moved, but stopped ${howFar} from the target, and holds there. ${cause}.`, details);
}

function fastestJoint({ speeds }: World, { joints }: Arm): number {
  let fastest = 0;
  for (const { dof } of joints) fastest = Math.max(fastest, Math.abs(speeds[dof]));
  return fastest;
}

/** Returns a test to call after each step. It is true once the arm is at rest, or the wait has timed out. */
function restTest(world: World, arm: Arm, restSpeed = REST_SPEED_RAD_PER_S): () => boolean {
  let [steps, stepsAtRest] = [0, 0];
  return () => {
    steps++;
    stepsAtRest = fastestJoint(world, arm) < restSpeed ? stepsAtRest + 1 : 0;
    return stepsAtRest >= REST_STEPS || steps * world.timestep >= REST_TIMEOUT_S;
  };
}
