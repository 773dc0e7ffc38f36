import { ArmatureError } from "../../platform/errors.ts";
import { type ArmProfile, isArm, type MachineProfile } from "../../robot/profile.ts";
import type { ArmDriver, ArmProtocol, GcodeProtocol } from "../drivers/driver.ts";
import { openPort, type Port } from "../drivers/serial-port.ts";
import type { Unit } from "./registry.ts";

async function armProtocolOf({ protocol, id }: ArmProfile): Promise<ArmProtocol> {
  if (protocol === "feetech") return (await import("../drivers/feetech/driver.ts")).feetech;
  if (protocol === "dynamixel") return (await import("../drivers/dynamixel/driver.ts")).dynamixel;
  throw new ArmatureError("invalid_argument", `${id} exists only in simulation.`);
}

export async function gcodeProtocolOf({ protocol }: MachineProfile): Promise<GcodeProtocol> {
  return protocol === "grbl"
    ? (await import("../drivers/grbl/driver.ts")).grbl
    : (await import("../drivers/marlin/driver.ts")).marlin;
}

/** A unit with a serial number is looked for by that alone: after a replug, its old path may be another machine's. */
export async function addressOf({
  port,
  serialNumber,
  name,
}: Pick<Unit, "port" | "serialNumber" | "name">): Promise<string> {
  if (!serialNumber) return port;
  const { SerialPort } = await import("serialport");
  const paths = (await SerialPort.list()).filter((one) => one.serialNumber === serialNumber).map(({ path }) => path);
  if (paths.includes(port)) return port;
  if (paths.length === 1) return paths[0];
  const problem = paths.length
    ? `Several adapters have the serial number of ${name}`
    : `No adapter with the serial number of ${name}, ${serialNumber}, is plugged in`;
  throw new ArmatureError("device_fault", `${problem}. Check its cable, or run \`armature doctor\`.`, {
    fault: "disconnected",
  });
}

export async function openPortOf(
  unit: Pick<Unit, "port" | "serialNumber" | "name" | "profile">,
  lockWaitMs?: number,
): Promise<Port> {
  const { profile } = unit;
  const { baud } = isArm(profile) ? await armProtocolOf(profile) : await gcodeProtocolOf(profile);
  return openPort(await addressOf(unit), profile.baud ?? baud, lockWaitMs);
}

/** It only reads. */
export async function connectArm(
  { profile, calibration = {} }: Unit & { profile: ArmProfile },
  port: Port,
): Promise<ArmDriver> {
  return (await armProtocolOf(profile)).connect(port, profile, calibration);
}

/** Stops a machine whose channel's process has died. An arm needs nothing: its last goal is a moment's travel away. */
export async function rescue(unit: Unit): Promise<void> {
  if (isArm(unit.profile)) return;
  const [protocol, port] = await Promise.all([gcodeProtocolOf(unit.profile), openPortOf(unit)]);
  await protocol.rescue(port).finally(() => port.close());
}
