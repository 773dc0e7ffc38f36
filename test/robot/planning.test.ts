import { describe, expect, it } from "vitest";
import { interpolate, jointDistance, jointDot, pathLength } from "../../src/robot/joint-space.ts";
import { Chain } from "../../src/robot/kinematics/forward-kinematics.ts";
import { jointWeights } from "../../src/robot/planning/joint-weights.ts";
import { KdTree } from "../../src/robot/planning/kd-tree.ts";
import { PathSearch } from "../../src/robot/planning/rrt-connect.ts";
import { shorten } from "../../src/robot/planning/shortening.ts";
import { slideTowards } from "../../src/robot/planning/sliding.ts";
import { between, seededRandom } from "../../src/robot/random.ts";

const limits = [0, 1].map(() => ({ lower: -2, upper: 2 }));
const point = (...values) => Float64Array.from(values);
const isClear = (space, path) => path.slice(1).every((joints, leg) => space.canTravel(path[leg], joints));

/** All but a disc of radius 1 about the origin. */
function roundDisc() {
  let share = 0;
  return {
    limits,
    canTravel(from, to) {
      const step = to.map((value, joint) => value - from[joint]);
      share = Math.min(1, Math.max(0, -jointDot(from, step) / jointDot(step, step)));
      return Math.hypot(...interpolate(from, to, share)) > 1;
    },
    lastBlocker: () => ({
      share,
      spareAt(joints, gradient) {
        const radius = Math.hypot(...joints);
        gradient.set(joints.map((value) => value / radius));
        return radius - 1;
      },
    }),
  };
}

describe("a k-d tree", () => {
  it("finds an item within 2.5 times the least weighted distance, and mostly the nearest", () => {
    const random = seededRandom(1);
    const weights = point(3, 1, 1, 0.5, 0.1, 0.01);
    const draw = () => weights.map(() => between(random, -3, 3));
    const weighted = (joints) => joints.map((value, joint) => value * weights[joint]);
    const [tree, all] = [new KdTree(weights), []];
    let exact = 0;
    for (let count = 0; count < 1000; count++) {
      all.push({ joints: draw() });
      tree.add(all.at(-1));
      const target = draw();
      const away = ({ joints }) => jointDistance(weighted(joints), weighted(target));
      const ratio = away(tree.nearest(target)) / Math.min(...all.map(away));
      expect(ratio).toBeLessThanOrEqual(2.5);
      if (ratio === 1) exact++;
    }
    expect(exact).toBeGreaterThan(900);
  });

  it("takes many items in one place, or a last bit apart", () => {
    const tree = new KdTree(point(1, 1));
    for (let count = 0; count < 500; count++) tree.add({ joints: point(1 + (count % 2) * Number.EPSILON, 0) });
    const other = { joints: point(0, 2) };
    tree.add(other);
    expect(tree.nearest(point(0, 1.9))).toBe(other);
    expect(tree.nearest(point(0.9, 0)).joints[1]).toBe(0);
  });
});

it("weighs a joint by how far it moves the tool, and a joint that only turns it a little", () => {
  const hinge = (joint, x, axis) => ({ anchor: [x, 0, 0], axis, slides: false, joint, ratio: 1 });
  const screws = [hinge(0, 0, [0, 0, 1]), hinge(1, 0.7, [0, 0, 1]), hinge(2, 0.9, [1, 0, 0])];
  const chain = new Chain(screws, point(0, 0, 0), { position: [1, 0, 0], quat: [1, 0, 0, 0] });
  const [shoulder, elbow, roll] = jointWeights(chain, [...limits, limits[0]]);
  expect(shoulder).toBeGreaterThan(2 * elbow);
  expect(elbow).toBeGreaterThan(2 * roll);
  expect(roll).toBeGreaterThan(0.01 * shoulder);
});

describe("a step that is blocked", () => {
  const [from, to] = [point(-1, -0.5), point(0, -0.5)];

  it("slides along the obstacle, and needs no second try the next time", () => {
    const [space, known] = [roundDisc(), []];
    const end = slideTowards(space, point(1, 1), from, to, known);
    expect(space.canTravel(from, end)).toBe(true);
    expect(jointDistance(end, to)).toBeLessThan(0.9);
    const tried = [];
    const watched = { ...space, canTravel: (...line) => tried.push(line[1]) };
    slideTowards(watched, point(1, 1), from, to, known);
    expect(tried).toEqual([end]);
  });

  it("gives way most with the joint that weighs least", () => {
    const [x, y] = slideTowards(roundDisc(), point(1, 0.05), from, to, []);
    expect(x).toBeCloseTo(0, 1);
    expect(y).toBe(-2);
  });
});

it("shortens a path round a disc to within 5% of the shortest", () => {
  const space = roundDisc();
  const rough = [point(-1.8, 0), point(-1.9, 1.9), point(0.3, 1.6), point(1.9, 1.9), point(1.8, 0)];
  const path = shorten(space, rough);
  const shortest = 2 * Math.sqrt(1.8 ** 2 - 1) + 2 * Math.asin(1 / 1.8);
  expect([path[0], path.at(-1)]).toEqual([rough[0], rough.at(-1)]);
  expect(isClear(space, path)).toBe(true);
  expect(pathLength(path)).toBeLessThan(1.05 * shortest);
});

describe("the planner", () => {
  /** A wall along x = 0, with a door between these two heights. */
  const wallWith = (low, high) => ({
    limits,
    lastBlocker: () => ({
      share: 0.5,
      spareAt([x], gradient) {
        gradient.set([Math.sign(x), 0]);
        return Math.abs(x);
      },
    }),
    canTravel([x0, y0], [x1, y1]) {
      const crossing = y0 + ((y1 - y0) * x0) / (x0 - x1);
      return x0 * x1 > 0 || (crossing > low && crossing < high);
    },
  });
  const [start, goal] = [point(-1, -1), point(1, -1)];

  const planPath = (space, from, goals, steps) => new PathSearch(limits, from, point(1, 1)).run(space, goals, steps);

  it("finds a narrow door, the same way each time", () => {
    const space = wallWith(1.4, 1.5);
    const path = planPath(space, start, [goal], 3000);
    expect([path[0], path.at(-1)]).toEqual([start, goal]);
    expect(isClear(space, path)).toBe(true);
    expect(planPath(space, start, [goal], 3000)).toEqual(path);
  });

  it("gives up when the only door is past a limit", () => {
    expect(planPath(wallWith(2.1, 3), start, [goal], 500)).toBeUndefined();
  });
});

describe("a line that is clear from only one of its ends", () => {
  it("is the path", () => {
    const limits = [{ lower: -1, upper: 1, maxSpeed: 1, maxAcceleration: 1 }];
    const [start, goal] = [Float64Array.of(0), Float64Array.of(0.01)];
    const space = { limits, canTravel: (from, to) => from[0] > to[0], lastBlocker: () => undefined };
    expect(shorten(space, [start, goal])).toEqual([start, goal]);
  });
});
