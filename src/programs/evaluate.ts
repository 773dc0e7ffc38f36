import type { Gate } from "../platform/access/gate.ts";
import type { Call } from "../platform/access/tool.ts";
import { ArmatureError } from "../platform/errors.ts";
import { sha256 } from "../platform/hash.ts";
import type { Limits } from "../platform/limits.ts";
import { isCommand, isMotion } from "../robot/commands.ts";
import { checkSleep, type ProgramCall, programNameOf } from "../robot/program-calls.ts";
import type { Evaluation, EvaluationResult } from "../robot/program-runner.ts";
import { COMMAND, READ } from "../sim/arguments.ts";
import type { CommandGrants } from "../sim/host/command-grants.ts";
import type { Address, Embodiment, Embodiments } from "../sim/host/embodiments.ts";
import type { Sandboxes } from "./isolate/sandboxes.ts";

export const EVALUATE = { on: "code:*", verb: "evaluate" } as const;

export interface CodeServices {
  limits: Limits;
  gate: Gate;
  sandboxes: Sandboxes;
  embodiments: Embodiments;
  commandGrants: CommandGrants;
}

type EvaluateRequest = Pick<Evaluation, "code" | "params" | "maxCpuSeconds" | "maxSeconds">;

/** Runs a program on the caller's world. A program that only computes also runs when the caller has no world. */
export async function evaluate(
  services: CodeServices,
  call: Call,
  request: EvaluateRequest,
  where: Address,
): Promise<EvaluationResult> {
  const { gate, sandboxes, embodiments, commandGrants, limits } = services;
  const { caller } = call;
  let embodiment: Embodiment;
  try {
    embodiment = embodiments.find(call, where);
  } catch (error) {
    if (where.embodimentId !== undefined || where.threadId !== undefined) throw error;
    return sandboxes.run({ ...request, principal: caller.id, signal: call.signal, serve: withoutWorld(error, limits) });
  }

  const program = sha256(request.code);
  const serve: Evaluation["serve"] = (asked, signal) => {
    const send = (): Promise<unknown> =>
      embodiments.use(embodiment, (world) => world.call("program", { call: asked }, signal));
    if (!isCommand(asked)) {
      gate.check(caller, READ);
      return send();
    }
    const command = (): Promise<unknown> => commandGrants.watch(caller, send);
    gate.check(caller, EVALUATE);
    if (!isMotion(asked)) {
      gate.check(caller, COMMAND);
      return command();
    }
    const input = { program, embodimentId: embodiment.embodimentId, ...asked.payload };
    return gate.pass({ caller, tool: programNameOf(asked), input, need: COMMAND, kind: "change" }, command);
  };
  return embodiments.untilStopped(embodiment, call.signal, (signal) =>
    sandboxes.run({ ...request, principal: caller.id, signal, serve }),
  );
}

/** Answers a program that has no world. Its time is only a counter, which `sleep` adds to. */
function withoutWorld(whyNone: unknown, limits: Limits): (call: ProgramCall) => unknown {
  let time = 0;
  return ({ name, payload }) => {
    if (name === "world.seed") return 0;
    if (name === "world.time") return time;
    if (name !== "sleep")
      throw whyNone instanceof ArmatureError ? new ArmatureError(whyNone.code, whyNone.message) : whyNone;
    checkSleep(payload.seconds, limits);
    time += payload.seconds;
    return undefined;
  };
}
