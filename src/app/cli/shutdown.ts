import { statSync } from "node:fs";
import { armsWithTorqueOn } from "../../hardware/units/arms-with-torque.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { pollUntil } from "../../platform/poll.ts";
import { fullDiskAdvice } from "../../platform/store/disk.ts";
import { Home, homePath } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { DATABASE_FILE, Store } from "../../platform/store/store.ts";
import { printable } from "../../platform/text.ts";
import { storedWorlds } from "../../sim/host/stored-worlds.ts";
import type { CommonOptions } from "./options.ts";
import { print } from "./terminal.ts";

const SHUTDOWN_TIMEOUT_MS = 30_000;
const POLL_INTERVAL_MS = 20;

/** Resolves to whether one was running. */
export async function endHost(home: string): Promise<boolean> {
  const host = runningHost(home);
  if (!host) return false;
  process.kill(host.pid, "SIGTERM");
  const hasEnded = await pollUntil(() => runningHost(home)?.pid !== host.pid, SHUTDOWN_TIMEOUT_MS, POLL_INTERVAL_MS);
  if (!hasEnded) throw new ArmatureError("timeout", `The host has not ended. Its process id is ${host.pid}.`);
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
