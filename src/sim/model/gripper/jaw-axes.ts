import { IDENTITY, quatAt, rotate } from "../../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../../robot/geometry/vector.ts";
import {
  AXES,
  add,
  addScaled,
  cross,
  distance,
  dot,
  length,
  normalized,
  ORIGIN,
  scale,
  subtract,
  vec3At,
} from "../../../robot/geometry/vector.ts";
import type { MjData, MjModel } from "../../engine.ts";
import { intervalAlong } from "../bounds.ts";
import { collides, geomsOf, JOINT, jointsAbove, PLANE, range } from "../tree.ts";
import { type Jaw, showJaws } from "./jaws.ts";
import type { JawAxes } from "./surfaces.ts";

/** The travel is looked at in this many steps. */
const STEPS = 10;
const MIN_TRAVEL_M = 0.001;
/** An estimated direction becomes the wrist's axis, or else one of the hand's own, if it is this near to it. */
const SNAP_TO_WRIST_RAD = 0.6;
const SNAP_TO_HAND_RAD = 0.4;
const IN_LINE_RAD = 0.15;
const WORLD = { position: ORIGIN, quat: IDENTITY };

/** Bodies that might be a gripper. */
export interface Hand {
  jaws: Jaw[];
  /** The body that the fingers stand on. */
  palm: number;
  /** The bodies that are rigid with it. */
  fixed: number[];
  fingers: number[];
}

/** Bodies with no joint between them. */
export interface RigidPart {
  body: number;
  geoms: number[];
}

/** Two parts that move apart as the jaws open. The closing axis points from the first to the second. */
export interface Opposition {
  parts: [RigidPart, RigidPart];
  /** In the world, at the model's zero pose. */
  axes: JawAxes;
  /** Whether the first part is fixed to the palm. */
  oneSided: boolean;
  /** The opening at which their middles are nearest. */
  nearest: number;
}

/** Their collision shapes, or what is drawn if they have none. */
export function shapesOf(model: MjModel, bodies: number[]): number[] {
  const all = bodies.flatMap((body) => geomsOf(model, body)).filter((geom) => model.geom_type[geom] !== PLANE);
  const solid = all.filter((geom) => collides(model, geom));
  return solid.length ? solid : all;
}

