// What a message says. Its checksum shows that it is as it was written, and not that it makes sense.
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

/** For work that takes only a message's contents, which are then to blame for an error that has no other cause. */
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
    throw new MalformedMessage(`an entry of the tape has a bad ${error.issues[0].path[0]?.toString() ?? "form"}`);
  return data;
}
