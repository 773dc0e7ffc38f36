import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { armsWithTorqueOn } from "../../hardware/units/torque-marks.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { fullDiskAdvice } from "../../platform/store/disk.ts";
import { Home, homePath } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { DATABASE_FILE, Store } from "../../platform/store/store.ts";
import { printable } from "../../platform/text.ts";
import { storedWorlds } from "../../sim/host/stored-worlds.ts";
import type { CommonOptions } from "./options.ts";
import { print } from "./terminal.ts";

const SHUTDOWN_TIMEOUT_MS = 30_000;

/** Resolves to whether one was running. */
export async function endHost(home: string): Promise<boolean> {
  const host = runningHost(home);
  if (!host) return false;
  process.kill(host.pid, "SIGTERM");
  for (const deadline = monotonic() + SHUTDOWN_TIMEOUT_MS; runningHost(home)?.pid === host.pid; await sleep(20))
    if (monotonic() > deadline)
      throw new ArmatureError("timeout", `The host has not ended. Its process id is ${host.pid}.`);
  return true;
}

/** What a host that has ended failed to save, as its files show. */
export async function unsavedIn(home: Home): Promise<string | undefined> {
  const store = await Store.open(home);
  const lost = storedWorlds(store, false).filter(({ status }) => status === "lost");
  await store.checkpoint();
  store.close();
  const log = `${DATABASE_FILE}-wal`;
  const lines = lost.map(
    ({ embodimentId, principal, world }) =>
      `${principal}'s world ${embodimentId} (${world}) was not saved, and is lost.`,
  );
  if (statSync(home.file(log), { throwIfNoEntry: false })?.size)
    lines.push(`The latest records are still in ${log}. Keep it with ${DATABASE_FILE}, or use \`armature backup\`.`);
  return lines.length ? printable([...lines, fullDiskAdvice(home.path) ?? []].flat().join("\n")) : undefined;
}

export async function shutDown({ home }: CommonOptions): Promise<void> {
  if (!(await endHost(homePath(home)))) return print("No host is running.");
  const unsaved = await unsavedIn(new Home(home));
  if (unsaved) process.exitCode = 1;
  await print(
    unsaved ? `The host has ended.\n${unsaved}` : "The host has ended. Its worlds are saved for the next one.",
  );
  for (const name of armsWithTorqueOn(homePath(home)))
    await print(`${name} may still hold its pose, and nothing watches its heat now. Support it, and switch it off.`);
}
