import { ArmatureError, listed } from "../../core/errors.ts";
import type { Joints } from "../../robot/joint-space.ts";
import { clamp } from "../../robot/geometry/pose.ts";
import type { Setpoint } from "../../robot/trajectory/timing.ts";
import type { RobotModel } from "../model/robots.ts";
import type { Arm } from "./arm.ts";
import { holdStill } from "./joints.ts";
import { failed, labelsOf, shapesTouching } from "./outcome.ts";
import type { Steps, World } from "./world.ts";

/** In rad/s or m/s. */
const AT_REST = 0.002;
const MOVING = 0.05;
/** In seconds. */
const LONGEST_SETTLING = 2;
/** A servo under load stops short of its goal. The goal is then moved by the shortfall, up to this, in radians. */
const LARGEST_TRIM = 0.05;
const MAX_TRIMS = 4;

/**
 * Makes a plan, and has the arm at rest where the plan starts. It is planned before anything else is done, so that
 * a refusal changes nothing, and again if the arm first had to stop.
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
  if (fastestJoint(world, arm) <= MOVING) return first;
  yield* comeToRest(world, arm);
  return plan();
}

/** Gives the servos one setpoint a step. */
export function* follow(world: World, arm: Arm, setpoints: Iterable<Setpoint>): Steps<void> {
  world.recorder?.move(arm);
  for (const setpoint of setpoints) {
    command(world, arm, setpoint);
    world.recorder?.setpoint(setpoint.position);
    yield;
  }
}

/** Waits at `joints`, and makes up for the servos' shortfall until the measured joints are `closeEnough`. */
export function* settle(
  world: World,
  arm: Arm,
  joints: Joints,
  closeEnough: (present: Joints) => boolean,
): Steps<void> {
  const setpoint = { position: joints.slice(), velocity: joints.map(() => 0) };
  for (let trims = 0; ; trims++) {
    command(world, arm, setpoint);
    yield* comeToRest(world, arm);
    const present = measured(world, arm);
    if ((closeEnough(present) && fastestJoint(world, arm) <= MOVING) || trims === MAX_TRIMS) break;
    setpoint.position = setpoint.position.map((value, index) =>
      clamp(value + joints[index] - present[index], joints[index] - LARGEST_TRIM, joints[index] + LARGEST_TRIM),
    );
  }
  if (fastestJoint(world, arm) > MOVING)
    throw failed("The arm moved, but does not come to rest. Its servos may need more damping, or something shakes it.");
}

export function measured({ data }: World, { joints }: Arm): Joints {
  const positions: Float64Array = data.qpos;
  return Float64Array.from(joints, ({ qpos }) => positions[qpos]);
}

/** Holds the arm, and gives the error for a move that ended `howFar` from its target. */
export function fellShort(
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
  return failed(`The arm moved, but stopped ${howFar} from the target, and holds there. ${cause}.`, details);
}

function command(world: World, { joints }: Arm, { position, velocity }: Setpoint): void {
  const { controls } = world;
  for (let index = 0; index < joints.length; index++) {
    const actuator = joints[index].servo;
    if (!actuator?.servo) continue;
    const { offset, scale, lead } = actuator.servo;
    const control = offset + actuator.drives[0].gear * (scale * position[index] + lead * velocity[index]);
    controls[actuator.control] = clamp(control, actuator.range[0], actuator.range[1]);
  }
}

function fastestJoint({ speeds }: World, { joints }: Arm): number {
  let fastest = 0;
  for (const { dof } of joints) fastest = Math.max(fastest, Math.abs(speeds[dof]));
  return fastest;
}

function* comeToRest(world: World, arm: Arm): Steps<void> {
  // Several steps running, since a swinging joint is at rest for an instant at each end.
  for (let step = 0, still = 0; still < 5 && step * world.timestep < LONGEST_SETTLING; step++) {
    yield;
    still = fastestJoint(world, arm) < AT_REST ? still + 1 : 0;
  }
}
