import { type JointLimits, type Joints, randomJoints } from "../joint-space.ts";
import type { Chain } from "../kinematics/forward-kinematics.ts";
import { seededRandom } from "../random.ts";

const POSES = 6;
/** The tool is taken as a ball of this share of the arm's span, so that a joint which only turns it counts too. */
const TOOL_RADIUS_SHARE = 0.1;
/** Over 1, since the joints near the base also move more of the arm. */
const EXPONENT = 1.5;
const MIN_WEIGHT = 1e-6;

/**
 * How much each joint counts in the distance between two poses, by how far it usually moves the tool. With equal
 * weights a search spends most of its steps on turning the wrist, which seldom gets an arm out of a tight place.
 */
export function jointWeights(chain: Chain, limits: readonly JointLimits[]): Joints {
  const { jacobian, reference, span } = chain;
  const random = seededRandom(1);
  const squares = limits.map(() => 0);
  for (let pose = 0; pose < POSES; pose++) {
    chain.evaluate(randomJoints(limits, reference, random));
    for (let joint = 0; joint < squares.length; joint++)
      for (let row = 0; row < 6; row++)
        squares[joint] += (jacobian[6 * joint + row] * (row < 3 ? 1 : TOOL_RADIUS_SHARE * span)) ** 2;
  }
  return new Float64Array(squares.map((square) => Math.max(MIN_WEIGHT, (square / POSES) ** (EXPONENT / 2))));
}
