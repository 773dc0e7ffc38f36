import { type ChildProcess, fork } from "node:child_process";
import { constants, getPriority, setPriority } from "node:os";
import { installedPath } from "./install.ts";

/** By default V8 lets a heap grow to several times what is live before it collects: 50 MiB more in a long run. */
export const TIGHT_HEAP_FLAG = "--heap-growing-percent=20";
/** In MiB, for a worker that lives long. V8's own bound lets its space for new objects alone grow to 32 MiB or more. */
export const SMALL_YOUNG_HEAP_FLAG = "--max-semi-space-size=4";

/**
 * Starts one of the package's own programs. It gets none of this process's environment, where secrets live, and none
 * of its standard output, which may carry a protocol.
 */
export function forkProgram(entry: string, execArgv: string[] = []): ChildProcess {
  return fork(installedPath(`dist/${entry}`), {
    execArgv,
    // glibc seldom gives back the memory of its per-thread arenas.
    env: { MALLOC_ARENA_MAX: "1", PATH: process.env.PATH },
    serialization: "advanced",
    stdio: ["ignore", 2, 2, "ipc"],
  });
}

/** Nice values: for what a caller waits for, for long runs, and for what should run only on a core that is free. */
export const NICENESS = {
  interactive: constants.priority.PRIORITY_BELOW_NORMAL,
  batch: 15,
  idle: constants.priority.PRIORITY_LOW,
};

/** For heavy work, which yields the CPU to the host and to the channels. */
export function forkWorker(entry: string, execArgv: string[] = [], niceness = NICENESS.interactive): ChildProcess {
  const child = forkProgram(entry, [TIGHT_HEAP_FLAG, ...execArgv]);
  if (child.pid) setPriority(child.pid, Math.max(getPriority(), niceness));
  return child;
}

/** For what carries a stop, or stands in for hardware. On Linux this is the calling thread's priority alone. */
export function raisePriority(): void {
  try {
    setPriority(constants.priority.PRIORITY_HIGHEST);
  } catch {
    // Most accounts may not. Heavy work still yields to it.
  }
}

/** For the child's side: it lives as long as its parent does, and leaves a Ctrl-C to the parent. */
export function exitWithParent(): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
  process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
  if (!process.connected) process.exit();
}
