import { z } from "zod";
import type { ClientMemory } from "../../../platform/access/tool.ts";
import { validate } from "../../../platform/parse.ts";

export const EVERYONE = "all";
/** The sender of units' events, and their room. */
export const HOST_NAME = "armature";
export const EVENTS_ROOM = "unit-events";

/** Control characters, bidirectional overrides, and lone surrogates, which SQLite would replace. */
const UNSAFE_CHARACTERS = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/u;

/** Short enough to be a folder's name, at three bytes a character. */
export const anyName = z
  .string()
  .max(64)
  .refine(
    (name) => !UNSAFE_CHARACTERS.test(name) && name === name.trim(),
    "use no control characters, and no space at either end",
  );

export const agentName = anyName
  .min(1)
  .refine((name) => ![EVERYONE, HOST_NAME].includes(name.toLowerCase()), "this name is reserved, so choose another");

export const priority = z.enum(["urgent", "normal", "low"]);

export const message = z.object({
  id: z.number(),
  from_agent: z.string(),
  to_agent: z.string(),
  content: z.string(),
  priority,
  expects_reply: z.boolean(),
  timestamp: z.string(),
  event: z.object({ unit: z.string(), type: z.string() }).optional(),
});

export const agent = z.object({ name: z.string(), role: z.string(), last_seen: z.string() });

export type Message = z.infer<typeof message>;
export type Agent = z.infer<typeof agent>;

export function roomOf(given: string | undefined, memory: ClientMemory): string {
  return given || validate(anyName, memory.room || "default", "AGENT_CHAT_ROOM");
}
