import { compose, toLocal } from "../../../robot/geometry/pose.ts";
import { IDENTITY, inverse, multiply, type Quat, rotationAngleBetween } from "../../../robot/geometry/rotation.ts";
import { add, dot, scale, type Vec3 } from "../../../robot/geometry/vector.ts";
import type { GripperGeometry, JawPose } from "../../../robot/gripper-geometry.ts";
import type { MjData, MjModel } from "../../engine.ts";
import { collides, poseOfFrame, range } from "../tree.ts";
import { type Hand, type Opposition, shapesOf } from "./jaw-axes.ts";
import { showJaws } from "./jaws.ts";
import {
  extentOf,
  fromAxesOf,
  type Interval,
  isCut,
  type JawAxes,
  type Planes,
  type Section,
  sectionsOf,
  surfaceOf,
} from "./surfaces.ts";

const PLANES = 120;
const STROKE_STEPS = 12;
/** The pads are looked for in this share of a finger, from its tip. */
const TIP_SHARE = 0.45;
/** A pad is the surface within this share of the finger's length of its innermost point. */
const FLAT_SHARE = 0.02;
/** A small object meets a long pad no further than this from its end. */
const MAX_CENTRE_BEHIND_M = 0.02;
/** Pads that have turned further apart than this squeeze an object out. */
const MAX_SPLAY_RAD = { oneSided: 0.78, symmetric: 1.3 };

/** A gripper's shape, with points in the world at the model's zero pose. */
export interface Measurements extends Omit<GripperGeometry, "maxForce"> {
  /** The gap at the closed end of the stroke. It is negative if the jaws would pass through each other. */
  closedGap: number;
  /** How far the two jaws' ends are from level, as a share of the finger's length. */
  unevenness: number;
  /** Shapes of the palm that enclose the pads. Some models wrap the whole hand, for a planner to keep clear of. */
  shrouds: number[];
}

/** Undefined if the parts have no surfaces that face each other. With `widest`, the stroke ends at that opening. */
export function measureJaws(
  model: MjModel,
  scratch: MjData,
  hand: Hand,
  opposition: Opposition,
  widest?: number,
): Measurements | undefined {
  const rough = measureAt(model, scratch, hand, opposition, widest);
  const shut = rough?.stroke[0].opening ?? 0;
  if (!rough || Math.abs(shut - opposition.nearest) < 1 / STROKE_STEPS / 4) return rough;
  // Which surfaces meet is seen best where they do.
  const fine = measureAt(model, scratch, hand, { ...opposition, nearest: shut }, widest);
  return fine && (opposition.oneSided ? { ...fine, closedGap: rough.closedGap } : fine);
}

function measureAt(
  model: MjModel,
  scratch: MjData,
  hand: Hand,
  opposition: Opposition,
  widest?: number,
): Measurements | undefined {
  const { parts, axes, oneSided } = opposition;
  showJaws(model, scratch, hand.jaws, opposition.nearest);
  const sides = parts.map(({ geoms }) => geoms.map((geom) => surfaceOf(model, scratch, geom, axes)));
  const [[, firstEnd], [root, secondEnd]] = sides.map((side) => extentOf(side, 0));
  const [end, fingerLength] = [Math.min(firstEnd, secondEnd), secondEnd - root];
  const step = fingerLength / PLANES;
  const planes = { first: end - step / 2, step, count: PLANES };
  const nearTip = range(Math.ceil(TIP_SHARE * PLANES));
  const second = sectionsOf(sides[1], planes);
  // A palm may carry more than the fixed jaw, such as a camera beside it.
  const first = sectionsOf(sides[0], planes, oneSided ? { across: spanOf(second, nearTip, "across") } : {});
  const gaps = range(PLANES).map((plane) => second[plane].gap[0] - first[plane].gap[1]);
  const closedGap = Math.min(...nearTip.map((plane) => gaps[plane]));
  if (!Number.isFinite(closedGap)) return undefined;

  const flat = FLAT_SHARE * fingerLength;
  const onPad = nearTip.filter((plane) => gaps[plane] <= closedGap + flat);
  while (gaps[onPad[onPad.length - 1] + 1] <= closedGap + flat) onPad.push(onPad[onPad.length - 1] + 1);
  const [front, back] = [onPad[0], onPad[onPad.length - 1]];
  const faces = [spanOf(first, onPad, "gap")[1], spanOf(second, onPad, "gap")[0]];
  const pads = sides.map((side, index) =>
    spanOf(sectionsOf(side, planes, { gap: [faces[index] - flat, faces[index] + flat] }), onPad, "across"),
  );
  const overlap: Interval = [Math.max(pads[0][0], pads[1][0]), Math.min(pads[0][1], pads[1][1])];
  const across: Interval = overlap[0] < overlap[1] ? overlap : [Math.min(...pads.flat()), Math.max(...pads.flat())];
  const middle = (across[0] + across[1]) / 2;
  const centreAlong = planes.first - step * front - Math.min((step * (back - front)) / 2, MAX_CENTRE_BEHIND_M);
  const narrowest = gaps.indexOf(closedGap);
  // Points that are fixed to each part: its pad's centre, and its fingertip.
  const marks = parts.map(({ body }, index) => {
    const face = index ? second[narrowest].gap[0] : first[narrowest].gap[1];
    const pose = poseOfFrame(scratch, { body });
    const local = (along: number): Vec3 => toLocal(pose, fromAxesOf(axes, [along, face, middle]));
    return { body, closed: pose.quat, centre: local(centreAlong), tip: local(index ? secondEnd : firstEnd) };
  });
  const poseAt = (opening: number): JawPose & { splay: number } => {
    showJaws(model, scratch, hand.jaws, opening);
    const [a, b] = marks.map(({ body, closed, centre, tip }): { centre: Vec3; tip: Vec3; turn: Quat } => {
      const pose = poseOfFrame(scratch, { body });
      const moved = (position: Vec3): Vec3 => compose(pose, { position, quat: IDENTITY }).position;
      return { centre: moved(centre), tip: moved(tip), turn: multiply(pose.quat, inverse(closed)) };
    });
    const centre = scale(add(a.centre, b.centre), 0.5);
    const width = dot(b.centre, axes[1]) - dot(a.centre, axes[1]);
    const tip = Math.max(dot(a.tip, axes[0]), dot(b.tip, axes[0])) - dot(centre, axes[0]);
    return { opening, width, centre, tip, splay: rotationAngleBetween(a.turn, b.turn) };
  };
  const stroke = strokeOf(poseAt, widest ?? 1, widest ? Infinity : MAX_SPLAY_RAD[oneSided ? "oneSided" : "symmetric"]);
  if (stroke.length < 2) return undefined;

  const open = stroke[stroke.length - 1];
  const shrouds = oneSided ? [] : shroudsOf(model, scratch, hand, axes, open, across);
  const thicknessOf = (sections: Section[]): number => {
    const [low, high] = spanOf(sections, range(Math.min(back + 1, nearTip.length)), "gap");
    return high - low;
  };
  return {
    stroke,
    padWidth: across[1] - across[0],
    padLength: Math.max(firstEnd, secondEnd) - (planes.first - step * (back + 0.5)),
    depth: depthOf(model, scratch, hand, axes, open, across, shrouds),
    shrouds,
    fingerThickness: Math.max(thicknessOf(first), thicknessOf(second)),
    closedGap,
    unevenness: Math.abs(firstEnd - secondEnd) / fingerLength,
  };
}

