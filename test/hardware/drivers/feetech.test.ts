// The byte strings are the examples in Feetech's protocol manual.
import { describe, expect, test } from "vitest";
import { feetechCodec as codec } from "../../../src/hardware/drivers/feetech/codec.ts";
import { BROADCAST, ReplyReader, requests } from "../../../src/hardware/drivers/servos/codec.ts";
import { encodeValue } from "../../../src/hardware/drivers/servos/registers.ts";
import { until } from "../../support/host.ts";
import { directly, hex, readUntil, rigOf } from "./servos-rig.ts";

const PING = hex("FF FF 01 02 01 FB");
const PING_REPLY = hex("FF FF 01 02 00 FC");
const READ = hex("FF FF 01 04 02 38 02 BE");
const READ_REPLY = hex("FF FF 01 04 00 18 05 DD");
const SYNC_READ = hex("FF FF FE 06 82 38 08 01 02 36");
const SYNC_REPLY = hex("FF FF 01 0A 00 00 08 00 00 00 00 79 1E 55");
const SYNC_WRITE = hex(
  "FF FF FE 20 83 2A 06 01 00 08 00 00 E8 03 02 00 08 00 00 E8 03 03 00 08 00 00 E8 03 04 00 08 00 00 E8 03 58",
);
const TICK = (2 * Math.PI) / 4095;

describe("the codec", () => {
  test("gives the manual's requests", () => {
    expect(requests.ping(codec, 1)).toEqual(PING);
    expect(requests.read(codec, 1, 56, 2)).toEqual(READ);
    expect(requests.write(codec, BROADCAST, 5, hex("01"))).toEqual(hex("FF FF FE 04 03 05 01 F4"));
    expect(requests.syncRead(codec, [1, 2], 56, 8)).toEqual(SYNC_READ);
    const rows = [1, 2, 3, 4].map((id) => [id, hex("00 08 00 00 E8 03")]);
    expect(requests.syncWrite(codec, 42, rows)).toEqual(SYNC_WRITE);
  });

  test("takes the manual's replies, and passes over echoed broadcasts", () => {
    expect(
      new ReplyReader(codec).push(Buffer.concat([PING_REPLY, SYNC_WRITE, READ_REPLY, SYNC_READ, SYNC_REPLY])),
    ).toEqual([
      { id: 1, code: 0, data: hex("") },
      { id: 1, code: 0, data: hex("18 05") },
      { id: 1, code: 0, data: hex("00 08 00 00 00 00 79 1E") },
    ]);
  });

  test("writes an offset as sign and magnitude", () => {
    const offset = { address: 31, size: 2, sign: 11 };
    expect(encodeValue(offset, -1733)).toEqual(hex("C5 0E"));
    expect(() => encodeValue(offset, 2048)).toThrow(/2047/);
  });
});

describe("the emulator", () => {
  const write = (id, address, data) => requests.write(codec, id, address, hex(data));

  test("answers the manual's requests with the manual's bytes", () => {
    const { emulator, answer, joint } = directly("so101");
    expect(answer(PING)).toEqual(PING_REPLY);
    emulator.fault(["pose", "1", String((1304 - 2031) * TICK)]);
    expect(answer(READ)).toEqual(READ_REPLY);
    emulator.fault(["pose", "1", String((2048 - 2031) * TICK)]);
    // The manual's servo is made for 12 V.
    answer(write(1, 14, "8C"));
    emulator.fault(["voltage", "12.1"]);
    expect(answer(SYNC_READ).subarray(0, 14)).toEqual(SYNC_REPLY);
    expect(answer(SYNC_WRITE)).toEqual(hex(""));
    expect(joint("wrist_flex")).toMatchObject({ goalTicks: 2048, speedCap: 1000 });
    expect(joint("wrist_roll").torque).toBe(false);
  });

  test("ignores a request with a bad checksum", () => {
    expect(directly("so101").answer(Buffer.concat([hex("FF FF 01 02 01 FA"), PING]))).toEqual(PING_REPLY);
  });

  test("switches on for a goal, clamps it silently, and takes 0 for the fastest", () => {
    const { answer, joint } = directly("so101", ({ shoulder_pan }) => Object.assign(shoulder_pan, { range_min: 823 }));
    expect(answer(write(1, 42, "BC 02"))).toEqual(PING_REPLY);
    expect(joint("shoulder_pan")).toMatchObject({ torque: true, goalTicks: 823, speedCap: Infinity });
  });

  test("re-centres for 128 in Torque Enable", () => {
    const { emulator, answer, joint } = directly("so101");
    answer(write(2, 40, "80"));
    expect(joint("shoulder_lift")).toMatchObject({ torque: false, ticks: 2048 });
    expect(emulator.state().eepromWrites).toBe(1);
  });

  test("forgets what is written to EEPROM while it is locked", () => {
    const { emulator, answer, joint } = directly("so101");
    const { ticks } = joint("shoulder_pan");
    answer(write(1, 31, "00 00"));
    expect(joint("shoulder_pan").ticks).toBe(ticks - 1210);
    emulator.fault(["power-cycle"]);
    expect(joint("shoulder_pan").ticks).toBe(ticks);
  });

  test("starts folded past the model's limits", () => {
    const { joint } = directly("so101");
    const degrees = ["shoulder_lift", "elbow_flex", "wrist_flex"].map((name) => (joint(name).position * 180) / Math.PI);
    expect(degrees.map(Math.round)).toEqual([-101, 97, 70]);
  });
});

describe("the driver", () => {
  test("reads with one sync read", async () => {
    const rig = await rigOf("so101");
    const arm = await rig.armed();
    await until(async () => {
      rig.instructions();
      await arm.read();
      return rig.instructions().join() === String(0x82);
    });
  });

  test("a wrist that holds is stopped where it crossed the seam", async () => {
    const rig = await rigOf("so101", { ranges: { wrist_roll: [0, 4095] } });
    rig.fault(`pose wrist_roll ${(4090 - 2047.5) * TICK}`);
    const arm = await rig.armed();
    rig.fault("jump 5 11");
    expect((await arm.read()).faults).toMatchObject([{ joint: "wrist_roll", kind: "seam" }]);
    await arm.read();
    expect(rig.joint("wrist_roll").goalTicks).toBeLessThan(200);
  });

  test("notices a restart even if a goal has switched the servo on again", async () => {
    const rig = await rigOf("so101");
    const arm = await rig.armed();
    rig.fault("power-cycle 1");
    await arm.write([0]);
    expect((await arm.read()).faults).toMatchObject([{ joint: "shoulder_pan", kind: "torque" }]);
    await arm.read();
    await expect(arm.write([0])).rejects.toThrow(/is limp/);
  });

  test("reports the overload of a stalled servo", async () => {
    const rig = await rigOf("so101");
    const arm = await rig.armed();
    rig.fault("stall 1");
    await arm.write([0.3]);
    expect((await readUntil(arm, ({ faults }) => faults.length)).faults).toMatchObject([{ kind: "overload" }]);
    expect(rig.joint("shoulder_pan").torqueLimit).toBe(0.2);
  });

  test("arms a joint that rests on its stop, a few ticks past its range", async () => {
    const rig = await rigOf("so101", { ranges: { elbow_flex: [850, 3054] } });
    rig.fault(`pose elbow_flex ${(3057 - 1952) * TICK}`);
    await rig.armed();
    expect(rig.joint("elbow_flex")).toMatchObject({ torque: true, goalTicks: 3054 });
  });
});
