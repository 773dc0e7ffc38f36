import type { Collision, CollisionChecker } from "../../robot/collision/collision-checker.ts";
import type { Quat } from "../../robot/geometry/rotation.ts";
import { rotationAngleBetween } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, scale, UP } from "../../robot/geometry/vector.ts";
import { type Joints, jointDistance, randomJoints, withinLimits } from "../../robot/joint-space.ts";
import { LevenbergMarquardt } from "../../robot/kinematics/levenberg-marquardt.ts";
import { seededRandom } from "../../robot/random.ts";
import type { Steps } from "../../robot/robot.ts";
import { blendedPath } from "../../robot/trajectory/blending.ts";
import { endOf, type Path, partOf, reversed, splineThrough } from "../../robot/trajectory/path.ts";
import { Trajectory } from "../../robot/trajectory/trajectory.ts";
import type { Arm } from "../world/arm.ts";
import type { World } from "../world/world.ts";
import { settleAt } from "./move-to.ts";
import { clearPartOf, lineTo } from "./plan-line.ts";
import { searchPath } from "./plan-path.ts";
import { follow, isRehearsal } from "./servo-control.ts";

const TOLERANCE_M = 0.001;
/** How far an arm with fewer than six joints may deviate from a grasp pose's orientation. */
const ANGLE_SLACK_RAD = 0.2;
/** Over a grasp pose's `rise`, as shares of the arm's span: the two heights tried for its line, and where blends end. */
const HEADROOM = { high: 1 / 12, low: 1 / 50, above: 1 / 250 };
const RANDOM_STARTS = 6;
const PATH_STEPS = 1500;
/** The search ends after this many grasp poses that are clear, but have no path to them. */
const MAX_PATH_SEARCHES = 4;

/** A candidate pose of the tool, for picking or placing. */
export interface GraspPose {
  quat: Quat;
  /** The tool's position for the orientation that the arm really reaches, which may differ a little from `quat`. */
  positionFor(quat: Quat): Vec3;
  /** How far the tool must rise from there to be clear, in metres. */
  rise: number;
}

/** The way to a grasp pose: a planned path to a point high above it, which blends into a straight line down. */
export interface Approach<Pose = GraspPose> {
  graspPose: Pose;
  /** From the present joints to just over the grasp pose's `rise`. */
  toAbove: Path;
  /** From there to the grasp pose. No blend cuts into it. */
  down: Path;
  /** The whole straight line, upwards from the grasp pose. */
  up: Path;
}

/** Finds an approach to one of many grasp poses, and remembers why the others failed. */
export class ApproachSearch {
  /** The collision at the first grasp pose that was in reach. */
  collision?: Collision;
  readonly #arm: Arm;
  readonly #starts: Joints[];
  #pathSearches = 0;

