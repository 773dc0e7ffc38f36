import { ArmatureError } from "../../platform/errors.ts";
import type { Collision } from "../../robot/collision/collision-checker.ts";
import type { Pose } from "../../robot/geometry/pose.ts";
import { aligning, type Quat, rotate } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { reachOf, type Solid } from "../../robot/geometry/solid.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { addScaled, dot, scale, subtract } from "../../robot/geometry/vector.ts";
import type { GraspFrame } from "../../robot/grasping/contacts.ts";
import { type Hand, JAW_CLEARANCE_M } from "../../robot/grasping/fitting.ts";
import { pinchesOf } from "../../robot/grasping/pinches.ts";
import { type Grasp, type GraspProblem, rankedGrasps } from "../../robot/grasping/ranking.ts";
import { type GripperGeometry, jawsAtWidth, maxWidthOf, minWidthOf } from "../../robot/gripper-geometry.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import { FloatingGripper } from "../collision/floating-gripper.ts";
import type { WorldObject } from "../model/objects.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { Arm } from "../world/arm.ts";
import { holdingOf } from "../world/grip-force.ts";
import { solidOf } from "../world/solids.ts";
import type { World } from "../world/world.ts";
import {
  type Approach,
  ApproachSearch,
  type GraspPose,
  noApproachError,
  outwardsFrom,
  waysOutFor,
} from "./approach.ts";
import { geometryOf, withOpening } from "./gripper.ts";
import { liesStill, shapesTouching, shapeUnder } from "./outcome.ts";
import { isRehearsal } from "./servo-control.ts";
import { turnedToSuit } from "./turned-grasps.ts";

/** The room that the jaws leave around an object, as shares of the widest gap: the preferred first. */
const SPARE_GAP = { still: [0.1, 0.3], uncertain: [1, 0.2] };
/** Gaps are rounded up to one of this many, since each needs a collision checker of its own. */
const GAP_STEPS = 32;
/** A pinch that is steeper than this would need a finger under the object: the sine of 30°. */
const MAX_CLOSING_SINE = 0.5;

const MAX_BLOCKED_POSES = 12;

export type GraspWishes = Pick<GraspProblem, "along" | "leastTilt" | "near" | "avoided">;

export type GraspApproach = Approach<GraspPose & { grasp: Grasp }>;

/** The best grasp that the arm can reach, and the way to it. If there is none, it throws the reason. */
export function findGrasp(world: World, arm: Arm, object: WorldObject, wishes: GraspWishes): GraspApproach {
  const { robot } = arm;
  const posed = world.posed();
  const [solid, shape] = [solidOf(posed, object), object.shape(posed)];
  const { friction, leastForce } = holdingOf(world, robot, object);
  const hand = new SimulatedHand(world, arm, object);
  const problem: GraspProblem = {
    ...wishes,
    shape,
    pose: solid,
    hand,
    friction,
    maxEffort: hand.geometry.maxForce / leastForce,
    outwards: outwardsFrom(arm, solid.position),
    freeWrist: arm.joints.length >= 6,
  };
  if (problem.maxEffort < 1)
    throw new ArmatureError(
      "unreachable",
      `${object.id} is too heavy or slippery: it needs a grip of ${rounded(leastForce, 1)} N, and ${robot.id} has ${rounded(hand.geometry.maxForce, 1)} N. Nothing moved.`,
    );

  const search = new ApproachSearch(arm);
  const checkerAt = byOpening(world, arm, () => collisionCheckerOf(world, arm));
  const approachTo = (grasps: Grasp[]): GraspApproach | undefined => {
    for (const opening of new Set(grasps.map((grasp) => grasp.opening))) {
      const poses = grasps.filter((grasp) => grasp.opening === opening).map((grasp) => hand.graspPoseFor(grasp, solid));
      const approach = search.find(checkerAt(opening), poses);
      if (approach) return approach;
    }
    return undefined;
  };
  let anyHolds = false;
  for (const batch of rankedGrasps(problem)) {
    anyHolds = true;
    const approach = approachTo(batch) ?? approachTo(turnedToSuit(arm, hand, batch));
    if (approach) return approach;
    if (search.isSpent) break;
  }
  search.collision ??= hand.obstruction();
  if (anyHolds || search.collision) throw noApproachError(world, arm, search, `pick ${object.id}`);
  throw noGraspError(object, problem);
}

function noGraspError({ id }: WorldObject, problem: GraspProblem): ArmatureError {
  const wayOut = problem.along ? "Try another along, or leave it out" : "Turn it over, or use another gripper";
  return new ArmatureError("unreachable", `${whyNoGrasp(id, problem)}. Nothing moved. ${wayOut}.`);
}

