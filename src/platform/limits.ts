import { z } from "zod";
import { ArmatureError } from "./errors.ts";

export const MIB = 2 ** 20;
const count = z.int().positive();

/** The limits that the owner may change, under `limits` in the home's config.json. */
export const limitsSchema = z.strictObject({
  requestBytes: count.default(16 * MIB),
  jsonDepth: count.max(1000).default(64),
  pictureSide: count.max(8192).default(4096),
  pictureMemoryBytes: count.default(512 * MIB),
  modelBytes: count.default(512 * MIB),
  shapesPerWorld: count.default(20_000),
  worldsPerPrincipal: count.default(32),
  savedWorldsPerPrincipal: count.default(1000),
  callsPerPrincipal: count.default(256),
  callsPerSecond: count.default(1000),
  threadSteps: count.default(100),
  agentsPerPrincipal: count.default(8),
  driveBytes: count.default(256 * MIB),
  socketsPerPrincipal: count.default(64),
  agentchatSocketsPerPrincipal: count.default(1024),
  agentchatChannelsPerPrincipal: count.default(1000),
  agentchatInboxBytes: count.default(64 * MIB),
  trajectorySeconds: count.default(600),
  programBytes: count.default(MIB),
  programMemoryBytes: count.min(16 * MIB).default(128 * MIB),
  programOutputBytes: count.default(MIB),
  programCpuSeconds: z.number().positive().max(1e6).default(10),
  evaluateSeconds: z.number().positive().max(1e6).default(300),
  /** Default: one a core, and at least 10. */
  sandboxes: count.optional(),
  trialsPerCall: count.default(100_000),
  trialSimSeconds: count.default(3600),
  trialPictures: count.default(10_000),
  trialRunsPerPrincipal: count.default(8),
  policyAnswerSeconds: z.number().positive().max(1e6).default(60),
  policyAnswerBytes: count.default(MIB),
  rehearsalSeconds: count.default(120),
  gcodeBytes: count.default(256 * MIB),
  fileBytes: count.default(4 * MIB),
  searchCacheBytes: count.default(256 * MIB),
  chatMessageBytes: count.default(2 * MIB),
  roomNamesPerPrincipal: count.default(1000),
  contactsPerPrincipal: count.default(10_000),
  mailSeconds: z.number().positive().max(600).default(30),
  recordingBytes: count.min(MIB).default(512 * MIB),
  recordingBytesPerPrincipal: count.default(4096 * MIB),
  recordingsPerPrincipal: count.default(1000),
  /** Default: half of the machine's memory. */
  workerBytes: count.optional(),
  workerSilenceSeconds: z.number().positive().default(120),
  reconnectSeconds: z.number().positive().max(1e6).default(60),
  cameraIdleSeconds: z.number().positive().max(1e6).default(20),
  idleSeconds: z.number().positive().max(1e6).default(600),
});

export type Limits = z.infer<typeof limitsSchema>;

export const DEFAULT_LIMITS: Limits = limitsSchema.parse({});

export function overLimit(name: keyof Limits, value: number, problem: string, advice: string): ArmatureError {
  return new ArmatureError(
    "limit",
    `${problem}; the limit is ${value}. ${advice}, or ask the owner to raise limits.${name} in the home's config.json.`,
    { limit: name },
  );
}
