import { availableParallelism } from "node:os";
import { ArmatureError } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import { type PooledProcess, ProcessPool } from "../../platform/process-pool.ts";
import { cancelled } from "../../platform/rpc.ts";
import { programCall } from "../../robot/program-calls.ts";
import type { Evaluation, EvaluationResult, ProgramRunner } from "../../robot/program-runner.ts";
import type { SandboxOperations } from "./sandbox.ts";

/** How long a sandbox gets to end a program itself, which keeps the logs, before its process is killed. */
const KILL_GRACE_MS = 1000;
const MAX_LOGS_IN_ERROR = 20;
/** The smallest default size of the pool. Each process takes about 60 MiB. */
const MIN_SANDBOXES = 10;

/** Runs programs in sandbox processes. Their robot is elsewhere: in a world worker, or a real unit. */
export class Sandboxes implements ProgramRunner {
  readonly #limits: Limits;
  readonly #pool: ProcessPool<SandboxOperations>;

  constructor(limits: Limits) {
    this.#limits = limits;
    const size = limits.sandboxes ?? Math.max(MIN_SANDBOXES, availableParallelism());
    this.#pool = new ProcessPool("programs/isolate/sandbox.js", size, limits.workerSilenceSeconds, "interactive");
  }

  run({ principal, code, params, maxCpuSeconds, maxSeconds, signal, serve }: Evaluation): Promise<EvaluationResult> {
    const work = async (sandbox: PooledProcess<SandboxOperations>): Promise<EvaluationResult> => {
      // Wait for a new process first, so that its start-up does not count as the program's time.
      if (!sandbox.used) await sandbox.rpc.call("ping", undefined);
      const run = new AbortController();
      let killer: NodeJS.Timeout | undefined;
      const end = (reason: ArmatureError): void => {
        run.abort(reason);
        killer ??= setTimeout(() => sandbox.kill(run.signal.reason), KILL_GRACE_MS);
      };
      const cancel = (): void => end(signal.reason instanceof ArmatureError ? signal.reason : cancelled());
      const late = (): void =>
        end(
          new ArmatureError(
            "timeout",
            `The program ran for its whole ${maxSeconds} s, and was ended. What it moved holds. Look for a loop that never ends, or allow it more time.`,
          ),
        );
      const timer = setTimeout(late, 1000 * maxSeconds);
      signal.addEventListener("abort", cancel);
      if (signal.aborted) cancel();
      sandbox.serve = async ({ name, payload }) => {
        if (run.signal.aborted) throw cancelled();
        return serve(programCall(name, payload), run.signal);
      };
      try {
        const { value, error, logs, metrics, mustRestart } = await sandbox.rpc.call(
          "run",
          { code, params, limits: this.#limits, maxCpuSeconds },
          run.signal,
        );
        if (mustRestart) sandbox.kill();
        if (!error) return { value, logs, metrics: metrics.size ? Object.fromEntries(metrics) : undefined };
        const { fatal: _, ...cause } = run.signal.aborted ? run.signal.reason.toBody() : error;
        throw ArmatureError.fromBody({
          ...cause,
          logs: logs.slice(-MAX_LOGS_IN_ERROR).map((line) => line.slice(0, 500)),
        });
      } finally {
        signal.removeEventListener("abort", cancel);
        run.abort(cancelled());
        clearTimeout(timer);
        clearTimeout(killer);
      }
    };
    const ran = principal === undefined ? this.#pool.useAtOnce(work) : this.#pool.use(signal, work, principal);
    // A run that was aborted before it began has no logs, but must report the same cause as any other.
    return ran.catch((error) =>
      Promise.reject(signal.reason instanceof ArmatureError && !error.details?.logs ? signal.reason : error),
    );
  }

  close(): void {
    this.#pool.close();
  }
}
