// Checks of a port that do not open it, since opening may reset a board.

import { accessSync, constants, existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { driverOf } from "../../../hardware/drivers/registry.ts";
import { readStopAddresses } from "../../../hardware/stop/stop-socket.ts";
import { addressOf } from "../../../hardware/units/open-port.ts";
import { ifReadable, portHolders } from "../../../hardware/units/port-holders.ts";
import { isAlive, type Unit } from "../../../hardware/units/registry.ts";
import { ArmatureError, messageOf, quoted } from "../../../platform/errors.ts";
import type { Home } from "../../../platform/store/home.ts";
import { shellQuote } from "../../../platform/text.ts";

export interface Adapter {
  path: string;
  manufacturer?: string;
  serialNumber?: string;
}

export interface PortProblem {
  kind: "missing" | "permission" | "busy" | "channel";
  message: string;
}

export const isTcp = (address: string): boolean => address.startsWith("tcp://");
const isFile = (address: string): boolean => !isTcp(address) && !/^COM\d+$/i.test(address);

/** Normalises a port that the owner typed, so that it means the same from any folder. */
export function addressFrom(text: string): string {
  if (text.trim() && !text.includes("://")) return isFile(text) ? resolve(text) : text;
  if (/^tcp:\/\/[^/@\s]+:\d+\/?$/.test(text) && URL.canParse(text)) return `tcp://${new URL(text).host}`;
  throw new ArmatureError(
    "invalid_argument",
    `--port takes a serial port's path or tcp://HOST:PORT, not ${quoted(text)}.`,
  );
}

export function samePort(one: string, other: string): boolean {
  const real = (address: string): string => (existsSync(address) ? realpathSync(address) : address);
  return real(one) === real(other);
}

/** The serial ports on USB. */
export async function listAdapters(): Promise<Adapter[]> {
  const { SerialPort } = await import("serialport");
  const ports = await SerialPort.list().catch((error) => {
    throw new ArmatureError(
      "device_fault",
      `The serial ports cannot be listed (${messageOf(error)}). On Linux that takes udevadm. Or name one with --port.`,
    );
  });
  return ports
    .filter(({ vendorId }) => vendorId)
    .map(({ path, manufacturer, serialNumber }) => ({ path, manufacturer, serialNumber }));
}

/** Undefined unless the number is unique: cheap adapters have none, or all have the same one. */
export async function serialNumberAt(address: string): Promise<string | undefined> {
  // Where ports cannot be listed, a unit could not be found by its number either.
  const adapters = isTcp(address) ? [] : await listAdapters().catch(() => []);
  const number = adapters.find(({ path }) => samePort(path, address))?.serialNumber;
  return adapters.filter(({ serialNumber }) => serialNumber === number).length === 1 ? number : undefined;
}

/** The units whose machine is at this address now. */
export async function unitsAt(address: string, units: Unit[]): Promise<Unit[]> {
  // A unit that cannot be found by its serial number may still be at its old path.
  const addresses = await Promise.all(units.map((unit) => addressOf(unit).catch(() => unit.port)));
  return units.filter((_, at) => samePort(addresses[at], address));
}

function deniedAccess(path: string): string | undefined {
  try {
    accessSync(path, constants.R_OK | constants.W_OK);
    return undefined;
  } catch {
    const { gid, mode } = statSync(path);
    const groups = ifReadable(() => readFileSync("/etc/group", "utf8")) ?? "";
    const group = new RegExp(`^([^:]+):[^:]*:${gid}:`, "m").exec(groups)?.[1];
    const advice =
      group && gid !== 0 && (mode & 0o060) === 0o060
        ? `Run \`sudo usermod -aG ${group} $USER\`, and log in again`
        : `Its mode is ${(mode & 0o777).toString(8)}. Give it to a group of yours, such as dialout, with a udev rule`;
    return `You have no permission to read and write ${path}. ${advice}.`;
  }
}

/** Why the port should not be opened now, if it should not. `here` are the units at that address. */
export function portProblemAt(address: string, here: Unit[], home: Home): PortProblem | undefined {
  const holder = readStopAddresses(home.path).find(
    ({ unit, pid }) => isAlive(pid) && here.some(({ name }) => name === unit),
  );
  if (holder)
    return {
      kind: "channel",
      message: `An open channel of ${holder.unit} holds ${address}. Have its agent close it, or run \`armature shutdown\`.`,
    };
  if (!isFile(address)) return undefined;
  if (!statSync(address, { throwIfNoEntry: false })?.isCharacterDevice())
    return {
      kind: "missing",
      message: `There is no serial port at ${address}. Check its USB cable; \`armature unit scan\` lists the ports.`,
    };
  const denied = deniedAccess(address);
  if (denied) return { kind: "permission", message: denied };
  const holders = portHolders(address);
  if (holders.length)
    return { kind: "busy", message: `${address} is busy: ${holders.join(", ")} has it open. Close that.` };
  return undefined;
}

/** Throws unless servo packets may go to this port. */
export async function checkFreeForServos(address: string, units: Unit[], home: Home): Promise<void> {
  const here = await unitsAt(address, units);
  const machine = here.find(({ profile }) => !driverOf(profile).offers.servos);
  if (machine)
    throw new ArmatureError(
      "wrong_state",
      `${address} is the G-code machine ${machine.name}, which could take servo packets for commands. If it no longer is, run \`armature unit remove ${shellQuote(machine.name)}\`.`,
    );
  const problem = portProblemAt(address, here, home);
  if (problem) throw new ArmatureError("device_fault", problem.message, { fault: problem.kind });
}
