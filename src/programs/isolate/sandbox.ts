import { exitWithParent } from "../../platform/child-process.ts";
import { ArmatureError } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import type { HostOperations } from "../../platform/process-pool.ts";
import { RpcPeer } from "../../platform/rpc.ts";
import { cpuSeconds, type IsolateResult, runIsolated } from "./isolate.ts";
import { transpile } from "./transpile.ts";

interface RunRequest {
  code: string;
  params: object;
  limits: Limits;
  maxCpuSeconds: number;
}

/** A sandbox process runs one program at a time, and passes the program's `robot` and `world` calls to the host. */
const operations = {
  run({ code, params, limits, maxCpuSeconds }: RunRequest, signal: AbortSignal): Promise<IsolateResult> {
    const deadline = cpuSeconds() + maxCpuSeconds;
    return runIsolated({
      program: transpile(code, "program"),
      params,
      limits,
      signal,
      serve: (name, payload) => host.call("serve", { name, payload }),
      overBudget: () =>
        cpuSeconds() < deadline
          ? undefined
          : new ArmatureError(
              "timeout",
              `The program used up its ${maxCpuSeconds} s of CPU. Look for a loop that never ends.`,
            ),
    });
  },

  ping(): void {},
};

export type SandboxOperations = typeof operations;

exitWithParent();
const host: RpcPeer<HostOperations> = new RpcPeer(process, operations, console.error);
