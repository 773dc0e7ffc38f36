import { footprintHeadingOf } from "../../robot/geometry/resting.ts";
import type { Quat } from "../../robot/geometry/rotation.ts";
import { fromAxisAngle, multiply, rotate } from "../../robot/geometry/rotation.ts";
import { extentOf, reachOf, type Solid } from "../../robot/geometry/solid.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { AXES, add, DOWN, scale, UP } from "../../robot/geometry/vector.ts";
import { castRay } from "../collision/raycast.ts";
import type { MjData } from "../engine.ts";
import type { WorldObject } from "../model/objects.ts";
import { collides, range } from "../model/tree.ts";
import { inFrameOf, solidOf } from "../world/solids.ts";
import type { World } from "../world/world.ts";

/** Along each side of a container. */
const GRID_POINTS = 7;
/** From each end of a bin. */
const MAX_SPOTS = 24;
/** Where rays look for support under an object, as shares of its footprint's half-extents. */
const SUPPORT_PROBES = [
  [0, 0],
  [-0.95, -0.95],
  [0.95, -0.95],
  [-0.95, 0.95],
  [0.95, 0.95],
];
const FLAT_TOLERANCE_M = 0.003;

/** A candidate for placing an object: on whatever lies under `above`, in one of these orientations. */
export interface Spot {
  above: Vec3;
  quats: Quat[];
}

/** An orientation rotated about the vertical by 0°, 90°, -90° and 180°. */
export function quarterTurns(quat: Quat): Quat[] {
  return [0, 1, -1, 2].map((quarters) => multiply(fromAxisAngle(UP, (quarters * Math.PI) / 2), quat));
}

/**
 * Spots on or in a target, the best first: clear of what is already there by `room` metres, and then packed from one
 * end of a bin, or central on anything else. A bin is packed from the end that is already in use, or else from the end
 * nearer to the load. Each group of `headings` gives the carried object one footprint.
 */
export function spotsOn(
  world: World,
  target: WorldObject,
  carried: WorldObject,
  headings: Quat[][],
  room: number,
): Spot[] {
  const posed = world.posed();
  const [top, load] = [solidOf(posed, target), solidOf(posed, carried)];
  const frame = { ...top, quat: footprintHeadingOf(top) };
  const halfOf = (solid: Solid): number[] => {
    const local = inFrameOf(frame, solid);
    return AXES.map((axis) => Math.max(reachOf(local, axis), reachOf(local, scale(axis, -1))));
  };
  const [halfX, halfY, halfZ] = halfOf(top);
  const others = world.compiled.objects
    .filter((object) => object !== target && object !== carried)
    .map((object) => solidOf(posed, object))
    .map((solid) => ({ centre: inFrameOf(frame, solid).position, half: halfOf(solid) }))
    .filter(
      ({ centre, half }) =>
        centre[2] + half[2] > (target.wall ? -halfZ : halfZ) + FLAT_TOLERANCE_M &&
        centre[2] - half[2] < halfZ + Math.max(...load.size),
    );

  const [loadX, loadY] = inFrameOf(frame, load).position;
  const contents = others.filter(({ centre: [x, y] }) => Math.abs(x) < halfX && Math.abs(y) < halfY);
  const towards = contents.length ? contents.reduce((sum, { centre }) => sum + centre[0], 0) : loadX;
  const [nearEnd, side] = [towards > 0 ? 1 : -1, loadY > 0 ? 1 : -1];

  const spots = headings.flatMap((quats) => {
    const [ownX, ownY, ownZ] = halfOf({ ...load, quat: quats[0] });
    const inset = target.wall ? target.wall + room : 0;
    const [reachX, reachY] = [halfX - inset - ownX, halfY - inset - ownY].map((reach) => Math.max(0, reach));
    const places = (reach: number): number[] =>
      reach ? range(GRID_POINTS).map((step) => reach * ((2 * step) / (GRID_POINTS - 1) - 1)) : [0];
    return places(reachX).flatMap((x) =>
      places(reachY).map((y) => {
        let gap = room;
        for (const { centre, half } of others)
          gap = Math.min(
            gap,
            Math.max(Math.abs(x - centre[0]) - half[0] - ownX, Math.abs(y - centre[1]) - half[1] - ownY),
          );
        const orderFrom = (end: number): number =>
          target.wall ? ownX - end * x + (ownY - side * y) / 4 : Math.hypot(x, y);
        return {
          inFrame: [x, y, halfZ + 2 * ownZ] as Vec3,
          quats,
          gap,
          orders: [orderFrom(nearEnd), orderFrom(-nearEnd)],
        };
      }),
    );
  });
  // The far end comes second, in case the near one is out of reach.
  const best = [0, 1].flatMap((end) =>
    spots.toSorted((a, b) => b.gap - a.gap || a.orders[end] - b.orders[end]).slice(0, MAX_SPOTS),
  );
  return [...new Set(best)].map(({ inFrame, quats }) => ({
    above: add(frame.position, rotate(frame.quat, inFrame)),
    quats,
  }));
}

/** The height of the surface under a load, if the load would stand there without tipping. */
export function supportUnder({ model }: World, posed: MjData, load: Solid, ignored: Set<number>): number | undefined {
  const quat = footprintHeadingOf(load);
  const sides = AXES.slice(0, 2)
    .map((axis) => rotate(quat, axis))
    .map((side) => scale(side, extentOf(load, side) / 2));
  const bodyOf: Int32Array = model.geom_bodyid;
  const heights = (load.form === "ball" ? SUPPORT_PROBES.slice(0, 1) : SUPPORT_PROBES).map((shares) => {
    const [x, y] = shares.map((share) => (load.form === "box" && !load.irregular ? share : share * Math.SQRT1_2));
    const from = add(load.position, add(scale(sides[0], x), scale(sides[1], y)));
    const hit = castRay(model, posed, from, DOWN, (geom) => collides(model, geom) && !ignored.has(bodyOf[geom]));
    return from[2] - (hit?.distance ?? Infinity);
  });
  return Math.max(...heights) - heights[0] < FLAT_TOLERANCE_M ? Math.max(...heights) : undefined;
}
