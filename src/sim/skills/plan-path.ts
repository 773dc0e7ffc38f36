import { ArmatureError } from "../../platform/errors.ts";
import type { Collision, CollisionChecker } from "../../robot/collision/collision-checker.ts";
import type { Pose } from "../../robot/geometry/pose.ts";
import { rotate, rotationAngleBetween } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { angleBetween, clamp, distance } from "../../robot/geometry/vector.ts";
import { type Joints, jointDistance } from "../../robot/joint-space.ts";
import { fullTurnAlternatives, solveIk } from "../../robot/kinematics/inverse-kinematics.ts";
import type { Goal } from "../../robot/kinematics/levenberg-marquardt.ts";
import type { FreeSpace } from "../../robot/planning/free-space.ts";
import { jointWeights } from "../../robot/planning/joint-weights.ts";
import { PathSearch } from "../../robot/planning/rrt-connect.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import type { Arm } from "../world/arm.ts";
import type { World } from "../world/world.ts";

/** A solution this close to one that had no path is not worth another search. */
const SAME_POSTURE_RAD = 0.3;
/** The search goes on in rounds: each has the share of the margin to keep, and how many more steps it may take. */
const ROUNDS = [
  [1, 1500],
  [1, 1500],
  [0.3, 1500],
  [0.3, 1500],
  [0, 2000],
  [0, 4000],
];

export interface ReachGoal {
  goal: Goal;
  /** In metres. */
  tolerance: number;
}

/** Waypoints from the present joints on, and the space in which the straight lines between them are clear. */
export interface Route {
  waypoints: Joints[];
  space: FreeSpace;
}

/** How far a pose is from a goal, in metres and radians. */
export function errorOf(pose: Pose, { position, quat, aim }: Goal): { distance: number; angle: number } {
  const angle = quat
    ? rotationAngleBetween(pose.quat, quat)
    : aim
      ? angleBetween(rotate(pose.quat, aim.axis), aim.along)
      : 0;
  return { distance: distance(pose.position, position), angle };
}

/** The joints nearest to the present ones that meet the goal and are clear of collisions. */
export function solveReach(world: World, arm: Arm, reach: ReachGoal): Joints {
  return clearSolutions(world, arm, collisionCheckerOf(world, arm), reach).next().value as Joints;
}

/** A route from the present joints to ones that meet the goal, clear of collisions all along. */
export function planReach(world: World, arm: Arm, reach: ReachGoal): Route {
  const checker = collisionCheckerOf(world, arm);
  const solutions = clearSolutions(world, arm, checker, reach);
  const tried: Joints[] = [];
  const nextPosture = (): Joints | undefined => {
    for (let next = solutions.next(); !next.done; next = solutions.next()) {
      const joints = next.value;
      if (tried.every((earlier) => jointDistance(earlier, joints) > SAME_POSTURE_RAD)) return joints;
    }
    return undefined;
  };
  // Each round adds the next nearest posture. From the second on, it also adds those a whole turn of one joint away.
  return searchInRounds(arm, checker, (round) => {
    const fresh = nextPosture();
    const postures = fresh ? [fresh] : [];
    tried.push(...postures);
    const turned = round === 0 ? [] : round === 1 ? tried : postures;
    return [...postures, ...turned.flatMap((goal) => fullTurnAlternatives(arm.chain, arm.joints, goal))];
  });
}

/** As `planReach`, to given joints that are themselves clear. */
export function pathTo(arm: Arm, checker: CollisionChecker, goal: Joints): Route {
  return searchInRounds(arm, checker, (round) => (round === 0 ? [goal] : []));
}

/** A brief search with the whole margin, for a caller that has other goals to try. */
export function searchPath(arm: Arm, checker: CollisionChecker, goal: Joints, maxSteps: number): Route | undefined {
  const space = checker.spaceTo([goal], marginOf(arm));
  const waypoints = searchFor(arm).run(space, [goal], maxSteps);
  return waypoints && { waypoints, space };
}

function searchInRounds(arm: Arm, checker: CollisionChecker, newGoalsFor: (round: number) => Joints[]): Route {
  const search = searchFor(arm);
  const goals: Joints[] = [];
  for (const [round, [share, steps]] of ROUNDS.entries()) {
    const added = newGoalsFor(round);
    goals.push(...added);
    const space = checker.spaceTo(goals, share * marginOf(arm));
    const waypoints = search.run(space, added, steps);
    if (waypoints) return { waypoints, space };
  }
  throw noPath();
}

function searchFor({ joints, present, chain }: Arm): PathSearch {
  return new PathSearch(joints, present, jointWeights(chain, joints));
}

/** In metres: room for the servos' lag, which grows with the arm. */
function marginOf({ chain }: Arm): number {
  return clamp(chain.span / 100, 0.002, 0.01);
}

function noPath(): ArmatureError {
  return new ArmatureError(
    "would_collide",
    "The target is clear, but no path to it was found that avoids every obstacle. Nothing moved. Go by way of a point in the open, or clear the way.",
  );
}

/** Yields at least one solution, or throws why there is none. */
function* clearSolutions(world: World, arm: Arm, checker: CollisionChecker, reach: ReachGoal): Generator<Joints, void> {
  const solutions = solveIk({ chain: arm.chain, limits: arm.joints, ...reach });
  let nearest: Joints | undefined;
  let anyClear = false;
  let next = solutions.next();
  for (; !next.done; next = solutions.next()) {
    nearest ??= next.value;
    if (!checker.isClear(next.value)) continue;
    anyClear = true;
    yield next.value;
  }
  if (anyClear) return;
  if (!nearest) throw unreachable(arm, next.value, reach);
  throw wouldCollide(
    world,
    checker.deepestAt(nearest),
    "Every arm pose that reaches that target collides. In the nearest",
  );
}

export function wouldCollide({ compiled }: World, { a, b, depth }: Collision, where: string): ArmatureError {
  const between = [compiled.labelOf(a), compiled.labelOf(b)];
  return new ArmatureError(
    "would_collide",
    `${where}, ${between[0]} is ${Math.abs(1000 * depth).toFixed(1)} mm ${depth > 0 ? "inside" : "from"} ${between[1]}. Nothing moved. Try a target above or beside it, or another orientation.`,
    { between },
  );
}

function unreachable(arm: Arm, closest: Joints, { goal, tolerance }: ReachGoal): ArmatureError {
  const hasOrientation = goal.quat ?? goal.aim;
  // What to try next depends on whether the point is out of reach, or only the orientation.
  const pointOnly = { chain: arm.chain, limits: arm.joints, goal: { position: goal.position }, tolerance };
  const { done: outOfReach, value: joints } = hasOrientation
    ? solveIk(pointOnly).next()
    : { done: true, value: closest };
  const pose = arm.chain.poseAt(outOfReach ? joints : closest);
  const error = errorOf(pose, goal);
  const nearest = rounded(pose.position, 5);
  const cause = outOfReach
    ? `The target is ${error.distance.toFixed(4)} m beyond what ${arm.robot.id} can reach within its joint limits. The nearest point is [${nearest.join(", ")}]; try a little short of it`
    : `${arm.robot.id} can reach that point, but not in that orientation: at best it is ${error.distance.toFixed(4)} m and ${((error.angle * 180) / Math.PI).toFixed(1)}° off. ${goal.quat ? "Give axis and along in place of quat" : "Tilt along, or leave it out"}`;
  return new ArmatureError("unreachable", `${cause}. Nothing moved.`, {
    nearest,
    distance: rounded(error.distance, 5),
  });
}
