import { ArmatureError } from "../../platform/errors.ts";
import { realForceError } from "../../robot/commands.ts";
import { openingAtPosition, positionAtOpening } from "../../robot/description.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { GripperGeometry } from "../../robot/gripper-geometry.ts";
import type { Steps } from "../../robot/robot.ts";
import { restingControl } from "../model/actuators.ts";
import { forceLimitOf, leverageOf } from "../model/gripper/force.ts";
import { asksForForce, controlForForce } from "../model/gripper/force-control.ts";
import { controlPerTravel, type Jaw, poseJaws } from "../model/gripper/jaws.ts";
import { drivesMotor } from "../model/gripper/motor-servo.ts";
import type { RobotModel } from "../model/robots.ts";
import { findContacts, TOUCH_GAP_M } from "../model/tree.ts";
import { forceToHold, padForces } from "../world/grip-force.ts";
import { heldObjects, pinchedBy } from "../world/held-objects.ts";
import type { World } from "../world/world.ts";
import { labelsOf, motionFailed, shapesTouching } from "./outcome.ts";
import { isRehearsal } from "./servo-control.ts";

const GRIP_TIMEOUT_S = 4;
const REST_TIME_S = 0.04;
/** A stroke is the gripper's whole travel, from closed to open. */
const REST_STROKES_PER_S = 0.02;
/** For a gripper whose speed is not stated. */
const DEFAULT_STROKES_PER_S = 1;
/** How far past its first contact the gripper of a twin is told to close. */
const SQUEEZE_STROKES = 0.1;
/** Jaws that are slower than this share of their pace may have met something. */
const SLOWED_SHARE = 0.7;
const PRESS_REST_TIME_S = 0.02;
const PRESS_TIMEOUT_S = 1;
/** As a share of the force that was asked for. */
const FORCE_TOLERANCE = 0.1;
const STEADY_SHARE = 0.01;
const MAX_FORCE_CORRECTIONS = 12;
/** `grip` does not know that it holds its load by the middle. */
const OFF_CENTRE_MARGIN = 2;
/** On what cannot be carried, such as a handle. */
const FIXTURE_FORCE_N = 40;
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
    `${robot.id} has no gripper that could be recognised. Name its actuator as the device's gripper, or drive it with the action ctrl.`,
  );
}

/** From 0, closed, to 1, open. */
export function openingOf({ model, data }: World, { jaws }: RobotModel): number | undefined {
  if (!jaws.length) return undefined;
  const [jaw] = jaws;
  const control = restingControl(jaw.actuator, (joint) => data.qpos[model.jnt_qposadr[joint]]);
  return rounded(clamp(openingAtPosition(jaw, control), 0, 1), 3);
}

export function geometryOf(robot: RobotModel): GripperGeometry {
  return requireGripper(robot).gripperGeometry as GripperGeometry;
}

/** Throws unless the gripper can press with a force that a command gives. */
export function checkForce(world: World, robot: RobotModel, force: number | undefined): void {
  if (force === undefined) return;
  if (isRehearsal(world)) throw realForceError();
  const most = rounded(geometryOf(robot).maxForce, 1);
  if (force > most)
    throw new ArmatureError(
      "invalid_argument",
      `${robot.id} presses with at most ${most} N at each finger, not ${force} N. Nothing moved.`,
    );
}

/** The `grip` command. */
export function* grip(world: World, robot: RobotModel, opening: number, force?: number): Steps<GripResult> {
  checkForce(world, robot, force);
  // A built-in device's servo has a force limit that suits it. A user's may be feeble, or able to bend its linkage.
  const byForce = force !== undefined || (!robot.profile && opening < (openingOf(world, robot) ?? 0));
  yield* byForce ? squeeze(world, robot, force, opening) : moveJaws(world, robot, opening);
  return checkJaws(world, robot, opening);
}

/**
 * Closes the jaws until they meet something, or reach `opening`. From then on they press with `force` at each pad, as
 * far as their servos can, until they are next told to move. By default that is what their load needs.
 */
export function* squeeze(world: World, robot: RobotModel, force?: number, opening = 0): Steps<void> {
  if (isRehearsal(world)) return yield* moveJaws(world, robot, opening);
  for (const slowed of driveJaws(world, robot, opening)) {
    yield;
    if (slowed && padForces(world, robot)[0] > 0) break;
  }
  const touches = padForces(world, robot)[1] > 0 && (openingOf(world, robot) ?? 0) > opening;
  if (touches) yield* press(world, robot, Math.min(force ?? defaultForce(world, robot), geometryOf(robot).maxForce));
}

function defaultForce(world: World, robot: RobotModel): number {
  const loads = heldObjects(world, world.posed(), robot).map((object) => forceToHold(world, robot, object));
  return loads.length ? OFF_CENTRE_MARGIN * Math.max(...loads) : FIXTURE_FORCE_N;
}

