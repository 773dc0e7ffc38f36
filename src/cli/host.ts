import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { destination, type Logger, pino } from "pino";
import { TIGHT_HEAP } from "../core/child.ts";
import { ArmatureError } from "../core/errors.ts";
import { type HostOptions, startHost } from "../host/host.ts";
import { Home, homePath } from "../store/home.ts";
import { runningHost } from "../store/host-lock.ts";
import type { Common } from "./options.ts";
import { print, untilAskedToEnd } from "./terminal.ts";

/** In milliseconds. */
const LONGEST_SHUTDOWN = 20_000;

export function standardErrorLog(): Logger {
  const stream = destination({ dest: 2, sync: true, maxLength: 2 ** 20 });
  // A full disk must not end the host by way of its log.
  stream.on("error", () => {});
  return pino({ base: undefined }, stream);
}

export async function runHost(options: Common & HostOptions): Promise<void> {
  setFlagsFromString(TIGHT_HEAP);
  const asked = untilAskedToEnd();
  const home = new Home(options.home);
  const { info, project, close } = await startHost(home, options, standardErrorLog());
  await print(
    `Armature is running.\n  agents here  ${info.hostUrl}/mcp\n  API          ${info.apiUrl}\n  project      ${project}\n  home         ${home.path}\nTo watch it in a browser: armature open`,
  );
  await asked;
  await close();
  process.exit();
}

export async function shutDown({ home }: Common): Promise<void> {
  const host = runningHost(homePath(home));
  if (!host) return print("No host is running.");
  process.kill(host.pid, "SIGTERM");
  for (const deadline = Date.now() + LONGEST_SHUTDOWN; runningHost(homePath(home))?.pid === host.pid; await sleep(20))
    if (Date.now() > deadline)
      throw new ArmatureError("timeout", `The host has not ended. Its process id is ${host.pid}.`);
  return print("The host has ended. Its worlds are saved for the next one.");
}
