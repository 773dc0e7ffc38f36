import type { Vec3 } from "../geometry/vector.ts";
import { addScaled, distance, dot, evenDirections, normalized, scale, subtract } from "../geometry/vector.ts";
import { type Random, seededRandom } from "../random.ts";
import { type ConvexPart, type ObjectShape, type Span, spansAlong } from "./object-shape.ts";

/** A line through an object with opposed surfaces at its two ends: an antipodal pair. It is in the object's frame. */
export interface Pinch {
  centre: Vec3;
  axis: Vec3;
  width: number;
  /** The larger of the two angles between the line and the surface's normal, in radians. */
  slant: number;
}

/** On a steeper taper a gripper does not count as holding anything, whatever the friction. */
export const MAX_SLANT_RAD = 0.5;
const THROUGH_CENTRE = evenDirections(64);
/** A convex object has few kinds of pinch, and each further part brings its own. */
const SEEDS = { first: 160, perPart: 24, most: 600 };
/** Pinches that fall in the same cell are one: a share of the object's radius, and of a unit axis. */
const CELL = { centre: 1 / 12, axis: 1 / 6 };

const known = new WeakMap<ObjectShape, Pinch[]>();

/** Pinches all over an object: through its centre of mass, and inwards from seeded random points of its surface. */
export function pinchesOf(shape: ObjectShape): Pinch[] {
  const pinches = known.get(shape) ?? findPinches(shape);
  known.set(shape, pinches);
  return pinches;
}

function findPinches(shape: ObjectShape): Pinch[] {
  const { parts, centreOfMass } = shape;
  const found: Pinch[] = [];
  for (const direction of THROUGH_CENTRE) {
    const outer = spansAlong(shape, centreOfMass, direction).at(-1);
    if (outer) found.push(...pinchesAlong(shape, centreOfMass, outer.exitNormal));
  }
  const random = seededRandom(1);
  const bulk = parts.reduce((sum, { radius }) => sum + radius, 0);
  const seeds = Math.min(SEEDS.most, SEEDS.first + SEEDS.perPart * (parts.length - 1));
  for (const part of parts) {
    for (const direction of evenDirections(Math.ceil((seeds * part.radius) / bulk))) {
      const inside = pointIn(part, random);
      const span = spansAlong(shape, inside, direction).find(({ exit }) => exit >= 0);
      if (span) found.push(...pinchesAlong(shape, addScaled(inside, direction, span.exit), span.exitNormal));
    }
  }
  const cell = CELL.centre * Math.max(...parts.map(({ centre, radius }) => distance(centre, centreOfMass) + radius));
  const distinct = new Map<string, Pinch>();
  for (const pinch of found) {
    const steps = pinch.axis.map((share) => Math.round(share / CELL.axis));
    const sign = Math.sign(steps.find(Boolean) ?? 1);
    const offset = subtract(pinch.centre, centreOfMass);
    const key = `${steps.map((step) => step * sign)} ${offset.map((along) => Math.round(along / cell))}`;
    if (pinch.slant < (distinct.get(key)?.slant ?? Infinity) - 0.01) distinct.set(key, pinch);
  }
  return [...distinct.values()];
}

function pointIn({ vertices }: ConvexPart, random: Random): Vec3 {
  const between = (a: Vec3, b: Vec3): Vec3 => addScaled(a, subtract(b, a), random());
  const [a, b, c, d] = [0, 1, 2, 3].map(() => vertices[Math.floor(random() * vertices.length)]);
  return between(between(a, b), between(c, d));
}

/** Across each wall that a line crosses, and across all of them together. */
function pinchesAlong(shape: ObjectShape, point: Vec3, axis: Vec3): Pinch[] {
  const spans = spansAlong(shape, point, axis);
  const whole = spans.length > 1 ? [joined(spans)] : [];
  return [...spans, ...whole].flatMap((span) => {
    const first = pinchAcross(span, point, axis);
    // On a taper, the line that halves the angle between the two sides holds better than one square to either.
    const halving = normalized(subtract(span.exitNormal, span.enterNormal));
    const within = spansAlong(shape, first.centre, halving).filter(
      ({ enter, exit }) => enter < first.width / 2 && exit > -first.width / 2,
    );
    const second = within.length ? pinchAcross(joined(within), first.centre, halving) : first;
    const best = second.slant < first.slant ? second : first;
    return best.slant <= MAX_SLANT_RAD ? best : [];
  });
}

function joined(spans: Span[]): Span {
  const { exit, exitNormal } = spans[spans.length - 1];
  return { ...spans[0], exit, exitNormal };
}

function pinchAcross({ enter, exit, enterNormal, exitNormal }: Span, point: Vec3, axis: Vec3): Pinch {
  const cosine = Math.min(1, dot(scale(enterNormal, -1), axis), dot(exitNormal, axis));
  return { centre: addScaled(point, axis, (enter + exit) / 2), axis, width: exit - enter, slant: Math.acos(cosine) };
}
