// Tells a planner about the pair of shapes that blocked the last line, so that it can slide past them.

import { cross, first, inner, sub } from "../../../platform/assembly/simd";
import { clearanceOf, kindOf } from "./clearance";
import { A, B, gap, guessNormal, measure, normal, startFrom } from "./distance";
import { commonCarrier, Link, posedVector, poseLinks } from "./link";
import { blockedA, blockedB } from "./pair-check";
import { takeLine } from "./queries";
import { line, shapes } from "./scene";
import { nearestSource } from "./simplex";

const ROUGHNESS: f32 = 0.01;

/** The shapes that blocked the last line, or -1 if it was the tool's box. */
export function blockingShape(): i32 {
  return blockedA ? blockedA.id : -1;
}

export function blockingOther(): i32 {
  return blockedB.id;
}

/**
 * How much more than their clearance two shapes have, at the start of the line. Each joint's deviation, which must be
 * zero, is replaced by the rate at which it widens their gap.
 */
export function measureBlocker(shape: i32, other: i32): f32 {
  const a = shapes.at(shape);
  const b = shapes.at(other);
  takeLine();
  poseLinks(0, 0);
  const carrier = commonCarrier(a.link, b.link);
  A.pose(a, 0, carrier);
  B.pose(b, 0, carrier);
  const clearance = clearanceOf(a, b, kindOf(a.group, b.group));
  startFrom(guessNormal());
  measure(min(clearance, 0), Infinity, ROUGHNESS);
  const point = nearestSource();
  addRates(a.link, carrier, point, 1);
  addRates(b.link, carrier, point, -1);
  return gap - clearance;
}

function addRates(tip: Link, carrier: Link, point: v128, sign: f64): void {
  for (let link = tip; link !== carrier; link = link.parent) {
    const axis = posedVector(link, 2, 0);
    const velocity = link.slides ? axis : cross(axis, sub(point, posedVector(link, 3, 0)));
    const at = line + 24 * link.joint;
    store<f64>(at, load<f64>(at, 16) + sign * link.ratio * first(inner(velocity, normal)), 16);
  }
}
