import { ArmatureError } from "../../platform/errors.ts";
import { openingAtPosition, positionAtOpening } from "../../robot/description.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { Steps } from "../../robot/robot.ts";
import { restingControl } from "../model/actuators.ts";
import { poseJaws } from "../model/gripper/jaws.ts";
import type { RobotModel } from "../model/robots.ts";
import { findContacts, TOUCH_GAP_M } from "../model/tree.ts";
import { heldObjects, pinchedBy } from "../world/held-objects.ts";
import type { World } from "../world/world.ts";
import { labelsOf, motionFailed, shapesTouching } from "./outcome.ts";

const GRIP_TIMEOUT_S = 4;
const REST_TIME_S = 0.04;
/** A stroke is the gripper's whole travel, from closed to open. */
const REST_STROKES_PER_S = 0.02;
/** For a gripper whose speed is not stated. */
const DEFAULT_STROKES_PER_S = 1;
/** How far past its first contact such a gripper is told to close. */
const SQUEEZE_STROKES = 0.1;
const FULL_FORCE_SHARE = 0.999;
const CONTACT_CHECK_STEPS = 5;
/** How far from its target a gripper may stop with nothing in its way. */
const TOLERANCE_STROKES = 0.1;
/** As a share of a joint's range. */
const AT_LIMIT_SHARE = 0.01;

export interface GripResult {
  /** From 0, closed, to 1, open. */
  gripper: number;
  holding: string | null;
  /** If the jaws have closed on something that cannot be carried, such as a drawer's handle. */
  blocked?: string;
}

export function requireGripper(robot: RobotModel): RobotModel {
  if (robot.jaws.length) return robot;
  throw new ArmatureError(
    "wrong_state",
    `${robot.id} has no gripper that could be recognised. Drive its actuators with the action ctrl.`,
  );
}

/** From 0, closed, to 1, open. */
export function openingOf({ model, data }: World, { jaws }: RobotModel): number | undefined {
  if (!jaws.length) return undefined;
  const [jaw] = jaws;
  const control = restingControl(jaw.actuator, (joint) => data.qpos[model.jnt_qposadr[joint]]);
  return rounded(clamp(openingAtPosition(jaw, control), 0, 1), 3);
}

/** The widest that a gripper opens for a grasp. Opening a wide gripper fully would only make it hit more. */
export function readyOpening({ profile }: RobotModel): number {
  const { open = 1, closed = 0, ready = open } = profile?.gripper ?? {};
  return openingAtPosition({ open, closed }, ready);
}

/** The gap between the jaws at that opening, in metres. It is a guess for a gripper that has no profile. */
export function widthOf({ profile }: RobotModel): number {
  return profile?.gripper?.maxWidth ?? 0.08;
}

/** The `grip` command. */
export function* grip(world: World, robot: RobotModel, opening: number): Steps<GripResult> {
  yield* moveJaws(world, robot, opening);
  return checkJaws(world, robot, opening);
}

/**
 * Moves the gripper towards an opening, and waits until it stops. It does not wait if `isEnough`, which is asked once,
 * when the servos have been given the whole way.
 */
export function* moveJaws(world: World, robot: RobotModel, opening: number, isEnough?: () => boolean): Steps<void> {
  const { model, data, timestep, envelope } = world;
  const joints = world.jointsOf(requireGripper(robot));
  world.setpointListener?.grip(opening);
  const jaws = robot.jaws.map(({ actuator, open, closed }) => {
    const { control, drives, servo, maxForce } = actuator;
    const stroke = Math.abs(open - closed);
    const perTravel = Math.abs((servo?.scale ?? 1) * drives[0].gear);
    const maxSpeed = joints.find((joint) => joint.servo === actuator)?.maxSpeed ?? Infinity;
    const goal = positionAtOpening({ open, closed }, opening);
    // A jaw that squeezes is far ahead of its control, and would stand still until the control had caught up.
    const present = restingControl(actuator, (joint) => data.qpos[model.jnt_qposadr[joint]]);
    if (servo && (present - world.controls[control]) * (goal - present) > 0) world.controls[control] = present;
    return {
      control,
      goal,
      maxForce: FULL_FORCE_SHARE * maxForce * Math.abs(drives[0].gear),
      pace:
        Math.min(perTravel * maxSpeed, robot.profile ? Infinity : DEFAULT_STROKES_PER_S * envelope.maxSpeed * stroke) *
        timestep,
      dof: model.jnt_dofadr[drives[0].joint],
      still: (REST_STROKES_PER_S * stroke) / perTravel,
    };
  });
  // A built-in device's servo has a force limit. A user's model may have one that is strong enough to bend its linkage.
  let awaitingContact = !robot.profile && opening < (openingOf(world, robot) ?? 0);
  const isAtFullForce = (): boolean => jaws.every(({ dof, maxForce }) => Math.abs(data.qfrc_actuator[dof]) >= maxForce);
  for (
    let step = 0, waited = 0, stillFor = 0;
    Math.min(stillFor, waited) < REST_TIME_S && waited < GRIP_TIMEOUT_S;
    step++
  ) {
    if (awaitingContact && step % CONTACT_CHECK_STEPS === 0 && heldObjects(world, world.posed(), robot).length) {
      awaitingContact = false;
      const squeezed = Math.max(opening, (openingOf(world, robot) ?? 0) - SQUEEZE_STROKES);
      for (const [index, jaw] of robot.jaws.entries()) jaws[index].goal = positionAtOpening(jaw, squeezed);
    }
    const { controls } = world;
    let ramping = false;
    for (const { control, goal, pace } of jaws) {
      const left = goal - controls[control];
      ramping ||= Math.abs(left) > pace;
      controls[control] = Math.abs(left) > pace ? controls[control] + Math.sign(left) * pace : goal;
    }
    yield;
    stillFor = jaws.every(({ dof, still }) => Math.abs(world.speeds[dof]) < still) ? stillFor + timestep : 0;
    // A jaw that is blocked at its servo's full force gains nothing from the rest of the ramp.
    if (stillFor >= REST_TIME_S && !awaitingContact && isAtFullForce()) break;
    if (ramping) continue;
    if (waited === 0 && isEnough?.()) return;
    waited += timestep;
  }
  for (const { control, goal } of jaws) world.controls[control] = goal;
}

