import { ArmatureError } from "../../platform/errors.ts";
import type { Payload } from "../../robot/commands.ts";
import { toLocal } from "../../robot/geometry/pose.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { dot, normalized, scale, subtract, UP } from "../../robot/geometry/vector.ts";
import { inFrameOf } from "../../robot/grasping/fitting.ts";
import { distanceTo } from "../../robot/grasping/object-shape.ts";
import type { Steps } from "../../robot/robot.ts";
import type { Path } from "../../robot/trajectory/path.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import type { WorldObject } from "../model/objects.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { HandlingResult } from "../results.ts";
import { Arm } from "../world/arm.ts";
import { forceToHold, padForces } from "../world/grip-force.ts";
import { heldObjects } from "../world/held-objects.ts";
import { objectNamed, solidOf } from "../world/solids.ts";
import type { World } from "../world/world.ts";
import { clearWayOut, goIn, goOut, goTowards, lineFrom } from "./approach.ts";
import { findGrasp, type GraspApproach, type GraspWishes } from "./find-grasp.ts";
import { findGraspForPlace } from "./grasp-for-place.ts";
import { checkForce, grip, moveJaws, openingOf, requireGripper, squeeze } from "./gripper.ts";
import { jawsMayMoveOnTheWay } from "./jaw-clearance.ts";
import { handlingResultOf, hangsFrom, holds, motionFailed, reportingOn, waitForRest } from "./outcome.ts";
import { letGo, retreat } from "./release.ts";
import { alongside, isRehearsal, planAtRest } from "./servo-control.ts";

/** Jaws that are this near to an opening are at it, as a share of their stroke. */
const AT_OPENING_SHARE = 0.01;
const MIN_LIFT_M = 0.002;
const MAX_GRASPS = 3;
const EXTRA_LIFTS = 3;
/** How far from an object's surface a point may be, and still mean that object. */
const AT_POINT_M = 0.015;

interface PickPlan {
  arm: Arm;
  approach: GraspApproach;
  /** Whether the jaws may go to the grasp's opening while the arm travels. */
  opensOnTheWay: boolean;
}

/** The `pick` command. The grasp holds by contact and friction alone. */
export function* pick(world: World, request: Payload<"pick">): Steps<HandlingResult> {
  const { robotId, speed, at, along, to } = request;
  const robot = requireGripper(world.robot(robotId));
  const object = objectOf(world, request);
  if (object.qpos === undefined)
    throw new ArmatureError("invalid_argument", `${object.id} is fixed in place, so it cannot be picked.`);
  const [load] = heldObjects(world, world.posed(), robot);
  if (load)
    throw new ArmatureError(
      "wrong_state",
      `${robot.id} already holds ${load.id}. Put it down with place, or open the gripper.`,
    );
  checkForce(world, robot, request.force);
  const wishes: GraspWishes = { along: along && normalized(along), near: at, avoided: [] };
  const plan = (): PickPlan => {
    const arm = new Arm(world, robot, robot.tool, speed);
    const approach =
      to === undefined ? findGrasp(world, arm, object, wishes) : findGraspForPlace(world, arm, object, wishes, to);
    return planPick(world, arm, approach);
  };
  const forceFor = ({ approach }: PickPlan): number =>
    forceToHold(world, robot, object) * approach.graspPose.grasp.effort * 2 ** wishes.avoided.length;

  function* tryGrasps(first: PickPlan): Steps<void> {
    for (let current = first; ; ) {
      const grasp = inFrameOf(solidOf(world.posed(), object), current.approach.graspPose.grasp);
      const { slip, lifted } = yield* graspAndLift(world, current, object, request.force ?? forceFor(current));
      if (!slip) return;
      const tries = wishes.avoided.push(grasp);
      const failure = motionFailed(
        `The grasp failed${tries > 1 ? ` ${tries} times` : ""}: ${slip}. It may be too slippery or heavy, or may have moved.`,
      );
      // A real arm plays the whole rehearsal, and must not be sent a grasp that is known to fail.
      if (tries === MAX_GRASPS || isRehearsal(world)) throw failure;
      try {
        yield* backOff(world, current, object, lifted);
        current = yield* planAtRest(world, plan);
      } catch (error) {
        throw error instanceof ArmatureError && !error.details?.unstable ? failure : error;
      }
    }
  }
  yield* reportingOn(world, object, tryGrasps(yield* planAtRest(world, plan)));
  return handlingResultOf(world, object);
}

function objectOf(world: World, { object: id, at }: Payload<"pick">): WorldObject {
  if (id !== undefined && !at) return objectNamed(world, id);
  if (id === undefined && at) return objectAt(world, at);
  throw new ArmatureError("invalid_argument", "Give either object, an id, or at, a point on the thing to pick.");
}

