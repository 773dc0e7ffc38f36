import { type ChildProcess, fork } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { constants, getPriority, setPriority } from "node:os";
import { cachePath } from "./cache-path.ts";
import { systemCodeOf } from "./errors.ts";
import { installedPath } from "./install.ts";

/** By default V8 lets a heap grow to several times what is live before it collects: 50 MiB more in a long run. */
export const TIGHT_HEAP_FLAG = "--heap-growing-percent=20";
/** For long-lived workers, in MiB. By default, V8's young generation alone may grow to 64 MiB or more. */
export const SMALL_YOUNG_HEAP_FLAG = "--max-semi-space-size=4";

/**
 * Forks one of the package's scripts. It inherits neither this process's environment, which may hold secrets, nor its
 * standard output, which may carry a protocol.
 */
export function forkProgram(entry: string, execArgv: string[] = [], detached = false): ChildProcess {
  return fork(installedPath(`dist/${entry}`), {
    execArgv,
    detached,
    // glibc seldom gives back the memory of its per-thread arenas.
    env: { MALLOC_ARENA_MAX: "1", PATH: process.env.PATH, ARMATURE_CACHE: cachePath() },
    serialization: "advanced",
    stdio: ["ignore", 2, 2, "ipc"],
  });
}

/** Nice values: for cameras, for work that a caller waits for, for long runs, and for work that should use only idle cores. */
export const NICENESS = {
  camera: 5,
  interactive: constants.priority.PRIORITY_BELOW_NORMAL,
  batch: 15,
  idle: constants.priority.PRIORITY_LOW,
};

/** For heavy work, which yields the CPU to the host and to the channels. */
export function forkWorker(
  entry: string,
  execArgv: string[] = [],
  niceness = NICENESS.interactive,
  detached = false,
): ChildProcess {
  const child = lowerPriority(forkProgram(entry, [TIGHT_HEAP_FLAG, ...execArgv], detached), niceness);
  if (detached) lowerSessionPriority(child, niceness);
  return child;
}

/** Linux may share the CPU equally among sessions, whatever their processes' priorities. A detached child leads one. */
function lowerSessionPriority(child: ChildProcess, niceness: number): void {
  if (child.exitCode !== null || child.signalCode !== null) return;
  writeFile(`/proc/${child.pid}/autogroup`, String(niceness), { flag: "r+" }).catch((error) => {
    // The kernel takes ten such writes a second. On any other error, it does not group by session.
    if (systemCodeOf(error) === "EAGAIN") setTimeout(lowerSessionPriority, 100, child, niceness).unref();
  });
}

export function lowerPriority<Child extends ChildProcess>(child: Child, niceness: number): Child {
  if (child.pid) setPriority(child.pid, Math.max(getPriority(), niceness));
  return child;
}

/** Kills whatever a detached child has left in its process group. */
export function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // The group is empty.
  }
}

/** For threads that carry a stop or emulate hardware. On Linux it affects only the calling thread. */
export function raisePriority(): void {
  try {
    setPriority(constants.priority.PRIORITY_HIGHEST);
  } catch {
    // Most accounts lack the permission. Workers still run at a lower priority than this thread.
  }
}

/** Call in a child process: it then exits when its parent does, and leaves Ctrl-C to the parent. */
export function exitWithParent(): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
  process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
  if (!process.connected) process.exit();
}