  constructor(arm: Arm) {
    const { present, joints, robot } = arm;
    const random = seededRandom(1);
    const home = Float64Array.from(joints, ({ id }) => robot.home.get(id) ?? 0);
    this.#arm = arm;
    this.#starts = [
      withinLimits(joints, present),
      withinLimits(joints, home),
      ...Array.from({ length: RANDOM_STARTS }, () => randomJoints(joints, present, random)),
    ];
  }

  /** Whether a grasp pose was clear, but no path led to it. */
  get noPathFound(): boolean {
    return this.#pathSearches > 0;
  }

  /** Of equally good grasp poses, it prefers the one that takes the least joint movement. */
  find<Pose extends GraspPose>(checker: CollisionChecker, graspPoses: Pose[]): Approach<Pose> | undefined {
    const { present } = this.#arm;
    const tried: Joints[] = [];
    for (const start of this.#starts) {
      const postures = graspPoses.flatMap((graspPose) =>
        this.#postureFor(graspPose, start).map((joints) => ({ graspPose: graspPose, joints })),
      );
      for (const { graspPose, joints } of postures.sort(
        (a, b) => jointDistance(a.joints, present) - jointDistance(b.joints, present),
      )) {
        if (this.#pathSearches === MAX_PATH_SEARCHES) return undefined;
        if (tried.some((earlier) => jointDistance(earlier, joints) < 0.01)) continue;
        tried.push(joints);
        const line = this.#lineUpFrom(checker, joints, graspPose.rise);
        if (!line) continue;
        const { up, height } = line;
        const route = searchPath(this.#arm, checker, endOf(up), PATH_STEPS);
        if (route) {
          const descent = reversed(up);
          const share = 1 - (graspPose.rise + HEADROOM.above * this.#arm.chain.span) / height;
          const toAbove = blendedPath(route.space, route.waypoints, partOf(descent, 0, share));
          return { graspPose, toAbove, down: partOf(descent, share, 1), up };
        }
        this.#pathSearches++;
      }
    }
    return undefined;
  }

  #postureFor({ quat: wanted, positionFor }: GraspPose, start: Joints): Joints[] {
    const { chain, joints: limits } = this.#arm;
    const joints = start.slice();
    // If the arm cannot meet the orientation, solve again for the orientation that it reached.
    for (let round = 0, quat = wanted; round < (limits.length < 6 ? 4 : 1); round++) {
      const descent = new LevenbergMarquardt(chain, limits, { position: positionFor(quat), quat });
      descent.minimize(joints);
      if (descent.error < 1e-5) return [joints];
      quat = chain.poseAt(joints).quat;
      if (rotationAngleBetween(quat, wanted) > ANGLE_SLACK_RAD) break;
    }
    return [];
  }

  /** Ends well above if it can, since a path between two high points seldom needs a detour. */
  #lineUpFrom(checker: CollisionChecker, joints: Joints, rise: number): { up: Path; height: number } | undefined {
    const { chain } = this.#arm;
    if (!checker.isClear(joints)) {
      this.collision ??= checker.deepestAt(joints);
      return undefined;
    }
    const { position } = chain.poseAt(joints);
    for (const height of [HEADROOM.high, HEADROOM.low].map((share) => rise + share * chain.span)) {
      const { path, complete } = lineTo(this.#arm, joints, {
        goal: { position: add(position, scale(UP, height)) },
        tolerance: TOLERANCE_M,
      });
      if (!complete) continue;
      const { clear, blocked } = clearPartOf(checker, splineThrough(path, this.#arm.joints), joints);
      if (!blocked) return { up: clear, height };
      this.collision ??= checker.deepestAt(blocked);
    }
    return undefined;
  }
}

/**
 * Goes to the grasp pose in one motion if `mayGoDown`, which is asked at the last moment that the arm could still stop
 * above it. Otherwise it stops there. Returns whether it went down.
 * A real arm always stops above: its servos trail and sag, and are corrected only at rest.
 */
export function* goTowards(world: World, arm: Arm, approach: Approach, mayGoDown: () => boolean): Steps<boolean> {
  const { timestep } = world;
  const above = new Trajectory(approach.toAbove, arm.joints);
  if (isRehearsal(world)) {
    yield* follow(world, arm, above.setpoints(timestep));
    return false;
  }
  const whole = new Trajectory([...approach.toAbove, ...approach.down], arm.joints);
  const sharedSteps = Math.floor(whole.timeSharedWith(above) / timestep);
  yield* follow(world, arm, above.setpoints(timestep, 0, sharedSteps));
  const goesDown = mayGoDown();
  yield* follow(world, arm, (goesDown ? whole : above).setpoints(timestep, sharedSteps));
  if (goesDown) yield* arrive(world, arm, whole.end, true);
  return goesDown;
}

/** From where `goTowards` stopped. */
export function goDown(world: World, arm: Arm, { down }: Approach): Steps<void> {
  return along(world, arm, down, true);
}

/** Retraces the part of the straight line that is `clear`, now that the gripper has taken or released its load. */
export function* goUp(world: World, arm: Arm, clear: Path): Steps<void> {
  if (clear.length) yield* along(world, arm, clear, false);
}

export function clearWayUp(checker: CollisionChecker, { up }: Approach): Path {
  return clearPartOf(checker, up, up[0][0]).clear;
}

function* along(world: World, arm: Arm, line: Path, goesOn: boolean): Steps<void> {
  yield* follow(world, arm, new Trajectory(line, arm.joints).setpoints(world.timestep));
  yield* arrive(world, arm, endOf(line), goesOn);
}

function* arrive(world: World, arm: Arm, joints: Joints, goesOn: boolean): Steps<void> {
  const { position } = arm.chain.poseAt(joints);
  yield* settleAt(world, arm, joints, { goal: { position }, tolerance: 2 * TOLERANCE_M }, goesOn);
}
