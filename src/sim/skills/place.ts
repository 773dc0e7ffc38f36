import { ArmatureError } from "../../platform/errors.ts";
import type { CollisionChecker } from "../../robot/collision/collision-checker.ts";
import type { Payload } from "../../robot/commands.ts";
import { toLocal } from "../../robot/geometry/pose.ts";
import type { Quat } from "../../robot/geometry/rotation.ts";
import { fromAxisAngle, inverse, multiply, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, angleBetween, distance, scale, subtract, UP } from "../../robot/geometry/vector.ts";
import { aligning, extentOf, type Solid } from "../../robot/grasps.ts";
import type { Steps } from "../../robot/robot.ts";
import { endOf, type Path } from "../../robot/trajectory/path.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { HandlingResult } from "../results.ts";
import { Arm } from "../world/arm.ts";
import { heldObjects } from "../world/held-objects.ts";
import { objectNamed, solidOf } from "../world/solids.ts";
import type { World } from "../world/world.ts";
import { type Approach, ApproachSearch, clearWayUp, type GraspPose, goDown, goTowards, goUp } from "./approach.ts";
import { moveJaws, openingOf, requireGripper, widthOf, withOpening, withPositions } from "./gripper.ts";
import { holds, motionFailed, reportingOn, touchesGripper } from "./outcome.ts";
import { approachDirections, handlingResultOf, noApproachError, releasingOpening } from "./pick.ts";
import { checkPlaced, type Destination } from "./place-check.ts";
import { levelled, quarterTurns, type Spot, spotsOn, supportUnder } from "./place-spots.ts";
import { isRehearsal, planAtRest } from "./servo-control.ts";

/** How far above its support an object is released. */
const DROP_HEIGHT_M = 0.001;
/** If the object slips further than this in the gripper, replan: it would be pressed into its support. */
const MAX_SLIP_M = 0.002;
const OUT_OF_THE_WAY_M = 1000;
const MAX_RELEASES = 8;
/** An object that is released with more tilt than this may topple. */
const MAX_TILT_RAD = 0.65;

interface PlacePlan {
  arm: Arm;
  approach: Approach;
  destination: Destination;
}

/** The `place` command: sets the held object down, releases it, retreats upwards, and checks that it stays there. */
export function* place(world: World, request: Payload<"place">): Steps<HandlingResult> {
  const robot = requireGripper(world.robot(request.robotId));
  const [object] = heldObjects(world, world.posed(), robot);
  if (!object) throw new ArmatureError("wrong_state", `${robot.id} holds nothing. Use pick first.`);
  const plan = (): PlacePlan => planPlace(world, new Arm(world, robot, robot.tool, request.speed), object, request);
  yield* reportingOn(world, object, setDown(world, robot, object, plan));
  return handlingResultOf(world, object);
}

function* setDown(world: World, robot: RobotModel, object: WorldObject, plan: () => PlacePlan): Steps<void> {
  const inHand = (): Vec3 => toLocal(poseOfFrame(world.posed(), robot.tool), solidOf(world.posed(), object).position);
  const checkHeld = (): void => {
    if (!holds(world, robot, object)) throw motionFailed(`${object.id} was dropped on the way.`);
  };

  let { arm, approach, destination } = yield* planAtRest(world, plan);
  const planned = inHand();
  const hasSlipped = (): boolean => distance(inHand(), planned) > MAX_SLIP_M;
  const isHeld = (): boolean => holds(world, robot, object);
  let isDown = yield* goTowards(world, arm, approach, () => !hasSlipped() && isHeld());
  if (!isDown && hasSlipped()) {
    checkHeld();
    ({ arm, approach, destination } = yield* planAtRest(world, plan));
    isDown = yield* goTowards(world, arm, approach, isHeld);
  }
  if (!isDown) {
    checkHeld();
    yield* goDown(world, arm, approach);
  }
  // Meeting its support can knock a load loose between the jaws. Where it ends up then decides.
  if (!touchesGripper(world, robot, object)) checkHeld();
  const opening = yield* letGo(world, robot, object);
  const retreat = withOpening(world, robot, opening, () => retreatFrom(world, robot, object, approach));
  yield* goUp(world, arm, retreat);
  yield* checkPlaced(world, robot, object, destination);
}

/**
 * Returns the opening that the jaws end at. They may not be there yet, if they are already clear of the object.
 * A gripper whose linkage flexes, or whose load has rotated in it, may need to open more than once.
 */
function* letGo(world: World, robot: RobotModel, object: WorldObject): Steps<number> {
  for (let tries = 0; tries < MAX_RELEASES; tries++) {
    const opening = releasingOpening(world, robot, object);
    let isFree = false;
    yield* moveJaws(world, robot, opening, () => {
      isFree = !isRehearsal(world) && !touchesGripper(world, robot, object);
      return isFree;
    });
    if (isFree) return opening;
    if (!holds(world, robot, object)) return openingOf(world, robot) ?? opening;
  }
  throw motionFailed(
    `The gripper could not open far enough to let go of ${object.id}. Place it where there is more room.`,
  );
}

