import { z } from "zod";
import { tightestLimit } from "../platform/access/grants.ts";
import { toolsOf } from "../platform/access/tool.ts";
import { ArmatureError, quoted } from "../platform/errors.ts";
import { overLimit } from "../platform/limits.ts";
import { checkProgramSize, programParams, programText } from "../platform/project/program-source.ts";
import { address } from "../sim/arguments.ts";
import { type CodeServices, EVALUATE, evaluate } from "./evaluate.ts";

const tool = toolsOf<CodeServices>("code", ["host", "api"]);

const evaluateCode = tool({
  name: "evaluate_code",
  description:
    "Runs a program once, on your running world if you have one, in a sandbox with no network, files or imports. Its value is what it returns, or its last expression. Globals: robot.moveTo([x,y,z], {along?}), moveLine, moveJoints, plan({joints} or {target}), grip(close), pick(id), place(idOrPoint), home(), joints(), tool(); world.object(id), objects(), inside(a, b), contacts(), time(), step(n), observe(); sleep(seconds), metric(name, value), params, console, THREE. Await what moves or waits. The resource armature://sandbox.d.ts has the types. To learn how often it works, use sim_trials. Example: {\"code\": \"await robot.pick('parcel_red'); await robot.place('bin_left'); world.inside('parcel_red', 'bin_left')\"}.",
  input: z.strictObject({
    code: programText,
    params: programParams,
    timeoutMs: z.number().min(1).optional().describe("By the wall clock. Default 10000."),
    ...address,
  }),
  output: z.object({
    value: z.unknown(),
    logs: z.array(z.string()),
    metrics: z.record(z.string(), z.number()).optional(),
  }),
  effect: "changes",
  needs: EVALUATE,
  handler({ code, params, timeoutMs, ...where }, services, call) {
    const { limits } = services;
    checkProgramSize(Buffer.byteLength(code), limits);
    const maxSeconds = timeoutMs === undefined ? limits.programCpuSeconds : timeoutMs / 1000;
    if (timeoutMs !== undefined && maxSeconds > limits.evaluateSeconds)
      throw overLimit(
        "evaluateSeconds",
        limits.evaluateSeconds,
        `timeoutMs asks for ${maxSeconds} s`,
        "Use sim_trials for long runs",
      );
    // V8's helper threads can make CPU time run ahead of the clock. Allow for that, so that the timeout ends a run
    // first.
    const maxCpuSeconds = Math.min(2 * maxSeconds + 1, tightestLimit(call.grants, "maxCpuSeconds"));
    return evaluate(services, call, { code, params, maxSeconds, maxCpuSeconds }, where);
  },
});

const runCode = tool({
  name: "run_code",
  endpoints: ["api"],
  description: 'Runs TypeScript or JavaScript once, exactly as evaluate_code does. Example: {"code": "1 + 1"}.',
  input: evaluateCode.input.extend({ language: z.string().default("typescript") }),
  output: evaluateCode.output,
  effect: evaluateCode.effect,
  needs: evaluateCode.needs,
  handler({ language, ...input }, services, call) {
    if (!/^(typescript|javascript|ts|js)$/i.test(language.trim()))
      throw new ArmatureError(
        "invalid_argument",
        `This host does not run ${quoted(language)}. Write it in TypeScript or JavaScript.`,
      );
    return evaluateCode.handler(input, services, call);
  },
});

export const codeTools = [evaluateCode, runCode];
