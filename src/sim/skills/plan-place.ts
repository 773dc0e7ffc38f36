import { ArmatureError } from "../../platform/errors.ts";
import type { Payload } from "../../robot/commands.ts";
import { footprintHeadingOf, headingOf, restingOrientation } from "../../robot/geometry/resting.ts";
import type { Quat } from "../../robot/geometry/rotation.ts";
import { aligning, fromAxisAngle, inverse, multiply, rotate } from "../../robot/geometry/rotation.ts";
import { extentOf, reachOf, type Solid } from "../../robot/geometry/solid.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, angleBetween, DOWN, scale, subtract, UP } from "../../robot/geometry/vector.ts";
import { outwardApproaches } from "../../robot/grasping/approaches.ts";
import { maxWidthOf } from "../../robot/gripper-geometry.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import type { WorldObject } from "../model/objects.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { Arm } from "../world/arm.ts";
import { inFrameOf, objectNamed, solidOf } from "../world/solids.ts";
import type { World } from "../world/world.ts";
import {
  type Approach,
  ApproachSearch,
  type GraspPose,
  noApproachError,
  outwardsFrom,
  waysOutFor,
} from "./approach.ts";
import { geometryOf } from "./gripper.ts";
import type { Destination } from "./place-check.ts";
import { isContainer, releasesInto } from "./place-inside.ts";
import { quarterTurns, type Spot, spotsOn, supportUnder } from "./place-spots.ts";
import { mayLackRoll } from "./turned-grasps.ts";

/** How far above its support an object is released. */
const DROP_HEIGHT_M = 0.001;
const FLOOR_TOLERANCE_M = 0.005;
/** An object that is released with more tilt than this may topple. */
const MAX_TILT_RAD = 0.65;
/** A gripper that leans further than this from the vertical holds its load from the side. */
const SIDEWAYS_RAD = 0.5;
/** Such a gripper is turned this far from pointing away from the arm's base, and further if it must. */
const SIDEWAYS_TURNS_RAD = [0, 0.3, -0.3, 0.6, -0.6, 1, -1];
/** How many of the outward approaches an arm may lean to, if it cannot set its load down level. */
const LEANS = 4;
const REGRASP = "Clear the space around it, or put it down and pick it again with this place as the argument to";

export interface PlacePlan {
  arm: Arm;
  approach: Approach;
  destination: Destination;
}

export function planPlace(world: World, arm: Arm, object: WorldObject, request: Payload<"place">): PlacePlan {
  const { robot } = arm;
  const { at, yaw } = request;
  const posed = world.posed();
  const solid = solidOf(posed, object);
  const inTool = inFrameOf(poseOfFrame(posed, robot.tool), solid);
  const target = typeof at === "string" ? objectNamed(world, at) : undefined;
  if (target === object) throw new ArmatureError("invalid_argument", `${object.id} cannot be placed on itself.`);
  const contains = target !== undefined && isContainer(world, target);
  const where = target ? `${contains ? "in" : "on"} ${target.id}` : `at [${at}]`;
  const { spots, given } = spotsFor(world, arm, object, inTool, target ?? (at as Vec3), yaw);

  const graspPosesAt = ({ above, quats }: Spot, floor: number, direction: Vec3 | undefined): GraspPose[] =>
    quats.flatMap((standing) => {
      const upright = multiply(standing, inverse(inTool.quat));
      const [approach, closing] = [robot.approachAxis, robot.closingAxis].map((axis) => rotate(upright, axis));
      const quat = direction ? aligning([robot.approachAxis, robot.closingAxis], [direction, closing]) : upright;
      if (!quat || angleBetween(direction ?? approach, approach) > MAX_TILT_RAD) return [];
      const positionFor = (held: Quat): Vec3 => {
        const below = reachOf({ ...solid, quat: multiply(held, inTool.quat) }, DOWN);
        return subtract([above[0], above[1], floor + DROP_HEIGHT_M + below], rotate(held, inTool.position));
      };
      const rim = contains ? above[2] - extentOf(solid, UP) - floor : 0;
      const ways = [...new Set([UP, ...waysOutFor({ approach, closing })])];
      return { quat, positionFor, ways, rise: Math.max(rim, extentOf(solid, UP) / 2) };
    });

  const ignored = new Set([...robot.bodies, ...object.bodies]);
  const checker = collisionCheckerOf(world, arm);
  const search = new ApproachSearch(arm);
  const floors = new Map<Spot, number | undefined>();
  // An irregular load stands only on a container's own floor. On a heap it is let go as low as it can be.
  const bin = contains && solid.irregular && !given ? solidOf(posed, target) : undefined;
  const highest = bin ? bin.position[2] - reachOf(bin, DOWN) + (target?.wall ?? 0) + FLOOR_TOLERANCE_M : Infinity;
  const floorAt = (spot: Spot): number | undefined => {
    if (floors.has(spot)) return floors.get(spot);
    const floor = supportUnder(world, world.posed(), { ...solid, position: spot.above, quat: spot.quats[0] }, ignored);
    return floors.set(spot, floor !== undefined && floor < highest ? floor : undefined).get(spot);
  };
  // First try the orientation that sets the object down flat (-1), and then each tilted approach.
  for (let lean = -1; lean < LEANS; lean++) {
    for (const spot of spots) {
      const floor = floorAt(spot);
      if (floor === undefined) continue;
      const direction = outwardApproaches(outwardsFrom(arm, spot.above))[lean];
      const approach = search.find(checker, graspPosesAt(spot, floor, direction));
      if (!approach) continue;
      const centre: Vec3 = [spot.above[0], spot.above[1], floor + reachOf({ ...solid, quat: spot.quats[0] }, DOWN)];
      return { arm, approach, destination: { where, target, contains, centre, floor, quat: given } };
    }
  }
  if (contains && !given) {
    const loosely = new ApproachSearch(arm);
    for (const { poses, centre, floor } of releasesInto(world, arm, inTool, target, ignored)) {
      const approach = loosely.find(checker, poses);
      if (approach) return { arm, approach, destination: { where, target, contains, centre, floor } };
    }
    search.collision ??= loosely.collision;
  }
  const task = `place ${object.id} ${where}`;
  if (search.collision || [...floors.values()].some((floor) => floor !== undefined))
    throw noApproachError(world, arm, search, task, arm.assumedLoad ? undefined : REGRASP);
  throw new ArmatureError(
    "unreachable",
    `There is no level surface to ${task}: it would fall or tip. Nothing moved. Choose a clear, flat place.`,
  );
}

