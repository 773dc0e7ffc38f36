import { readFileSync, writeFileSync } from "node:fs";
import { McapIndexedReader, McapWriter, TempBuffer } from "@mcap/core";
import { until } from "../support/host.ts";

/** Reads a file with the indexed reader, and verifies every checksum. */
export async function readMcap(file) {
  const reader = await McapIndexedReader.Initialize({ readable: new TempBuffer(readFileSync(file)) });
  const [topics, schemas] = [{}, {}];
  for await (const { channelId, data } of reader.readMessages({ validateCrcs: true })) {
    const { topic, schemaId } = reader.channelsById.get(channelId);
    schemas[topic] = reader.schemasById.get(schemaId);
    topics[topic] ??= [];
    topics[topic].push(JSON.parse(Buffer.from(data)));
  }
  const joints = topics["/joints"].map((state) => Object.fromEntries(state.joints.map((j) => [j.name, j.position])));
  return { reader, topics, schemas, joints, commands: (topics["/commands"] ?? []).map(({ name }) => name) };
}

/** Writes a valid copy, with each message's and metadata value's text passed through `change`. */
export async function rewrite(file, copy, change) {
  const { reader } = await readMcap(file);
  const writable = new TempBuffer();
  const writer = new McapWriter({ writable });
  await writer.start(reader.header);
  for await (const { name, metadata } of reader.readMetadata())
    await writer.addMetadata({ name, metadata: new Map([...metadata].map(([key, text]) => [key, change(text)])) });
  for await (const attachment of reader.readAttachments()) await writer.addAttachment(attachment);
  const ids = new Map();
  for (const [id, channel] of reader.channelsById)
    ids.set(id, await writer.registerChannel({ ...channel, schemaId: 0 }));
  for await (const message of reader.readMessages()) {
    const data = Buffer.from(change(Buffer.from(message.data).toString()));
    await writer.addMessage({ ...message, channelId: ids.get(message.channelId), data });
  }
  await writer.end();
  writeFileSync(copy, writable.get());
  return copy;
}

export async function replayed(site, file) {
  const { status, stdout, stderr } = await site.cli(["replay", file, "--json"]);
  return { status, stderr, ...(stdout && JSON.parse(stdout)) };
}

export function whenEnded(agent, id) {
  return until(async () => {
    const { recordings } = await agent.call("list_recordings");
    return recordings.find(({ recordingId, status }) => recordingId === id && ["done", "failed"].includes(status));
  }, "the recording to end");
}
