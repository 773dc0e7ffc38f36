// A policy that gives back a dataset's action must put any robot where that action did.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { TrialPhysics } from "../../../src/programs/trials/physics.ts";
import { PolicyPlayer } from "../../../src/programs/trials/policy-player.ts";
import { openingOf } from "../../../src/sim/skills/gripper.ts";
import { runCommand } from "../../../src/sim/skills/run-command.ts";
import { vectorsOf } from "../../../src/sim/world/vector-layout.ts";
import { GRIPPERS, sixAxisArm } from "../../support/grippers.ts";
import { temporaryFolder } from "../../support/host.ts";
import { servePolicy } from "../../support/policy-server.ts";
import { finish, HAS_SHARED_MODELS, openWorld } from "../../support/worlds.ts";

const root = temporaryFolder();
afterAll(() => rmSync(root, { recursive: true }));

function openText(mjcf) {
  writeFileSync(join(root, "arm.xml"), mjcf);
  return openWorld("arm.xml", undefined, root);
}

async function play(world, row, seconds) {
  const server = await servePolicy(() => Array(30).fill(row));
  onTestFinished(() => server.close());
  const policy = { server: { name: "mine", url: server.url }, fps: 30, cameras: [], units: "lerobot", seconds };
  const { signal } = new AbortController();
  const physics = new TrialPhysics(world, seconds, DEFAULT_LIMITS, signal);
  return new PolicyPlayer(world, policy, DEFAULT_LIMITS).play(physics, async () => false, signal);
}

async function expectSamePoses(world) {
  onTestFinished(() => world.dispose());
  const vectors = vectorsOf(world, "lerobot");
  const robot = world.compiled.robots.at(-1);
  const [{ name, qpos }] = robot.joints;
  const shown = [0, 1].map((opening) => {
    const joints = { [name]: world.data.qpos[qpos] + 0.2 };
    for (const command of [
      { name: "move_joints", payload: { joints } },
      { name: "grip", payload: { close: !opening } },
    ]) {
      command.payload.robotId = robot.id;
      finish(world, runCommand(world, command, DEFAULT_LIMITS));
    }
    return { action: vectors.action(world), joint: world.data.qpos[qpos], opening: openingOf(world, robot) };
  });
  expect(shown[1].opening - shown[0].opening).toBeGreaterThan(0.5);
  world.reset();
  for (const { action, joint, opening } of shown) {
    await play(world, action, 2);
    expect(world.data.qpos[qpos]).toBeCloseTo(joint, 2);
    expect(openingOf(world, robot)).toBeCloseTo(opening, 1);
  }
}

it.each(Object.entries(GRIPPERS))("an arm with %s", (_, gripper) => expectSamePoses(openText(sixAxisArm(gripper))));

it.skipIf(!HAS_SHARED_MODELS).each(["panda/panda.xml", "aloha/scene.xml", "xarm7/xarm7.xml"])("the public %s", (path) =>
  expectSamePoses(openWorld(path)),
);

it("is refused for a joint that takes a torque, even if its motor has the joint's name", async () => {
  const world =
    openText(`<mujoco><worldbody><body><joint name="pole"/><geom size="0.1" pos="0.2 0 0"/></body></worldbody>
    <actuator><motor name="pole" joint="pole"/></actuator></mujoco>`);
  onTestFinished(() => world.dispose());
  await expect(play(world, [0], 1)).rejects.toThrow("The action's pole is not a joint's position");
});

it("keeps to the speed and the joint ranges of a unit's limits", async () => {
  const panOf = async (envelope, seconds) => {
    const world = openWorld("simulation/desk");
    onTestFinished(() => world.dispose());
    const vectors = vectorsOf(world, "lerobot");
    world.envelope = envelope(world.robot(undefined).joints[0]);
    await play(world, vectors.state(world).with(0, 100), seconds);
    return (vectors.state(world)[0] * Math.PI) / 180;
  };
  const [fast, slow] = [await panOf(() => ({ maxSpeed: 1 }), 0.4), await panOf(() => ({ maxSpeed: 0.1 }), 0.4)];
  expect(slow).toBeGreaterThan(0.01);
  expect(slow).toBeLessThan(fast / 5);
  expect(await panOf((pan) => ({ maxSpeed: 1, joints: { shoulder_pan: { ...pan, upper: 0.3 } } }), 2)).toBeCloseTo(
    0.3,
    2,
  );
});
