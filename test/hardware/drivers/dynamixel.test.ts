// The byte strings are the examples in the ROBOTIS e-Manual, but for the stuffed one.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { dynamixelCodec as codec } from "../../../src/hardware/drivers/dynamixel/codec.ts";
import { ReplyReader, requests } from "../../../src/hardware/drivers/servos/codec.ts";
import { encodeValue } from "../../../src/hardware/drivers/servos/registers.ts";
import { until } from "../../support/host.ts";
import { directly, hex, readUntil, rigOf } from "./servos-rig.ts";

const PING = hex("FF FF FD 00 01 03 00 01 19 4E");
const PING_REPLY = hex("FF FF FD 00 01 07 00 55 00 06 04 26 65 5D");
const READ = hex("FF FF FD 00 01 07 00 02 84 00 04 00 1D 15");
const READ_REPLY = hex("FF FF FD 00 01 08 00 55 00 A6 00 00 00 8C C0");
const WRITE = hex("FF FF FD 00 01 09 00 03 74 00 00 02 00 00 CA 89");
const EMPTY_REPLY = hex("FF FF FD 00 01 04 00 55 00 A1 0C");
const SYNC_READ = hex("FF FF FD 00 FE 09 00 82 84 00 04 00 01 02 CE FA");
const SYNC_WRITE = hex("FF FF FD 00 FE 11 00 83 74 00 04 00 01 96 00 00 00 02 AA 00 00 00 82 87");
const STUFFED = hex("FF FF FD 00 01 0A 00 03 74 00 FF FF FD FD FF 23 E5");
const TICK = (2 * Math.PI) / 4095;
const goal = (ticks) => encodeValue({ address: 116, size: 4, sign: "complement" }, ticks);

describe("the codec", () => {
  test("gives the manual's requests", () => {
    expect(requests.ping(codec, 1)).toEqual(PING);
    expect(requests.read(codec, 1, 132, 4)).toEqual(READ);
    expect(requests.write(codec, 1, 116, goal(512))).toEqual(WRITE);
    expect(requests.syncRead(codec, [1, 2], 132, 4)).toEqual(SYNC_READ);
    const rows = [150, 170].map((ticks, at) => [at + 1, goal(ticks)]);
    expect(requests.syncWrite(codec, 116, rows)).toEqual(SYNC_WRITE);
    expect(requests.write(codec, 1, 116, goal(-131073))).toEqual(STUFFED);
  });

  test("takes the manual's replies, and passes over echoed requests", () => {
    expect(
      new ReplyReader(codec).push(Buffer.concat([PING, PING_REPLY, READ, READ_REPLY, STUFFED, EMPTY_REPLY])),
    ).toEqual([
      { id: 1, code: 0, data: hex("06 04 26") },
      { id: 1, code: 0, data: hex("A6 00 00 00") },
      { id: 1, code: 0, data: hex("") },
    ]);
  });
});

describe("the emulator", () => {
  const errorOf = (answer, address, data) => answer(requests.write(codec, 1, address, hex(data)))[8];

  test("answers the manual's requests with the manual's bytes", () => {
    const { emulator, answer, joint } = directly("koch", (_, { joints }) => {
      joints.shoulder_pan.servoModel = 1030;
    });
    expect(answer(PING)).toEqual(PING_REPLY);
    emulator.fault(["pose", "1", String((166 - 2031) * TICK)]);
    expect(answer(READ)).toEqual(READ_REPLY);
    expect(answer(SYNC_READ).subarray(0, 15)).toEqual(READ_REPLY);
    expect(answer(WRITE)).toEqual(EMPTY_REPLY);
    expect(joint("shoulder_pan")).toMatchObject({ goalTicks: 512, torque: false });
    expect(answer(SYNC_WRITE)).toEqual(hex(""));
    expect([joint("shoulder_pan").goalTicks, joint("shoulder_lift").goalTicks]).toEqual([150, 170]);
  });

  test("stuffs and unstuffs", () => {
    const { answer, joint } = directly("koch");
    answer(STUFFED);
    expect(joint("shoulder_pan").goalTicks).toBe(-131073);
    const reply = answer(requests.read(codec, 1, 116, 4));
    expect(reply.subarray(9, -2)).toEqual(hex("FF FF FD FD FF"));
    expect(new ReplyReader(codec).push(reply)[0].data).toEqual(goal(-131073));
  });

  test("enforces its limits in mode 3 and not in mode 4, and locks EEPROM while its torque is on", () => {
    const { answer } = directly("koch");
    expect(errorOf(answer, 116, "00 00 00 00")).toBe(0);
    expect(errorOf(answer, 11, "03")).toBe(0);
    expect(errorOf(answer, 116, "00 00 00 00")).toBe(6);
    expect(errorOf(answer, 64, "01")).toBe(0);
    expect(errorOf(answer, 11, "04")).toBe(7);
  });
});

