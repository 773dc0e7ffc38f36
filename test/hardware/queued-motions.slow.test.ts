import { afterAll, describe, expect, it } from "vitest";
import { Site } from "../support/host.ts";
import { Rig } from "../support/rig.ts";

const site = await Site.start();
const rig = await Rig.start(site, "so101");
const channel = await rig.armed(await site.agent("driver"), { maxSpeed: 1 });
afterAll(async () => {
  await rig.close();
  await site.close();
});

async function queue(...pans) {
  for (const pan of pans) await channel.send({ joints: { shoulder_pan: pan } }, { wait: false });
}

describe("behind queued motions", () => {
  it("a command that waits returns when its own motion has ended", async () => {
    await queue(0.5, 0.2);
    const { state } = await channel.send({ joints: { shoulder_pan: -0.3 } });
    expect((await rig.joint("shoulder_pan")).position).toBeCloseTo(-0.3, 1);
    expect(state).toBe("armed");
  });

  it("a command that waits gets its own refusal", async () => {
    await queue(0.3, 0);
    expect(await channel.refused({ target: [2, 0, 0.1] })).toMatchObject({ code: "unreachable" });
  });

  it("a command is dropped if one ahead of it fails", async () => {
    await queue(0.5);
    await channel.send({ target: [2, 0, 0.1] }, { wait: false });
    expect((await channel.refused({ joints: { shoulder_pan: 0 } })).message).toContain("ahead of this one failed");
    expect((await rig.atRest()).joints.shoulder_pan.position).toBeCloseTo(0.5, 1);
    await channel.send({ joints: { shoulder_pan: 0 } });
  });

  it("a read that waits returns when the last of them has ended", async () => {
    await queue(0.5, 0.2, -0.3);
    const { state } = await channel.read({ wait: true });
    expect((await rig.joint("shoulder_pan")).position).toBeCloseTo(-0.3, 1);
    expect(state).toBe("armed");
  });
});

it("a read that waits returns only after a motion that was queued behind a dry run", async () => {
  const code = "for (let turn = 0; turn < 20; turn++) await robot.moveJoints({ shoulder_pan: (turn % 2) / 2 })";
  const dryRun = channel.call("run_program", { code, dryRun: true });
  await channel.read();
  await queue(0.8);
  await channel.read({ wait: true });
  expect((await rig.joint("shoulder_pan")).position).toBeCloseTo(0.8, 1);
  await dryRun;
});
