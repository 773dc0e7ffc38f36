import { describe, expect, it } from "vitest";
import { fromAxisAngle, rotate } from "../../src/robot/geometry/rotation.ts";
import { jointDistance, randomJoints } from "../../src/robot/joint-space.ts";
import { Chain } from "../../src/robot/kinematics/forward-kinematics.ts";
import { solveIk } from "../../src/robot/kinematics/inverse-kinematics.ts";
import { seededRandom } from "../../src/robot/random.ts";
import { degreesBetween, distance } from "../support/geometry.ts";

const X = [1, 0, 0];
const Y = [0, 1, 0];
const Z = [0, 0, 1];
const TARGETS = 150;
const TOLERANCE_M = 0.001;

/** Each row is a joint's axis and anchor. */
function armOf(rows, tool) {
  const screws = rows.map(([axis, anchor], joint) => ({ axis, anchor, joint, slides: false, ratio: 1 }));
  const chain = new Chain(screws, new Float64Array(rows.length), { position: tool, quat: [1, 0, 0, 0] });
  return { chain, limits: rows.map(() => ({ lower: -2.8, upper: 2.8 })) };
}

const SHOULDER = [
  [Z, [0, 0, 0]],
  [Y, [0.05, 0, 0.3]],
];
const FOREARM = [
  [Y, [0.05, 0, 0.7]],
  [X, [0.2, 0, 0.75]],
  [Y, [0.45, 0, 0.75]],
  [Z, [0.5, 0, 0.7]],
];
const ARMS = {
  "six joints": armOf([...SHOULDER, ...FOREARM], [0.5, 0, 0.6]),
  "seven joints": armOf([...SHOULDER, [Z, [0.05, 0, 0.5]], ...FOREARM], [0.5, 0, 0.6]),
};
const GOALS = {
  point: ({ position }) => ({ position }),
  direction: ({ position, quat }) => ({ position, aim: { axis: X, along: rotate(quat, X) } }),
  pose: (pose) => pose,
};

it("turns a chain by the exact angle, over many turns", () => {
  const { chain } = armOf([[Z, [0, 0, 0]]], X);
  for (let angle = -40; angle < 40; angle += 0.037) {
    const { position, quat } = chain.poseAt(Float64Array.of(angle));
    expect(distance(position, [Math.cos(angle), Math.sin(angle), 0])).toBeLessThan(1e-13);
    expect(Math.hypot(...fromAxisAngle(Z, angle).map((value, index) => value - quat[index]))).toBeLessThan(1e-13);
  }
});

describe.each(Object.entries(ARMS))("an arm with %s", (_, { chain, limits }) => {
  it.each(Object.entries(GOALS))("meets a %s first with about the nearest of all its solutions", (_, goalOf) => {
    const random = seededRandom(3);
    let [taken, least] = [0, 0];
    for (let target = 0; target < TARGETS; target++) {
      const goal = goalOf(chain.poseAt(randomJoints(limits, chain.reference, random)));
      const problem = { chain, limits, goal, tolerance: TOLERANCE_M };
      const solutions = [];
      for (const joints of solveIk(problem)) if (solutions.push(joints) === 40) break;
      const [first] = solutions;
      const { position, quat } = chain.poseAt(first);
      expect(distance(position, goal.position)).toBeLessThan(TOLERANCE_M);
      if (goal.quat) expect(degreesBetween(quat, goal.quat)).toBeLessThan(0.5);
      if (goal.aim) expect(distance(rotate(quat, X), goal.aim.along)).toBeLessThan(Math.PI / 360);
      expect(Math.max(...first.map(Math.abs))).toBeLessThanOrEqual(2.8);
      expect(solveIk(problem).next().value).toEqual(first);
      taken += jointDistance(first, chain.reference);
      least += Math.min(...solutions.map((joints) => jointDistance(joints, chain.reference)));
    }
    expect(taken / least).toBeLessThan(1.02);
  });
});