/** Starts from the force that the jaws' leverage gives, and corrects it for their springs and friction. */
function* press(world: World, robot: RobotModel, force: number): Steps<void> {
  const { model, timestep } = world;
  const { jaws } = robot;
  const isStill = stillnessTest(world, robot);
  const ask = (atPads: number): void => {
    for (const jaw of jaws) {
      const leverage = leverageOf(jaws, jaw, geometryOf(robot).stroke, openingOf(world, robot) ?? 0);
      const effort = Math.min(atPads / leverage, forceLimitOf(model, jaw));
      world.controls[jaw.actuator.control] = controlForForce(model, jaw, effort);
    }
  };
  let [asked, corrections, before] = [force, 0, Infinity];
  ask(asked);
  for (let waited = 0, stillFor = 0; waited < PRESS_TIMEOUT_S; waited += timestep) {
    yield;
    stillFor = isStill() ? stillFor + timestep : 0;
    if (stillFor < PRESS_REST_TIME_S) continue;
    const [lesser, greater] = padForces(world, robot);
    const shortfall = force - (lesser > 0 ? (lesser + greater) / 2 : greater);
    if (Math.abs(shortfall) <= FORCE_TOLERANCE * force || corrections++ === MAX_FORCE_CORRECTIONS) return;
    // The jolt of first contact takes a while to fade, and must not be made up for.
    const isFading = shortfall < 0 && Math.abs(shortfall - before) > STEADY_SHARE * force;
    if (!isFading) asked = Math.max(asked + shortfall, asked / 2);
    ask(asked);
    before = shortfall;
    stillFor = 0;
  }
}

/**
 * Moves the gripper towards an opening, and waits until it stops. It does not wait if `isEnough`, which is asked once,
 * when the servos have been given the whole way.
 */
export function* moveJaws(world: World, robot: RobotModel, opening: number, isEnough?: () => boolean): Steps<void> {
  for (const _ of driveJaws(world, robot, opening, isEnough)) yield;
}

/** As `moveJaws`. Before each step it says whether the jaws are much slower than they are told to be. */
function* driveJaws(world: World, robot: RobotModel, opening: number, isEnough?: () => boolean): Generator<boolean> {
  const { model, data, timestep, envelope } = world;
  const joints = world.jointsOf(requireGripper(robot));
  world.setpointListener?.grip(opening);
  const jaws = robot.jaws.map((jaw) => {
    const { actuator } = jaw;
    const { control, drives, maxForce } = actuator;
    const stroke = Math.abs(jaw.open - jaw.closed);
    const maxSpeed = joints.find((joint) => joint.servo === actuator)?.maxSpeed ?? Infinity;
    const goal = positionAtOpening(jaw, opening);
    // A jaw that squeezes is far ahead of its control, and would stand still until the control had caught up.
    const present = restingControl(actuator, (joint) => data.qpos[model.jnt_qposadr[joint]]);
    const isPosition = !asksForForce([jaw], world.controls) && !drivesMotor(actuator, world.controls[control]);
    if (!isPosition || (present - world.controls[control]) * (goal - present) > 0) world.controls[control] = present;
    const pace = Math.min(
      controlPerTravel(jaw) * maxSpeed,
      robot.profile ? Infinity : DEFAULT_STROKES_PER_S * envelope.maxSpeed * stroke,
    );
    return {
      control,
      goal,
      maxForce: FULL_FORCE_SHARE * maxForce * Math.abs(drives[0].gear),
      pace: pace * timestep,
      dof: model.jnt_dofadr[drives[0].joint],
      slow: (SLOWED_SHARE * pace) / controlPerTravel(jaw),
    };
  });
  // A twin's jaws are not driven on through their load.
  let awaitingContact = isRehearsal(world) && !robot.profile && opening < (openingOf(world, robot) ?? 0);
  const isStill = stillnessTest(world, robot);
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
    yield jaws.every(({ dof, slow }) => Math.abs(world.speeds[dof]) < slow);
    stillFor = isStill() ? stillFor + timestep : 0;
    // A jaw that is blocked at its servo's full force gains nothing from the rest of the ramp.
    if (stillFor >= REST_TIME_S && !awaitingContact && isAtFullForce()) break;
    if (ramping) continue;
    if (waited === 0 && isEnough?.()) return;
    waited += timestep;
  }
  for (const { control, goal } of jaws) world.controls[control] = goal;
}

function stillnessTest(world: World, { jaws }: RobotModel): () => boolean {
  const limits = jaws.map((jaw) => ({
    dof: world.model.jnt_dofadr[jaw.actuator.drives[0].joint],
    speed: (REST_STROKES_PER_S * Math.abs(jaw.open - jaw.closed)) / controlPerTravel(jaw),
  }));
  return () => limits.every(({ dof, speed }) => Math.abs(world.speeds[dof]) < speed);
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
function isAtLimit({ model, data }: World, { actuator, open, closed }: Jaw, direction: number): boolean {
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
