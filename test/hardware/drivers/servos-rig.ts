import { onTestFinished } from "vitest";
import { dynamixel } from "../../../src/hardware/drivers/dynamixel/driver.ts";
import { feetech } from "../../../src/hardware/drivers/feetech/driver.ts";
import { openPort } from "../../../src/hardware/drivers/serial-port.ts";
import { connectArm } from "../../../src/hardware/drivers/servos/arm-driver.ts";
import { dynamixelFirmware } from "../../../src/hardware/emulators/dynamixel/firmware.ts";
import { feetechFirmware } from "../../../src/hardware/emulators/feetech/firmware.ts";
import { EmulatedSerialLine } from "../../../src/hardware/emulators/serial-line.ts";
import { emulateArm, emulatedCalibration } from "../../../src/hardware/emulators/servos/arm.ts";
import { readDevice } from "../../../src/sim/devices.ts";
import { until } from "../../support/host.ts";

const BAUD = 1_000_000;
const PROTOCOLS = {
  feetech: { servos: feetech, firmware: feetechFirmware, instructionAt: 4, lengthOf: (bytes) => 4 + bytes[3] },
  dynamixel: { servos: dynamixel, firmware: dynamixelFirmware, instructionAt: 7, lengthOf: (bytes) => 7 + bytes[5] },
};

export const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");

/** An emulated arm on a real pty. `ranges` replaces some joints' calibrated ticks. */
export async function rigOf(device, { ranges = {}, joints = {} } = {}) {
  const profile = readDevice(device);
  for (const [name, more] of Object.entries(joints)) Object.assign(profile.joints[name], more);
  const calibration = emulatedCalibration(profile);
  for (const [name, [range_min, range_max]] of Object.entries(ranges))
    Object.assign(calibration[name], { range_min, range_max });
  const { servos, firmware, instructionAt, lengthOf } = PROTOCOLS[profile.protocol];
  const line = new EmulatedSerialLine(BAUD, (send) => emulateArm(send, { firmware, profile, calibration }));
  let heard = [];
  line.onTraffic = ({ to, bytes }) => to === "device" && heard.push(bytes);
  const port = await openPort(line.path, BAUD);
  onTestFinished(async () => {
    await port.close();
    line.close();
  });
  const rig = {
    profile,
    calibration,
    line,
    port,
    servos,
    fault: (words) => line.fault(words.split(" ")),
    state: () => line.device.state(),
    joint: (name) => rig.state().joints[name],
    torques: () => Object.values(rig.state().joints).map(({ torque }) => torque),
    bus: () => servos.open(port, BAUD),
    connect: (over = port) => connectArm(servos, over, { profile, calibration }),
    enable: (arm, signal = new AbortController().signal) => arm.enable([1, 1, 1, 1, 1, 1], signal),
    async armed() {
      const arm = await rig.connect();
      await rig.enable(arm);
      return arm;
    },
    /** The instructions that have reached the device since the last call. */
    instructions() {
      const found = [];
      for (let bytes = Buffer.concat(heard); bytes.length; bytes = bytes.subarray(lengthOf(bytes)))
        found.push(bytes[instructionAt]);
      heard = [];
      return found;
    },
  };
  return rig;
}

/** Reads until a reading passes, and returns it. */
export function readUntil(arm, passes) {
  return until(
    async () => {
      const reading = await arm.read();
      return passes(reading) && reading;
    },
    "a reading",
    10,
  );
}

/** An emulator with no line, and a function that gives its answer to some bytes. */
export function directly(device, change = () => {}) {
  const profile = readDevice(device);
  const calibration = emulatedCalibration(profile);
  change(calibration, profile);
  const { firmware } = PROTOCOLS[profile.protocol];
  const sent = [];
  const emulator = emulateArm((bytes) => sent.push(Buffer.from(bytes)), { firmware, profile, calibration });
  onTestFinished(() => emulator.close());
  const answer = (bytes) => {
    emulator.receive(bytes);
    return Buffer.concat(sent.splice(0));
  };
  return { emulator, answer, joint: (name) => emulator.state().joints[name] };
}
