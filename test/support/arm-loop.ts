import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { driverOf } from "../../src/hardware/drivers/registry.ts";
import { connectArm } from "../../src/hardware/drivers/servos/arm-driver.ts";
import { ArmLoop } from "../../src/hardware/port-process/arm-loop.ts";
import { describeUnit } from "../../src/hardware/units/description.ts";
import { openPortOf } from "../../src/hardware/units/open-port.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { Rig } from "./rig.ts";

/** An arm from `armature emulate`, behind its real driver and control loop, over a pty. */
export async function emulatedArm(site, device) {
  const rig = await Rig.start(site, device);
  onTestFinished(() => rig.close());
  const calibration = JSON.parse(readFileSync(rig.calibration, "utf8"));
  const unit = { name: "arm", profile: readDevice(device), port: rig.port, calibration };
  const servos = await driverOf(unit.profile).loadProtocol();
  const port = await openPortOf(unit, servos.baud);
  onTestFinished(() => port.close());
  const driver = await connectArm(servos, port, unit);
  const description = describeUnit(unit);
  const loop = new ArmLoop(driver, description, await driver.read(), (fault) => void loop.hold(fault));
  onTestFinished(() => loop.leave());
  await loop.arm(1, new AbortController().signal);
  const every = new Map(description.joints.entries());
  return { rig, driver, description, loop, run: (source, driven = every) => loop.run(driven, source) };
}
