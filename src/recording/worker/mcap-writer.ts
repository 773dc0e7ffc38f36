import type { FileHandle } from "node:fs/promises";
import schemas from "@foxglove/schemas/jsonschema.js";
import { McapWriter } from "@mcap/core";
import { FORMAT, METADATA, type RecordingInfo, TOPICS } from "../format.ts";

/** Kept small: a viewer reads a whole chunk to show one frame, and a file that is cut short loses its last chunk. */
const CHUNK_BYTES = 2 ** 18;
/** A message's own record and its line in the index. */
const MESSAGE_OVERHEAD_BYTES = 64;

const SCHEMAS: Record<string, { title: string; type: string }> = {
  [TOPICS.world]: { title: "armature.World", type: "object" },
  [TOPICS.tape]: { title: "armature.Tape", type: "object" },
  [TOPICS.ticks]: { title: "armature.Tick", type: "object" },
  [TOPICS.commands]: schemas.Log,
  [TOPICS.joints]: schemas.JointStates,
  [TOPICS.transforms]: schemas.FrameTransforms,
  [TOPICS.realPictures]: schemas.CompressedImage,
  [TOPICS.renderedPictures]: schemas.CompressedImage,
};

export function storedBytesOf(data: Uint8Array): number {
  return data.length + MESSAGE_OVERHEAD_BYTES;
}

/** Writes an indexed MCAP file. */
export class RecordingWriter {
  bytes = 0;
  readonly #writer: McapWriter;
  readonly #channels = new Map<string, number>();
  readonly #attached = new Set<string>();

  constructor(file: FileHandle) {
    const write = (bytes: Uint8Array): Promise<void> => {
      this.bytes += bytes.length;
      return file.appendFile(bytes);
    };
    this.#writer = new McapWriter({ writable: { write, position: () => BigInt(this.bytes) }, chunkSize: CHUNK_BYTES });
  }

  async start(about: RecordingInfo): Promise<void> {
    await this.#writer.start({ profile: "", library: about.engine });
    const metadata = new Map(Object.entries({ format: FORMAT, about: JSON.stringify(about) }));
    await this.#writer.addMetadata({ name: METADATA, metadata });
  }

  async attach(attachments: Map<string, Uint8Array>, logTime: bigint): Promise<void> {
    for (const [name, data] of attachments) {
      if (this.#attached.has(name)) continue;
      this.#attached.add(name);
      await this.#writer.addAttachment({ name, data, logTime, createTime: 0n, mediaType: "application/octet-stream" });
    }
  }

  async add(topic: string, logTime: bigint, data: Uint8Array): Promise<void> {
    const channelId = this.#channels.get(topic) ?? (await this.#open(topic));
    await this.#writer.addMessage({ channelId, sequence: 0, logTime, publishTime: logTime, data });
  }

  end(): Promise<void> {
    return this.#writer.end();
  }

  async #open(topic: string): Promise<number> {
    const schema = SCHEMAS[topic.startsWith(TOPICS.realPictures) ? TOPICS.realPictures : topic];
    const data = Buffer.from(JSON.stringify(schema));
    const schemaId = await this.#writer.registerSchema({ name: schema.title, encoding: "jsonschema", data });
    const id = await this.#writer.registerChannel({ topic, schemaId, messageEncoding: "json", metadata: new Map() });
    this.#channels.set(topic, id);
    return id;
  }
}
