import { spawn } from "node:child_process";
import { closeSync, fstatSync, openSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import { installedPath } from "../../platform/install.ts";
import type { Home, HostInfo } from "../../platform/store/home.ts";
import { LOG_FILE, runningHost } from "../../platform/store/host-lock.ts";

const START_TIMEOUT_MS = 30_000;
/** A host that exits at once may have lost a race to another, which is then given this long to listen. */
const OTHER_HOST_TIMEOUT_MS = 2000;

/** The home's host. If none runs, it starts one that outlives this process, on the recorded project. */
export async function ensureHost(home: Home): Promise<HostInfo> {
  return runningHost(home.path) ?? startDetachedHost(home);
}

async function startDetachedHost(home: Home): Promise<HostInfo> {
  const logFile = home.file(LOG_FILE);
  const log = openSync(logFile, "a", PRIVATE_FILE);
  const loggedBefore = fstatSync(log).size;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("COMMANDAGI_")));
  // The host runs in another folder.
  if (env.AGENT_CHAT_DIR) env.AGENT_CHAT_DIR = resolve(env.AGENT_CHAT_DIR);
  const args = [installedPath("bin/armature.js"), "host", "--home", home.path, "--any-port"];
  const child = spawn(process.execPath, args, {
    cwd: home.path,
    env,
    detached: true,
    windowsHide: true,
    stdio: ["ignore", log, log],
  });
  closeSync(log);
  child.unref();
  let deadline = monotonic() + START_TIMEOUT_MS;
  for (const event of ["exit", "error"])
    child.once(event, () => {
      deadline = monotonic() + OTHER_HOST_TIMEOUT_MS;
    });
  for (; monotonic() < deadline; await sleep(20)) {
    const host = runningHost(home.path);
    if (host) return host;
  }
  const logged = readFileSync(logFile).subarray(loggedBefore).toString().trim().slice(-1000);
  throw new ArmatureError("wrong_state", `The host did not start. ${logged || `See ${logFile}.`}`);
}
