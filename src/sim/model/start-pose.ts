import { quatAt, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, addScaled, cross, DOWN, dot, scale, subtract, UP, vec3At } from "../../robot/geometry/vector.ts";
import { type Joints, jointDistance, randomJoints } from "../../robot/joint-space.ts";
import { Chain, type Screw } from "../../robot/kinematics/forward-kinematics.ts";
import { solveIk } from "../../robot/kinematics/inverse-kinematics.ts";
import { seededRandom } from "../../robot/random.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { jointsCarrying, type RobotJoint, screwsOf } from "./robot-joint.ts";
import { moveHome, type RobotModel } from "./robots.ts";
import { type Contact, findContacts, isBoltedDown, jointsAbove, poseOfFrame, range } from "./tree.ts";

/** Links that overlap in this share of so many random poses are made to fit around each other. */
const SAMPLES = 12;
const ALWAYS_SHARE = 0.7;
/** So are links that are at most two joints apart, if they overlap by less than this. */
const MAX_HULL_OVERLAP_M = 0.005;
/** A new start keeps this far from other things. */
const CLEARANCE_M = 0.02;
/** Where the tool is tried, as shares of the arm's length out from and up from its first joint. */
const READY_PLACES = [
  [0.4, 0.2],
  [0.3, 0.3],
  [0.25, 0.1],
  [0.4, 0.4],
];
/** Radians of travel that are worth raising the joints by the arm's length, so that the elbow is up. */
const HEIGHT_WEIGHT = 100;
const SOLUTIONS_TRIED = 12;
const RANDOM_POSES_TRIED = 200;
/** An arm with this many joints can place and turn its tool freely, unless it is at a singularity. */
const FULL_ARM_JOINTS = 6;
const MIN_INDEPENDENT = 0.02;

/** Why a robot does not start where its model has it. */
export type StartFault = "collides" | "is singular";

/** Gives a new home to each of `candidates` whose own is unfit. `start` is the world's positions, and is kept up to date. */
export function moveUnfitStarts(
  model: MjModel,
  scratch: MjData,
  candidates: RobotModel[],
  start: Float64Array,
): Map<RobotModel, StartFault> {
  const unfit = candidates
    .filter(({ bodies }) => isBoltedDown(model, [...bodies][0]))
    .map((robot) => new StartSearch(model, scratch, robot, start))
    .filter(({ joints }) => joints.length > 1 && joints.every(({ servo }) => servo))
    .flatMap((search) => {
      const fault = search.fault();
      return fault ? { search, fault } : [];
    });
  const moved = new Map<RobotModel, StartFault>();
  for (const [index, { search, fault }] of unfit.entries()) {
    const { robot, joints } = search;
    const pose = search.freePose(unfit.slice(index + 1).map((later) => later.search.robot));
    if (!pose) continue;
    moveHome(robot, new Map(joints.map(({ id }, joint) => [id, pose[joint]])));
    for (const [joint, position] of robot.home) start[model.jnt_qposadr[joint]] = position;
    moved.set(robot, fault);
  }
  return moved;
}

class StartSearch {
  readonly robot: RobotModel;
  readonly joints: RobotJoint[];
  readonly #model: MjModel;
  readonly #scratch: MjData;
  readonly #start: Float64Array;
  readonly #own: Joints;
  /** Pairs of bodies that no pose parts, or that only overlap as hulls. */
  readonly #unavoidable = new Set<string>();

  constructor(model: MjModel, scratch: MjData, robot: RobotModel, start: Float64Array) {
    this.#model = model;
    this.#scratch = scratch;
    this.#start = start;
    this.robot = robot;
    this.joints = jointsCarrying(model, robot, robot.joints, robot.tool.body);
    this.#own = Float64Array.from(this.joints, ({ qpos }) => start[qpos]);
  }

