import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ArmatureError, type ErrorBody, messageOf, toArmatureError } from "../../platform/errors.ts";
import { installedPath } from "../../platform/install.ts";
import { type Limits, MIB, overLimit } from "../../platform/limits.ts";
import { parseJson } from "../../platform/parse.ts";
import { cancelled } from "../../platform/rpc.ts";
import { recycleIsolate, takeFreshIsolate } from "./fresh-isolate.ts";
import { isolatedVm } from "./isolated-vm.ts";
import { ProgramOutput } from "./output.ts";
import { programErrorOf, thrownValue } from "./program-error.ts";
import type { Program } from "./transpile.ts";

const WATCH_INTERVAL_MS = 20;
const UNWIND_TIMEOUT_MS = 100;
/** How much the process may grow beyond the isolate's own limit, for V8's own work and the renderer. */
const HEADROOM_BYTES = 512 * MIB;

const THREE = readFileSync(installedPath("dist/sandbox/three.cjs"), "utf8");

export interface IsolateRun {
  program: Program;
  params: object;
  limits: Limits;
  /** Answers the program's `robot`, `world` and `sleep`. The program can catch its errors, unless they are `fatal` or a limit. */
  serve(name: string, payload: unknown): unknown;
  /** Polled during the run. An error that it returns ends the run. */
  overBudget(): ArmatureError | undefined;
  signal: AbortSignal;
}

export interface IsolateResult {
  value?: unknown;
  error?: ErrorBody;
  logs: string[];
  metrics: Map<string, number>;
  /** The isolate would not stop, or ran out of memory. The process must not be used again. */
  mustRestart: boolean;
}

export function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/**
 * Runs a program in a new isolate. The isolate has its own thread, so this thread is free to serve it and to end it.
 */
export async function runIsolated({
  program,
  params,
  limits,
  serve,
  overBudget,
  signal,
}: IsolateRun): Promise<IsolateResult> {
  const { Reference, ExternalCopy } = isolatedVm();
  const output = new ProgramOutput(limits);
  const bytesBefore = process.memoryUsage.rss();
  const outOfMemory = (): ArmatureError =>
    overLimit("programMemoryBytes", limits.programMemoryBytes, "The program ran out of memory", "Keep less data");
  let result: { value: unknown } | undefined;
  let failure: ArmatureError | undefined;
  const { promise: interrupted, resolve: interrupt } = Promise.withResolvers<void>();
  const end = (error: ArmatureError | undefined): void => {
    if (!error) return;
    failure ??= error;
    if (!isolate.isDisposed) isolate.dispose();
    interrupt();
  };
  const fresh = takeFreshIsolate(Math.ceil(limits.programMemoryBytes / MIB));
  const { isolate, context } = fresh;
  fresh.onCatastrophe = () => end(outOfMemory());

  const respond = (name: string, text: string): unknown => {
    if (name === "log") return output.log(text);
    if (name === "three") return THREE;
    if (name === "tooLarge") throw output.tooLarge();
    if (name === "return") {
      result = { value: output.resultOf(text) };
      return undefined;
    }
    const payload = parseJson(text, `The arguments of ${name}`, limits.jsonDepth);
    if (name === "throw") return end(programErrorOf(program, thrownValue.parse(payload)));
    return name === "metric" ? output.addMetric(payload) : serve(name, payload);
  };
  const answer = async (name: string, text: string): Promise<unknown> => {
    let reply: object = {};
    try {
      if (!failure) reply = { value: await respond(name, text) };
    } catch (thrown) {
      const error = toArmatureError(thrown);
      if (error.details.fatal || error.details.unstable || error.code === "limit" || error.code === "internal")
        end(error);
      else reply = { error: error.toBody() };
    }
    return new ExternalCopy(reply).copyInto({ release: true });
  };

  const overMemory = (): boolean =>
    process.memoryUsage.rss() - bytesBefore > limits.programMemoryBytes + HEADROOM_BYTES;
  const watch = setInterval(() => end(overMemory() ? outOfMemory() : overBudget()), WATCH_INTERVAL_MS);
  const cancel = (): void => end(cancelled());
  signal.addEventListener("abort", cancel);
  const host = new Reference(Object.setPrototypeOf(answer, null));
  let unwound = false;
  const running = (async () => {
    fresh.start.applySync(undefined, [host, JSON.stringify(params), limits.programOutputBytes]);
    if (signal.aborted) cancel();
    await context.eval(`run(async () => {\n${program.body}\n})`, { filename: program.name, lineOffset: -1 });
  })()
    // Unhandled rejections in the program arrive here too.
    .catch((error) =>
      end(
        isolate.isDisposed
          ? outOfMemory()
          : programErrorOf(program, {
              name: error?.name ?? "Thrown",
              message: messageOf(error),
              stack: error?.stack ?? "",
            }),
      ),
    )
    .finally(() => {
      unwound = true;
    });

  await Promise.race([running, interrupted]);
  if (!unwound) await Promise.race([running, sleep(UNWIND_TIMEOUT_MS)]);
  clearInterval(watch);
  signal.removeEventListener("abort", cancel);
  // The isolate has no timers or I/O, so a program that is still waiting at this point can never continue.
  if (!result)
    end(
      new ArmatureError(
        "timeout",
        "The program awaits a promise that can never settle. To wait, use await sleep(seconds).",
      ),
    );
  const mustRestart = !unwound || failure?.details.limit === "programMemoryBytes";
  if (!mustRestart) {
    host.release();
    recycleIsolate(fresh);
  }
  return {
    ...(failure ? { error: failure.toBody() } : result),
    logs: output.logs,
    metrics: output.metrics,
    mustRestart,
  };
}