/** The two fingers that move apart the most, if `oneSided` is false, or else the palm and the finger that moves most. */
export function findOpposition(model: MjModel, scratch: MjData, hand: Hand, oneSided: boolean): Opposition | undefined {
  const { jaws, palm, fixed, fingers } = hand;
  const welds: Int32Array = model.body_weldid.slice();
  const moving = [...new Set(fingers.map((body) => welds[body]))]
    .map((body) => ({
      body,
      geoms: shapesOf(
        model,
        fingers.filter((other) => welds[other] === body),
      ),
    }))
    .filter(({ geoms }) => geoms.length > 0);
  const base = { body: palm, geoms: shapesOf(model, fixed) };
  const centresAt = (opening: number): Vec3[] => {
    showJaws(model, scratch, jaws, opening);
    return moving.map(({ geoms }) => centreOf(model, scratch, geoms));
  };
  // Two fingers may be able to swing through each other, so they are not always nearest at the end of their travel.
  const samples = (oneSided ? [0] : range(STEPS).map((step) => step / STEPS)).map((at) => ({
    at,
    centres: centresAt(at),
  }));
  const open = centresAt(1);
  let best = { gain: MIN_TRAVEL_M, a: -1, b: -1, at: 0 };
  for (const b of moving.keys()) {
    for (const a of oneSided ? [-1] : range(b)) {
      for (const { at, centres } of samples) {
        const gain = oneSided
          ? distance(open[b], centres[b])
          : distance(open[a], open[b]) - distance(centres[a], centres[b]);
        if (gain > best.gain) best = { gain, a, b, at };
      }
    }
  }
  const { a, b } = best;
  if (b < 0 || (oneSided && !base.geoms.length)) return undefined;
  const [ajar, closed] = [best.at + 1 / STEPS, best.at].map(centresAt);
  const moveOf = (part: number): Vec3 => (part < 0 ? ORIGIN : subtract(ajar[part], closed[part]));
  const apart = subtract(moveOf(b), moveOf(a));
  if (length(apart) < 1e-6) return undefined;
  const parts: Opposition["parts"] = [moving[a] ?? base, moving[b]];

  const wrist = jointsAbove(model, palm).findLast((joint) => model.jnt_type[joint] >= JOINT.slide);
  const wristAxes = wrist === undefined ? [] : bothWays([vec3At(scratch.xaxis, wrist)]);
  const handAxes = bothWays(AXES.map((axis) => rotate(quatAt(scratch.xquat, palm), axis)));
  const hinge = jointsAbove(model, parts[1].body).find((joint) => fingers.includes(model.jnt_bodyid[joint])) as number;
  const pivot = model.jnt_type[hinge] === JOINT.hinge ? vec3At(scratch.xaxis, hinge) : undefined;
  let closing = normalized(apart);
  let approach: Vec3;
  if (oneSided && pivot) {
    const arm = flattened(subtract(closed[b], vec3At(scratch.xanchor, hinge)), pivot);
    // A jaw that swings back towards the arm is a knee or an elbow.
    if (wrist !== undefined && foldsBack(scratch, wrist, hinge, arm)) return undefined;
    approach = nearest(wristAxes, arm, SNAP_TO_WRIST_RAD) ?? nearest(handAxes, arm, SNAP_TO_HAND_RAD) ?? arm;
    approach = flattened(approach, pivot);
    closing = scale(cross(pivot, approach), Math.sign(dot(cross(pivot, approach), apart)));
  } else {
    closing = nearest(handAxes, closing, SNAP_TO_HAND_RAD / 2) ?? closing;
    const tips = parts.flatMap((part) => (part === base ? [] : part.geoms));
    const middle = base.geoms.length ? centreOf(model, scratch, base.geoms) : vec3At(scratch.xpos, palm);
    const reach = (geoms: number[], axis: Vec3): number => intervalAlong(model, scratch, geoms, WORLD, axis)[1];
    // The fingers point the way in which they stand out furthest from the palm.
    const standOut = (axis: Vec3): number =>
      reach(tips, axis) - Math.max(dot(middle, axis), oneSided ? -Infinity : reach(base.geoms, axis));
    const inPlane = pivot && Math.abs(dot(pivot, closing)) < 0.5 ? bothWays([normalized(cross(pivot, closing))]) : [];
    const towardsTips = (from: Vec3): Vec3 => flattened(subtract(centreOf(model, scratch, tips), from), closing);
    const outwards = towardsTips(middle);
    const known = [...inPlane, ...wristAxes, ...handAxes]
      .filter((axis) => Math.abs(dot(axis, closing)) < 0.5)
      .map((axis) => flattened(axis, closing));
    approach = known.reduce((most, axis) => (standOut(axis) > standOut(most) + MIN_TRAVEL_M ? axis : most));
    // A camera on the palm pulls its middle to one side, so the fingers are also sighted from the wrist.
    const isInLine =
      wrist !== undefined && nearest([approach], towardsTips(vec3At(scratch.xanchor, wrist)), IN_LINE_RAD);
    const isAngled = !isInLine && !nearest(known, outwards, SNAP_TO_WRIST_RAD);
    if (isAngled && standOut(outwards) > standOut(approach)) approach = outwards;
  }
  const axes: JawAxes = [approach, closing, cross(approach, closing)];
  return axes.flat().every(Number.isFinite) ? { parts, axes, oneSided, nearest: best.at } : undefined;
}

function foldsBack(posed: MjData, wrist: number, hinge: number, jaw: Vec3): boolean {
  const link = subtract(vec3At(posed.xanchor, hinge), vec3At(posed.xanchor, wrist));
  return dot(link, jaw) < -0.5 * length(link) && length(link) > 10 * MIN_TRAVEL_M;
}

/** Of the shapes' bounding boxes, by volume. */
function centreOf(model: MjModel, posed: MjData, geoms: number[]): Vec3 {
  const volumes = geoms.map((geom) => vec3At(model.geom_aabb, 2 * geom + 1).reduce((a, b) => a * b) + 1e-18);
  const total = volumes.reduce((a, b) => a + b);
  return geoms.map((geom, at) => scale(vec3At(posed.geom_xpos, geom), volumes[at] / total)).reduce(add);
}

function bothWays(axes: Vec3[]): Vec3[] {
  return axes.flatMap((axis) => [axis, scale(axis, -1)]);
}

/** The unit direction nearest to `direction` at right angles to `normal`. */
function flattened(direction: Vec3, normal: Vec3): Vec3 {
  return normalized(addScaled(direction, normal, -dot(direction, normal)));
}

function nearest(axes: Vec3[], direction: Vec3, within: number): Vec3 | undefined {
  return axes.find((axis) => dot(axis, direction) > Math.cos(within));
}
