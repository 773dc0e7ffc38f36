import { z } from "zod";
import { identifier } from "../platform/schemas.ts";

/** Any slower, and the arm would take the gap between two actions for silence, and brake. */
const MIN_FPS = 5;
const MAX_CAMERAS = 16;
const side = z.int().min(16);

/** How to run a policy. The defaults are those of `armature export`, so that it sees what it was trained on. */
export const policyArguments = z.strictObject({
  name: z
    .string("give the name of a policy that the owner has added. Only the owner can give a server's address")
    .pipe(identifier)
    .describe("As in your grant on policy:NAME."),
  prompt: z.string().max(10_000).optional().describe("The task, in words."),
  fps: z.number().min(MIN_FPS).max(1000).default(30).describe("Actions a second."),
  cameras: z.array(z.string()).max(MAX_CAMERAS).optional().describe("Default: all."),
  width: side.default(640),
  height: side.default(480),
  seconds: z.number().positive().optional().describe("How long it runs. Default 30."),
  horizon: z.int().min(1).optional().describe("How many actions of each answer to play. Default: all."),
  units: z.enum(["lerobot", "si"]).default("lerobot").describe("As in its dataset."),
});

export type PolicyArguments = z.infer<typeof policyArguments>;

export const DEFAULT_POLICY_SECONDS = 30;
