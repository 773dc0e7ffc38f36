import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { Site, until } from "../support/host.ts";
import { ALL_VERBS, grant } from "../support/rig.ts";
import { onTerminal } from "../support/terminal.ts";
import { startRig, TICKS_A_RADIAN } from "./devices.ts";

const site = await Site.start();
const agent = await site.agent("driver");
afterAll(() => site.close());

const BOX = { min: [0, -0.08, 0], max: [0.4, 0.08, 0.4] };

async function so101() {
  const rig = await startRig(site, "so101");
  onTestFinished(() => rig.close());
  return rig;
}

const grantAdd = (rig, answer, ...limits) =>
  onTerminal(
    site,
    ["grant", "add", "driver", "--on", `unit:${rig.name}`, "--verbs", ALL_VERBS.join(), ...limits],
    answer,
  );

describe("under several grants on a unit", () => {
  it("a plain one neither removes an earlier one's box nor raises its speed, until the owner replaces that", async () => {
    const rig = await so101();
    await grant(site, agent, rig.name, { verbs: ["command"], box: BOX, maxSpeed: 0.1 });
    const { output } = await grantAdd(rig, "yes");
    const channel = await rig.armed(agent);
    await rig.tap.orders();
    expect((await channel.refused({ joints: { shoulder_pan: 1 } })).message).toContain("outside the box");
    const code = "await robot.moveJoints({ shoulder_pan: 1 })";
    expect((await channel.refusal("run_program", { code })).message).toContain("outside the box");
    expect(await rig.tap.orders()).toEqual([]);

    await channel.send({ joints: { shoulder_pan: 0.2 } });
    const goals = (await rig.tap.motions()).map(({ values }) => values[1]);
    const strides = goals.slice(1).map((goal, at) => Math.abs(goal - goals[at]) / TICKS_A_RADIAN);
    // At a tenth of 1.5 rad/s, a goal each 10 ms moves on by 1.5 mrad, and after a late tick by three times that.
    expect(goals.length).toBeGreaterThan(0.2 / 0.0045);
    expect(strides.toSorted()[strides.length >> 1]).toBeLessThan(0.0032);
    expect(output).toMatch(/will be: maxSpeed=0.1 box=.*type replace/s);

    await channel.call("close_channel");
    await grantAdd(rig, "replace", "--max-speed", "1");
    expect((await site.json("grant", "list")).grants.filter(({ on }) => on === `unit:${rig.name}`)).toHaveLength(1);
    await (await rig.armed(agent, { maxSpeed: 1 })).send({ joints: { shoulder_pan: 1 } });
    expect((await rig.joint("shoulder_pan")).position).toBeCloseTo(1, 2);
  });

  it("a tighter one stops the motion that is under way, and limits that do not overlap allow none", async () => {
    const rig = await so101();
    const channel = await rig.armed(agent, { maxSpeed: 0.1, joints: { wrist_roll: [-1, 0.1] } });
    await channel.send({ joints: { shoulder_pan: 1.8 } }, { wait: false });
    await until(async () => (await rig.joint("shoulder_pan")).position > 0.03, "the arm to move");
    await grant(site, agent, rig.name, { joints: { shoulder_pan: [-1, 1] } });
    expect((await rig.atRest()).joints.shoulder_pan.position).toBeLessThan(1);

    expect((await grantAdd(rig, "yes", "--joint", "wrist_roll=0.5:1")).output).toContain("wrist_roll no room");
    await channel.call("arm");
    await grant(site, agent, rig.name, { joints: { wrist_roll: [0.5, 1] } });
    await rig.tap.orders();
    expect((await channel.refused({ joints: { wrist_roll: 0.3 } })).message).toContain("wrist_roll no room");
    expect(await rig.tap.orders()).toEqual([]);
  });
});

it("a second grant does not lift the first one's limit on worlds", async () => {
  const scout = await site.agent("scout");
  await onTerminal(site, ["grant", "add", "scout", "--on", "sim:*", "--verbs", "launch", "--max-worlds", "1"], "yes");
  await scout.launch("simulation/desk");
  expect((await scout.refusal("launch", { world: "simulation/desk" })).message).toMatch(/\b1\b/);
});
