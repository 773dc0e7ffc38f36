import assert from "node:assert/strict";
import { until } from "../../test/support/host.ts";
import { channelOf } from "../../test/support/rig.ts";

/** What the host says when a process or an emulator went without the CPU for too long. */
const WATCHDOG = /heartbeat|died or froze|"fault":"(disconnected|following|silent)"/;

export class WatchdogTrip extends Error {}

/** Each poll is a recorded call, so polling more often would itself be the load. */
const POLL_MS = 100;
const eventually = (condition, what) => until(condition, what, 30, POLL_MS);

/** Runs a job to its end, and then breaks into a long one. Both are judged by the emulator's own state. */
async function operate(rig, { agent, between, note, kill }, { prepare, runShort, long, isAtWork, isHalted }) {
  let channel;
  let injected = false;
  try {
    channel = channelOf(agent, (await agent.call("open_channel", { unit: rig.name })).channel);
    await channel.call("arm");
    await prepare?.(channel);
    await runShort(async (input) => {
      const run = await channel.run(input);
      assert.equal(run.status, "done", JSON.stringify(run));
    });

    await channel.call("run_program", long);
    await eventually(async () => {
      const { run } = await channel.read();
      assert.equal(run.status, "running", JSON.stringify(run));
      return isAtWork(await rig.state());
    }, "the job to be under way");
    const draw = between(0, 1);
    injected = draw >= 0.5;
    if (!injected) assert.deepEqual(await channel.call("stop"), { stopped: [rig.name] });
    else if (draw < 0.75) kill("channel process", ({ pid }) => pid === rig.channelPid());
    else await rig.tell("unplug").then(() => note("emulator unplugged"));
    await eventually(async () => (await channel.read()).run.status !== "running", "the job to end");
    assert.notEqual((await channel.read()).run.status, "done");
    if (draw >= 0.75) {
      await rig.tell("plug");
      // A G-code machine has gone on with what it had been sent.
      assert.deepEqual(await channel.call("stop"), { stopped: [rig.name] });
    }
    await eventually(isHalted, "the machine to halt");
  } catch (error) {
    const events = channel && JSON.stringify((await channel.read()).events);
    error.message += `\nThe channel's events: ${events}`;
    throw channel && !injected && WATCHDOG.test(error.message) ? new WatchdogTrip(error.message) : error;
  } finally {
    await channel?.call("close_channel");
  }
}

export const MACHINES = {
  "emulated arm": {
    losesTo: ["sandbox", "world worker"],
    run({ arm }, turn) {
      const pan = turn.between(-0.15, 0.15);
      return operate(arm, turn, {
        async runShort(run) {
          await run({ code: "await robot.moveJoints({ shoulder_pan: params.pan })", params: { pan } });
          assert.ok(Math.abs((await arm.joint("shoulder_pan")).position - pan) < 0.03);
        },
        long: { code: "for (const side of [1, -1, 1, -1]) await robot.moveJoints({ shoulder_pan: side })" },
        isAtWork: ({ joints }) => Math.abs(joints.shoulder_pan.position - pan) > 0.05,
        isHalted: async () => Object.values((await arm.atRest()).joints).every(({ torque }) => torque),
      });
    },
  },
  "G-code machine": {
    run({ router }, turn) {
      const x = Math.floor(turn.between(1, 100));
      return operate(router, turn, {
        prepare: (channel) => channel.send({ home: true }),
        async runShort(run) {
          await run({ gcode: `G53 G0 X${x}` });
          assert.equal((await router.state()).position[0], x);
        },
        long: { gcode: `M3 S10000\n${"G1 X200 F1200\nG1 X0\n".repeat(100)}` },
        isAtWork: ({ queued, spindle }) => queued > 0 && spindle > 0,
        isHalted: () => router.state().then(({ queued, spindle }) => !queued && !spindle),
      });
    },
  },
};
