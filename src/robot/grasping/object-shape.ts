import { type Ball, distance, dot, scale, type Vec3, vec3At } from "../geometry/vector.ts";

/** Convex parts that are nearer to each other than this are one piece of material. */
const SEAM_M = 0.001;

/** A convex polyhedron, and a ball that holds it. */
export interface ConvexPart extends Ball {
  vertices: Vec3[];
  /** n×3, outwards. */
  normals: Float64Array;
  /** Each face's distance from the origin, along its normal. */
  offsets: Float64Array;
}

/** An object as a gripper feels it, in the object's own frame. */
export interface ObjectShape {
  parts: ConvexPart[];
  /** Those of all the parts. */
  vertices: Vec3[];
  /** n×4: the centre and squared radius of each part. Flat, because every line is tested against all of them. */
  balls: Float64Array;
  centreOfMass: Vec3;
}

/** Where a line runs through material: distances along it, and the outward normals there. */
export interface Span {
  enter: number;
  exit: number;
  enterNormal: Vec3;
  exitNormal: Vec3;
}

/** The point and direction of the line that is being cast. */
const line = new Float64Array(6);

/** Each face is its outward unit normal, and any point on it. */
export function convexPart(vertices: Vec3[], faces: [normal: Vec3, point: Vec3][]): ConvexPart {
  const sum: Vec3 = [0, 0, 0];
  for (const vertex of vertices) for (let axis = 0; axis < 3; axis++) sum[axis] += vertex[axis];
  const centre = scale(sum, 1 / vertices.length);
  return {
    vertices,
    centre,
    radius: vertices.reduce((most, vertex) => Math.max(most, distance(vertex, centre)), 0),
    normals: new Float64Array(faces.flatMap(([normal]) => normal)),
    offsets: new Float64Array(faces.map(([normal, point]) => dot(normal, point))),
  };
}

export function objectShape(parts: ConvexPart[], centreOfMass: Vec3): ObjectShape {
  const balls = new Float64Array(parts.flatMap(({ centre, radius }) => [...centre, radius ** 2]));
  return { parts, vertices: parts.flatMap(({ vertices }) => vertices), balls, centreOfMass };
}

/** The material along a whole line, in order. Distances are from `point`, along the unit `direction`. */
export function spansAlong({ parts, balls }: ObjectShape, point: Vec3, direction: Vec3): Span[] {
  const spans: Span[] = [];
  line.set(point);
  line.set(direction, 3);
  for (let part = 0; part < parts.length; part++) {
    const x = balls[4 * part] - line[0];
    const y = balls[4 * part + 1] - line[1];
    const z = balls[4 * part + 2] - line[2];
    const along = x * line[3] + y * line[4] + z * line[5];
    if (x * x + y * y + z * z - along * along > balls[4 * part + 3]) continue;
    const span = spanThrough(parts[part]);
    if (span) spans.push(span);
  }
  if (spans.length < 2) return spans;
  const merged: Span[] = [];
  for (const span of spans.sort((a, b) => a.enter - b.enter)) {
    const last = merged.at(-1);
    if (!last || span.enter > last.exit + SEAM_M) merged.push(span);
    else if (span.exit > last.exit) [last.exit, last.exitNormal] = [span.exit, span.exitNormal];
  }
  return merged;
}

/** How far a point is outside, or a little less beside an edge. Negative inside. */
export function distanceTo({ parts }: ObjectShape, point: Vec3): number {
  const outside = ({ normals, offsets }: ConvexPart): number =>
    offsets.reduce((most, offset, face) => Math.max(most, dot(vec3At(normals, face), point) - offset), -Infinity);
  return Math.min(...parts.map(outside));
}

function spanThrough({ normals, offsets }: ConvexPart): Span | undefined {
  let enter = -Infinity;
  let exit = Infinity;
  let first = 0;
  let last = 0;
  for (let face = 0, at = 0; face < offsets.length; face++, at += 3) {
    const rate = normals[at] * line[3] + normals[at + 1] * line[4] + normals[at + 2] * line[5];
    const room = offsets[face] - normals[at] * line[0] - normals[at + 1] * line[1] - normals[at + 2] * line[2];
    if (rate > 1e-9) {
      if (room >= exit * rate) continue;
      exit = room / rate;
      last = face;
    } else if (rate < -1e-9) {
      if (room >= enter * rate) continue;
      enter = room / rate;
      first = face;
    } else if (room < 0) return undefined;
    if (enter >= exit) return undefined;
  }
  return { enter, exit, enterNormal: vec3At(normals, first), exitNormal: vec3At(normals, last) };
}
