import type { CollisionModel } from "../collision/collision-model.ts";
import { CONTACT_SLACK_M, deepened, keptInContact, pairKey, withExceptions } from "../collision/exceptions.ts";
import { type Clearances, CollisionScene, type Gap } from "../collision/kernel.ts";
import { IDENTITY } from "../geometry/rotation.ts";
import type { Vec3 } from "../geometry/vector.ts";
import { interpolate, type Joints } from "../joint-space.ts";
import { Chain, type Screw } from "../kinematics/forward-kinematics.ts";
import { type Box, distanceOutside } from "../limits.ts";

/** The arm is steered to keep this much more than it must, which leaves it room to slide along a curved path. */
const SKIN_M = { obstacle: 0.0007, box: 0.001 };
/** The links of one arm pass close by design, and their servos' errors hardly change the gap. */
const LINKS_MARGIN_SHARE = 0.4;
const MAX_NEAR_PAIRS = 12;
const AXES = [0, 1, 2];

/** An arm with its jaws, and all that is fixed around it. Its joints are those of the stream. */
export interface GuardModel extends CollisionModel {
  /** By a shape's id. */
  labels: Record<number, string>;
}

/** Something that the arm is near, to first order about the joints `at`. */
export interface Boundary {
  at: Joints;
  /** In metres: how much nearer it may come. Negative inside the skin. */
  spare: number;
  /** The rate at which each joint adds to that. */
  gradient: Joints;
  reason: string;
}

/** Where a streamed arm may go: clear of itself and of all that is fixed, with its tool in a box. */
export class Workspace {
  readonly #model: GuardModel;
  readonly #margin: number;
  readonly #grantedBox?: Box;
  readonly #tool: Chain;
  /** The granted box, widened to hold a tool that started outside it. */
  #box?: Box;
  #scene!: CollisionScene;
  /** What the arm must keep, and that with the skin. */
  #required!: Clearances;
  #steered!: Clearances;

  /** An arm that starts too near to something, or outside its box, may leave but may go no further in. */
  constructor(model: GuardModel, start: Joints, margin: number, box?: Box) {
    this.#model = model;
    this.#margin = margin;
    this.#grantedBox = box;
    const screws: Screw[] = [];
    for (let link = model.tool.link; link > 0; link = model.links[link - 1].parent)
      screws.unshift(model.links[link - 1].screw);
    this.#tool = new Chain(screws, model.reference, { position: model.tool.position, quat: IDENTITY });
    this.#setBox(box && widened(box, this.#tool.poseAt(start).position));
    this.#setExceptions(this.#closePairs(start, 0).map((pair) => ({ ...pair, gap: keptInContact(pair.gap) })));
  }

  /** Takes back the allowances of the start, as far as the arm has left them behind. */
  tighten(joints: Joints): void {
    const { exceptions } = this.#required;
    if (exceptions.length) {
      const close = new Set(this.#closePairs(joints, SKIN_M.obstacle).map((pair) => pairKey(this.#model, pair)));
      this.#setExceptions(exceptions.filter((pair) => close.has(pairKey(this.#model, pair))));
    }
    const [granted, box] = [this.#grantedBox, this.#box];
    if (!granted || !box || box === granted) return;
    const { min, max } = widened(granted, this.#tool.poseAt(joints).position);
    this.#setBox(
      min === granted.min
        ? granted
        : {
            min: each((axis) => Math.max(min[axis], box.min[axis])),
            max: each((axis) => Math.min(max[axis], box.max[axis])),
          },
    );
  }

  /** What the arm would be too near to at `end`, each measured at `safe`, a clear pose close by. */
  boundariesNear(end: Joints, safe: Joints): Boundary[] {
    const pairs = this.#scene.gapsAt(this.#steered, end);
    if (pairs.length > MAX_NEAR_PAIRS) pairs.sort((one, other) => one.gap - other.gap).length = MAX_NEAR_PAIRS;
    return [...pairs.map((pair) => this.#boundaryOf(pair, safe)), ...this.#facesNear(end, safe)];
  }

  /** Whether every pose on the line is clear. */
  isClear(from: Joints, to: Joints): boolean {
    return this.#scene.isLineClear(this.#required, from, to);
  }

  /** Just after `isClear` has refused a line: what blocked it, measured as far along a clear line close by. */
  lastBoundaries(from: Joints, to: Joints, safe: Joints): Boundary[] {
    const blocker = this.#scene.lastBlocker(this.#required);
    if (blocker) return [this.#boundaryOf(blocker, interpolate(from, safe, blocker.share))];
    return this.#facesNear(interpolate(from, to, 0.5), safe);
  }

  #boundaryOf(pair: Omit<Gap, "gap">, at: Joints): Boundary {
    const { shapes, labels } = this.#model;
    const gradient = new Float64Array(at.length);
    const spare = this.#scene.spareAt(this.#steered, pair, at, gradient);
    return { at, spare, gradient, reason: `${labels[shapes[pair.a].id]} would hit ${labels[shapes[pair.b].id]}.` };
  }

  #facesNear(end: Joints, at: Joints): Boundary[] {
    const box = this.#box;
    if (!box) return [];
    const spareAt = (point: ArrayLike<number>, axis: number, side: number): number =>
      side * (point[axis] - (side > 0 ? box.min : box.max)[axis]) - SKIN_M.box;
    const reached = this.#tool.poseAt(end).position;
    const faces = AXES.flatMap((axis) =>
      [1, -1].flatMap((side) => (spareAt(reached, axis, side) < 0 ? { axis, side } : [])),
    );
    if (faces.length) this.#tool.evaluate(at);
    return faces.map(({ axis, side }) => ({
      at,
      spare: spareAt(this.#tool.position, axis, side),
      gradient: at.map((_, joint) => side * this.#tool.jacobian[6 * joint + axis]),
      reason: `The tool would leave the box that is allowed, at ${"xyz"[axis]} = ${(this.#grantedBox ?? box)[side > 0 ? "min" : "max"][axis]}.`,
    }));
  }

  #usual(skin: number): Clearances {
    const [links, fixed] = [LINKS_MARGIN_SHARE * this.#margin + skin, this.#margin + skin];
    // The only loose shapes in a guard's model are those of the robot's own base.
    return { links, loose: links, held: fixed, fixed, exceptions: [] };
  }

  #closePairs(joints: Joints, skin: number): Gap[] {
    return deepened(this.#model, this.#scene.gapsAt(this.#usual(skin), joints));
  }

  #setExceptions(exceptions: readonly Gap[]): void {
    this.#required = withExceptions(this.#model, this.#usual(0), exceptions);
    // These have room for only a thin skin.
    const skinned = this.#required.exceptions.map((pair) => ({ ...pair, gap: pair.gap + CONTACT_SLACK_M / 2 }));
    this.#steered = { ...this.#usual(SKIN_M.obstacle), exceptions: skinned };
  }

  #setBox(box: Box | undefined): void {
    this.#box = box;
    this.#scene = new CollisionScene(this.#model, box && { ...box, outside: 0 });
  }
}

function each(read: (axis: number) => number): Vec3 {
  return [read(0), read(1), read(2)];
}

/** The same box, if it holds the point. */
function widened(box: Box, point: Vec3): Box {
  if (distanceOutside(box, point) === 0) return box;
  return {
    min: each((axis) => Math.min(box.min[axis], point[axis])),
    max: each((axis) => Math.max(box.max[axis], point[axis])),
  };
}
