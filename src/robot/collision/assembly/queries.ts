// A line in joint space is cut into intervals, four to a vector. Within one, each point of the arm is near to its
// tangent at the middle, so a pair of shapes is clear if a plane parts their tangents by enough. An interval in which
// some pairs are undecided is cut into four again, for those pairs alone.

import { exceptionsEnd } from "./clearance";
import { boundMotion, links, poseLinks } from "./link";
import {
  allowanceFor,
  blocked,
  blockedLane,
  checkPair,
  dropFindingsFrom,
  Finding,
  findingsEnd,
  setIntervalWidth,
  startTask,
  Task,
} from "./pair-check";
import { line } from "./scene";
import { lanesLeavingBox } from "./tool-box";
import { checkAllPairs } from "./traversal";

/** The first intervals are so short that no point leaves its tangent by more than this share of the arm's length. */
const FIRST_CURVE_SHARE: f32 = 0.02;
/** Each cut leaves a sixteenth of the curve. A line that is undecided after this many is refused. */
const MAX_CUTS = 10;
/** A line that needs more is thousands of turns long. */
const MAX_VECTORS: f32 = 65536;

let posedFrom: f64 = 0;
let posedWidth: f64 = 0;

/** The share of the last line at which it was found to be blocked. */
export function blockedShare(): f64 {
  return posedFrom + posedWidth * (f64(blockedLane) + 0.5);
}

/** Reads the line that the caller wrote, and returns into how many vectors of intervals to cut it: 0 to refuse it. */
export function takeLine(): i32 {
  let acceleration: f32 = 0;
  let length: f32 = 1e-6;
  for (let index = 1; index < links.length; index++) {
    const link = links.at(index);
    const at = line + 24 * link.joint;
    link.start = link.ratio * load<f64>(at);
    link.travel = link.ratio * load<f64>(at, 8) - link.start;
    link.deviation = f32(abs(link.ratio * load<f64>(at, 16)));
    length = max(length, boundMotion(link));
    acceleration = max(acceleration, link.acceleration(0));
  }
  const count = ceil(sqrt(acceleration / (8 * FIRST_CURVE_SHARE * length)) / 4);
  // A joint that is not a number fails this too.
  return count <= MAX_VECTORS ? max(1, i32(count)) : 0;
}

function poseIntervals(from: f64, width: f64): void {
  posedFrom = from;
  posedWidth = width;
  poseLinks(from, width);
  setIntervalWidth(width);
}

export function isLineClear(): bool {
  const count = takeLine();
  const width = 0.25 / f64(count);
  startTask(Task.Line);
  if (count === 0) return false;
  const start = findingsEnd;
  // The middle first, then the middles of the halves, and so on: that meets an obstacle soonest.
  for (let stride = 1 << (31 - clz(count)); stride > 0; stride >>= 1)
    for (let index = stride - 1; index < count; index += 2 * stride) {
      const from = 4 * width * f64(index);
      poseIntervals(from, width);
      checkAllPairs(15);
      if (!settles(from, width, start, 0)) return false;
    }
  return true;
}

/** Cuts up the intervals just checked until the findings from `start` on, and the tool's box, are decided. */
function settles(from: f64, width: f64, start: usize, cuts: i32): bool {
  let lanes = blocked ? -1 : lanesLeavingBox();
  const end = findingsEnd;
  for (let at = start; at < end; at += offsetof<Finding>()) lanes |= changetype<Finding>(at).lanes;
  if (lanes < 0 || (lanes && cuts === MAX_CUTS)) return false;
  for (; lanes; lanes &= lanes - 1) {
    const lane = ctz(lanes);
    const laneFrom = from + width * f64(lane);
    poseIntervals(laneFrom, width / 4);
    for (let at = start; at < end && !blocked; at += offsetof<Finding>()) {
      const finding = changetype<Finding>(at);
      if (!(finding.lanes & (1 << lane))) continue;
      allowanceFor(finding.a.link, finding.b.link, finding.carrier);
      checkPair(finding.a, finding.b, finding.sphereOfB, 15);
    }
    if (!settles(laneFrom, width / 4, end, cuts + 1)) return false;
  }
  dropFindingsFrom(start);
  return true;
}

/** The line must have no length. */
function checkPose(task: Task): bool {
  startTask(task);
  if (takeLine() === 0) return false;
  poseIntervals(0, 0);
  checkAllPairs(1);
  return !blocked;
}

export function isPoseClear(): bool {
  return checkPose(Task.Pose);
}

/** Measures the pairs that are nearer than their clearances, and returns how many there are. */
export function findGaps(): i32 {
  checkPose(Task.Gaps);
  return i32((findingsEnd - exceptionsEnd()) / offsetof<Finding>());
}

function findingAt(index: i32): Finding {
  return changetype<Finding>(exceptionsEnd() + index * offsetof<Finding>());
}

export function foundShape(index: i32): i32 {
  return findingAt(index).a.shape.id;
}

export function foundOther(index: i32): i32 {
  return findingAt(index).b.id;
}

export function foundGap(index: i32): f32 {
  return findingAt(index).gap;
}
