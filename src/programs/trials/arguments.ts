import { z } from "zod";
import { invalid } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import { programParams, programPath, programText, readProgram } from "../../platform/project/program-source.ts";
import { DEFAULT_POLICY_SECONDS, policyArguments } from "../../robot/policy-arguments.ts";
import { worldName } from "../../sim/arguments.ts";
import { randomization } from "../../sim/definition.ts";
import { keyRenames, type PolicyServer, policyUrl } from "../policies/registry.ts";

const MAX_ROWS = 1000;

const trialPolicy = policyArguments.extend({
  successSeconds: z.number().min(0).optional().describe("Ends a trial early, once success has held for this long."),
});

export const trialsArguments = z.strictObject({
  world: worldName,
  code: programText.optional(),
  path: programPath.optional(),
  policy: trialPolicy.optional().describe("In place of code: a policy server that the owner has named."),
  trials: z.int().min(1).describe("How many, for each combination of sweep."),
  seed: z.int().default(0).describe("The same seed gives the same trials."),
  success: z
    .string()
    .optional()
    .describe("An expression over world, robot and params, judged at the end. Default: the program returns true."),
  randomize: randomization.optional().describe("Half-ranges, in place of the world's own."),
  params: programParams,
  sweep: z
    .record(z.string(), z.array(z.unknown()).min(1))
    .optional()
    .describe("Values to try for each param. Every combination gets the same starts."),
  maxSimSeconds: z.number().positive().default(300).describe("A trial that takes longer fails."),
  limitsOf: z.string().optional().describe("A real unit whose speed, joint and workspace limits apply."),
  rows: z.int().min(0).max(MAX_ROWS).default(20).describe("How many trials to list, with their drawn values."),
  only: z.int().min(0).optional().describe("Replays the trial with this index alone, and gives its logs."),
});

/** A file is run by the owner, who may give a policy's address in it. */
export const trialsFile = trialsArguments.extend({
  policy: trialPolicy
    .extend({ name: policyArguments.shape.name.optional(), url: policyUrl.optional(), rename: keyRenames.optional() })
    .refine(({ name, url }) => (name === undefined) !== (url === undefined), "give a name or a url, and not both")
    .refine(({ url, rename }) => url || !rename, "a named policy has the renames that it was added with")
    .optional(),
});

export type TrialsArguments = z.infer<typeof trialsFile>;

export interface TrialPolicy extends Omit<z.infer<typeof trialPolicy>, "name"> {
  server: PolicyServer;
  seconds: number;
}

/** What moves the robot in each trial. */
export type Controller = { code: string; policy?: undefined } | { code?: undefined; policy: TrialPolicy };

/** `find` gives a program's file or a policy's server, and throws if the caller may not use it. */
export function controllerOf(
  input: TrialsArguments,
  limits: Limits,
  find: { program(path: string): string; policy(name: string): PolicyServer },
): Controller {
  if (!input.policy) return { code: readProgram(input, limits, find.program) };
  const { code, path, success, maxSimSeconds } = input;
  const { name, url = "", rename, seconds = Math.min(DEFAULT_POLICY_SECONDS, maxSimSeconds), ...rest } = input.policy;
  if (code !== undefined || path !== undefined) throw invalid("Give a policy or a program, and not both.");
  if (seconds > maxSimSeconds)
    throw invalid(`policy.seconds is ${seconds}, and maxSimSeconds is only ${maxSimSeconds}. Raise maxSimSeconds.`);
  if (rest.successSeconds !== undefined && success === undefined)
    throw invalid("policy.successSeconds needs `success`, the expression that it watches.");
  const server = name === undefined ? { name: `at ${url}`, url, rename } : find.policy(name);
  return { policy: { ...rest, seconds, server } };
}