/** For a gripper whose controls are already set. It takes no time if the gripper has arrived, or has closed on a load. */
export function* waitForJaws(world: World, robot: RobotModel, opening: number): Steps<void> {
  const present = openingOf(world, robot) ?? 0;
  const loaded = present > opening && heldObjects(world, world.posed(), robot).length > 0;
  if (!loaded && Math.abs(present - opening) > TOLERANCE_STROKES) yield* moveJaws(world, robot, opening);
}

/** The gripper's state. Throws unless it is at `opening`, at the end of its travel, or closed on something. */
export function checkJaws(world: World, robot: RobotModel, opening: number): GripResult {
  const { model, compiled } = world;
  const [held] = heldObjects(world, world.posed(), robot);
  const result = { gripper: openingOf(world, robot) ?? 0, holding: held?.id ?? null };
  const [shortfall, at] = [opening - result.gripper, `${Math.round(100 * result.gripper)}%`];
  if (held && opening === 1)
    throw motionFailed(`The gripper opened to ${at}, and still holds ${held.id}, which is wedged in it.`, result);
  if (Math.abs(shortfall) <= TOLERANCE_STROKES || (held && shortfall < 0)) return result;

  const touched = shapesTouching(world, robot.gripperBodies).filter(
    (geom) => !robot.bodies.has(model.geom_bodyid[geom]),
  );
  const contacts = findContacts(model, world.posed(), TOUCH_GAP_M);
  if (shortfall < 0 && pinchedBy(compiled, robot, contacts).some((owner) => owner !== robot))
    return { ...result, blocked: `blocked at ${at} by ${labelsOf(world, touched)}` };
  // A model's control range often goes further than its fingers can.
  const shut = shortfall < 0 && contacts.some(({ bodies }) => bodies.every((body) => robot.gripperBodies.has(body)));
  if (shut || isAtLimit(world, robot.jaws[0], shortfall)) return result;
  const cause = touched.length
    ? `It touches ${labelsOf(world, touched)}. Move it clear first`
    : "Its servo may be too weak";
  throw motionFailed(
    `The gripper stopped at ${at} open, not ${Math.round(100 * opening)}%, and holds ${held?.id ?? "nothing"}. ${cause}.`,
    result,
  );
}

/** Whether a jaw's joint is at the end of its range: the open end if `direction` is positive. */
function isAtLimit(
  { model, data }: World,
  { actuator, open, closed }: RobotModel["jaws"][number],
  direction: number,
): boolean {
  const [{ joint, gear }] = actuator.drives;
  const [lower, upper] = model.jnt_range.subarray(2 * joint);
  const position = data.qpos[model.jnt_qposadr[joint]];
  const rises = direction * (open - closed) * gear * (actuator.servo?.scale ?? 1) > 0;
  return !!model.jnt_limited[joint] && (rises ? upper - position : position - lower) < AT_LIMIT_SHARE * (upper - lower);
}

/** Calls `ask` with the gripper set to an opening, and then restores the world exactly. */
export function withOpening<Answer>(world: World, robot: RobotModel, opening: number, ask: () => Answer): Answer {
  const { model, data } = world;
  return withPositions(world, () => poseJaws(model, data, robot, (jaw) => positionAtOpening(jaw, opening)), ask);
}

/** The same, for any change that `pose` makes to the world's positions. */
export function withPositions<Answer>({ data }: World, pose: () => void, ask: () => Answer): Answer {
  const before: Float64Array = data.qpos.slice();
  try {
    pose();
    return ask();
  } finally {
    data.qpos.set(before);
  }
}