/** From where the pads meet, or come nearest, for as long as they part and still face each other. */
function strokeOf(
  poseAt: (opening: number) => JawPose & { splay: number },
  widest: number,
  maxSplay: number,
): JawPose[] {
  const evenly = (from: number, to: number, steps: number): ReturnType<typeof poseAt>[] =>
    range(steps + 1).map((step) => poseAt(from + ((to - from) * step) / steps));
  const all = evenly(0, widest, 2 * STROKE_STEPS);
  const apart = all.findLastIndex(({ width }) => width < 0) + 1;
  if (apart === all.length) return [];
  const [before, after] = [all[Math.max(0, apart - 1)], all[apart]];
  const share = apart && before.width / (before.width - after.width);
  const shut = before.opening + share * (after.opening - before.opening);
  const past = all.findIndex(
    ({ width, splay }, at) => at > apart && (width <= all[at - 1].width || splay - after.splay > maxSplay),
  );
  const last = all[(past < 0 ? all.length : past) - 1].opening;
  if (last <= shut) return [];
  return evenly(shut, last, STROKE_STEPS).map(({ splay, width, ...pose }) => ({ ...pose, width: Math.max(0, width) }));
}

function shroudsOf(
  model: MjModel,
  scratch: MjData,
  hand: Hand,
  axes: JawAxes,
  { centre, width }: JawPose,
  across: Interval,
): number[] {
  const [along, middle] = axes.map((axis) => dot(centre, axis));
  return shapesOf(model, hand.fixed).filter((geom) => {
    const surface = surfaceOf(model, scratch, geom, axes, true);
    const [{ gap }] = sectionsOf([surface], { first: along, step: 1, count: 1 }, { across });
    return collides(model, geom) && gap[0] < middle + width / 2 && gap[1] > middle - width / 2;
  });
}

/** From the fingertips to the first thing in the middle of the open jaws. */
function depthOf(
  model: MjModel,
  scratch: MjData,
  hand: Hand,
  axes: JawAxes,
  { opening, centre, width, tip }: JawPose,
  across: Interval,
  ignored: number[],
): number {
  showJaws(model, scratch, hand.jaws, opening);
  const [fixed, fingers] = [hand.fixed, hand.fingers].map((bodies) =>
    shapesOf(model, bodies)
      .filter((geom) => !ignored.includes(geom))
      .map((geom) => surfaceOf(model, scratch, geom, axes)),
  );
  const first = dot(centre, axes[0]) + tip;
  const planes: Planes = { first, step: (first - extentOf(fingers, 0)[0]) / PLANES, count: PLANES };
  const middle = dot(centre, axes[1]);
  const gap: Interval = [middle - width / 8, middle + width / 8];
  const blocked = sectionsOf([...fixed, ...fingers], planes, { gap, across }).findIndex(isCut);
  // A palm that is wider than the window has no outline inside it.
  const covered = sectionsOf(fixed, planes, { across }).findIndex(
    ({ gap: [low, high] }) => low < middle && high > middle,
  );
  return planes.step * Math.min(...[blocked, covered].map((plane) => (plane < 0 ? PLANES : plane)));
}

function spanOf(sections: Section[], planes: number[], coordinate: keyof Section): Interval {
  const intervals = planes.map((plane) => sections[plane][coordinate]);
  return [Math.min(...intervals.map(([low]) => low)), Math.max(...intervals.map(([, high]) => high))];
}
