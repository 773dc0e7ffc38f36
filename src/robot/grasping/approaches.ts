import type { Vec3 } from "../geometry/vector.ts";
import { add, angleBetween, cross, DOWN, dot, perpendicularTo, scale } from "../geometry/vector.ts";
import type { GraspFrame } from "./contacts.ts";
import type { Pinch } from "./pinches.ts";

/** From straight down. Tilting outwards reaches further, and under things. */
const OUTWARD_TILTS_RAD = [0, 0.3, 0.6, 0.9, 1.25, Math.PI / 2];
/** About a pinch's axis, from the steepest approach that it allows. */
const SWINGS_RAD = [0, ...[0.4, 0.8, 1.2, Math.PI / 2].flatMap((angle) => [angle, -angle])];
/** How far the closing axis may turn from a pinch's own, to suit an approach, as a sine. */
const MAX_TURN = { freeWrist: 0.2, otherwise: 0.55 };
/** A grasp from above can set its load down in a bin or among other things. The arm reaches outwards most easily. */
const COST = { perRadianOfTilt: 0.9, inwards: 0.4 };

/** Which ways a gripper may come to an object. */
export interface ApproachRule {
  /** The level, unit direction from the arm's base to the object. */
  outwards: Vec3;
  /** Whether the arm can point its gripper any way. With under six joints it points only in its own plane. */
  freeWrist: boolean;
  /** The only way, if the caller has chosen it. */
  along?: Vec3;
  /** Without `along`, the least angle from straight down, in radians. */
  leastTilt?: number;
}

/** From straight down to level, in the arm's own plane. */
export function outwardApproaches(outwards: Vec3): Vec3[] {
  return OUTWARD_TILTS_RAD.map((tilt) => add(scale(DOWN, Math.cos(tilt)), scale(outwards, Math.sin(tilt))));
}

/** Of those that are square to a closing axis. */
export function steepestApproach({ outwards }: ApproachRule, axis: Vec3): Vec3 {
  return perpendicularTo(axis, DOWN) ?? outwards;
}

/** The frames in which to try a pinch. Each may also be turned half round about its approach. */
export function framesFor(rule: ApproachRule, { centre, axis }: Pinch): GraspFrame[] {
  const { outwards, freeWrist, along, leastTilt } = rule;
  const maxTurn = freeWrist && !along ? MAX_TURN.freeWrist : MAX_TURN.otherwise;
  const usual = along ? [along] : freeWrist ? [DOWN] : outwardApproaches(outwards);
  const approaches = usual.filter((approach) => Math.abs(dot(approach, axis)) <= maxTurn);
  if (freeWrist && !along) {
    const steepest = steepestApproach(rule, axis);
    const sideways = cross(axis, steepest);
    for (const swing of SWINGS_RAD.slice(approaches.length))
      approaches.push(add(scale(steepest, Math.cos(swing)), scale(sideways, Math.sin(swing))));
  }
  const tilted = leastTilt && !along ? approaches.filter((way) => angleBetween(way, DOWN) >= leastTilt) : approaches;
  return tilted.map((approach) => ({ centre, closing: perpendicularTo(approach, axis) as Vec3, approach }));
}

export function approachCostOf({ outwards, along }: ApproachRule, approach: Vec3): number {
  if (along) return 0;
  const level = Math.hypot(approach[0], approach[1]);
  return COST.perRadianOfTilt * angleBetween(approach, DOWN) + (COST.inwards * (level - dot(approach, outwards))) / 2;
}

/** No approach that is square to this closing axis costs less. */
export function leastApproachCostOf({ along }: ApproachRule, [, , rise]: Vec3): number {
  return along ? 0 : COST.perRadianOfTilt * Math.asin(Math.min(1, Math.abs(rise)));
}
