import { afterAll, afterEach, describe, expect, it, onTestFinished } from "vitest";
import { startRig } from "../../hardware/devices.ts";
import { jsonOf, overHttp } from "../../support/clients.ts";
import { distance } from "../../support/geometry.ts";
import { Site } from "../../support/host.ts";
import { poseAt } from "../../support/reachable.ts";
import { finished } from "../../support/trials.ts";
import { openWorld } from "../../support/worlds.ts";

const site = await Site.start();
const agent = await site.agent("planner");
const client = await overHttp("2.x", site.info.hostUrl, agent.credential);
afterEach(() => agent.closeAll());
afterAll(() => client.close().then(() => site.close()));

/** The wall is in the way of a turn from START to GOAL. */
const START = { shoulder_pan: -0.9 };
const GOAL = { shoulder_pan: 0.6 };
const CELL = {
  devices: [{ id: "arm", device: "arm6", joints: START }],
  objects: [
    { id: "table", size: [2, 2, 0.1], position: [0, 0, -0.05], fixed: true },
    { id: "wall", size: [0.4, 0.02, 0.6], position: [0.5, 0, 0.3], fixed: true },
  ],
};
const TARGET = [0.3, 0.35, 0.2];
const DOWN = [0, 0, -1];

async function launchCell() {
  const world = await agent.launchDefinition(CELL);
  const act = (action, payload) => jsonOf(client, "act", { embodimentId: world.embodimentId, action, payload });
  return { ...world, act };
}

/** By MuJoCo, at 200 poses on each line. */
function deepestOverlap(world, waypoints) {
  const depths = waypoints.slice(1).flatMap((to, index) =>
    Array.from({ length: 201 }, (_, step) => {
      const from = Object.entries(waypoints[index]);
      const joints = from.map(([name, value]) => [name, value + ((to[name] - value) * step) / 200]);
      return poseAt(world, Object.fromEntries(joints)).depth;
    }),
  );
  return Math.max(...depths);
}

describe("the action plan", () => {
  it.each([
    ["move_joints", { joints: GOAL }],
    ["ik", { target: TARGET, along: DOWN, speed: 0.5 }],
  ])("gives the clear path and the duration of %s, and changes nothing", async (command, payload) => {
    const world = await launchCell();
    const before = await world.describe();
    const planned = await world.act("plan", payload);
    expect(await world.describe()).toEqual(before);
    expect(await world.act("plan", payload)).toEqual(planned);

    const { waypoints, duration } = planned;
    const { gripper: _, ...present } = before.robots[0].joints;
    expect(waypoints[0]).toEqual(present);
    const copy = openWorld(CELL);
    onTestFinished(() => copy.dispose());
    expect(deepestOverlap(copy, [waypoints[0], waypoints.at(-1)])).toBeGreaterThan(0.005);
    expect(deepestOverlap(copy, waypoints)).toBe(0);

    const { joints, simTime } = await world.act(command, payload);
    for (const [name, value] of Object.entries(waypoints.at(-1))) expect(joints[name], name).toBeCloseTo(value, 2);
    expect(simTime).toBeGreaterThanOrEqual(duration);
    expect(simTime).toBeLessThan(duration + 0.15);
  });

  it("leaves a servo's target alone, and takes no time to stay where it is", async () => {
    const [world, control] = [await launchCell(), await launchCell()];
    for (const one of [world, control]) await one.act("ctrl", { targets: { shoulder_pan: -1.2 } });
    expect((await world.act("plan", { joints: START })).duration).toBe(0);
    for (const one of [world, control]) await one.act("step", { n: 50 });
    expect((await world.describe()).digest).toBe((await control.describe()).digest);
  });

  it.each([
    ["move_joints", { joints: { elbow: 9 } }, "invalid_argument"],
    ["move_joints", { joints: { knee: 0 } }, "not_found"],
    ["move_joints", { joints: { shoulder_pan: -0.25 } }, "would_collide"],
    ["move_joints", { joints: GOAL, robotId: "other" }, "not_found"],
    ["ik", { target: [5, 0, 0] }, "unreachable"],
    ["ik", { target: [0.5, 0, -0.04], along: DOWN }, "would_collide"],
    ["ik", { target: TARGET, along: DOWN, quat: [0, 1, 0, 0] }, "invalid_argument"],
  ])("fails as %s does for %j", async (command, payload, code) => {
    const world = await launchCell();
    const refusal = await world.act("plan", payload);
    expect(refusal).toMatchObject({ error: { code } });
    expect(refusal).toEqual(await world.act(command, payload));
  });

  it.each([
    [{}, "Give plan a goal"],
    [{ along: DOWN }, "Give plan a goal"],
    [{ joints: GOAL, target: TARGET }, "leave out: target."],
    [{ joints: GOAL, along: DOWN }, "leave out: along."],
  ])("says what is wrong with the goal %j", async (payload, text) => {
    const { error } = await (await launchCell()).act("plan", payload);
    expect(error).toMatchObject({ code: "invalid_argument", message: expect.stringContaining(text) });
  });

  it("plans for an arm with no servos", async () => {
    const link = (name, inside) =>
      `<body name="${name}" pos="0.2 0 0"><joint name="${name}" range="-90 90"/><geom type="capsule" size="0.01" fromto="0 0 0 0.2 0 0"/>${inside}</body>`;
    const model = `<mujoco><worldbody>${link("first", link("second", ""))}</worldbody></mujoco>`;
    const world = await agent.launchDefinition({ devices: [{ id: "arm", device: site.write("bare.xml", model) }] });
    const { waypoints, duration } = await world.act("plan", { joints: { first: 1 } });
    expect(waypoints.at(-1)).toEqual({ first: 1, second: 0 });
    expect(duration).toBeGreaterThan(0);
  });
});

