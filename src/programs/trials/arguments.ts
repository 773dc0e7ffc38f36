import { z } from "zod";
import { programParams, programPath, programText } from "../../platform/project/program-source.ts";
import { worldName } from "../../sim/arguments.ts";
import { randomization } from "../../sim/definition.ts";

export const trialsArguments = z.strictObject({
  world: worldName,
  code: programText.optional(),
  path: programPath.optional(),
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
  only: z.int().min(0).optional().describe("Replays the trial with this index alone, and gives its logs."),
});

export type TrialsArguments = z.infer<typeof trialsArguments>;
