import { describe, expect, it, onTestFinished } from "vitest";
import { normalized } from "../../../src/robot/geometry/vector.ts";
import { interpolate } from "../../../src/robot/joint-space.ts";
import { solveIk } from "../../../src/robot/kinematics/inverse-kinematics.ts";
import { distanceOutside } from "../../../src/robot/limits.ts";
import { between, seededRandom } from "../../../src/robot/random.ts";
import { collisionCheckerOf } from "../../../src/sim/collision/collision-model.ts";
import { mujoco } from "../../../src/sim/engine.ts";
import { pick } from "../../../src/sim/skills/pick.ts";
import { pathTo } from "../../../src/sim/skills/plan-path.ts";
import { Arm } from "../../../src/sim/world/arm.ts";
import { CollisionOracle, clutter } from "../../support/collision-oracle.ts";
import { finish, openWorld } from "../../support/worlds.ts";

function opened(definition) {
  const world = openWorld(definition);
  onTestFinished(() => world.dispose());
  const robot = world.robot(undefined);
  return { world, arm: new Arm(world, robot, robot.tool) };
}

/** A chain of hinges and slides with shapes of every kind, a branch that mimics, and obstacles of every kind. */
function randomMjcf(seed) {
  const random = seededRandom(seed);
  const values = (count, low, high) => Array.from({ length: count }, () => between(random, low, high)).join(" ");
  const kinds = ["sphere", "capsule", "box", "cylinder", "ellipsoid", "mesh"];
  let made = seed;
  const geom = (pos, more = "") => {
    const type = kinds[made++ % kinds.length];
    const size = type === "mesh" ? 'mesh="rock"' : `size="${values(1, 0.01, 0.04)} ${values(2, 0.01, 0.08)}"`;
    return `<geom type="${type}" ${size} pos="${pos}" quat="${values(4, -1, 1)}" ${more}/>`;
  };
  const joint = (name, slides) =>
    `<joint name="${name}" type="${slides ? "slide" : "hinge"}" axis="${values(3, -1, 1)}" pos="${values(3, -0.03, 0.03)}" range="${slides ? "-.2 .2" : "-7 7"}"/>`;
  const branch = `<body pos=".2 0 0">${joint("follower")}${geom(".08 0 0")}</body>`;
  let chain = '<site name="tool"/>';
  for (let link = 4; link >= 0; link--) {
    const joints = joint(`j${link}`, link === seed % 5) + (link === 2 ? joint("second") : "");
    const geoms = geom("0 0 .05") + geom("0 0 .1", link === 3 ? 'name="ghost" contype="0" conaffinity="0"' : "");
    chain = `<body pos="${values(2, -0.03, 0.03)} .2">${joints}${geoms}${link === 1 ? branch : ""}${chain}</body>`;
  }
  const around = () => `${values(1, 0.25, 0.6)} ${values(1, -0.6, 0.6)} ${values(1, 0, 0.9)}`;
  const obstacles = Array.from({ length: 18 }, () => geom(around())).join("");
  const servos = ["j0", "j1", "j2", "second", "j3", "j4"].map((name) => `<position joint="${name}" kp="100"/>`);
  return `<mujoco><compiler angle="radian"/>
    <asset>
      <mesh name="rock" vertex="${values(90, -0.05, 0.05)}"/>
      <hfield name="hills" nrow="9" ncol="7" size=".4 .9 .3 .1" elevation="${values(63, 0, 1)}"/>
    </asset>
    <worldbody><frame pos="${values(3, -500, 500)}">
      <geom type="plane" size="0 0 1" pos="0 0 -.1" zaxis="${values(2, -0.2, 0.2)} 1"/>
      <geom type="hfield" hfield="hills" pos="-.7 0 -.1" euler=".1 .1 .1"/>
      <geom name="seen" type="box" size=".3 .3 .05" pos="0 .5 .4" contype="0" conaffinity="0"/>
      ${obstacles}${chain}
    </frame></worldbody>
    <contact><pair geom1="ghost" geom2="seen"/></contact>
    <equality><joint joint1="follower" joint2="j2" polycoef="0 -.7 0 0 0"/></equality>
    <actuator>${servos.join("")}</actuator>
  </mujoco>`;
}

/** One link, 1 m long, that turns about Z. Its tip is a ball of 1 mm. */
function swing(obstacles) {
  const link =
    '<joint name="turn" range="-170 170"/><geom size=".001" pos="1 0 0" mass="1"/><site name="tool" pos="1 0 0"/>';
  const servo = '<actuator><position joint="turn" kp="100"/></actuator>';
  return opened({
    mjcf: `<mujoco><worldbody><body>${obstacles}</body><body>${link}</body></worldbody>${servo}</mujoco>`,
  });
}

