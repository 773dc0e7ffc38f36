// Most programs take no lock on a serial port, so opening it would not show that one has it open.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { ArmatureError, listed } from "../../platform/errors.ts";

/** The title of the heat check's process. It holds a port only briefly, so others wait for it and do not report it. */
export const HEAT_CHECK_TITLE = "armature-heat";

interface Holder {
  pid: number;
  name: string;
}

/** Another user's processes, and those that end meanwhile, cannot be read. */
export function ifReadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function fromProc(device: string): Holder[] {
  const pty = /^\/dev\/pts\/(\d+)$/.exec(device)?.[1];
  const pids = (ifReadable(() => readdirSync("/proc")) ?? []).filter((name) => /^\d+$/.test(name));
  return pids.flatMap((pid) => {
    const read = (file: string): string => ifReadable(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";
    const open = ifReadable(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
    if (!open.some((fd) => ifReadable(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) === device)) return [];
    // A process that has a pty's master, such as an emulator, is the device itself.
    if (pty && open.some((fd) => read(`fdinfo/${fd}`).includes(`tty-index:\t${pty}\n`))) return [];
    return { pid: Number(pid), name: read("comm").trim() };
  });
}

/** On macOS a serial port is /dev/tty.NAME or /dev/cu.NAME. A pty, which an emulator has open, is neither. */
function fromLsof(device: string): Holder[] {
  if (!/^\/dev\/(tty|cu)\./.test(device)) return [];
  const { stdout } = spawnSync("lsof", ["-Fpc", "--", device], { encoding: "utf8", timeout: 2000 });
  return [...(stdout ?? "").matchAll(/^p(\d+)\nc(.*)$/gm)].map(([, pid, name]) => ({ pid: Number(pid), name }));
}

/** The other programs of this account that have a port open. Windows lets only one open it. */
export function portHolders(address: string): string[] {
  if (!existsSync(address)) return [];
  return (process.platform === "darwin" ? fromLsof : fromProc)(realpathSync(address))
    .filter(({ pid, name }) => pid !== process.pid && name !== HEAT_CHECK_TITLE)
    .map(({ pid, name }) => `${name} (process ${pid})`);
}

/**
 * Throws if another program has the port open. Call it with the port's lock held, which rules out Armature's own
 * processes.
 */
export function refuseOtherSenders(address: string): void {
  // Twice, since a process that waits for the lock has the port open for an instant at each try.
  const first = portHolders(address);
  const holders = first.length ? portHolders(address).filter((holder) => first.includes(holder)) : [];
  if (holders.length)
    throw new ArmatureError("device_fault", `${listed(holders)} has its port open, and may go on driving it.`);
}