  fault(): StartFault | undefined {
    const singular = this.robot.jaws.length > 0 && this.joints.length >= FULL_ARM_JOINTS && isSingular(this.#chain());
    if (!singular && !this.#contacts(this.#own, 0).length) return undefined;
    this.#findUnavoidable();
    if (this.#contacts(this.#own, 0).length) return "collides";
    return singular && this.robot.keyframe === undefined ? "is singular" : undefined;
  }

  /** With the tool pointing down in front of the arm and the elbow up, or else any. `ignored` robots will move too. */
  freePose(ignored: RobotModel[]): Joints | undefined {
    const isFree = (pose: Joints): boolean =>
      this.#contacts(pose, CLEARANCE_M).every(({ bodies }) =>
        ignored.some((other) => bodies.some((body) => other.bodies.has(body) && this.#model.body_weldid[body] !== 0)),
      );
    const chain = this.#chain();
    const aim = { axis: this.robot.approachAxis, along: DOWN };
    for (const position of this.#readyPlaces(chain)) {
      const solutions: Joints[] = [];
      for (const solution of solveIk({ chain, limits: this.joints, goal: { position, aim }, tolerance: 1e-3 }))
        if (solutions.push(solution) === SOLUTIONS_TRIED) break;
      const scored = solutions.map((pose) => ({
        pose,
        cost: jointDistance(pose, this.#own) - (HEIGHT_WEIGHT * this.#height(pose)) / chain.span,
      }));
      const found = scored.sort((a, b) => a.cost - b.cost).find(({ pose }) => isFree(pose));
      if (found) return found.pose;
    }
    return this.#randomPoses(RANDOM_POSES_TRIED)
      .sort((a, b) => jointDistance(a, this.#own) - jointDistance(b, this.#own))
      .find(isFree);
  }

  /** The front is the side of its base that the arm reaches to, or else the base's X. Other sides come after it. */
  #readyPlaces(chain: Chain): Vec3[] {
    const posed = this.#pose(this.#own);
    const { anchor } = chain.screws[0];
    const [x, y] = rotate(quatAt(posed.xquat, [...this.robot.bodies][0]), [1, 0, 0]);
    const reach = subtract(poseOfFrame(posed, this.robot.tool).position, anchor);
    const sides = [0, 1, -1, 2]
      .map((quarters) => Math.atan2(y, x) + (quarters * Math.PI) / 2)
      .map((yaw): Vec3 => [Math.cos(yaw), Math.sin(yaw), 0]);
    const front = sides.find((side) => dot(side, reach) > chain.span / 3) ?? sides[0];
    return [...new Set([front, ...sides])].flatMap((side) =>
      READY_PLACES.map(([out, up]) => add(anchor, scale(addScaled(scale(side, out), UP, up), chain.span))),
    );
  }

  /** The mean height of the joints. */
  #height(pose: Joints): number {
    const anchors: Float64Array = this.#pose(pose).xanchor;
    return this.joints.reduce((sum, { id }) => sum + vec3At(anchors, id)[2], 0) / this.joints.length;
  }

  #findUnavoidable(): void {
    const counts = new Map<string, number>();
    for (const pose of this.#randomPoses(SAMPLES))
      for (const pair of new Set(this.#contacts(pose, 0).map(pairOf))) counts.set(pair, (counts.get(pair) ?? 0) + 1);
    const deep = new Set<string>();
    const contacts = this.#contacts(this.#own, 0);
    for (const contact of contacts) {
      const [a, b] = contact.bodies.map((body) => jointsAbove(this.#model, body).length);
      const isOwn = contact.bodies.every((body) => this.robot.bodies.has(body));
      const isShallow = contact.distance >= -MAX_HULL_OVERLAP_M;
      // A keyframe may fold the arm onto itself, or rest it on the table.
      const isMeant =
        this.robot.keyframe === undefined ? isOwn && isShallow && Math.abs(a - b) <= 2 : isOwn || isShallow;
      if (!isMeant) deep.add(pairOf(contact));
    }
    for (const pair of contacts.map(pairOf)) if (!deep.has(pair)) this.#unavoidable.add(pair);
    for (const [pair, count] of counts) if (count >= ALWAYS_SHARE * SAMPLES) this.#unavoidable.add(pair);
  }

  /** With itself, other robots and what is fixed. `clearance` is kept by the outer links, from all but the robot itself. */
  #contacts(pose: Joints, clearance: number): Contact[] {
    const model = this.#model;
    const { bodies: own, gripperBodies } = this.robot;
    return findContacts(model, this.#pose(pose), clearance, own).filter((contact) => {
      const { bodies, distance } = contact;
      if (this.#unavoidable.has(pairOf(contact)) || bodies.every((body) => gripperBodies.has(body))) return false;
      if (!bodies.every((body) => isBoltedDown(model, body))) return false;
      const links = bodies.filter((body) => own.has(body));
      return distance < (links.length === 1 && jointsAbove(model, links[0]).length > 2 ? clearance : 0);
    });
  }

  #randomPoses(count: number): Joints[] {
    const random = seededRandom(1);
    return range(count).map(() => randomJoints(this.joints, this.#own, random));
  }

  #chain(): Chain {
    const posed = this.#pose(this.#own);
    const { tool } = this.robot;
    const screws = screwsOf(this.#model, posed, this.robot, this.joints);
    const carrying = jointsAbove(this.#model, tool.body).flatMap((joint) => screws.get(joint) ?? []);
    return new Chain(carrying, this.#own, poseOfFrame(posed, tool));
  }

  #pose(pose: Joints): MjData {
    const qpos: Float64Array = this.#scratch.qpos;
    qpos.set(this.#start);
    for (const [joint, { qpos: address }] of this.joints.entries()) qpos[address] = pose[joint];
    for (const [follower, { leader, offset, ratio }] of this.robot.couplings)
      qpos[this.#model.jnt_qposadr[follower]] = offset + ratio * qpos[this.#model.jnt_qposadr[leader]];
    mujoco.mj_kinematics(this.#model, this.#scratch);
    return this.#scratch;
  }
}

function pairOf({ bodies }: Contact): string {
  return bodies.toSorted((a, b) => a - b).join();
}

/** Whether the joints' twists span fewer than six directions, by Gram-Schmidt. */
function isSingular({ screws, span }: Chain): boolean {
  const twistOf = ({ anchor, axis, slides }: Screw): number[] =>
    slides ? [0, 0, 0, ...axis] : [...axis, ...scale(cross(subtract(anchor, screws[0].anchor), axis), 1 / span)];
  const basis: number[][] = [];
  for (let twist of screws.map(twistOf)) {
    for (const unit of basis) {
      const along = twist.reduce((sum, value, row) => sum + value * unit[row], 0);
      twist = twist.map((value, row) => value - along * unit[row]);
    }
    const size = Math.hypot(...twist);
    if (size > MIN_INDEPENDENT) basis.push(twist.map((value) => value / size));
  }
  return basis.length < FULL_ARM_JOINTS;
}
