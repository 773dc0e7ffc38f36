import { fromAxisAngle, multiply, type Quat, rotate, rotationBetween } from "./rotation.ts";
import { extentOf, farthestAlong, type Solid } from "./solid.ts";
import type { Vec3 } from "./vector.ts";
import { AXES, add, addScaled, clamp, cross, DOWN, dot, length, normalized, scale, subtract, UP } from "./vector.ts";

const MAX_TIPS = 200;
const HEADINGS = 45;

/** The orientation that a solid would come to if it were set down gently on a level surface. */
export function restingOrientation({ quat, irregular }: Solid): Quat {
  if (!irregular) return multiply(levelling(quat), quat);
  const vertices = irregular.vertices.map((vertex) => rotate(quat, subtract(vertex, irregular.centreOfMass)));
  return multiply(rotationBetween(restingSide(vertices), DOWN), quat);
}

/** The rotation about Z that a frame has, once the axis that is nearest to the vertical is made vertical. */
export function headingOf(quat: Quat): Quat {
  const axes = AXES.map((axis) => rotate(quat, axis));
  const first = Math.abs(axes[2][2]) > Math.SQRT1_2 ? axes[0] : steepestFirst(axes)[1];
  const [x, y] = rotate(levelling(quat), first);
  return fromAxisAngle(UP, Math.atan2(y, x));
}

/** The heading of the smallest rectangle around a solid, seen from above. A scan's own axes may lie any way. */
export function footprintHeadingOf(solid: Solid): Quat {
  if (!solid.irregular) return headingOf(solid.quat);
  const headings = Array.from({ length: HEADINGS }, (_, step) => fromAxisAngle(UP, (step * Math.PI) / 2 / HEADINGS));
  const areas = headings.map((quat) => extentOf(solid, rotate(quat, AXES[0])) * extentOf(solid, rotate(quat, AXES[1])));
  return headings[areas.indexOf(Math.min(...areas))];
}

/** The smallest rotation that makes one of a frame's axes vertical. */
function levelling(quat: Quat): Quat {
  const [upright] = steepestFirst(AXES.map((axis) => rotate(quat, axis)));
  return rotationBetween(scale(upright, Math.sign(upright[2])), UP);
}

function steepestFirst(axes: Vec3[]): Vec3[] {
  return axes.toSorted((a, b) => Math.abs(b[2]) - Math.abs(a[2]));
}

/**
 * Tips a hull, from its lowest vertex, until its centre of mass is over the face that it lies on. The vertices are
 * about that centre. Returns the face's outward normal.
 */
function restingSide(vertices: Vec3[]): Vec3 {
  let down = DOWN;
  let feet = [farthestAlong(vertices, down)];
  for (let tips = 0; tips < MAX_TIPS && !surround(feet, down); tips++) {
    const { pivot, kept } = nearestSupport(feet, down);
    const offset = addScaled(pivot, down, -dot(pivot, down));
    if (length(offset) < 1e-7) break;
    const away = normalized(offset);
    let [next, least] = [pivot, Infinity];
    for (const vertex of vertices) {
      const toPivot = subtract(pivot, vertex);
      const slope = dot(toPivot, away) > 1e-7 ? dot(toPivot, down) / dot(toPivot, away) : Infinity;
      if (slope < least) [next, least] = [vertex, slope];
    }
    if (least === Infinity) break;
    down = normalized(addScaled(down, away, -least));
    feet = [...kept, next];
  }
  return down;
}

/** Whether three feet lie around the line of gravity. */
function surround(feet: Vec3[], down: Vec3): boolean {
  const sides = feet.map((foot, index) => dot(cross(foot, feet[(index + 1) % feet.length]), down));
  return feet.length === 3 && (sides.every((side) => side >= 0) || sides.every((side) => side <= 0));
}

/** The point between the feet that is nearest to the line of gravity, and the one or two feet that it lies on. */
function nearestSupport(feet: Vec3[], down: Vec3): { pivot: Vec3; kept: Vec3[] } {
  const supports = feet.map((from, index) => {
    const to = feet[(index + 1) % feet.length];
    const edge = subtract(to, from);
    const share = clamp(-dot(from, edge) / dot(edge, edge) || 0, 0, 1);
    return { pivot: add(from, scale(edge, share)), kept: share === 0 ? [from] : share === 1 ? [to] : [from, to] };
  });
  return supports.sort((a, b) => length(cross(a.pivot, down)) - length(cross(b.pivot, down)))[0];
}
