import { z } from "zod";
import { OVER_LIMIT } from "../../platform/schemas.ts";
import { oneLine } from "./addresses.ts";

/** Bounds a sent mail, and what is kept of a received one. */
export const MAX_TEXT_CHARS = 20_000;

export const mailText = z.string().max(MAX_TEXT_CHARS, OVER_LIMIT).regex(/\S/, "a mail needs some text");

const stepSchema = z.strictObject({
  subject: z.string().max(200, OVER_LIMIT).optional().describe("Without one, a later step follows up in the thread."),
  text: mailText.describe("Plain text, sent as it is."),
  delayHours: z.number().min(0).max(8760).optional().describe("After the mail before it. Only step 1 may omit it."),
});

export const stepsSchema = z
  .array(stepSchema)
  .min(1)
  .max(20, OVER_LIMIT)
  .refine(([first]) => !first || oneLine(first.subject ?? ""), "the first step needs a subject")
  .refine(
    (steps) => steps.slice(1).every(({ delayHours }) => delayHours !== undefined),
    "each step after the first needs delayHours",
  );

export const RESULTS = ["won", "lost", "noAnswer", "cancelled", "optedOut"] as const;

export const summarySchema = z.object({
  conversationId: z.string(),
  app: z.string(),
  address: z.string(),
  state: z.enum(["active", "unknown", "paused", "finished", "closed", "optedOut", "bounced"]),
  steps: z.number(),
  nextStep: z.number().nullable(),
  dueAt: z.string().nullable(),
  result: z.string().nullable(),
  note: z.string().nullable(),
});

export const mailSchema = z.object({
  kind: z.enum(["step", "answer", "reply", "optOut", "bounce", "automatic"]),
  step: z.number().nullable(),
  at: z.string(),
  sender: z.string().nullable(),
  subject: z.string().nullable(),
  text: z.string().nullable().describe("Null for mail outside the thread, which only the owner may read."),
  outcome: z.enum(["sent", "failed", "unknown"]).nullable(),
  problem: z.string().nullable(),
});

export const sentSchema = z.object({
  outcome: z.enum(["sent", "failed", "unknown"]),
  problem: z.string().nullable(),
  repeated: z.boolean().describe("True if an earlier call made this attempt, and this one sent nothing."),
});

export const appSchema = z.object({
  app: z.string(),
  address: z.string(),
  sentToday: z.number().describe("In the last 24 hours."),
  maySend: z.array(z.object({ maxDailyMessages: z.number().optional(), recipients: z.array(z.string()).optional() })),
});

export const inboxProblem = z.string().optional();

export const dueSchema = z.object({
  due: z.array(
    z.object({
      conversationId: z.string(),
      address: z.string(),
      step: z.number(),
      subject: z.string().nullable(),
      dueAt: z.string(),
    }),
  ),
  total: z.number(),
  waiting: z.array(summarySchema),
  inboxProblem,
});

const counts = z.record(z.string(), z.number());

export const totalsSchema = z.object({ states: counts, results: counts });

export type App = z.infer<typeof appSchema>;
export type Due = z.infer<typeof dueSchema>;
export type Totals = z.infer<typeof totalsSchema>;
export type Step = z.infer<typeof stepSchema>;
export type Summary = z.infer<typeof summarySchema>;
export type Mail = z.infer<typeof mailSchema>;
export type Sent = z.infer<typeof sentSchema>;
