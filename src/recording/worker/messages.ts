// Parses a recording's messages. A good checksum shows only that a message is unchanged, not that it is valid.
import { z } from "zod";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import type { TapeEntry } from "../format.ts";

export class MalformedMessage extends Error {}

const doubles = z.string();
const ENTRY = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("steps"),
    count: z.int().min(0),
    controls: doubles,
    check: z.string(),
    qpos: doubles.optional(),
  }),
  z.looseObject({ kind: z.literal("edit"), qpos: doubles, qvel: doubles, act: doubles, forces: doubles }),
  z.looseObject({ kind: z.literal("reset"), qpos: doubles }),
  z.looseObject({ kind: z.literal("measured"), joints: z.record(z.string(), z.number().nullable()) }),
  z.object({ kind: z.literal("end"), digest: z.string().optional() }),
]);

/** Runs work whose only input is a message, and reports any unexpected error as a MalformedMessage. */
export function blamingMessage<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (
      error instanceof ArmatureError ||
      error instanceof WebAssembly.RuntimeError ||
      error instanceof MalformedMessage
    )
      throw error;
    throw new MalformedMessage(`a message is malformed: ${messageOf(error).slice(0, 200)}`);
  }
}

export function parseMessage<Value>({ data }: { data: Uint8Array }): Value {
  return blamingMessage(() => JSON.parse(new TextDecoder().decode(data)));
}

export function parseTapeEntry(message: { data: Uint8Array }): TapeEntry {
  const { data, error } = ENTRY.safeParse(parseMessage(message));
  if (error)
    throw new MalformedMessage(`an entry in /armature/tape has a bad ${error.issues[0].path[0]?.toString() ?? "form"}`);
  return data;
}
