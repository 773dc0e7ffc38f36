import { createReadStream } from "node:fs";
import { McapStreamReader, type TypedMcapRecord } from "@mcap/core";
import { z } from "zod";
import { ArmatureError, messageOf, quoted, systemCodeOf } from "../../platform/errors.ts";
import { parseJson, validate } from "../../platform/parse.ts";
import { FORMAT, METADATA, type RecordingInfo } from "../format.ts";
import { MalformedMessage } from "./messages.ts";

export interface Message {
  topic: string;
  stamp: bigint;
  data: Uint8Array;
}

const components = z.array(
  z.object({
    name: z.string(),
    robot: z.string(),
    joint: z.string(),
    scale: z.number(),
    offset: z.number(),
    range: z.tuple([z.number(), z.number()]).optional(),
  }),
);
const layout = z.object({ robotType: z.string(), state: components, action: components });
const MAX_HEADER_DEPTH = 6;

/** Validated, since MCAP has no checksum for metadata. */
const about = z.object({
  kind: z.enum(["sim", "real"]),
  subject: z.string(),
  engine: z.string(),
  startedAt: z.int().min(0),
  picturesPerSecond: z.number().min(0),
  camera: z.string().optional(),
  cameras: z.array(z.string()).optional(),
  layouts: z.object({ lerobot: layout, si: layout }).optional(),
});

export function parseRecordingInfo(metadata: Map<string, string>, file: string): RecordingInfo {
  const format = metadata.get("format") ?? "";
  const what = `The header of ${file}`;
  if (format === FORMAT) return validate(about, parseJson(metadata.get("about") ?? "", what, MAX_HEADER_DEPTH), what);
  throw new ArmatureError("invalid_argument", `${file} has format ${quoted(format)}. Use the Armature that made it.`);
}

/** Reads a recording from its start, without the index. So it also reads drafts, and files that were cut short. */
export class RecordingReader {
  readonly attachments = new Map<string, Uint8Array>();
  /** Known from the first message on. */
  about!: RecordingInfo;
  /** Why the rest could not be read. A file that simply ends has none. */
  damage?: string;
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
  }

  /** Gives `take` each message, until it returns false or finds one malformed. */
  async forEachMessage(take: (message: Message) => Promise<boolean>): Promise<void> {
    try {
      for await (const message of this.#messages()) if (!(await take(message))) return;
    } catch (error) {
      if (!(error instanceof MalformedMessage)) throw error;
      this.damage = error.message;
    }
  }

  async *#messages(): AsyncGenerator<Message> {
    const topics = new Map<number, string>();
    for await (const record of this.#records()) {
      if (record.type === "Metadata" && record.name === METADATA)
        this.about = parseRecordingInfo(record.metadata, this.#file);
      else if (record.type === "Attachment") this.attachments.set(record.name, record.data);
      else if (record.type === "Channel") topics.set(record.id, record.topic);
      else if (record.type === "Message" && !this.about) break;
      else if (record.type === "Message")
        yield { topic: topics.get(record.channelId) ?? "", stamp: record.logTime, data: record.data };
    }
    if (!this.about) throw new ArmatureError("invalid_argument", `${this.#file} is not one of Armature's recordings.`);
  }

  async *#records(): AsyncGenerator<TypedMcapRecord> {
    const reader = new McapStreamReader();
    try {
      for await (const bytes of createReadStream(this.#file)) {
        reader.append(bytes);
        for (let record = reader.nextRecord(); record; record = reader.nextRecord()) {
          // Skipping it would leave a gap in the run.
          if (record.type === "Unknown") throw new Error("a record is of no known kind");
          yield record;
        }
      }
    } catch (error) {
      if (systemCodeOf(error))
        throw new ArmatureError("not_found", `${this.#file} cannot be read: ${messageOf(error)}.`);
      this.damage = messageOf(error);
    }
  }
}
