import { invalid } from "../../../platform/errors.ts";
import { rounded } from "./words.ts";

/** Two axes, in the order in which a counter-clockwise turn runs from the first to the second. */
export type Plane = readonly [number, number];

export interface Arc {
  plane: Plane;
  clockwise: boolean;
  /** From the start to the centre, along the plane's two axes, in millimetres. */
  offset: [number, number];
}

const FULL_TURN_RAD = 2 * Math.PI;
const CHORDS_PER_TURN = 48;

/** The offset of the centre for an R word. A negative radius takes the long way round. */
export function offsetForRadius(
  from: number[],
  to: number[],
  [a, b]: Plane,
  clockwise: boolean,
  radius: number,
): Arc["offset"] {
  const [along, across] = [to[a] - from[a], to[b] - from[b]];
  const chord = Math.hypot(along, across);
  if (chord < 1e-4) throw invalid("An arc with R cannot end where it starts. Give its centre with I, J or K.");
  if (chord > 2 * Math.abs(radius) + 1e-9) {
    throw invalid(`A radius of ${rounded(radius, 4)} mm cannot span ends ${rounded(chord, 4)} mm apart. Correct R.`);
  }
  const toLeft = clockwise === radius < 0 ? 1 : -1;
  const rise = (toLeft * Math.sqrt(Math.max(0, radius ** 2 - chord ** 2 / 4))) / chord;
  return [along / 2 - across * rise, across / 2 + along * rise];
}

interface Measured {
  length: number;
  /** Its extreme along each axis on which it reverses between its ends. */
  bulges: { axis: number; reach: number }[];
  /** Points between its ends, close enough together for drawing. */
  between(): number[][];
}

export function measureArc(from: number[], to: number[], { plane, clockwise, offset }: Arc): Measured {
  const [a, b] = plane;
  const centre = [from[a] + offset[0], from[b] + offset[1]];
  const radius = Math.hypot(...offset);
  const endRadius = Math.hypot(to[a] - centre[0], to[b] - centre[1]);
  if (radius === 0) throw invalid("The arc has no radius. Give its centre with I, J or K, or its radius with R.");
  // GRBL has the same rule, and would otherwise refuse the arc in mid-job.
  if (Math.abs(endRadius - radius) > Math.min(0.5, Math.max(0.005, radius / 1000))) {
    const [start, end] = [rounded(radius, 4), rounded(endRadius, 4)];
    throw invalid(`The arc starts ${start} mm from its centre and ends ${end} mm from it. Post it with more decimals.`);
  }
  const startAngle = Math.atan2(-offset[1], -offset[0]);
  const turnTo = (angle: number): number =>
    (((clockwise ? startAngle - angle : angle - startAngle) % FULL_TURN_RAD) + FULL_TURN_RAD) % FULL_TURN_RAD;
  const turn = turnTo(Math.atan2(to[b] - centre[1], to[a] - centre[0]));
  // Ends that single precision cannot tell apart may make the firmware go all the way round.
  const sweep = turn < 1e-6 + 2e-4 / radius ? FULL_TURN_RAD : turn;
  const bulges = [0, 1, 2, 3]
    .filter((quarter) => turnTo((quarter * FULL_TURN_RAD) / 4) <= sweep)
    .map((quarter) => ({ axis: plane[quarter % 2], reach: centre[quarter % 2] + (quarter < 2 ? radius : -radius) }));
  const chords = Math.ceil((CHORDS_PER_TURN * sweep) / FULL_TURN_RAD);
  const pointAt = (share: number): number[] => {
    const angle = startAngle + (clockwise ? -sweep : sweep) * share;
    const point = from.map((value, axis) => value + share * (to[axis] - value));
    point[a] = centre[0] + radius * Math.cos(angle);
    point[b] = centre[1] + radius * Math.sin(angle);
    return point;
  };
  return {
    length: Math.hypot(radius * sweep, to[3 - a - b] - from[3 - a - b]),
    bulges,
    between: () => Array.from({ length: chords - 1 }, (_, index) => pointAt((index + 1) / chords)),
  };
}
