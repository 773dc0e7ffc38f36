import { inverse, quatAt, rotate } from "../../../robot/geometry/rotation.ts";
import { add, dot, scale, type Vec3, vec3At } from "../../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../../engine.ts";
import { range } from "../tree.ts";

const { mjGEOM_SPHERE, mjGEOM_CAPSULE, mjGEOM_ELLIPSOID, mjGEOM_CYLINDER, mjGEOM_MESH, mjGEOM_SDF } = mujoco.mjtGeom;
/** Round shapes get this many sides, which makes them at most 1% too thin. */
const SIDES = 24;

export type Interval = [low: number, high: number];

/** Three directions in the world, at right angles. A point's coordinates along them are (along, gap, across). */
export type JawAxes = [approach: Vec3, closing: Vec3, across: Vec3];

/** Triangles: three coordinates for each point, and three points for each face. */
export interface Surface {
  points: ArrayLike<number>;
  faces: ArrayLike<number>;
}

/** A geom's surface, in coordinates along `axes`. With `asHull`, a mesh is its convex hull, as it collides. */
export function surfaceOf(model: MjModel, posed: MjData, geom: number, axes: JawAxes, asHull = false): Surface {
  const { points: own, faces } = ownSurface(model, geom, asHull);
  const points = new Float64Array(own.length);
  for (const [index, axis] of axes.entries()) {
    const [x, y, z] = rotate(inverse(quatAt(posed.geom_xquat, geom)), axis);
    const offset = dot(vec3At(posed.geom_xpos, geom), axis);
    for (let at = 0; at < own.length; at += 3)
      points[at + index] = offset + x * own[at] + y * own[at + 1] + z * own[at + 2];
  }
  return { points, faces };
}

/** The point in the world that has these coordinates. */
export function fromAxesOf(axes: JawAxes, coordinates: Vec3): Vec3 {
  return axes.map((axis, at) => scale(axis, coordinates[at])).reduce(add);
}

export function isMesh(model: MjModel, geom: number): boolean {
  return model.geom_type[geom] === mjGEOM_MESH.value;
}

function ownSurface(model: MjModel, geom: number, asHull: boolean): Surface {
  const [x, y, z] = vec3At(model.geom_size, geom);
  // From pole to pole, with the equator twice.
  const arc = range(SIDES / 2 + 2).map((at) => ((at > SIDES / 4 ? at - 1 : at) / SIDES) * 2 * Math.PI);
  const ball = (radii: Vec3, half = 0): Surface =>
    revolved(
      arc.map((angle, at) => [Math.sin(angle), radii[2] * Math.cos(angle) + (at > SIDES / 4 ? -half : half)]),
      radii,
    );
  const prism = (half: number): number[][] => [0, 1, 1, 0].map((radius, at) => [radius, at < 2 ? half : -half]);
  switch (model.geom_type[geom]) {
    case mjGEOM_SPHERE.value:
      return ball([x, x, x]);
    case mjGEOM_CAPSULE.value:
      return ball([x, x, x], y);
    case mjGEOM_ELLIPSOID.value:
      return ball([x, y, z]);
    case mjGEOM_CYLINDER.value:
      return revolved(prism(y), [x, x]);
    case mjGEOM_MESH.value:
    case mjGEOM_SDF.value:
      return meshSurface(model, model.geom_dataid[geom], asHull);
    default:
      return revolved(prism(z), [Math.SQRT2 * x, Math.SQRT2 * y], 4, 0.5);
  }
}

/** An outline of (share of the radius, height), turned about Z. */
function revolved(outline: number[][], [x, y]: number[], sides = SIDES, phase = 0): Surface {
  const [points, faces]: number[][] = [[], []];
  for (const [ring, [radius, height]] of outline.entries()) {
    for (let side = 0; side < sides; side++) {
      const angle = (2 * Math.PI * (side + phase)) / sides;
      points.push(x * radius * Math.cos(angle), y * radius * Math.sin(angle), height);
      const [a, b] = [ring * sides + side, ring * sides + ((side + 1) % sides)];
      if (ring > 0) faces.push(a, b, a - sides, b, b - sides, a - sides);
    }
  }
  return { points, faces };
}

