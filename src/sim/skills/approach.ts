import { ArmatureError } from "../../platform/errors.ts";
import type { Collision, CollisionChecker } from "../../robot/collision/collision-checker.ts";
import type { Quat } from "../../robot/geometry/rotation.ts";
import { rotationAngleBetween } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { AXES, add, addScaled, normalized, perpendicularTo, scale, subtract, UP } from "../../robot/geometry/vector.ts";
import type { GraspFrame } from "../../robot/grasping/contacts.ts";
import { type Joints, jointDistance, randomJoints, withinLimits } from "../../robot/joint-space.ts";
import { LevenbergMarquardt } from "../../robot/kinematics/levenberg-marquardt.ts";
import { seededRandom } from "../../robot/random.ts";
import type { Steps } from "../../robot/robot.ts";
import { blendedPath } from "../../robot/trajectory/blending.ts";
import { endOf, type Path, partOf, reversed, splineThrough } from "../../robot/trajectory/path.ts";
import { type Setpoint, Trajectory } from "../../robot/trajectory/trajectory.ts";
import type { Arm } from "../world/arm.ts";
import { holdStill } from "../world/joints.ts";
import type { World } from "../world/world.ts";
import { settleAt } from "./move-to.ts";
import { clearPartOf, lineTo } from "./plan-line.ts";
import { searchPath } from "./plan-path.ts";
import { follow, isRehearsal, settleArm } from "./servo-control.ts";

const TOLERANCE_M = 0.001;
/** How far an arm with fewer than six joints may deviate from a grasp pose's orientation. */
const ANGLE_SLACK_RAD = 0.2;
/**
 * Beyond a grasp pose's `rise`, as shares of the arm's span: the lengths tried for its line, and where blends end.
 * A level line tries a longer one first, to come out from under a shelf.
 */
const HEADROOM = { level: 1 / 6, high: 1 / 12, low: 1 / 50, above: 1 / 250 };
/** A gripper may come straight down if it leans less than this, and its jaws are this near to level. As sines. */
const UPRIGHT = { lean: 0.8, jaws: 0.15 };
/** The slopes of a line that would otherwise be level, so that a load is lifted and not dragged. */
const LEVEL_SLOPES = [0.12, 0.03];
/** Of the top speed, for a load that the gripper barely holds. */
export const GENTLE_SPEED_SHARE = 0.25;
const LANDING_CHECK_STEPS = 3;
const RANDOM_STARTS = 6;
const PATH_STEPS = 1500;
/** The search ends after this many grasp poses that are clear, but have no path to them. */
const MAX_PATH_SEARCHES = 4;

/** A candidate pose of the tool, for picking or placing. */
export interface GraspPose {
  quat: Quat;
  /** The tool's position for the orientation that the arm really reaches, which may differ a little from `quat`. */
  positionFor(quat: Quat): Vec3;
  /** Unit directions in which the tool may leave, the preferred first. It arrives the same way. */
  ways: Vec3[];
  /** How far the tool must go from there to be clear, in metres. */
  rise: number;
}

/** The way to a grasp pose: a planned path to a point well off it, which blends into a straight line. */
export interface Approach<Pose = GraspPose> {
  graspPose: Pose;
  /** The one of its `ways` that the line follows. */
  way: Vec3;
  /** From the present joints to just beyond the grasp pose's `rise`. */
  toStandoff: Path;
  /** From there to the grasp pose. No blend cuts into it. */
  in: Path;
  /** The whole straight line, away from the grasp pose. */
  out: Path;
}

/** Straight up if the fingers can slide that way, and back along the gripper. */
export function waysOutFor({ approach, closing }: Omit<GraspFrame, "centre">): Vec3[] {
  const back = scale(approach, -1);
  if (back[2] < LEVEL_SLOPES[0])
    return LEVEL_SLOPES.map((slope) => normalized(addScaled(back, UP, Math.max(0, slope - Math.abs(back[2])))));
  const lean = Math.hypot(back[0], back[1]);
  if (lean < 1e-3) return [UP];
  return lean < UPRIGHT.lean && Math.abs(closing[2]) < UPRIGHT.jaws ? [UP, back] : [back];
}

/** The level, unit direction from the arm's base to a point. */
export function outwardsFrom({ chain }: Arm, point: Vec3): Vec3 {
  return perpendicularTo(UP, subtract(point, chain.screws[0]?.anchor ?? point)) ?? AXES[0];
}