describe("the driver", () => {
  test("readings and goals are shifted together when a power cycle adds a turn", async () => {
    const rig = await rigOf("koch", { ranges: { elbow_flex: [1470, 2974] } });
    const arm = await rig.connect();
    const angle = (1472 - 2222) * TICK;
    rig.fault(`pose elbow_flex ${angle}`);
    rig.fault("power-cycle");
    expect(rig.joint("elbow_flex").ticks).toBe(5568);
    const { positions, faults } = await arm.read();
    expect([positions[2], faults]).toEqual([expect.closeTo(angle, 6), []]);
    await rig.enable(arm);
    expect(rig.joint("elbow_flex").goalTicks).toBe(5568);
    await arm.write([undefined, undefined, angle + 50 * TICK]);
    await arm.read();
    expect(rig.joint("elbow_flex").goalTicks).toBe(5618);
  });

  test("has the servos stop when it falls silent, reports it, and clears it on arming", async () => {
    const rig = await rigOf("koch");
    const arm = await rig.armed();
    await arm.write([1.5]);
    await sleep(600);
    const { joints } = await until(async () => {
      const before = rig.joint("shoulder_pan").position;
      await sleep(100);
      return Math.abs(rig.joint("shoulder_pan").position - before) < 1e-3 && rig.state();
    });
    const { position } = joints.shoulder_pan;
    expect(position).toBeLessThan(0.5);
    expect((await arm.read()).faults.map(({ kind }) => kind)).toEqual(Array(6).fill("watchdog"));
    await rig.enable(arm);
    expect(rig.joint("shoulder_pan").goal).toBeCloseTo(position, 2);
    await arm.write([position + 0.05]);
    await readUntil(arm, ({ positions }) => positions[0] > position + 0.04);
  });

  test("lets no servo set off for its old goal when a stop cuts short the clearing of its watchdog", async () => {
    const rig = await rigOf("koch");
    const arm = await rig.armed();
    await arm.write([1.5]);
    const positionAtRest = () =>
      until(async () => {
        const before = rig.joint("shoulder_pan").position;
        await sleep(150);
        const { position } = rig.joint("shoulder_pan");
        return Math.abs(position - before) < 1e-3 && { position };
      });
    const { position } = await positionAtRest();
    const stop = new AbortController();
    // A sync write to register 98.
    rig.line.onTraffic = ({ to, bytes }) => to === "device" && bytes[7] === 0x83 && bytes[8] === 98 && stop.abort();
    await expect(rig.enable(arm, stop.signal)).rejects.toThrow("aborted");
    expect((await positionAtRest()).position).toBeCloseTo(position, 2);
  });

  test("turns the watchdog off as it leaves", async () => {
    const rig = await rigOf("koch");
    await (await rig.armed()).leave();
    await sleep(400);
    const states = await rig.bus().states([1, 6]);
    expect(states).toMatchObject(Array(2).fill({ drive: { torque: true, watchdogTripped: false } }));
  });

  test("will not arm a servo of another model", async () => {
    const rig = await rigOf("koch");
    rig.profile.joints.shoulder_pan.servoModel = 1200;
    await expect(rig.armed()).rejects.toThrow(/shoulder_pan \(servo 1\) is model 1060, but koch has model 1200/);
  });
});
