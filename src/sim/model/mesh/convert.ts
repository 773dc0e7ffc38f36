import { spawnSync } from "node:child_process";
import { deserialize, serialize } from "node:v8";
import { ArmatureError } from "../../../platform/errors.ts";
import { installedPath } from "../../../platform/install.ts";
import { MIB } from "../../../platform/limits.ts";
import type { Answer, Conversions } from "./converter/main.ts";

/** Less than a worker may be silent for by default. */
const TIMEOUT_S = 90;
const MAX_HEAP_MIB = 2048;

/**
 * Runs one conversion in a process of its own, and waits for it. The libraries that do these are asynchronous, while a
 * world is composed in one go, and their memory ends with the process. `name` is for errors.
 */
export function convert<Kind extends keyof Conversions>(
  kind: Kind,
  input: Parameters<Conversions[Kind]>[0],
  name: string,
): Awaited<ReturnType<Conversions[Kind]>> {
  const program = installedPath("dist/sim/model/mesh/converter/main.js");
  const { status, stdout, error } = spawnSync(process.execPath, [`--max-old-space-size=${MAX_HEAP_MIB}`, program], {
    input: serialize({ kind, input }),
    env: {},
    stdio: ["pipe", "pipe", "ignore"],
    timeout: 1000 * TIMEOUT_S,
    killSignal: "SIGKILL",
    maxBuffer: 1024 * MIB,
  });
  if (status !== 0 || error)
    throw new ArmatureError(
      "limit",
      `${name} could not be prepared within ${TIMEOUT_S} s and ${MAX_HEAP_MIB} MiB. Simplify it, or export it again.`,
    );
  const answer: Answer = deserialize(stdout);
  if ("problem" in answer) throw new ArmatureError(answer.code, `${name} ${answer.problem}`);
  return answer.output as Awaited<ReturnType<Conversions[Kind]>>;
}
