import { ArmatureError } from "../../platform/errors.ts";
import type { Payload } from "../../robot/commands.ts";
import { rotate } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, DOWN, length, normalized, scale, subtract, UP } from "../../robot/geometry/vector.ts";
import { aligning, extentOf, type GraspAxis, graspAxesOf, type Solid } from "../../robot/grasps.ts";
import type { Steps } from "../../robot/robot.ts";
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
import { grip, moveJaws, openingOf, readyOpening, requireGripper, withOpening } from "./gripper.ts";
import { jawsMayMoveOnTheWay, jawsWouldPush } from "./jaw-clearance.ts";
import { holds, liesStill, motionFailed, reportingOn } from "./outcome.ts";
import { alongside, isRehearsal, planAtRest } from "./servo-control.ts";

/** From straight down. Tilting outwards reaches further. */
const TILTS_RAD = [0, 0.3, 0.6, 0.9];
/** How far below an object's top the tool goes, but never past its centre. */
const DEPTHS_M = [0.04, 0.02, 0.01, 0.005, 0, -0.005, -0.01];
/** How much of an object's side the fingertips must cover. */
const MIN_FINGER_OVERLAP_M = 0.004;
/** The gap between the object and a jaw that does not move. */
const JAW_CLEARANCE_M = 0.002;
/** The share of its stroke that a gripper opens beyond its load, where there is no room to open fully. */
const EXTRA_OPENING_SHARE = 0.2;
/** The same, beside an object whose place is known exactly. The jaws then have less far to close. */
const CLOSE_OPENING_SHARE = 0.1;
/** Jaws that are this near to an opening are at it, as a share of their stroke. */
const AT_OPENING_SHARE = 0.01;
const MIN_LIFT_M = 0.002;

interface PickPlan {
  arm: Arm;
  approach: Approach;
  opening: number;
  /** Whether the jaws may go to `opening` while the arm travels. */
  opensOnTheWay: boolean;
}

/** The `pick` command. The grasp holds by contact and friction alone. */
export function* pick(world: World, { object: id, robotId, speed }: Payload<"pick">): Steps<HandlingResult> {
  const robot = requireGripper(world.robot(robotId));
  const object = objectNamed(world, id);
  if (object.qpos === undefined)
    throw new ArmatureError("invalid_argument", `${id} is fixed in place, so it cannot be picked.`);
  const [load] = heldObjects(world, world.posed(), robot);
  if (load)
    throw new ArmatureError(
      "wrong_state",
      `${robot.id} already holds ${load.id}. Put it down with place, or open the gripper.`,
    );

  const plan = yield* planAtRest(world, () => planPick(world, new Arm(world, robot, robot.tool, speed), object));
  yield* reportingOn(world, object, graspAndLift(world, plan, object));
  return handlingResultOf(world, object);
}

function* goToGraspPose(world: World, { arm, approach, opening, opensOnTheWay }: PickPlan): Steps<void> {
  const { robot } = arm;
  const isOpen = (): boolean => Math.abs((openingOf(world, robot) ?? 0) - opening) <= AT_OPENING_SHARE;
  if (!opensOnTheWay && !isOpen()) yield* grip(world, robot, opening);
  const travel = goTowards(world, arm, approach, () => !opensOnTheWay || isOpen());
  if (yield* opensOnTheWay ? alongside(travel, moveJaws(world, robot, opening)) : travel) return;
  if (opensOnTheWay) yield* grip(world, robot, opening);
  yield* goDown(world, arm, approach);
}

function* graspAndLift(world: World, plan: PickPlan, object: WorldObject): Steps<void> {
  const { arm, approach } = plan;
  const { robot } = arm;
  const { id } = object;
  yield* goToGraspPose(world, plan);
  yield* moveJaws(world, robot, 0);
  const badGrasp = (how: string): ArmatureError =>
    motionFailed(`The grasp failed: ${how}. It may be too slippery or heavy, or may have moved.`);
  if (!holds(world, robot, object)) throw badGrasp(`the gripper closed, and does not hold ${id}`);

  const heights = (): number[] => {
    const posed = world.posed();
    return [poseOfFrame(posed, robot.tool), solidOf(posed, object)].map(({ position }) => position[2]);
  };
  const before = heights();
  yield* goUp(world, arm, clearWayUp(collisionCheckerOf(world, new Arm(world, robot, robot.tool)), approach));
  const [toolRise, objectRise] = heights().map((height, index) => height - before[index]);
  if (!holds(world, robot, object)) throw badGrasp(`${id} slipped out as it was lifted`);
  if (toolRise < MIN_LIFT_M)
    throw motionFailed(`There is no room to lift ${id}. Open the gripper, and clear the space above it.`);
  if (objectRise < toolRise / 2) throw badGrasp(`the fingers slid up ${id}, and did not lift it`);
}

/** The opening to release with: a little wider than now, or less if a finger would then push something. */
export function releasingOpening(world: World, robot: RobotModel, object: WorldObject): number {
  const present = openingOf(world, robot) ?? 1;
  const [wide, half, least] = [1, 0.5, 0.25].map((share) =>
    Math.min(1, present + share * EXTRA_OPENING_SHARE * readyOpening(robot)),
  );
  return [wide, half].find((opening) => !jawsWouldPush(world, robot, opening, object.bodies)) ?? least;
}

