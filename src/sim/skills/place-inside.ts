import type { Pose } from "../../robot/geometry/pose.ts";
import { footprintHeadingOf, restingOrientation } from "../../robot/geometry/resting.ts";
import type { Quat } from "../../robot/geometry/rotation.ts";
import {
  aligning,
  fromAxisAngle,
  inverse,
  multiply,
  rotate,
  rotationAngleBetween,
} from "../../robot/geometry/rotation.ts";
import { extentOf, reachOf, type Solid } from "../../robot/geometry/solid.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { AXES, addScaled, cross, DOWN, subtract, UP } from "../../robot/geometry/vector.ts";
import { outwardApproaches } from "../../robot/grasping/approaches.ts";
import { FloatingGripper } from "../collision/floating-gripper.ts";
import { castRay } from "../collision/raycast.ts";
import type { WorldObject } from "../model/objects.ts";
import { collides, poseOfFrame, range } from "../model/tree.ts";
import type { Arm } from "../world/arm.ts";
import { solidOf } from "../world/solids.ts";
import type { World } from "../world/world.ts";
import { type GraspPose, outwardsFrom } from "./approach.ts";
import { isRehearsal } from "./servo-control.ts";

/** The furthest that a load may fall, where the gripper cannot follow it down. A real one is only just let go. */
const MAX_DROP_M = { simulated: 0.1, real: 0.01 };
const CLEARANCE_M = 0.003;
const TURNS = 16;
const LEANS = 3;
const BISECTIONS = 8;
/** Across the room that the load has, from the middle out. */
const OFFSETS = [0, -0.5, 0.5, -1, 1];
/** In metres of height. A load that is let go at a slant topples, and one near a wall may stay on the rim. */
const COST = { perRadianFromRest: 0.04, perLean: 0.005, offCentre: 0.002 };
const BATCH_SIZE = 4;
const MAX_RELEASES = 120;

interface Release {
  cost: number;
  pose: GraspPose;
  /** Of the load, and how far it reaches below that. */
  centre: Vec3;
  below: number;
}

/** A bin, or anything whose middle lies in its lower half, as a bowl's does. */
export function isContainer(world: World, object: WorldObject): boolean {
  const posed = world.posed();
  const solid = solidOf(posed, object);
  if (object.wall || !solid.irregular) return object.wall !== undefined;
  const top = addScaled(solid.position, UP, reachOf(solid, UP));
  const hit = castRay(world.model, posed, top, DOWN, (geom) => object.bodies.includes(world.model.geom_bodyid[geom]));
  return hit !== undefined && hit.distance > extentOf(solid, UP) / 2;
}

/**
 * Ways to let a load go inside a container where it cannot be stood on the floor: because the gripper holds it from the
 * side, is too wide to follow it down, or finds the floor covered. They come in batches, the lowest first.
 */
export function* releasesInto(
  world: World,
  arm: Arm,
  inTool: Solid,
  container: WorldObject,
  ignored: Set<number>,
): Generator<{ poses: GraspPose[]; centre: Vec3; floor: number }, void> {
  const { model } = world;
  const bin = solidOf(world.posed(), container);
  const [rim, floor] = [bin.position[2] + reachOf(bin, UP), bin.position[2] - reachOf(bin, DOWN)];
  const heading = footprintHeadingOf(bin);
  const sides = AXES.slice(0, 2).map((axis) => rotate(heading, axis));
  const gripper = new FloatingGripper(world, arm, Math.max(CLEARANCE_M, world.envelope.margin ?? 0));

  const releases = orientationsFor(world, arm, inTool, bin.position).flatMap(({ quat, cost }): Release[] => {
    const load = { ...inTool, quat: multiply(quat, inTool.quat) };
    const rooms = sides.map(
      (side) => (extentOf(bin, side) - extentOf(load, side)) / 2 - (container.wall ?? 0) - CLEARANCE_M,
    );
    if (Math.min(...rooms) < 0) return [];
    const lopsided = sides.map((side) => reachOf(load, side) - extentOf(load, side) / 2);
    const below = reachOf(load, DOWN);
    const slant = rotationAngleBetween(load.quat, restingOrientation(load));
    return OFFSETS.flatMap((x) => OFFSETS.map((y) => [x, y])).flatMap((shares) => {
      const [x, y] = sides.reduce(
        (point, side, axis) => addScaled(point, side, shares[axis] * rooms[axis] - lopsided[axis]),
        bin.position,
      );
      const toolFor = (lowest: number, held = quat): Pose => ({
        quat: held,
        position: subtract([x, y, lowest + below], rotate(held, inTool.position)),
      });
      const touching = lowestClear(floor, rim, (lowest) => gripper.isClear(toolFor(lowest)));
      if (touching === undefined) return [];
      const lowest = touching + CLEARANCE_M;
      return {
        cost: lowest + cost + COST.perRadianFromRest * slant + COST.offCentre * Math.hypot(...shares),
        pose: { quat, positionFor: (held) => toolFor(lowest, held).position, ways: [UP], rise: rim - touching },
        centre: [x, y, lowest + below],
        below,
      };
    });
  });

  const maxDrop = isRehearsal(world) ? MAX_DROP_M.real : MAX_DROP_M.simulated;
  const stops = (geom: number): boolean => collides(model, geom) && !ignored.has(model.geom_bodyid[geom]);
  const best = releases.sort((a, b) => a.cost - b.cost).slice(0, MAX_RELEASES);
  for (let first = 0; first < best.length; first += BATCH_SIZE) {
    const batch = best
      .slice(first, first + BATCH_SIZE)
      .filter(
        ({ centre, below }) =>
          (castRay(model, world.posed(), centre, DOWN, stops)?.distance ?? Infinity) - below <= maxDrop,
      );
    if (batch.length) yield { poses: batch.map(({ pose }) => pose), centre: batch[0].centre, floor };
  }
}

/** Of the tool: with the load as it would rest, and pointing down or a little outwards. Each is turned all ways round. */
function orientationsFor(world: World, arm: Arm, inTool: Solid, over: Vec3): { quat: Quat; cost: number }[] {
  const { approachAxis, closingAxis, tool } = arm.robot;
  const outwards = outwardsFrom(arm, over);
  const held = multiply(poseOfFrame(world.posed(), tool).quat, inTool.quat);
  const upright = multiply(restingOrientation({ ...inTool, quat: held }), inverse(inTool.quat));
  const turns = (axis: Vec3, quat: Quat, cost: number): { quat: Quat; cost: number }[] =>
    range(TURNS).map((turn) => ({ quat: multiply(fromAxisAngle(axis, (2 * Math.PI * turn) / TURNS), quat), cost }));
  const leaning = outwardApproaches(outwards)
    .slice(0, LEANS)
    .flatMap((approach, lean) => {
      const quat = aligning([approachAxis, closingAxis], [approach, cross(UP, outwards)]) as Quat;
      return turns(approach, quat, lean * COST.perLean);
    });
  return [...turns(UP, upright, 0), ...leaning];
}

/** The lowest clear height that is inside, if the way in is clear at the rim. */
function lowestClear(floor: number, rim: number, isClear: (height: number) => boolean): number | undefined {
  let [blocked, clear] = [floor, rim - 2 * CLEARANCE_M];
  if (!isClear(clear)) return undefined;
  for (let step = 0; step < BISECTIONS; step++) {
    const middle = (blocked + clear) / 2;
    if (isClear(middle)) clear = middle;
    else blocked = middle;
  }
  return clear;
}