function whyNoGrasp(id: string, { shape, pose, hand }: GraspProblem): string {
  const level = pinchesOf(shape).filter(({ axis }) => Math.abs(rotate(pose.quat, axis)[2]) < MAX_CLOSING_SINE);
  const widths = level.map(({ width }) => width);
  const [narrowest, widest] = [Math.min(...widths), Math.max(...widths)];
  const [closed, open] = [minWidthOf(hand.geometry), maxWidthOf(hand.geometry)];
  if (level.length && narrowest + 2 * JAW_CLEARANCE_M > open)
    return `${id} is ${rounded(narrowest, 4)} m across as it lies, and the gripper opens to ${rounded(open, 4)} m`;
  if (level.length && widest <= closed)
    return `${id} is ${rounded(widest, 4)} m across as it lies, and the gripper closes only to ${rounded(closed, 4)} m`;
  return `No grasp of this gripper can hold ${id} as it lies: wherever the fingers can get at it, it is too wide for their ${rounded(open, 4)} m, too sloped, or too far from its centre of mass`;
}

/** Makes something once for each opening of the gripper. */
function byOpening<Made>(world: World, { robot }: Arm, make: () => Made): (opening: number) => Made {
  const known = new Map<number, Made>();
  return (opening) => {
    const made = known.get(opening) ?? withOpening(world, robot, opening, make);
    known.set(opening, made);
    return made;
  };
}

class SimulatedHand implements Hand {
  readonly geometry: GripperGeometry;
  readonly closing: Vec3;
  readonly #world: World;
  readonly #arm: Arm;
  readonly #object: WorldObject;
  readonly #spareGaps: number[];
  readonly #floatingAt: (opening: number) => FloatingGripper;
  /** The first few poses that were not clear. */
  readonly #blocked: { tool: Pose; opening: number }[] = [];

  constructor(world: World, arm: Arm, object: WorldObject) {
    const { robot } = arm;
    this.geometry = geometryOf(robot);
    this.closing = rotate(poseOfFrame(world.posed(), robot.tool).quat, robot.closingAxis);
    this.#world = world;
    this.#arm = arm;
    this.#object = object;
    // A real object, or one that moves, needs all the room between the jaws.
    this.#spareGaps = isRehearsal(world) || !liesStill(world, object) ? SPARE_GAP.uncertain : SPARE_GAP.still;
    this.#floatingAt = byOpening(world, arm, () => new FloatingGripper(world, arm));
  }

  openingsFor(width: number): { opening: number; gap: number }[] {
    const widest = maxWidthOf(this.geometry);
    return this.#spareGaps.map((spare) => {
      const least = Math.max(width / widest + spare, (width + this.#room + JAW_CLEARANCE_M) / widest);
      const gap = widest * Math.min(1, Math.ceil(GAP_STEPS * least) / GAP_STEPS);
      return { gap, opening: jawsAtWidth(this.geometry, gap).opening };
    });
  }

  tipsAt(width: number): number {
    const { centre, tip } = jawsAtWidth(this.geometry, width);
    return dot(centre, this.#arm.robot.approachAxis) + tip;
  }

  isClear(frame: GraspFrame, width: number, opening: number): boolean {
    const quat = this.#orientationFor(frame);
    const tool = { quat, position: this.#positionFor(frame, width, quat) };
    const isClear = this.#floatingAt(opening).isClear(tool);
    if (!isClear && this.#blocked.length < MAX_BLOCKED_POSES) this.#blocked.push({ tool, opening });
    return isClear;
  }

  /** Something in the way of a grasp, other than the object itself and what it lies on. */
  obstruction(): Collision | undefined {
    const { model } = this.#world;
    const { bodies } = this.#object;
    const supports = [...shapesTouching(this.#world, bodies), shapeUnder(this.#world, this.#object)];
    const isOther = ({ b }: Collision): boolean => !supports.includes(b) && !bodies.includes(model.geom_bodyid[b]);
    return this.#blocked.map(({ tool, opening }) => this.#floatingAt(opening).deepestAt(tool)).find(isOther);
  }

  graspPoseFor(grasp: Grasp, solid: Solid): GraspPose & { grasp: Grasp } {
    const { centre, approach, width } = grasp;
    const back = scale(approach, -1);
    const inside = reachOf(solid, back) + dot(subtract(solid.position, centre), back);
    return {
      grasp,
      quat: this.#orientationFor(grasp),
      positionFor: (quat) => this.#positionFor(grasp, width, quat),
      ways: waysOutFor(grasp),
      rise: Math.min(inside + jawsAtWidth(this.geometry, width).tip, this.geometry.depth),
    };
  }

  /** The gap between the object and a jaw that does not move. A real object is never exactly where its twin has it. */
  get #room(): number {
    return JAW_CLEARANCE_M + 2 * (this.#world.envelope.margin ?? 0);
  }

  #orientationFor({ approach, closing }: GraspFrame): Quat {
    const { approachAxis, closingAxis } = this.#arm.robot;
    return aligning([approachAxis, closingAxis], [approach, closing]) as Quat;
  }

  #positionFor({ centre }: GraspFrame, width: number, quat: Quat): Vec3 {
    const { closingAxis, oneSided } = this.#arm.robot;
    const inTool = addScaled(jawsAtWidth(this.geometry, width).centre, closingAxis, oneSided ? this.#room : 0);
    return subtract(centre, rotate(quat, inTool));
  }
}
