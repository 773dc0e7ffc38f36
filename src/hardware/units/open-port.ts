import { ArmatureError } from "../../platform/errors.ts";
import { openPort, type Port } from "../drivers/serial-port.ts";
import type { UnitRecord } from "./unit.ts";

/** A unit with a serial number is found by that alone: after a replug, its old path may be another machine's. */
export async function addressOf({
  port,
  serialNumber,
  name,
}: Pick<UnitRecord, "port" | "serialNumber" | "name">): Promise<string> {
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

/** `usualBaud` is its protocol's, for a profile that gives none. */
export async function openPortOf(unit: UnitRecord, usualBaud: number, lockWaitMs?: number): Promise<Port> {
  return openPort(await addressOf(unit), unit.profile.baud ?? usualBaud, lockWaitMs);
}
