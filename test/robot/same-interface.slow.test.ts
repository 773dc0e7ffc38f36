import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { gripperOf } from "../../src/robot/description.ts";
import { SimulatedRobot } from "../../src/sim/world/simulated-robot.ts";
import { emulatedArm } from "../support/arm-loop.ts";
import { Site } from "../support/host.ts";
import { finish, openWorld } from "../support/worlds.ts";

// No host runs: the site only gives the emulator a home.
const site = new Site();
afterAll(() => site.close());

const emulated = (device) => emulatedArm(site, device);

function simulated(device) {
  const world = openWorld({ devices: [{ id: "arm", device, at: [0, 0, 0.3] }] });
  onTestFinished(() => world.dispose());
  const robot = new SimulatedRobot(world, world.robot("arm"));
  return { description: robot.description, run: (source) => finish(world, source(robot)) };
}

/** Moves every joint, the jaw with the arm, at an even pace. It gives what was observed halfway, and once at rest. */
function* moveTo(robot, target, seconds) {
  const joints = [...target.keys()];
  const { positions: start } = robot.getObservation();
  const velocities = start.map((from, joint) => (target[joint] - from) / seconds);
  const passing = [];
  for (let time = 0; time < seconds + 0.5; time += robot.periodS) {
    const positions = start.map((from, joint) => from + velocities[joint] * Math.min(time, seconds));
    robot.sendAction({ joints, positions, velocities: time < seconds ? velocities : undefined });
    yield;
    if (time > seconds / 4 && time < (3 * seconds) / 4) passing.push(robot.getObservation());
  }
  return { passing, resting: robot.getObservation() };
}

/** The same source of actions for both robots: to the home pose, and on to another. */
function* tour(robot) {
  const home = robot.description.joints.map(({ home }) => home);
  const away = home.map((value, joint) => value + (joint % 2 ? -0.4 : 0.4));
  yield* moveTo(robot, home, 2);
  return { away, ...(yield* moveTo(robot, away, 1)) };
}

const near = (values, tolerance) =>
  [...values].map((value) => expect.toSatisfy((other) => Math.abs(other - value) < tolerance, `near ${value}`));

describe.each(["so101", "so100"])("a simulated and an emulated %s", (device) => {
  it("have the same joints, groups and gripper", async () => {
    const [real, sim] = [(await emulated(device)).description, simulated(device).description];
    const limitsOf = ({ joints }) => joints.flatMap((joint) => [joint.lower, joint.upper, joint.maxSpeed, joint.home]);
    expect(sim.joints.map(({ name }) => name)).toEqual(real.joints.map(({ name }) => name));
    expect(limitsOf(sim)).toEqual(near(limitsOf(real), 1e-3));
    expect(sim.groups).toEqual(real.groups);
    expect(sim.groups).toEqual([{ name: "arm", joints: [0, 1, 2, 3, 4] }]);
    expect(sim.endEffectors[0]).toMatchObject({ frame: real.endEffectors[0].frame, group: "arm" });
    expect(Object.values(gripperOf(sim))).toEqual(near(Object.values(gripperOf(real)), 1e-3));
  });

  it("take the same actions, and give the same observations", async () => {
    const arm = await emulated(device);
    const [real, sim] = [await arm.run(tour), simulated(device).run(tour)];

    expect([...real.resting.positions]).toEqual(near(sim.resting.positions, 0.01));
    expect([...sim.resting.positions]).toEqual(near(sim.away, 0.01));
    expect([...real.resting.velocities]).toEqual(near(sim.resting.velocities, 0.01));
    // The emulator's own account of where it is, which no driver has touched.
    const inDevice = Object.values((await arm.rig.state()).joints).map(({ position }) => position);
    expect(inDevice).toEqual(near(sim.resting.positions, 0.01));

    for (const { passing } of [real, sim]) {
      const [first, last] = [passing[0], passing.at(-1)];
      const travelled = (joint) => last.positions[joint] - first.positions[joint];
      // Velocities must add up to the distance, on the observations' own clock.
      const integrated = (joint) =>
        passing
          .slice(1)
          .reduce((sum, { time, velocities }, at) => sum + velocities[joint] * (time - passing[at].time), 0);
      const joints = [...first.positions.keys()];
      expect(joints.map(travelled)).toEqual(near([0.2, -0.2, 0.2, -0.2, 0.2, -0.2], 0.05));
      expect(joints.map(integrated)).toEqual(near(joints.map(travelled), 0.005));
    }
  });
});

describe("a real arm's actions", () => {
  const goalsOf = async ({ rig }) => Object.values((await rig.state()).joints).map(({ goal }) => goal);

  it("are cut to its range and speed before they reach it, and returned as sent", async () => {
    const arm = await emulated("so101");
    const limits = { lower: -0.1, upper: 0.1, maxSpeed: 0.2, maxAcceleration: 1 };
    const sent = [];
    await arm.run(
      function* (robot) {
        for (let time = 0; time < 1; time += robot.periodS) {
          const before = robot.goals[0];
          const action = { joints: [0], positions: Float64Array.of(3) };
          // A second action in one period must not buy a second step.
          robot.sendAction(action);
          const [goal] = robot.sendAction(action).positions;
          sent.push({ goal, speed: (goal - before) / robot.periodS });
          yield;
        }
      },
      new Map([[0, limits]]),
    );
    expect(Math.max(...sent.map(({ speed }) => speed))).toBeCloseTo(0.2, 6);
    expect(sent.at(-1).goal).toBe(0.1);
    expect((await arm.rig.joint("shoulder_pan")).goal).toBeCloseTo(0.1, 2);
  });

  it.each([
    ["for a joint that is not the motion's", { joints: [1], positions: Float64Array.of(0) }, "not its own"],
    ["that is not a number", { joints: [0], positions: Float64Array.of(Number.NaN) }, "not a number"],
  ])("end the motion, and write nothing, at one %s", async (_, action, message) => {
    const arm = await emulated("so101");
    const before = await goalsOf(arm);
    const ended = arm.run(
      function* (robot) {
        robot.sendAction({ joints: [0], positions: Float64Array.of(1) });
        robot.sendAction(action);
        yield;
      },
      new Map([[0, arm.description.joints[0]]]),
    );
    await expect(ended).rejects.toThrow(message);
    await arm.loop.confirmRest();
    expect(await goalsOf(arm)).toEqual(before);
  });

  it("are refused once their motion has ended", async () => {
    const arm = await emulated("so101");
    const robot = await arm.run(function* (given) {
      yield;
      return given;
    });
    const { goalWrites } = await arm.rig.state();
    expect(() => robot.sendAction({ joints: [0], positions: Float64Array.of(1) })).toThrow("not its own");
    await arm.loop.confirmRest();
    expect((await arm.rig.state()).goalWrites).toBe(goalWrites);
  });
});
