import { copyOf, type JointLimits, type Joints, jointDistance, randomJoints, withinLimits } from "../joint-space.ts";
import { seededRandom } from "../random.ts";
import type { Chain } from "./forward-kinematics.ts";
import { constraintsOf, type Goal, LevenbergMarquardt } from "./levenberg-marquardt.ts";

/** Half a degree. */
export const ANGLE_TOLERANCE_RAD = Math.PI / 360;
/** A solution may use this share of a tolerance. The rest is left for the servos. */
const SOLVER_SHARE = 0.9;
/** Candidates are solved to this share of the tolerance before they are compared. */
const ROUGH_SHARE = 0.3;
const MAX_STARTS = 1000;
/** A solution this near to the present joints is taken with no restart, since one seldom finds a nearer. */
const NEAR_RAD = { point: 1.6, pose: 0.8 };
/**
 * For each radian beyond that: the farther a solution is, the more room there is for a nearer one. An arm with no spare
 * joint cannot slide from one solution to a nearer, so it needs more.
 */
const RESTARTS_PER_RAD = { redundant: 3, exact: 5 };
const MAX_QUICK_STARTS = 30;
/** A quick restart begins within this share of the distance to the nearest solution so far. */
const RESTART_SHARE = 0.7;

export interface IkProblem {
  chain: Chain;
  limits: readonly JointLimits[];
  goal: Goal;
  /** In metres. */
  tolerance: number;
}

/**
 * Yields joints that meet the goal within the limits, those nearest to the chain's reference joints first. A posture
 * may come more than once. When the restarts run out, it returns the joints that came closest. They are seeded, so a
 * problem always has the same answers.
 */
export function* solveIk(problem: IkProblem): Generator<Joints, Joints> {
  const solver = new LevenbergMarquardt(problem.chain, problem.limits, problem.goal);
  // Most callers take the first.
  const nearest = nearestSolution(problem, solver);
  if (nearest) yield nearest;
  return yield* allSolutions(problem, solver);
}

/** Restarts only where a nearer solution could be, and drops each descent as soon as it is farther than the best. */
function nearestSolution(problem: IkProblem, solver: LevenbergMarquardt): Joints | undefined {
  const { chain, limits, goal, tolerance } = problem;
  const present = chain.reference;
  const origin = withinLimits(limits, present);
  const random = seededRandom(2);
  const near = constraintsOf(goal) === 3 ? NEAR_RAD.point : NEAR_RAD.pose;
  const restarts = limits.length > constraintsOf(goal) ? RESTARTS_PER_RAD.redundant : RESTARTS_PER_RAD.exact;
  let best: Joints | undefined;
  let distance = Number.POSITIVE_INFINITY;
  for (let start = 0; start < MAX_QUICK_STARTS && start <= restarts * (distance - near); start++) {
    const joints = start === 0 ? copyOf(origin) : randomJoints(limits, present, random);
    shrinkTowards(origin, joints, RESTART_SHARE * distance);
    if (!solver.approach(joints, best)) continue;
    unwind(chain, limits, joints);
    solver.minimize(joints, ROUGH_SHARE * tolerance);
    if (isMet(solver, tolerance) && jointDistance(joints, present) < distance) {
      best = joints;
      distance = jointDistance(joints, present);
    }
  }
  if (!best) return undefined;
  const nearer = nearerInNullSpace(problem, solver, best, 0);
  return refined(solver, nearer && jointDistance(nearer, present) < distance ? nearer : best, tolerance);
}