describe("robot.plan", () => {
  it("gives a program the action's answer, however the goal is written", async () => {
    const world = await launchCell();
    const code = `[
      await robot.plan({ target: params.target, along: new THREE.Vector3(0, 0, -1) }),
      await robot.plan(new THREE.Vector3(...params.target), { along: [0, 0, -1] }),
      await robot.plan({ joints: params.joints }),
      await robot.plan({ joints: Object.values({ ...robot.joints(), ...params.joints }).slice(0, 6) }),
      await robot.plan().catch(({ code }) => code),
      world.time(),
    ]`;
    const params = { target: TARGET, joints: GOAL };
    const { value } = await jsonOf(client, "evaluate_code", { embodimentId: world.embodimentId, code, params });
    const answerTo = (payload) =>
      world.act("plan", payload).then(({ waypoints, duration }) => ({ waypoints, duration }));
    const [toTarget, toJoints] = [await answerTo({ target: TARGET, along: DOWN }), await answerTo({ joints: GOAL })];
    expect(value).toEqual([toTarget, toTarget, toJoints, toJoints, "invalid_argument", 0]);
  });

  it("works in trials", async () => {
    const code = `
      const { duration } = await robot.plan({ joints: { shoulder_pan: 0.5 } });
      const before = world.time();
      await robot.moveJoints({ shoulder_pan: 0.5 });
      before === 0 && Math.abs(world.time() - duration) < 0.15`;
    expect(await finished(agent, { world: "simulation/desk", code, trials: 2 })).toMatchObject({ successes: 2 });
  });

  it("plans a real arm's motion on its twin, at the granted speed, and sends the arm no order", async () => {
    const rig = await startRig(site, "so101");
    onTestFinished(() => rig.close());
    const channel = await rig.armed(agent, { maxSpeed: 0.5 });
    const { joints: measured } = await rig.atRest();
    await rig.tap.orders();

    const code = "[await robot.plan({ joints: { shoulder_pan: 1 } }), await robot.plan([0.25, 0, 0.08])]";
    const { status, value } = await channel.run({ code });
    expect(status).toBe("done");
    const [turn, reach] = value;
    for (const [name, start] of Object.entries(turn.waypoints[0]))
      expect(start).toBeCloseTo(measured[name].position, 2);
    expect(turn.waypoints.at(-1).shoulder_pan).toBe(1);
    const copy = openWorld({ devices: [{ id: "arm", device: "so101" }] });
    onTestFinished(() => copy.dispose());
    expect(distance(poseAt(copy, reach.waypoints.at(-1)).position, [0.25, 0, 0.08])).toBeLessThan(0.001);
    const move = { code: "await robot.moveJoints({ shoulder_pan: 1 })", dryRun: true };
    expect(Math.abs((await channel.call("run_program", move)).rehearsal.duration - turn.duration)).toBeLessThan(0.15);
    const belowTable = { code: "await robot.plan([0.2, 0.1, -0.02])" };
    expect(await channel.refusal("run_program", belowTable)).toMatchObject({ code: "would_collide" });
    expect(await rig.tap.orders()).toEqual([]);
  });
});