function meshSurface(model: MjModel, mesh: number, asHull: boolean): Surface {
  const rows = <Rows extends Float32Array | Int32Array>(all: Rows, first: number, count: number): Rows =>
    all.subarray(3 * first, 3 * (first + count)) as Rows;
  const points = rows<Float32Array>(model.mesh_vert, model.mesh_vertadr[mesh], model.mesh_vertnum[mesh]);
  const start: number = model.mesh_graphadr[mesh];
  if (!asHull || start < 0)
    return {
      points,
      faces: rows<Int32Array>(model.mesh_face, model.mesh_faceadr[mesh], model.mesh_facenum[mesh]).slice(),
    };
  // A hull's graph has its counts of vertices and faces, three numbers for each of both, and then the faces.
  const [vertices, faces] = model.mesh_graph.subarray(start);
  const first = start + 2 + 3 * (vertices + faces);
  return { points, faces: model.mesh_graph.slice(first, first + 3 * faces) };
}

/** Where some surfaces begin and end in one coordinate. */
export function extentOf(surfaces: Surface[], coordinate: number): Interval {
  let [low, high] = [Infinity, -Infinity];
  for (const { points } of surfaces) {
    for (let at = coordinate; at < points.length; at += 3) {
      low = Math.min(low, points[at]);
      high = Math.max(high, points[at]);
    }
  }
  return [low, high];
}

/** Evenly spaced planes at right angles to the approach, from the fingertips backwards. */
export interface Planes {
  first: number;
  step: number;
  count: number;
}

/** Where each plane cuts some surfaces. An interval is empty, from Infinity to -Infinity, where it cuts nothing. */
export interface Section {
  gap: Interval;
  across: Interval;
}

/** The cross-sections of some surfaces, of their parts that lie within `gap` and `across`. */
export function sectionsOf(
  surfaces: Surface[],
  { first, step, count }: Planes,
  within: Partial<Section> = {},
): Section[] {
  const sections = range(count).map((): Section => ({ gap: [Infinity, -Infinity], across: [Infinity, -Infinity] }));
  const { gap = [-Infinity, Infinity], across = [-Infinity, Infinity] } = within;
  const cut = new Float64Array(4);
  for (const { points, faces } of surfaces) {
    for (let face = 0; face < faces.length; face += 3) {
      const [a, b, c] = [points[3 * faces[face]], points[3 * faces[face + 1]], points[3 * faces[face + 2]]];
      const last = Math.min(count - 1, Math.floor((first - Math.min(a, b, c)) / step));
      for (let plane = Math.max(0, Math.ceil((first - Math.max(a, b, c)) / step)); plane <= last; plane++) {
        const along = first - plane * step;
        let ends = 0;
        for (let edge = 0; edge < 3; edge++) {
          const from = 3 * faces[face + edge];
          const to = 3 * faces[face + ((edge + 1) % 3)];
          if (points[from] < along === points[to] < along) continue;
          const share = (along - points[from]) / (points[to] - points[from]);
          cut[ends++] = points[from + 1] + share * (points[to + 1] - points[from + 1]);
          cut[ends++] = points[from + 2] + share * (points[to + 2] - points[from + 2]);
        }
        if (ends && clip(cut, 0, gap) && clip(cut, 1, across)) {
          widen(sections[plane].gap, cut[0], cut[2]);
          widen(sections[plane].across, cut[1], cut[3]);
        }
      }
    }
  }
  return sections;
}

/** Shortens a segment in the plane to its part within an interval of one coordinate. False if there is none. */
function clip(segment: Float64Array, coordinate: number, within: Interval): boolean {
  for (let end = 0; end < 4; end += 2) {
    const own = segment[end + coordinate];
    const other = segment[2 - end + coordinate];
    const bound = Math.min(within[1], Math.max(within[0], own));
    if (bound === own) continue;
    const share = (bound - own) / (other - own);
    if (!(share >= 0 && share <= 1)) return false;
    segment[end] += share * (segment[2 - end] - segment[end]);
    segment[end + 1] += share * (segment[3 - end] - segment[end + 1]);
  }
  return true;
}

function widen(interval: Interval, a: number, b: number): void {
  interval[0] = Math.min(interval[0], a, b);
  interval[1] = Math.max(interval[1], a, b);
}

export function isCut({ gap }: Section): boolean {
  return gap[0] <= gap[1];
}
