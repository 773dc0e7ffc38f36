// What a message says. Its checksum shows that it is as it was written, and not that it makes sense.
import { z } from "zod";
import { ArmatureError, messageOf } from "../../core/errors.ts";
import type { Entry } from "../format.ts";

export class Malformed extends Error {}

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
export function interpret<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (error instanceof ArmatureError || error instanceof WebAssembly.RuntimeError || error instanceof Malformed)
      throw error;
    throw new Malformed(`a message is malformed: ${messageOf(error).slice(0, 200)}`);
  }
}

export function parsed<Value>({ data }: { data: Uint8Array }): Value {
  return interpret(() => JSON.parse(new TextDecoder().decode(data)));
}

export function entryOf(message: { data: Uint8Array }): Entry {
  const { data, error } = ENTRY.safeParse(parsed(message));
  if (error) throw new Malformed(`an entry of the tape has a bad ${error.issues[0].path[0]?.toString() ?? "form"}`);
  return data;
}
