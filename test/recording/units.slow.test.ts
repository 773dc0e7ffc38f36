import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { startRig } from "../hardware/devices.ts";
import { Site, until } from "../support/host.ts";
import { asOwner, grant } from "../support/rig.ts";
import { readMcap, replayed, whenEnded } from "./mcap.ts";

const site = await Site.start();
const agent = await site.agent("driver");
afterAll(() => site.close());

async function plugIn(...device) {
  const rig = await startRig(site, ...device);
  onTestFinished(() => rig.close());
  return rig;
}

describe("a real unit's recording", { timeout: 120_000 }, () => {
  it("has the measured joints, its twin's pictures, and the stop", async () => {
    const rig = await plugIn("so101");
    const channel = await rig.open(agent);
    const { recordingId } = await agent.call("start_recording", { unit: rig.name });
    // Moved as if by hand, so the recording has no command for it.
    await rig.tell("pose shoulder_pan 0.4");
    await until(async () => (await channel.read()).joints.shoulder_pan > 0.39, "the new pose");
    await channel.call("set_object", { id: "box", position: [0.3, 0.2, 0.02], size: [0.04, 0.04, 0.04] });
    await channel.call("arm");
    await channel.send({ joints: { wrist_roll: 2 } }, { wait: false });
    await until(async () => (await rig.joint("wrist_roll")).position > 0.2, "the wrist to turn");
    await channel.call("stop");
    const rested = (await rig.atRest()).joints.wrist_roll.position;
    await channel.call("close_channel");
    const { file, kind, note } = await whenEnded(agent, recordingId);
    expect([kind, note]).toEqual(["real", undefined]);

    const { joints, commands, topics } = await readMcap(file);
    expect(commands).toEqual(["send_command", "stop", "refused"]);
    expect(rested).toBeLessThan(1.5);
    expect(joints.at(-1).wrist_roll).toBeCloseTo(rested, 1);
    expect([joints[0].shoulder_pan, joints.at(-1).shoulder_pan]).toEqual([
      expect.closeTo(0, 2),
      expect.closeTo(0.4, 2),
    ]);
    expect(topics["/tf"].at(-1).transforms.map(({ child_frame_id }) => child_frame_id)).toContain("box");
    expect(new Set(topics["/camera/rendered"].map(({ data }) => data)).size).toBeGreaterThan(2);
    expect(await replayed(site, file)).toMatchObject({ status: 2, stderr: expect.stringMatching(/real unit/) });
  });

  it("has its camera's pictures, and needs the grant to read for as long as it lasts", async () => {
    const rig = await plugIn("so101", "--world", "simulation/desk");
    const channel = await rig.armed(agent, { verbs: ["open", "arm", "run"] });
    const program = { code: "await robot.moveJoints({ wrist_roll: 0.3 }); await sleep(0.5)", record: true };
    expect((await channel.refusal("run_program", program)).code).toBe("forbidden");
    const { id } = await grant(site, agent, rig.name, { verbs: ["read"] });
    const { recordingId } = await channel.call("run_program", program);
    const { topics, commands } = await readMcap((await whenEnded(agent, recordingId)).file);
    expect(commands).toEqual(["run_program", "robot.moveJoints", "run"]);
    expect(topics["/camera/real"].length).toBeGreaterThan(0);

    const second = await agent.call("start_recording", { unit: rig.name, picturesPerSecond: 0 });
    await asOwner(site, (owner) => owner.revokeGrant(id));
    expect((await whenEnded(agent, second.recordingId)).note).toMatch(/grant/);
  });

  it("has a G-code machine's position", async () => {
    const rig = await plugIn("marlin", "--speedup", "50");
    const channel = await rig.armed(agent);
    await channel.send({ home: true });
    const { recordingId } = await channel.call("run_program", { gcode: "G1 X15 F600", record: true });
    const { topics, joints } = await readMcap((await whenEnded(agent, recordingId)).file);
    expect(joints.at(-1).x).toBeCloseTo(0.015, 4);
    expect(topics["/tf"].at(-1).transforms[0].translation.x).toBeCloseTo(0.015, 4);
    expect((await agent.call("read_recording", { recordingId })).joints.x).toBeCloseTo(0.015, 4);
  });
});
