import { readdirSync, readFileSync } from "node:fs";

const TICKS_A_SECOND = 100;

/** A process may end between any two reads. */
function unlessGone(read, otherwise) {
  try {
    return read();
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return otherwise;
    throw error;
  }
}

const textOf = (pid, file) => unlessGone(() => readFileSync(`/proc/${pid}/${file}`, "utf8"), "");

/** By the fields of proc(5). Its CPU time includes that of its children that have ended. */
export function inspect(pid) {
  const stat = textOf(pid, "stat");
  if (!stat) return undefined;
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const field = (number) => Number(fields[number - 3]);
  const status = textOf(pid, "status");
  const mibOf = (name) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1] ?? 0) / 1024;
  return {
    pid,
    startedAt: field(22),
    threads: field(20),
    cpuSeconds: (field(14) + field(15) + field(16) + field(17)) / TICKS_A_SECOND,
    mib: mibOf("VmRSS"),
    peakMib: mibOf("VmHWM"),
    command: textOf(pid, "cmdline").replaceAll("\0", " "),
  };
}

export function descendantsOf(parent) {
  const children = textOf(parent, `task/${parent}/children`).split(" ").filter(Boolean).map(Number);
  return children.flatMap((pid) => [inspect(pid) ?? [], descendantsOf(pid)].flat());
}

export function descriptorsOf({ pid }) {
  return unlessGone(() => readdirSync(`/proc/${pid}/fd`).length, 0);
}

/** An id may have passed to another process. One that has ended, and not been reaped, has no command. */
export function stillRuns({ pid, startedAt }) {
  const now = inspect(pid);
  return now?.startedAt === startedAt && now.command !== "";
}

export function sum(items, figureOf) {
  return items.reduce((total, item) => total + figureOf(item), 0);
}