/**
 * As much of the way up as is clear. Where the jaws had little room to open, a simulated finger may brush past the
 * object that it has let go, if it is clear of it at each waypoint. Where the object ends up is checked afterwards.
 */
function retreatFrom(world: World, robot: RobotModel, { qpos }: WorldObject, approach: Approach): Path {
  const checkerNow = (): CollisionChecker => collisionCheckerOf(world, new Arm(world, robot, robot.tool));
  const checker = checkerNow();
  const clear = clearWayUp(checker, approach);
  if (clear.length === approach.up.length || isRehearsal(world) || qpos === undefined) return clear;
  const clearOfOthers = withPositions(
    world,
    () => world.data.qpos.set([OUT_OF_THE_WAY_M], qpos + 2),
    () => clearWayUp(checkerNow(), approach),
  );
  return clearOfOthers.every((piece) => checker.isClear(endOf([piece]))) ? clearOfOthers : clear;
}

function planPlace(world: World, arm: Arm, object: WorldObject, { at, yaw }: Payload<"place">): PlacePlan {
  const { robot } = arm;
  const posed = world.posed();
  const [solid, tool] = [solidOf(posed, object), poseOfFrame(posed, robot.tool)];
  const inTool = { position: toLocal(tool, solid.position), quat: multiply(inverse(tool.quat), solid.quat) };
  const level = levelled(solid.quat);
  /** The object's orientation when it stands level with this heading. */
  const headed = (heading: Quat): Quat =>
    multiply(multiply(heading, inverse(level.quat)), multiply(level.rotation, solid.quat));

  const target = typeof at === "string" ? objectNamed(world, at) : undefined;
  if (target === object) throw new ArmatureError("invalid_argument", `${object.id} cannot be placed on itself.`);
  const given = yaw === undefined ? undefined : headed(fromAxisAngle(UP, yaw));
  // The fingers need room beside the object, and more when they let go. A jaw that moves alone opens twice as far.
  const room = (robot.oneSided ? 0.5 : 0.3) * widthOf(robot);
  const square = target ? levelled(solidOf(posed, target).quat).quat : level.quat;
  const [straight, left, right, reversed] = quarterTurns(headed(square));
  const spots = target
    ? spotsOn(
        world,
        target,
        object,
        given
          ? [[given]]
          : [
              [straight, reversed],
              [left, right],
            ],
        room,
      )
    : (given ? [[given]] : [[straight], [reversed, left, right]]).map((quats) => ({
        above: add(at as Vec3, scale(UP, extentOf(solid, UP))),
        quats,
      }));

  const ignored = new Set([...robot.bodies, ...object.bodies]);
  const checker = collisionCheckerOf(world, arm);
  const search = new ApproachSearch(arm);
  const graspPosesAt = ({ above, quats }: Spot, floor: number, direction: Vec3 | undefined): GraspPose[] =>
    quats.flatMap((standing) => {
      const upright = multiply(standing, inverse(inTool.quat));
      const quat = direction
        ? aligning([robot.approachAxis, robot.closingAxis], [direction, rotate(upright, robot.closingAxis)])
        : upright;
      if (!quat || angleBetween(rotate(quat, robot.approachAxis), rotate(upright, robot.approachAxis)) > MAX_TILT_RAD)
        return [];
      const positionFor = (held: Quat): Vec3 => {
        const lying: Solid = { ...solid, quat: multiply(held, inTool.quat) };
        return subtract(
          [above[0], above[1], floor + DROP_HEIGHT_M + extentOf(lying, UP) / 2],
          rotate(held, inTool.position),
        );
      };
      const rim = target?.wall ? above[2] - extentOf(solid, UP) - floor : 0;
      return { quat, positionFor, rise: Math.max(rim, extentOf(solid, UP) / 2) };
    });

  const where = target ? `${target.wall ? "in" : "on"} ${target.id}` : `at [${at}]`;
  const floors = new Map<Spot, number | undefined>();
  // First try the orientation that sets the object down flat (-1), and then each tilted approach.
  for (const lean of [-1, 0, 1, 2, 3]) {
    for (const spot of spots) {
      if (!floors.has(spot))
        floors.set(
          spot,
          supportUnder(world, world.posed(), { ...solid, position: spot.above, quat: spot.quats[0] }, ignored),
        );
      const floor = floors.get(spot);
      if (floor === undefined) continue;
      const approach = search.find(checker, graspPosesAt(spot, floor, approachDirections(arm, spot.above)[lean]));
      if (!approach) continue;
      const height = extentOf({ ...solid, quat: spot.quats[0] }, UP);
      const centre: Vec3 = [spot.above[0], spot.above[1], floor + height / 2];
      return { arm, approach, destination: { where, target, centre, floor, quat: given } };
    }
  }
  const task = `place ${object.id} ${where}`;
  if ([...floors.values()].some((floor) => floor !== undefined)) throw noApproachError(world, arm, search, task);
  throw new ArmatureError(
    "unreachable",
    `There is no level surface to ${task}: it would fall or tip. Nothing moved. Choose a clear, flat place.`,
  );
}