/** Where the load may stand, the best first, and its one orientation if a yaw is `given`. */
function spotsFor(
  world: World,
  arm: Arm,
  object: WorldObject,
  inTool: Solid,
  at: WorldObject | Vec3,
  yaw: number | undefined,
): { spots: Spot[]; given?: Quat } {
  const { robot } = arm;
  const posed = world.posed();
  const solid = solidOf(posed, object);
  const resting = restingOrientation(solid);
  const turned = (from: Quat, to: Quat): Quat => multiply(multiply(to, inverse(from)), resting);
  const given = yaw === undefined ? undefined : turned(headingOf(resting), fromAxisAngle(UP, yaw));
  const base = Array.isArray(at) ? undefined : solidOf(posed, at);
  const square = base ? turned(footprintHeadingOf({ ...solid, quat: resting }), footprintHeadingOf(base)) : resting;
  const [straight, left, right, reversed] = quarterTurns(square);

  const pointing = rotate(multiply(resting, inverse(inTool.quat)), robot.approachAxis);
  const outwards = outwardsFrom(arm, base?.position ?? (at as Vec3));
  const bearing = Math.atan2(outwards[1], outwards[0]) - Math.atan2(pointing[1], pointing[0]);
  const sideways = (angleBetween(pointing, DOWN) > SIDEWAYS_RAD ? SIDEWAYS_TURNS_RAD : []).map((turn) => [
    multiply(fromAxisAngle(UP, bearing + turn), resting),
  ]);
  // An arm that cannot roll its wrist swings its load round with its base.
  const from = outwardsFrom(arm, solid.position);
  const swing = Math.atan2(outwards[1], outwards[0]) - Math.atan2(from[1], from[0]);
  const swung = mayLackRoll(arm) ? [[multiply(fromAxisAngle(UP, swing), resting)]] : [];
  if (Array.isArray(at)) {
    const above = add(at, scale(UP, extentOf(solid, UP)));
    const headings = given ? [[given]] : [[straight], [reversed, left, right], ...sideways, ...swung];
    return { spots: headings.map((quats) => ({ above, quats })), given };
  }
  // The fingers need room beside the object, and more when they let go. A jaw that moves alone opens twice as far.
  const room = (robot.oneSided ? 0.5 : 0.3) * maxWidthOf(geometryOf(robot));
  const squared = [
    [straight, reversed],
    [left, right],
  ];
  const headings = given ? [[given]] : [...squared, ...sideways.slice(0, 1), ...swung];
  return { spots: spotsOn(world, at, object, headings, room), given };
}
