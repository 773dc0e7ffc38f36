import { copyOf, type JointLimits, type Joints, jointDistance, randomJoints, withinLimits } from "../joint-space.ts";
import { seededRandom } from "../random.ts";
import type { Chain } from "./forward-kinematics.ts";
import { type Goal, LevenbergMarquardt } from "./levenberg-marquardt.ts";

/** Half a degree. */
export const ANGLE_TOLERANCE_RAD = Math.PI / 360;
/** A solution may use this share of a tolerance. The rest is left for the servos. */
const SOLVER_SHARE = 0.9;
/** Candidates are solved to this share of the tolerance before they are compared. */
const ROUGH_SHARE = 0.3;
const MAX_STARTS = 1000;
/**
 * A first solution this near to the present joints is taken with no restart. For a goal with no orientation, restarts
 * would find one that is a tenth nearer in about one case of 1000.
 */
const NEAR_RAD = { point: 2, pose: 0.8 };

export interface IkProblem {
  chain: Chain;
  limits: readonly JointLimits[];
  goal: Goal;
  /** In metres. */
  tolerance: number;
}

/**
 * Yields joints that meet the goal within the limits, those nearest to the chain's reference joints first. When the
 * restarts run out, it returns the joints that came closest. They are seeded, so a problem always has the same answers.
 */
export function* solveIk({ chain, limits, goal, tolerance }: IkProblem): Generator<Joints, Joints> {
  const present = chain.reference;
  const solver = new LevenbergMarquardt(chain, limits, goal);
  const random = seededRandom(1);
  const met = (): boolean =>
    solver.positionError <= SOLVER_SHARE * tolerance && solver.angleError <= SOLVER_SHARE * ANGLE_TOLERANCE_RAD;
  const rough = ROUGH_SHARE * tolerance;
  const constraints = goal.quat ? 6 : goal.aim ? 5 : 3;
  // An orientation splits the solutions into more separate branches, so more are compared.
  const [startsCompared, near] = constraints === 3 ? [3, NEAR_RAD.point] : [16, NEAR_RAD.pose];
  let closest = { joints: present, error: Number.POSITIVE_INFINITY };
  /** The nearest first. */
  let found: { joints: Joints; distance: number }[] = [];
  const keep = (joints: Joints): void => {
    const distance = jointDistance(joints, present);
    found.splice(found.findLastIndex((one) => one.distance <= distance) + 1, 0, { joints, distance });
  };

  for (let start = 0; start < MAX_STARTS; start++) {
    const joints = start === 0 ? withinLimits(limits, present) : randomJoints(limits, present, random);
    solver.minimize(joints, rough);
    // Close but slow means a nearly straight arm, where each step gains little.
    if (!met() && solver.error < 5 * tolerance) solver.minimize(joints, rough, 1e-4);
    if (solver.error < closest.error) closest = { joints, error: solver.error };
    if (met()) {
      unwind(chain, limits, joints);
      keep(joints);
      if (limits.length > constraints) {
        const { error } = solver;
        const nearer = copyOf(joints);
        solver.moveInNullSpace(nearer, present);
        solver.minimize(nearer, rough);
        if (met() && solver.error < Math.max(rough, error + 1e-6)) keep(nearer);
      }
    }
    const isNear = start === 0 && found.length > 0 && found[0].distance < near;
    if (!isNear && start % startsCompared !== startsCompared - 1 && start < MAX_STARTS - 1) continue;
    // Most callers take the first, so each is refined only as it is yielded.
    for (const { joints } of found) {
      const exact = copyOf(joints);
      solver.minimize(exact);
      yield met() ? exact : joints;
    }
    found = [];
  }
  const joints = copyOf(closest.joints);
  solver.minimize(joints, undefined, 0);
  return solver.error < closest.error ? joints : closest.joints;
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
  return others.sort((a, b) => jointDistance(a, chain.reference) - jointDistance(b, chain.reference));
}

function repeatsEachTurn({ screws }: Chain, joint: number): boolean {
  return screws.every((screw) => screw.joint !== joint || (!screw.slides && screw.ratio % 1 === 0));
}
