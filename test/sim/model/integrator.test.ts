import { expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { toLocal } from "../../../src/robot/geometry/pose.ts";
import { distance, length, vec3At } from "../../../src/robot/geometry/vector.ts";
import { programCall } from "../../../src/robot/program-calls.ts";
import { mujoco } from "../../../src/sim/engine.ts";
import { composeWorld } from "../../../src/sim/model/compose.ts";
import { poseOfFrame, range } from "../../../src/sim/model/tree.ts";
import { programSteps } from "../../../src/sim/skills/run-command.ts";
import { objectNamed, solidOf } from "../../../src/sim/world/solids.ts";
import { digestOf } from "../../../src/sim/world/state.ts";
import { World } from "../../../src/sim/world/world.ts";
import { ROOT } from "../../support/host.ts";
import { finish, openWorld } from "../../support/worlds.ts";

const { mjINT_EULER: EULER, mjINT_IMPLICITFAST: IMPLICITFAST, mjINT_RK4: RK4 } = mujoco.mjtIntegrator;
const ARM = { devices: [{ id: "arm", device: "arm6" }] };
const PLANK = { objects: [{ id: "plank", size: [0.3, 0.05, 0.01], position: [0, 0, 0] }] };

function open(definition) {
  const world = openWorld(definition);
  onTestFinished(() => world.dispose());
  return world;
}

const lever = (armature, actuator) => ({
  mjcf: `<mujoco><worldbody><body><joint name="j" armature="${armature}"/><geom size="0.01"/></body></worldbody>
    <actuator>${actuator}</actuator></mujoco>`,
});

it.each([
  ["the built-in arm", ARM, EULER],
  ["the same arm at a longer step", { ...ARM, physics: { timestep: 0.004 } }, IMPLICITFAST],
  ["a servo that its joint's inertia can bear", lever(0.1, '<position joint="j" kp="100" kv="80"/>'), EULER],
  ["a stiffer servo", lever(0.1, '<position joint="j" kp="100" kv="100"/>'), IMPLICITFAST],
  [
    "two servos that are too stiff together",
    lever(0.1, '<position joint="j" kp="9" kv="60"/>'.repeat(2)),
    IMPLICITFAST,
  ],
  ["an actuator that is no position servo", lever(0.1, '<velocity joint="j" kv="1"/>'), IMPLICITFAST],
  ["no gravity", { ...PLANK, physics: { gravity: [0, 0, 0] } }, IMPLICITFAST],
  ["a fluid", { ...PLANK, mjcf: '<mujoco><option viscosity="1"/></mujoco>' }, IMPLICITFAST],
  ["a stated implicitfast", { ...ARM, mjcf: '<mujoco><option integrator="implicitfast"/></mujoco>' }, IMPLICITFAST],
  ["a stated RK4", { ...PLANK, mjcf: '<mujoco><option integrator="RK4"/></mujoco>' }, RK4],
])("chooses the integrator for %s", (_, definition, integrator) => {
  expect(open(definition).model.opt.integrator).toBe(integrator.value);
});

it("keeps implicitfast for documents without the mark, such as those in earlier recordings", () => {
  const sources = { project: { root: ROOT }, limits: DEFAULT_LIMITS };
  const { root, files } = composeWorld(ARM, sources);
  root.children = root.children.filter(({ tag }) => tag !== "custom");
  const world = new World(ARM, undefined, { ...sources, composed: { root, files: { ...files, project: undefined } } });
  onTestFinished(() => world.dispose());
  expect(world.model.opt.integrator).toBe(IMPLICITFAST.value);
});

it("does not let a body that spins fast gain energy, as Euler alone would", () => {
  const spinAfter = (definition) => {
    const world = open(definition);
    world.data.qvel.set([20, 20, 20], 3);
    for (const _ of range(500)) world.step();
    const [spin, inertia] = [vec3At(world.data.qvel, 1), vec3At(world.model.body_inertia, 1)];
    expect(world.model.opt.integrator).toBe(EULER.value);
    return length(spin.map((rate, axis) => rate * Math.sqrt(inertia[axis]))) / (20 * length(inertia.map(Math.sqrt)));
  };
  expect(spinAfter(PLANK)).toBeLessThan(1.01);
  expect(spinAfter({ ...PLANK, mjcf: '<mujoco><option integrator="Euler"/></mujoco>' })).toBeGreaterThan(1.1);
});

it("goes on from a saved state bit for bit, while a bouncing body's spin comes and goes", () => {
  const floor = { id: "floor", size: [9, 9, 1], position: [0, 0, -0.8], fixed: true };
  const [world, copy] = range(2).map(() => open({ objects: [...PLANK.objects, floor] }));
  world.data.qvel.set([1, 3, 0], 3);
  const fast = new Set();
  for (const _ of range(25)) {
    copy.reset(world.save());
    for (const one of [world, copy]) for (const _ of range(20)) one.step();
    expect(digestOf(copy.data)).toBe(digestOf(world.data));
    fast.add(length(vec3At(world.data.qvel, 1)) > 5);
  }
  expect(fast.size).toBe(2);
});

it("holds a load to within 2 mm through a fast swing, and then to within 0.25 mm a minute", () => {
  const world = open("simulation/warehouse");
  const run = (name, payload) => finish(world, programSteps(world, programCall(name, payload), DEFAULT_LIMITS));
  const inHand = () => {
    const posed = world.posed();
    return toLocal(poseOfFrame(posed, world.robot().tool), solidOf(posed, objectNamed(world, "parcel_blue")).position);
  };
  run("robot.pick", { object: "parcel_blue" });
  const lifted = inHand();
  run("robot.moveTo", { target: [0.33, -0.56, 0.3] });
  for (const _ of range(250)) world.step();
  const carried = inHand();
  expect(distance(carried, lifted)).toBeLessThan(0.002);
  for (const _ of range(1500)) world.step();
  expect(20 * distance(inHand(), carried)).toBeLessThan(2.5e-4);
});
