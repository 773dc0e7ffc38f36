import { toLocal } from "../../../robot/geometry/pose.ts";
import { rotate } from "../../../robot/geometry/rotation.ts";
import { rounded } from "../../../robot/geometry/rounding.ts";
import { cross, dot, type Vec3 } from "../../../robot/geometry/vector.ts";
import { jawsAtWidth, maxWidthOf } from "../../../robot/gripper-geometry.ts";
import type { MjData, MjModel } from "../../engine.ts";
import type { BodyElement } from "../body-elements.ts";
import type { RobotModel } from "../robots.ts";
import { collides, type GeomPlace, nameOf, placeOf, poseOfFrame, range } from "../tree.ts";
import { element } from "../xml.ts";
import { shapesOf } from "./jaw-axes.ts";
import { showJaws } from "./jaws.ts";
import {
  extentOf,
  fromAxesOf,
  type Interval,
  isCut,
  isMesh,
  type JawAxes,
  type Planes,
  type Surface,
  sectionsOf,
  surfaceOf,
} from "./surfaces.ts";

const PLANES = 100;
/** The jaws are looked at with this share of their widest gap between them. */
const GAP_SHARE = 0.4;
/** A hull that reaches this much further between the jaws than its mesh does is in the way. */
const MAX_BULGE_M = 0.001;
/** How far a slice's hull may stand off the mesh's inner face. */
const TOLERANCE_M = 0.0004;
const MAX_SLICES = 10;
const MIN_THICKNESS_M = 1e-4;
/** A slice keeps its farthest vertex towards each point of a grid of this many by this many on each face of a cube. */
const GRID = 5;
const HIDDEN_GROUP = 3;

/** A shape that is to collide as slices in place of its hull. */
export interface SlicedGeom extends GeomPlace {
  /** False if it did not collide. */
  isSolid: boolean;
}

/**
 * MuJoCo collides a mesh as its convex hull, which for a curved or stepped finger fills the space that a load needs.
 * This adds the hulls of slices across such a finger to its element. They keep its flat faces exactly. A jaw that
 * is only drawn gets them too, or it could hold nothing.
 */
export function sliceConcaveFingers(
  model: MjModel,
  scratch: MjData,
  robot: RobotModel,
  elements: Map<string, BodyElement>,
): SlicedGeom[] {
  const { gripperGeometry: geometry, padBodies } = robot;
  if (!geometry || !padBodies.length) return [];
  const { opening, centre, width, tip } = jawsAtWidth(geometry, GAP_SHARE * maxWidthOf(geometry));
  showJaws(model, scratch, robot.jaws, opening);
  const tool = poseOfFrame(scratch, robot.tool);
  const [approach, closing] = [robot.approachAxis, robot.closingAxis].map((axis) => rotate(tool.quat, axis));
  const axes: JawAxes = [approach, closing, cross(approach, closing)];
  const [along, middle, side] = axes.map((axis) => dot(axis, tool.position) + dot(axis, rotate(tool.quat, centre)));
  const step = geometry.depth / PLANES;
  const planes = { first: along + tip - step / 2, step, count: PLANES };
  const across: Interval = [side - geometry.padWidth / 2, side + geometry.padWidth / 2];
  const jaws = padBodies.map((pad) =>
    shapesOf(
      model,
      [...robot.gripperBodies].filter((body) => model.body_weldid[body] === model.body_weldid[pad]),
    ),
  );

  return jaws.flat().flatMap((geom) => {
    const { body, index } = placeOf(model, geom);
    const place = elements.get(nameOf(model, "body", body));
    const sign = jaws[0].includes(geom) ? 1 : -1;
    const isSolid = collides(model, geom);
    if (!place || (isSolid && !isMesh(model, geom))) return [];
    const mesh = surfaceOf(model, scratch, geom, axes);
    // How far it reaches into the gap, at each plane.
    const reachOf = (surface: Surface): number[] =>
      sectionsOf([surface], planes, { across }).map((cut) =>
        isCut(cut) ? sign * (cut.gap[+(sign > 0)] - middle) + width / 2 : -Infinity,
      );
    const own = reachOf(mesh);
    const bulges = (reach: number, plane: number): boolean => reach > Math.max(0, own[plane]) + MAX_BULGE_M;
    // MuJoCo makes no hull of a mesh that is only drawn, so such a mesh is always cut.
    if (isSolid && !reachOf(surfaceOf(model, scratch, geom, axes, true)).some(bulges)) return [];

    const pose = poseOfFrame(scratch, { body });
    const ends = [Infinity, ...(isMesh(model, geom) ? cutsOf(own, planes) : []), -Infinity];
    for (const slice of range(ends.length - 1)) {
      const points = outermost(pointsWithin(mesh, [ends[slice + 1], ends[slice]]));
      const name = `${place.body.attributes.name}:${index}:slice${slice}`;
      const extents = range(3).map((axis) => extentOf([{ points: points.flat(), faces: [] }], axis));
      // A document that is attached twice has its slices already.
      const isNew = !place.body.children.some(({ attributes }) => attributes.mesh === name);
      if (!isNew || extents.some(([low, high]) => !(high - low > MIN_THICKNESS_M))) continue;
      const vertex = points.flatMap((point) => rounded(toLocal(pose, fromAxesOf(axes, point))));
      place.document.children.push(element("asset", {}, [element("mesh", { name, vertex, scale: [1, 1, 1] })]));
      place.body.children.push(element("geom", { type: "mesh", mesh: name, ...surfaceSettingsOf(model, geom) }));
    }
    return { body, index, isSolid };
  });
}