export function handlingResultOf(world: World, object: WorldObject): HandlingResult {
  const { position } = solidOf(world.posed(), object);
  return { object: object.id, position: rounded(position, 6), simTime: rounded<number>(world.data.time) };
}

/** Directions for the tool at a point, from straight down to tilted well outwards from the arm's base. */
export function approachDirections({ chain }: Arm, [x, y]: Vec3): Vec3[] {
  const [baseX, baseY] = chain.screws[0]?.anchor ?? [x, y];
  const outwards: Vec3 = [x - baseX, y - baseY, 0];
  if (length(outwards) < 1e-6) return [DOWN];
  return TILTS_RAD.map((tilt) => add(scale(DOWN, Math.cos(tilt)), scale(normalized(outwards), Math.sin(tilt))));
}

/** The error for a search that found no approach. `task` is a phrase such as "pick cube". */
export function noApproachError(
  { compiled }: World,
  { robot }: Arm,
  { collision, noPathFound: cutOff }: ApproachSearch,
  task: string,
): ArmatureError {
  if (cutOff)
    return new ArmatureError(
      "would_collide",
      `No path was found to ${task} that avoids every obstacle. Nothing moved. Move the arm into the open first.`,
    );
  if (!collision)
    return new ArmatureError("unreachable", `${robot.id} cannot reach to ${task} from above. Nothing moved.`);
  const between = [collision.a, collision.b].map((geom) => compiled.labelOf(geom));
  return new ArmatureError(
    "would_collide",
    `There is no room to ${task}: ${between[0]} would hit ${between[1]}. Nothing moved. Clear the space around it first.`,
    { between },
  );
}

function planPick(world: World, arm: Arm, object: WorldObject): PickPlan {
  const { robot } = arm;
  const solid = solidOf(world.posed(), object);
  const maxWidth = robot.profile?.gripper?.maxWidth;
  const all = graspAxesOf(solid);
  const pinches = all.filter(({ width }) => width + 2 * JAW_CLEARANCE_M <= (maxWidth ?? Infinity));
  if (!pinches.length) {
    const narrowest = rounded(Math.min(...all.map(({ width }) => width)), 4);
    throw new ArmatureError(
      "unreachable",
      `${object.id} is ${narrowest} m across as it lies, and the gripper opens to ${maxWidth} m. Nothing moved.`,
    );
  }
  const halfHeight = extentOf(solid, UP) / 2;
  const depths = [...new Set(DEPTHS_M.map((depth) => Math.min(depth, halfHeight)))].filter(
    (depth) => depth + robot.overhang >= MIN_FINGER_OVERLAP_M,
  );
  const snug = (width: number, extra = EXTRA_OPENING_SHARE): number =>
    maxWidth ? readyOpening(robot) * Math.min(1, width / maxWidth + extra) : 1;
  const openings = [...new Set([readyOpening(robot), ...pinches.map(({ width }) => snug(width))])];
  // A real object is never exactly where its twin has it.
  const room = JAW_CLEARANCE_M + 2 * (world.envelope.margin ?? 0);
  const search = new ApproachSearch(arm);

  for (const direction of approachDirections(arm, solid.position)) {
    for (const opening of openings) {
      const fitting = pinches.filter(({ width }) => snug(width) <= opening);
      const approach = withOpening(world, robot, opening, () => {
        const checker = collisionCheckerOf(world, arm);
        for (const depth of depths) {
          const found = search.find(
            checker,
            fitting.flatMap((pinch) =>
              graspPosesFor(robot, solid, pinch, direction, depth, room).map((pose) => ({ ...pose, pinch })),
            ),
          );
          if (found) return found;
        }
        return undefined;
      });
      if (!approach) continue;
      // A real object, or one that moves, needs all the room between the jaws.
      if (isRehearsal(world)) return { arm, approach, opening, opensOnTheWay: false };
      const close = liesStill(world, object) ? snug(approach.graspPose.pinch.width, CLOSE_OPENING_SHARE) : opening;
      const onTheWay = [...new Set([close, opening])].find((each) => jawsMayMoveOnTheWay(world, arm, approach, each));
      return { arm, approach, opening: onTheWay ?? opening, opensOnTheWay: onTheWay !== undefined };
    }
  }
  throw noApproachError(world, arm, search, `pick ${object.id}`);
}

function graspPosesFor(
  { approachAxis, closingAxis, oneSided, overhang }: RobotModel,
  solid: Solid,
  { across }: GraspAxis,
  direction: Vec3,
  depth: number,
  room: number,
): GraspPose[] {
  const quat = aligning([approachAxis, closingAxis], [direction, across]);
  const point = add(solid.position, scale(UP, extentOf(solid, UP) / 2 - depth));
  const positionFor: GraspPose["positionFor"] = (held) => {
    const towardsJaw = rotate(held, closingAxis);
    // Where only one jaw moves, the tool is on the face of the other, beside the object.
    return oneSided ? subtract(point, scale(towardsJaw, extentOf(solid, towardsJaw) / 2 + room)) : point;
  };
  return quat ? [{ quat, positionFor, rise: depth + overhang }] : [];
}