/** The straight line that moves the tool by `offset`, if the arm can follow all of it. */
export function lineFrom(arm: Arm, joints: Joints, offset: Vec3): Path | undefined {
  const position = add(arm.chain.poseAt(joints).position, offset);
  const { path, complete } = lineTo(arm, joints, { goal: { position }, tolerance: TOLERANCE_M });
  return complete ? splineThrough(path, arm.joints) : undefined;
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

  /** Whether it has given up. */
  get isSpent(): boolean {
    return this.#pathSearches === MAX_PATH_SEARCHES;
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
        if (this.isSpent) return undefined;
        if (tried.some((earlier) => jointDistance(earlier, joints) < 0.01)) continue;
        tried.push(joints);
        const line = this.#lineOutFrom(checker, joints, graspPose);
        if (!line) continue;
        const { out, way, length } = line;
        const route = searchPath(this.#arm, checker, endOf(out), PATH_STEPS);
        if (route) {
          const back = reversed(out);
          const share = 1 - (graspPose.rise + HEADROOM.above * this.#arm.chain.span) / length;
          const toStandoff = blendedPath(route.space, route.waypoints, partOf(back, 0, share));
          return { graspPose, way, toStandoff, in: partOf(back, share, 1), out };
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

  /** Ends well clear if it can, since a path between two points in the open seldom needs a detour. */
  #lineOutFrom(
    checker: CollisionChecker,
    joints: Joints,
    { ways, rise }: GraspPose,
  ): { out: Path; way: Vec3; length: number } | undefined {
    if (!checker.isClear(joints)) {
      this.collision ??= checker.deepestAt(joints);
      return undefined;
    }
    for (const way of ways) {
      const shares = [...(way[2] < 2 * LEVEL_SLOPES[0] ? [HEADROOM.level] : []), HEADROOM.high, HEADROOM.low];
      for (const length of shares.map((share) => rise + share * this.#arm.chain.span)) {
        const line = lineFrom(this.#arm, joints, scale(way, length));
        if (!line) continue;
        const { clear, blocked } = clearPartOf(checker, line, joints);
        if (!blocked) return { out: clear, way, length };
        this.collision ??= checker.deepestAt(blocked);
      }
    }
    return undefined;
  }
}

/** The error for a search that found no approach. `task` is a phrase such as "pick cube". `forRoom` is the way out of a collision. */
export function noApproachError(
  { compiled }: World,
  { robot }: Arm,
  { collision, noPathFound }: ApproachSearch,
  task: string,
  forRoom = "Clear the space around it first",
): ArmatureError {
  if (noPathFound)
    return new ArmatureError(
      "would_collide",
      `No path was found to ${task} that avoids every obstacle. Nothing moved. Move the arm into the open first.`,
    );
  if (!collision) return new ArmatureError("unreachable", `${robot.id} cannot reach to ${task}. Nothing moved.`);
  const between = [collision.a, collision.b].map((geom) => compiled.labelOf(geom));
  return new ArmatureError(
    "would_collide",
    `There is no room to ${task}: ${between[0]} would hit ${between[1]}. Nothing moved. ${forRoom}.`,
    { between },
  );
}

/**
 * Goes to the grasp pose in one motion if `mayGoIn`, which is asked at the last moment that the arm could still stop
 * at the standoff. Otherwise it stops there. Returns whether it went in.
 * A real arm always stops there: its servos trail and sag, and are corrected only at rest.
 */
export function* goTowards(world: World, arm: Arm, approach: Approach, mayGoIn: () => boolean): Steps<boolean> {
  const { timestep } = world;
  const short = new Trajectory(approach.toStandoff, arm.joints);
  if (isRehearsal(world)) {
    yield* follow(world, arm, short.setpoints(timestep));
    return false;
  }
  const whole = new Trajectory([...approach.toStandoff, ...approach.in], arm.joints);
  const sharedSteps = Math.floor(whole.timeSharedWith(short) / timestep);
  yield* follow(world, arm, short.setpoints(timestep, 0, sharedSteps));
  const goesIn = mayGoIn();
  yield* follow(world, arm, (goesIn ? whole : short).setpoints(timestep, sharedSteps));
  if (goesIn) yield* arrive(world, arm, whole.end, true);
  return goesIn;
}

/** From where `goTowards` stopped. */
export function goIn(world: World, arm: Arm, approach: Approach): Steps<void> {
  return along(world, arm, approach.in, true);
}

/** As `goIn`, but slowly, and only until the load `hasLanded`: one that creeps in the gripper gets there early. */
export function* goInUntil(world: World, arm: Arm, approach: Approach, hasLanded: () => boolean): Steps<void> {
  const gentle = arm.joints.map((joint) => ({
    ...joint,
    maxSpeed: Math.min(joint.maxSpeed, GENTLE_SPEED_SHARE * arm.robot.joints[joint.index].maxSpeed),
  }));
  let [steps, end] = [0, arm.present];
  function* setpoints(): Generator<Setpoint> {
    for (const setpoint of new Trajectory(approach.in, gentle).setpoints(world.timestep)) {
      if (++steps % LANDING_CHECK_STEPS === 0 && hasLanded()) return;
      end = setpoint.position.slice();
      yield setpoint;
    }
  }
  yield* follow(world, arm, setpoints());
  yield* settleArm(world, arm, end, () => true, true);
  // A load that is pressed on its support can jam the jaws.
  if (hasLanded()) holdStill(world.model, world.data, arm.robot);
}

/** Retraces the part of the straight line that is `clear`, now that the gripper has taken or released its load. */
export function* goOut(world: World, arm: Arm, clear: Path): Steps<void> {
  if (clear.length) yield* along(world, arm, clear, false);
}

export function clearWayOut(checker: CollisionChecker, line: Path): Path {
  return clearPartOf(checker, line, line[0][0]).clear;
}

function* along(world: World, arm: Arm, line: Path, goesOn: boolean): Steps<void> {
  yield* follow(world, arm, new Trajectory(line, arm.joints).setpoints(world.timestep));
  yield* arrive(world, arm, endOf(line), goesOn);
}

function* arrive(world: World, arm: Arm, joints: Joints, goesOn: boolean): Steps<void> {
  const { position } = arm.chain.poseAt(joints);
  yield* settleAt(world, arm, joints, { goal: { position }, tolerance: 2 * TOLERANCE_M }, goesOn);
}