/** All that a geom's class might otherwise set. */
function surfaceSettingsOf(model: MjModel, geom: number): Record<string, number | number[]> {
  const row = (table: Float64Array, width: number): number[] => [...table.subarray(width * geom, width * (geom + 1))];
  return {
    pos: [0, 0, 0],
    quat: [1, 0, 0, 0],
    mass: 0,
    group: HIDDEN_GROUP,
    contype: collides(model, geom) ? model.geom_contype[geom] : 1,
    conaffinity: collides(model, geom) ? model.geom_conaffinity[geom] : 1,
    condim: model.geom_condim[geom],
    priority: model.geom_priority[geom],
    friction: row(model.geom_friction, 3),
  };
}

/** Where to cut, from the fingertip backwards, so that the inner face is convex between two cuts. */
function cutsOf(reaches: number[], { first, step }: Planes): number[] {
  const present = range(reaches.length).filter((plane) => Number.isFinite(reaches[plane]));
  for (let tolerance = TOLERANCE_M; ; tolerance *= 2) {
    const cuts: number[] = [];
    let start = 0;
    for (let end = 2; end < present.length; end++) {
      const planes = present.slice(start, end + 1);
      const last = present[end];
      const sags = planes.some((from, at) =>
        planes.slice(at + 1, -1).some((plane) => {
          const chord = reaches[from] + ((plane - from) / (last - from)) * (reaches[last] - reaches[from]);
          return chord - reaches[plane] > tolerance;
        }),
      );
      if (!sags) continue;
      start = end - 1;
      cuts.push(present[start]);
    }
    // What lies behind the jaws is a slice of its own.
    if (present.length && present[present.length - 1] !== cuts.at(-1)) cuts.push(present[present.length - 1]);
    if (cuts.length < MAX_SLICES) return cuts.map((plane) => first - plane * step);
  }
}

/** The vertices of the part of a surface that lies between two planes. */
function pointsWithin({ points, faces }: Surface, [low, high]: Interval): number[] {
  const kept: number[] = [];
  for (let at = 0; at < points.length; at += 3)
    if (points[at] >= low && points[at] <= high) kept.push(points[at], points[at + 1], points[at + 2]);
  for (let corner = 0; corner < faces.length; corner++) {
    const from = 3 * faces[corner];
    const to = 3 * faces[corner % 3 === 2 ? corner - 2 : corner + 1];
    for (const plane of [low, high]) {
      if (points[from] < plane === points[to] < plane) continue;
      const share = (plane - points[from]) / (points[to] - points[from]);
      for (let axis = 0; axis < 3; axis++)
        kept.push(points[from + axis] + share * (points[to + axis] - points[from + axis]));
    }
  }
  return kept;
}

function outermost(points: number[]): Vec3[] {
  const ticks = range(GRID).map((tick) => tick - (GRID - 1) / 2);
  const directions = ticks
    .flatMap((x) => ticks.flatMap((y) => ticks.map((z) => [x, y, z])))
    .filter((direction) => direction.some((along) => Math.abs(along) === ticks[GRID - 1]));
  const chosen = new Set<number>();
  for (const [x, y, z] of points.length ? directions : []) {
    let [best, farthest] = [0, -Infinity];
    for (let at = 0; at < points.length; at += 3) {
      const along = x * points[at] + y * points[at + 1] + z * points[at + 2];
      if (along > farthest) [best, farthest] = [at, along];
    }
    chosen.add(best);
  }
  return [...chosen].map((at) => [points[at], points[at + 1], points[at + 2]]);
}
