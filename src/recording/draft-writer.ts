import { createWriteStream, type WriteStream } from "node:fs";
import { finished } from "node:stream/promises";
import { crc32 } from "node:zlib";
import { McapRecordBuilder } from "@mcap/core";
import { PRIVATE_FILE } from "../platform/file-modes.ts";
import {
  type DraftState,
  draftTopicsOf,
  FORMAT,
  METADATA,
  stampOf,
  type TapeEntry,
  TOPICS,
  timestampOf,
} from "./format.ts";

const FLUSH_DELAY_MS = 50;
const MAX_COMMAND_CHARS = 2000;
const LOG_LEVEL = { info: 2, warning: 3 };

/** Appends to a draft, and never waits for the disk. Whatever part of it reaches the disk can be read. */
export class DraftWriter {
  readonly state: DraftState;
  readonly #file: WriteStream;
  readonly #topics: string[];
  readonly #records = new McapRecordBuilder();
  /** Each flush writes these records as one chunk, whose checksum tells a reader where damage starts. */
  readonly #chunk = new McapRecordBuilder();
  #chunkStart?: bigint;
  #timer?: NodeJS.Timeout;

  constructor(state: DraftState) {
    this.state = state;
    this.#topics = draftTopicsOf(state.about);
    this.#file = createWriteStream(state.path, { flags: state.written ? "a" : "w", mode: PRIVATE_FILE });
    this.#file.on("error", ({ message }) => {
      state.problem ??= `It could not be written (${message}).`;
    });
    if (state.written) return;
    const records = this.#records;
    records.writeMagic();
    records.writeHeader({ profile: "", library: state.about.engine });
    const metadata = new Map(Object.entries({ format: FORMAT, about: JSON.stringify(state.about) }));
    records.writeMetadata({ name: METADATA, metadata });
    for (const [id, topic] of this.#topics.entries())
      this.#chunk.writeChannel({ id, schemaId: 0, topic, messageEncoding: "json", metadata: new Map() });
    this.#flush();
  }

  add(entry: TapeEntry): void {
    this.write(TOPICS.tape, entry);
  }

  log(name: string, details: unknown, level: keyof typeof LOG_LEVEL = "info"): void {
    const text = typeof details === "string" ? details : (JSON.stringify(details) ?? "");
    const message = text.length > MAX_COMMAND_CHARS ? `${text.slice(0, MAX_COMMAND_CHARS)}…` : text;
    this.write(TOPICS.commands, { level: LOG_LEVEL[level], name, message, file: "", line: 0 });
  }

  write(topic: string, message: object): void {
    const { state } = this;
    // Each message gets a later time than the last, so that readers keep their order while the clock is paused.
    const now = stampOf(state.about, state.time);
    const logTime = now > state.stamp ? now : state.stamp + 1n;
    const data = Buffer.from(JSON.stringify({ timestamp: timestampOf(logTime), ...message }));
    if (!this.#hasRoomFor(data.length)) return;
    state.stamp = logTime;
    this.#chunkStart ??= logTime;
    this.#chunk.writeMessage({
      channelId: this.#topics.indexOf(topic),
      sequence: 0,
      logTime,
      publishTime: logTime,
      data,
    });
  }

  attach(name: string, data: Uint8Array): void {
    const { files, stamp } = this.state;
    if (files.includes(name) || !this.#hasRoomFor(data.length)) return;
    files.push(name);
    const mediaType = "application/octet-stream";
    this.#records.writeAttachment({ name, mediaType, data, logTime: stamp, createTime: 0n });
  }

  /** Never rejects: any failure is in the state's `problem`. */
  async close(): Promise<DraftState> {
    this.#flush();
    await finished(this.#file.end()).catch(() => {});
    return this.state;
  }

  #hasRoomFor(bytes: number): boolean {
    const { state } = this;
    if (state.written + this.#records.length + this.#chunk.length + bytes > state.allowance / 2)
      state.problem ??= `It reached its size limit of ${state.allowance} bytes (limits.recordingBytes).`;
    this.#timer ??= setTimeout(() => this.#flush(), FLUSH_DELAY_MS);
    return !state.problem;
  }

  #endChunk(): void {
    const records = this.#chunk.buffer;
    this.#records.writeChunk({
      messageStartTime: this.#chunkStart ?? 0n,
      messageEndTime: this.state.stamp,
      uncompressedSize: BigInt(records.length),
      uncompressedCrc: crc32(records),
      compression: "",
      records,
    });
    this.#chunk.reset();
    this.#chunkStart = undefined;
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#chunk.length) this.#endChunk();
    if (!this.#records.length) return;
    this.state.written += this.#records.length;
    this.#file.write(this.#records.buffer.slice());
    this.#records.reset();
  }
}
