import { clamp } from "../geometry/vector.ts";
import { type Joints, jointDot } from "../joint-space.ts";

const MAX_PASSES = 6;
const BISECTIONS = 14;
/** In the units of `least`. */
const TOLERANCE = 1e-5;

/** It holds where `gradient`·x is at least `least`. */
export interface Constraint {
  gradient: Joints;
  least: number;
}

/**
 * The point between `lower` and `upper` that is nearest to `wanted` and meets the constraints, by Hildreth's method. It
 * always lies between the two. If the constraints cannot all be met there, it comes as near as it can.
 */
export function project(wanted: Joints, lower: Joints, upper: Joints, constraints: Constraint[]): Joints {
  const pushed = wanted.slice();
  const multipliers = new Float64Array(constraints.length);
  const valueAt = (gradient: Joints, push: number): number => {
    let sum = 0;
    for (let at = 0; at < pushed.length; at++)
      sum += gradient[at] * clamp(pushed[at] + push * gradient[at], lower[at], upper[at]);
    return sum;
  };
  for (let pass = 0, changed = true; changed && pass < MAX_PASSES; pass++) {
    changed = false;
    for (const [index, { gradient, least }] of constraints.entries()) {
      const shortfall = least - valueAt(gradient, 0);
      if (shortfall < TOLERANCE && (shortfall > -TOLERANCE || multipliers[index] === 0)) continue;
      const reach = Math.sqrt(jointDot(pushed, pushed)) + Math.sqrt(jointDot(upper, upper) + jointDot(lower, lower));
      let [low, high] =
        shortfall > 0 ? [0, (4 * reach) / (Math.sqrt(jointDot(gradient, gradient)) + 1e-9)] : [-multipliers[index], 0];
      if (valueAt(gradient, low) >= least) high = low;
      for (let count = 0; count < BISECTIONS && high > low; count++) {
        const middle = (low + high) / 2;
        if (valueAt(gradient, middle) < least) low = middle;
        else high = middle;
      }
      for (let at = 0; at < pushed.length; at++) pushed[at] += high * gradient[at];
      multipliers[index] += high;
      changed ||= high !== 0;
    }
  }
  return pushed.map((value, at) => clamp(value, lower[at], upper[at]));
}