function objectAt(world: World, point: Vec3): WorldObject {
  const posed = world.posed();
  const near = world.compiled.objects.flatMap((object) => {
    const solid = solidOf(posed, object);
    const own = toLocal(solid, point);
    if (object.qpos === undefined || own.some((along, axis) => Math.abs(along) > solid.size[axis] / 2 + AT_POINT_M))
      return [];
    return { object, gap: distanceTo(object.shape(posed), own) };
  });
  const [nearest] = near.sort((a, b) => a.gap - b.gap);
  if (nearest?.gap <= AT_POINT_M) return nearest.object;
  throw new ArmatureError(
    "not_found",
    `Nothing loose is within ${1000 * AT_POINT_M} mm of [${point.join(", ")}]. Nothing moved. Give a point on its surface, as locate does.`,
  );
}

function planPick(world: World, arm: Arm, approach: GraspApproach): PickPlan {
  const { opening } = approach.graspPose.grasp;
  return { arm, approach, opensOnTheWay: !isRehearsal(world) && jawsMayMoveOnTheWay(world, arm, approach, opening) };
}

function* goToGraspPose(world: World, { arm, approach, opensOnTheWay }: PickPlan): Steps<void> {
  const { robot } = arm;
  const { opening } = approach.graspPose.grasp;
  const isOpen = (): boolean => Math.abs((openingOf(world, robot) ?? 0) - opening) <= AT_OPENING_SHARE;
  if (!opensOnTheWay && !isOpen()) yield* grip(world, robot, opening);
  const travel = goTowards(world, arm, approach, () => !opensOnTheWay || isOpen());
  if (yield* opensOnTheWay ? alongside(travel, moveJaws(world, robot, opening)) : travel) return;
  if (opensOnTheWay) yield* grip(world, robot, opening);
  yield* goIn(world, arm, approach);
}

/** `slip` says how the grasp failed, if it did. `lifted` is the way that the arm has gone from the grasp pose. */
function* graspAndLift(
  world: World,
  plan: PickPlan,
  object: WorldObject,
  force: number,
): Steps<{ slip?: string; lifted: Path }> {
  const { arm, approach } = plan;
  const { robot } = arm;
  const { id } = object;
  yield* goToGraspPose(world, plan);
  yield* squeeze(world, robot, force);
  // A hinged jaw can jam an object on the table just short of the fixed jaw. It closes on it as the arm lifts.
  const mayBeJammed = robot.oneSided && !isRehearsal(world) && padForces(world, robot)[1] > 0;
  if (!holds(world, robot, object) && !mayBeJammed)
    return { slip: `the gripper closed, and does not hold ${id}`, lifted: [] };

  const positions = (): Vec3[] => {
    const posed = world.posed();
    return [poseOfFrame(posed, robot.tool), solidOf(posed, object)].map(({ position }) => position);
  };
  const before = positions();
  const lifted = clearWayOut(collisionCheckerOf(world, new Arm(world, robot, robot.tool)), approach.out);
  yield* goOut(world, arm, lifted);
  const [ofTool, ofObject] = positions().map((position, index) => dot(subtract(position, before[index]), approach.way));
  const isUp = ofObject >= ofTool / 2 || (ofTool >= MIN_LIFT_M && (yield* liftUntilHanging(world, arm, object)));
  if (!holds(world, robot, object)) return { slip: `${id} slipped out as it was lifted`, lifted };
  if (ofTool < MIN_LIFT_M)
    throw motionFailed(`There is no room to lift ${id}. Open the gripper, and clear the space above it.`);
  return { slip: isUp ? undefined : `the fingers slid up ${id}, and did not lift it`, lifted };
}

/** An object that is held far from its centre of mass swings down, and needs a longer lift. Returns whether it hangs. */
function* liftUntilHanging(world: World, arm: Arm, object: WorldObject): Steps<boolean> {
  const { robot } = arm;
  const hangs = (): boolean => hangsFrom(world, robot, object);
  const step = scale(UP, Math.max(...solidOf(world.posed(), object).size) / EXTRA_LIFTS);
  for (let lift = 0; lift < EXTRA_LIFTS && !isRehearsal(world) && holds(world, robot, object) && !hangs(); lift++) {
    const now = new Arm(world, robot, robot.tool);
    const line = lineFrom(arm, now.present, step);
    if (line) yield* goOut(world, arm, clearWayOut(collisionCheckerOf(world, now), line));
  }
  return hangs();
}

/** Leaves the object at rest, and the gripper clear of it. */
function* backOff(world: World, { arm, approach }: PickPlan, object: WorldObject, lifted: Path): Steps<void> {
  const { robot } = arm;
  if (!lifted.length || holds(world, robot, object)) {
    const opening = yield* letGo(world, robot, object);
    yield* retreat(world, arm, object, opening, lifted.length ? undefined : approach);
  }
  yield* waitForRest(world, object);
}
