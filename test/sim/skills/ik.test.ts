import { describe, expect, it, onTestFinished } from "vitest";
import { findContacts } from "../../../src/sim/model/tree.ts";
import { reach } from "../../../src/sim/skills/move-to.ts";
import { degreesBetween, distance } from "../../support/geometry.ts";
import { poseAt, reachableTargets } from "../../support/reachable.ts";
import { finish, HAS_SHARED_MODELS, openWorld } from "../../support/worlds.ts";

const BUILT_IN = [
  { name: "simulation/warehouse", fullPoses: true },
  { name: "simulation/desk", fullPoses: false },
];
const PUBLIC = [
  { name: "so101/scene.xml", fullPoses: false },
  { name: "so101/so101_new_calib.urdf", fullPoses: false },
  { name: "so100/so100.urdf", fullPoses: false },
  { name: "xarm7/xarm7.xml", fullPoses: true },
  { name: "iiwa14/scene.xml", fullPoses: true },
];
const MOVES = 25;

function opened(world) {
  const running = openWorld(world);
  onTestFinished(() => running.dispose());
  return running;
}

/** The deepest that the arm is inside anything, by MuJoCo's own collision pass. */
function deepestContact(world) {
  const { bodies, fingers } = world.robot(undefined);
  const own = (contact) =>
    contact.bodies.some((body) => bodies.has(body)) && !contact.bodies.every((body) => fingers.has(body));
  return Math.max(
    0,
    ...findContacts(world.model, world.posed())
      .filter(own)
      .map((contact) => -contact.distance),
  );
}

function checkArm({ name, fullPoses }) {
  const world = opened(name);
  const targets = reachableTargets(world, 1000, 1);
  for (const withQuat of fullPoses ? [false, true] : [false]) {
    const requestFor = ({ position, quat }) => ({ target: position, quat: withQuat ? quat : undefined });
    const meets = (pose, wanted) =>
      distance(pose.position, wanted.position) <= 0.001 && (!withQuat || degreesBetween(pose.quat, wanted.quat) <= 0.5);
    world.reset();
    const solved = targets.filter((wanted) => {
      try {
        const pose = poseAt(world, finish(world, reach(world, { ...requestFor(wanted), move: false })).joints);
        return meets(pose, wanted) && pose.depth < 1e-4;
      } catch (error) {
        if (!["unreachable", "would_collide"].includes(error.code)) throw error;
        return false;
      }
    });
    expect(solved.length).toBeGreaterThanOrEqual(998);

    for (const wanted of solved.slice(0, MOVES)) {
      let steps = 0;
      finish(
        world,
        reach(world, requestFor(wanted)),
        () => steps++ % 10 || expect(deepestContact(world)).toBeLessThan(3e-4),
      );
      for (let step = 0; step < 250; step++) world.step();
      const joints = Object.fromEntries(
        world
          .robot(undefined)
          .joints.map(({ name, qpos, lower, upper }) => [
            name,
            Math.min(upper, Math.max(lower, world.data.qpos[qpos])),
          ]),
      );
      expect(meets(poseAt(world, joints), wanted)).toBe(true);
    }
  }
}

describe("ik solves 99.8% of reachable targets, and the tool settles there with no collision on the way", () => {
  it.each(BUILT_IN)("in $name", checkArm);
  it.skipIf(!HAS_SHARED_MODELS).each(PUBLIC)("on the public $name", checkArm);
});

describe("a planned move", () => {
  const table = { id: "table", size: [3, 3, 0.1], position: [0, 0, -0.05], fixed: true };
  const arm = { id: "arm", device: "arm6" };
  const down = (target) => ({ target, along: [0, 0, -1] });

  it.each([
    ["a wall", [0.5, 0.02, 0.5]],
    ["a wire", [0.002, 0.002, 1.2]],
  ])("goes around %s", (_, size) => {
    const obstacle = { id: "obstacle", size, position: [0.5, 0, size[2] / 2], fixed: true };
    const depthOnTheWay = (objects) => {
      const world = opened({ devices: [{ ...arm, joints: { shoulder_pan: -1.2 } }], objects });
      finish(world, reach(world, down([0.4, -0.4, 0.15])));
      const judge = opened({ devices: [arm], objects: [table, obstacle] });
      let deepest = 0;
      finish(world, reach(world, down([0.4, 0.4, 0.15])), () => {
        judge.data.qpos.set(world.data.qpos);
        deepest = Math.max(deepest, deepestContact(judge));
      });
      return deepest;
    };
    expect(depthOnTheWay([table])).toBeGreaterThan(0.001);
    expect(depthOnTheWay([table, obstacle])).toBe(0);
  });

  it("keeps each joint within its speed and acceleration", () => {
    const world = opened({ devices: [arm] });
    const { joints } = world.robot(undefined);
    const speeds = [];
    for (const target of [
      [-0.3, 0.5, 0.2],
      [0.5, -0.4, 0.4],
    ])
      finish(world, reach(world, down(target)), () => speeds.push(joints.map(({ dof }) => world.data.qvel[dof])));
    const WINDOW = 25;
    const peaks = joints.map(({ maxSpeed, maxAcceleration }, joint) => [
      Math.max(...speeds.map((row) => Math.abs(row[joint]))) / maxSpeed,
      Math.max(...speeds.slice(WINDOW).map((row, step) => Math.abs(row[joint] - speeds[step][joint]))) /
        (WINDOW * world.timestep) /
        maxAcceleration,
    ]);
    for (const kind of [0, 1]) {
      const peak = Math.max(...peaks.map((pair) => pair[kind]));
      expect(peak).toBeGreaterThan(0.9);
      expect(peak).toBeLessThan(1.1);
    }
  });

  it("takes the solution nearest to where the arm is", () => {
    const world = opened({ devices: [{ ...arm, joints: { shoulder_pan: 5, wrist_3: -5 } }] });
    const present = Object.fromEntries(
      world.robot(undefined).joints.map(({ name, qpos }) => [name, world.data.qpos[qpos]]),
    );
    const near = { ...present, shoulder_pan: 5.3, elbow: present.elbow - 0.4, wrist_3: -4.2 };
    const { position, quat } = poseAt(world, near);
    const { joints } = finish(world, reach(world, { target: position, quat, move: false }));
    expect(distance(Object.values(joints), Object.values(near))).toBeLessThan(1e-4);
  });
});