const at = (angle, radius = 1) => `${radius * Math.cos(angle)} ${radius * Math.sin(angle)} 0`;

describe("the collision checker", () => {
  it.each([1, 2, 3, 4, 5, 6])("agrees with MuJoCo on random robot %i", (seed) => {
    const { world, arm } = opened({ mjcf: randomMjcf(seed) });
    const oracle = new CollisionOracle(world, arm, seed);
    expect(oracle.model.links).toHaveLength(7);
    expect(oracle.checkPoses(150)).toBeGreaterThan(10);
    expect(oracle.checkDistances(150)).toBeGreaterThan(20);
    expect(oracle.checkLines(8, 0.002)).toBe(8);
  });

  it.each([
    ["arm6", 0.9],
    ["so101", 0.45],
  ])("agrees with MuJoCo on the built-in %s", (device, reach) => {
    const scenery = [{ name: "clutter", shapes: clutter(reach, 20, 1) }];
    const { world, arm } = opened({ devices: [{ id: "arm", device }], scenery });
    const oracle = new CollisionOracle(world, arm, 1);
    expect(oracle.checkPoses(150)).toBeGreaterThan(10);
    expect(oracle.checkLines(8, 0.002)).toBe(8);
  });

  it("carries what the gripper holds", () => {
    const { world } = opened("simulation/warehouse");
    const parcel = world.compiled.objects.find(({ kind }) => kind === "parcel");
    const height = () => world.posed().xpos[3 * parcel.bodies[0] + 2];
    const resting = height();
    finish(world, pick(world, { object: parcel.id }));
    const arm = new Arm(world, world.robot(undefined), world.robot(undefined).tool);
    const checker = collisionCheckerOf(world, arm);
    // The tool goes straight down, and the parcel meets the table before the fingers do.
    const { position, quat } = arm.chain.poseAt(arm.present);
    const lowered = (depth) => {
      const goal = { position: [position[0], position[1], position[2] - depth], quat };
      return solveIk({ chain: arm.chain, limits: arm.joints, goal, tolerance: 1e-5 }).next().value;
    };
    const lift = height() - resting;
    expect(checker.isClear(lowered(lift - 0.001))).toBe(true);
    expect(checker.isClear(lowered(lift + 0.002))).toBe(false);
    expect(world.compiled.labelOf(checker.deepestAt(lowered(lift + 0.002)).a)).toBe(parcel.id);
  });

  it("misses no wire, however long the line", () => {
    const random = seededRandom(1);
    for (let draw = 0; draw < 20; draw++) {
      const wire = between(random, 0.1, 2.8);
      const { world, arm } = swing(`<geom type="cylinder" size=".00005 .5" pos="${at(wire)}"/>`);
      const space = collisionCheckerOf(world, arm).spaceTo([Float64Array.of(2.9)], 0);
      expect(space.canTravel(arm.present, Float64Array.of(2.9))).toBe(false);
      expect(space.canTravel(arm.present, Float64Array.of(wire - 0.0012))).toBe(true);
    }
  });

  it("calls no pose or line clear whose joints are not numbers, or are too far to check", () => {
    const { world, arm } = opened({ mjcf: randomMjcf(1) });
    const checker = collisionCheckerOf(world, arm);
    const space = checker.spaceTo([arm.present], 0);
    expect(space.canTravel(arm.present, arm.present)).toBe(true);
    for (const joint of arm.present.keys()) {
      for (const value of [Number.NaN, Infinity]) {
        const bad = arm.present.with(joint, value);
        const answers = [checker.isClear(bad), space.canTravel(arm.present, bad), space.canTravel(bad, arm.present)];
        expect(answers, `joint ${joint} at ${value}`).toEqual([false, false, false]);
      }
      expect(space.canTravel(arm.present, arm.present.with(joint, 1e12))).toBe(false);
    }
  });

  it("agrees with MuJoCo on hulls of thousands of vertices", () => {
    const random = seededRandom(1);
    const onEgg = () =>
      normalized([0, 1, 2].map(() => between(random, -1, 1))).map((x, axis) => x * (0.03 + axis / 50));
    const vertex = Array.from({ length: 2001 }, onEgg).flat().join(" ");
    const { world, arm } = opened({ mjcf: randomMjcf(2).replace(/vertex="[^"]*"/, `vertex="${vertex}"`) });
    const oracle = new CollisionOracle(world, arm, 1);
    expect(oracle.model.shapes.some(({ vertices }) => vertices?.length > 3 * 1900)).toBe(true);
    expect(oracle.checkPoses(150)).toBeGreaterThan(10);
    expect(oracle.checkDistances(300)).toBeGreaterThan(20);
  });

  it("finds the one obstacle in its way among hundreds", () => {
    for (const index of [0, 3, 64, 255, 256, 300]) {
      const ball = (_, each) => `<geom size=".001" pos="${at(0.1 + each / 110, each === index ? 1 : 0.99)}"/>`;
      const { world, arm } = swing(Array.from({ length: 301 }, ball).join(""));
      const space = collisionCheckerOf(world, arm).spaceTo([Float64Array.of(2.9)], 0);
      const ends = [0.097 + index / 110, 2.9].map((angle) => Float64Array.of(angle));
      expect(ends.map((end) => space.canTravel(arm.present, end))).toEqual([true, false]);
    }
  });

  it("keeps a path's margin between poses too, and asks for little more", () => {
    const passes = (gap) => {
      const { world, arm } = swing(
        `<geom type="box" size=".01 .01 .01" euler="0 0 57.29578" pos="${at(1, 1.011 + gap)}"/>`,
      );
      const goal = Float64Array.of(2);
      return collisionCheckerOf(world, arm).spaceTo([goal], 0.01).canTravel(arm.present, goal);
    };
    expect([0.00999, 0.0111].map(passes)).toEqual([false, true]);
  });

  it("lets an arm out of a shape that it starts in, but no deeper, and into no other shape of that body", () => {
    const { world, arm } = swing(`<geom size=".05" pos="${at(-0.03)}"/><geom size=".05" pos="${at(1, 1.045)}"/>`);
    const checker = collisionCheckerOf(world, arm);
    const canReach = (angle) =>
      checker.spaceTo([Float64Array.of(0.5)], 0.01).canTravel(arm.present, Float64Array.of(angle));
    expect([0.5, -0.005, 1.5].map(canReach)).toEqual([true, false, false]);
    expect([0.005, -0.005, 1].map((angle) => checker.isClear(Float64Array.of(angle)))).toEqual([true, false, false]);
  });

  it("gives MuJoCo's depth for an overlap", () => {
    const { world, arm } = opened({ mjcf: randomMjcf(1).replace(/<geom type="hfield"[^>]*>/, "") });
    const oracle = new CollisionOracle(world, arm, 1);
    let compared = 0;
    for (let draw = 0; draw < 600; draw++) {
      const pose = oracle.randomPose();
      const { a, b, depth } = oracle.checker.deepestAt(pose);
      if (depth < 1e-4 || depth > 0.01) continue;
      expect(depth).toBeCloseTo(-mujoco.mj_geomDistance(world.model, oracle.posedAt(pose), a, b, 0.1, null), 3);
      compared++;
    }
    expect(compared).toBeGreaterThan(20);
  });

  it("keeps the tool in its box all along a line", () => {
    const { world, arm } = opened({ devices: [{ id: "arm", device: "arm6" }] });
    const { position } = arm.chain.poseAt(arm.present);
    const box = { min: position.map((value) => value - 0.3), max: position.map((value) => value + 0.1) };
    world.envelope = { maxSpeed: 1, box };
    const oracle = new CollisionOracle(world, arm, 1);
    const space = oracle.checker.spaceTo([arm.present], 0);
    const farthest = [];
    for (let draw = 0; draw < 40; draw++) {
      const far = oracle.clearPose();
      const towards = (share) => interpolate(arm.present, far, share);
      const [most] = CollisionOracle.boundary((share) => space.canTravel(arm.present, towards(share)));
      const outside = (_, step) => distanceOutside(box, arm.chain.poseAt(towards((most * step) / 500)).position);
      farthest.push(Math.max(...Array.from({ length: 501 }, outside)));
    }
    expect(Math.max(...farthest)).toBeLessThan(2.2e-4);
    expect(farthest.filter((outside) => outside > 0).length).toBeGreaterThan(20);
  });

  it("is a snapshot, and plans the same whatever was checked before or between", () => {
    const sceneOf = (seed) => {
      const scenery = [{ name: "clutter", shapes: clutter(0.9, 20, seed) }];
      const { world, arm } = opened({ devices: [{ id: "arm", device: "arm6" }], scenery });
      const oracle = new CollisionOracle(world, arm, seed);
      const goals = Array.from({ length: 5 }, () => oracle.clearPose());
      return { world, arm, oracle, goals };
    };
    const [first, second] = [sceneOf(1), sceneOf(2)];
    const plan = ({ arm, oracle }, goal) => pathTo(arm, oracle.checker, goal).waypoints;
    const alone = first.goals.map((goal) => plan(first, goal));
    expect(alone.some((path) => path.length > 2)).toBe(true);
    first.world.data.qpos.fill(1);
    first.world.posed();
    const mixed = first.goals.map((goal, index) => plan(second, second.goals[index]) && plan(first, goal));
    expect(mixed).toEqual(alone);
  });
});