/** Restarts from all over the joints' ranges, and yields what each batch of restarts finds, the nearest first. */
function* allSolutions(problem: IkProblem, solver: LevenbergMarquardt): Generator<Joints, Joints> {
  const { chain, limits, goal, tolerance } = problem;
  const present = chain.reference;
  const random = seededRandom(1);
  const rough = ROUGH_SHARE * tolerance;
  // An orientation splits the solutions into more separate branches, so more are compared.
  const startsCompared = constraintsOf(goal) === 3 ? 3 : 16;
  let closest = { joints: present, error: Number.POSITIVE_INFINITY };
  let found: Joints[] = [];

  for (let start = 0; start < MAX_STARTS; start++) {
    const joints = start === 0 ? withinLimits(limits, present) : randomJoints(limits, present, random);
    solver.minimize(joints, rough);
    // Close but slow means a nearly straight arm, where each step gains little.
    if (!isMet(solver, tolerance) && solver.error < 5 * tolerance) solver.minimize(joints, rough, 1e-4);
    if (solver.error < closest.error) closest = { joints, error: solver.error };
    if (isMet(solver, tolerance)) {
      unwind(chain, limits, joints);
      const nearer = nearerInNullSpace(problem, solver, joints, solver.error);
      found.push(joints, ...(nearer ? [nearer] : []));
    }
    if (start % startsCompared !== startsCompared - 1 && start < MAX_STARTS - 1) continue;
    for (const joints of found.sort(nearestFirst(chain))) yield refined(solver, joints, tolerance);
    found = [];
  }
  const joints = copyOf(closest.joints);
  solver.minimize(joints, undefined, 0);
  return solver.error < closest.error ? joints : closest.joints;
}

function isMet({ positionError, angleError }: LevenbergMarquardt, tolerance: number): boolean {
  return positionError <= SOLVER_SHARE * tolerance && angleError <= SOLVER_SHARE * ANGLE_TOLERANCE_RAD;
}

/** A solution that uses an arm's spare joints to stay nearer, if it has any. Its error is rough, or at most `error`. */
function nearerInNullSpace(
  { chain, limits, goal, tolerance }: IkProblem,
  solver: LevenbergMarquardt,
  solution: Joints,
  error: number,
): Joints | undefined {
  if (limits.length <= constraintsOf(goal)) return undefined;
  const rough = ROUGH_SHARE * tolerance;
  const nearer = copyOf(solution);
  solver.moveInNullSpace(nearer, chain.reference);
  solver.minimize(nearer, rough);
  return isMet(solver, tolerance) && solver.error < Math.max(rough, error + 1e-6) ? nearer : undefined;
}

function refined(solver: LevenbergMarquardt, solution: Joints, tolerance: number): Joints {
  const exact = copyOf(solution);
  solver.minimize(exact);
  return isMet(solver, tolerance) ? exact : solution;
}

/** Moves `joints` along the line to `centre`, until they are within `radius` of it. */
function shrinkTowards(centre: Joints, joints: Joints, radius: number): void {
  const share = radius / jointDistance(joints, centre);
  if (share < 1)
    for (let joint = 0; joint < joints.length; joint++)
      joints[joint] = centre[joint] + share * (joints[joint] - centre[joint]);
}

function nearestFirst({ reference }: Chain): (a: Joints, b: Joints) => number {
  return (a, b) => jointDistance(a, reference) - jointDistance(b, reference);
}

/** Takes whole turns off each joint while that brings it nearer to where it is. */
function unwind(chain: Chain, limits: readonly JointLimits[], joints: Joints): void {
  for (let joint = 0; joint < joints.length; joint++) {
    const turns = Math.round((joints[joint] - chain.reference[joint]) / (2 * Math.PI));
    const unwound = joints[joint] - 2 * Math.PI * turns;
    if (turns === 0 || unwound < limits[joint].lower || unwound > limits[joint].upper) continue;
    if (repeatsEachTurn(chain, joint)) joints[joint] = unwound;
  }
}

/** The same posture with one joint a whole turn away, for when its way is blocked. The nearest comes first. */
export function fullTurnAlternatives(chain: Chain, limits: readonly JointLimits[], joints: Joints): Joints[] {
  const others = limits.flatMap(({ lower, upper }, joint) => {
    const value = joints[joint] + 2 * Math.PI * (joints[joint] > chain.reference[joint] ? -1 : 1);
    return value >= lower && value <= upper && repeatsEachTurn(chain, joint) ? [joints.with(joint, value)] : [];
  });
  return others.sort(nearestFirst(chain));
}

function repeatsEachTurn({ screws }: Chain, joint: number): boolean {
  return screws.every((screw) => screw.joint !== joint || (!screw.slides && screw.ratio % 1 === 0));
}
