// Every driver inherits these: the first write to the disk or the port fails, then the second, and so on.
import { once } from "node:events";
import { createServer } from "node:net";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { openPort } from "../../src/hardware/drivers/serial-port.ts";
import { Site, until } from "../support/host.ts";
import { asOwner, channelOf, grant } from "../support/rig.ts";
import { DEVICES, homeIfNeeded, startRig } from "./devices.ts";
import { framingOf } from "./traffic-tap.ts";

const site = await Site.start();
const agent = await site.agent("driver");
afterAll(() => site.close());

const inStore = (sql, ...values) => asOwner(site, ({ store }) => store.write(() => store.run(sql, ...values)));
const recorded = () => asOwner(site, ({ journal }) => [...journal.records()]);

/** SQLite itself refuses every record after so many more. */
async function withDiskFullAfter(count, work) {
  const last = (await recorded()).at(-1).seq;
  await inStore(
    `CREATE TRIGGER full BEFORE INSERT ON journal WHEN NEW.seq > ${last + count} BEGIN SELECT RAISE(FAIL, 'disk full'); END`,
  );
  await work().finally(() => inStore("DROP TRIGGER full"));
  return (await recorded()).filter(({ seq, type }) => seq > last && type === "call").map(({ tool }) => tool);
}

/** A tcp:// bridge to the device, which breaks as it is given its `breakAt`th order. */
async function bridgeTo(rig) {
  const port = await openPort(rig.port, 115200);
  const bridge = { breakAt: Infinity, broke: false };
  const server = createServer({ noDelay: true }, (socket) => {
    let unread = Buffer.alloc(0);
    port.onData((bytes) => socket.write(bytes));
    socket.on("error", () => {});
    socket.on("data", (bytes) => {
      unread = Buffer.concat([unread, bytes]);
      for (let taken = framingOf(rig.device)(unread); taken; taken = framingOf(rig.device)(unread)) {
        unread = unread.subarray(taken[0]);
        if (!taken[1] || bridge.breakAt-- > 1) continue;
        Object.assign(bridge, { breakAt: Infinity, broke: true });
        return socket.resetAndDestroy();
      }
      port.write(bytes).catch(() => {});
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = `tcp://127.0.0.1:${server.address().port}`;
  await inStore("UPDATE units SET record = json_set(record, '$.port', ?) WHERE name = ?", address, rig.name);
  return Object.assign(bridge, { close: () => server.close() && port.close() });
}

describe.each(DEVICES)("$device", ({ device, isArm, flags, move, program }) => {
  it("moves no further than the journal has recorded, whichever record fails, and still stops", async () => {
    const rig = await startRig(site, device, ...flags);
    onTestFinished(() => rig.close());
    const channel = await rig.open(agent, { maxSpeed: 1 });
    const shareNow = async () => {
      const { joints, position } = await rig.state();
      return Math.round(isArm ? joints.wrist_roll.goal / 0.1 : (position[0] - 10) / 5) + 0;
    };
    const reached = [];
    for (let count = 0; reached.at(-1) !== 3; count++) {
      await channel.call("arm");
      await homeIfNeeded(channel);
      await channel.send(move(0));
      await rig.tap.orders();
      const tools = await withDiskFullAfter(count, async () => {
        await channel.send(move(1)).catch((error) => expect(error.message).toContain("journal cannot be written"));
        await channel
          .run(program([2, 3]))
          .catch((error) => expect(error.message).toContain("journal cannot be written"));
        expect(await channel.call("stop")).toEqual({ stopped: [rig.name] });
        expect((await channel.read()).state).toBe("open");
      });
      const allowed = tools.reduce(
        (sum, tool) => sum + ({ send_command: 1, "robot.moveJoints": 1, gcode: 2 }[tool] ?? 0),
        0,
      );
      if (!allowed) expect(await rig.tap.motions()).toEqual([]);
      reached.push(await shareNow());
      expect(reached.at(-1), `with ${count} records`).toBe(allowed);
    }
    expect(reached.length).toBeGreaterThan(3);
    expect((await site.cli(["journal", "verify"])).status).toBe(0);
  });

  it("is stopped in mid-motion while the journal is unwritable", async () => {
    const rig = await startRig(site, device);
    onTestFinished(() => rig.close());
    const channel = await rig.armed(agent);
    await homeIfNeeded(channel);
    const placeOf = ({ joints, position }) => (isArm ? joints.wrist_roll.position / 0.1 : position[0] / 5);
    await channel.send(move(20), { wait: false });
    await until(async () => placeOf(await rig.state()) > 0.2);
    await withDiskFullAfter(0, async () => {
      await channel.call("stop");
      expect((await channel.refusal("arm")).message).toContain("journal cannot be written");
    });
    const state = await (isArm ? rig.atRest() : rig.state());
    expect(state.moving).toBeFalsy();
    expect(placeOf(state)).toBeLessThan(15);
  });

  it("fails the request and resumes nothing, whichever write to the port fails", async () => {
    const rig = await startRig(site, device, ...flags);
    const bridge = await bridgeTo(rig);
    onTestFinished(async () => {
      await channel.call("close_channel");
      bridge.close();
      await rig.close();
    });
    await grant(site, agent, rig.name, { maxSpeed: 1 });
    const channel = channelOf(agent, (await agent.call("open_channel", { unit: rig.name })).channel);
    const job = async (round) => {
      await channel.call("arm");
      await homeIfNeeded(channel);
      const run = await channel.run(program(isArm ? [0.05 * (-1) ** round] : [round, round + 0.5]));
      if (run.status !== "done") throw Object.assign(new Error(run.error.message), run.error);
    };
    let failures = 0;
    for (let done = false; !done; ) {
      Object.assign(bridge, { breakAt: failures + 1, broke: false });
      const error = await job(failures).catch((thrown) => thrown);
      done = !bridge.broke;
      if (done) expect(error).toBeUndefined();
      else {
        expect(error, `write ${++failures}`).toMatchObject({ code: "device_fault" });
        await channel.inState("disconnected");
        await rig.tap.orders();
        expect(await channel.refused(move(1))).toMatchObject({ code: "wrong_state" });
        expect(await rig.tap.motions()).toEqual([]);
        if (isArm) expect(Math.abs((await rig.joint("wrist_roll")).position)).toBeLessThan(0.01);
      }
    }
    expect(failures).toBeGreaterThan(1);
  });
});
