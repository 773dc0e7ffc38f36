// Reads the frame at a given time from a finished recording, through its index.
import { type FileHandle, open } from "node:fs/promises";
import { McapIndexedReader, type McapTypes } from "@mcap/core";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { type ViewerFrame, type ViewerScene, viewerSceneOf } from "../../sim/worker/viewer-feed.ts";
import { METADATA, type RecordingInfo, secondsOf, stampOf, TOPICS } from "../format.ts";
import { unpackWorld } from "../packed-world.ts";
import { parseRecordingInfo } from "./mcap-reader.ts";
import { parseMessage } from "./messages.ts";
import { TOOL_SUFFIX } from "./playback.ts";

/** Callers get rounded times, and messages of one instant are written nanoseconds apart. */
const TIME_TOLERANCE_S = 1e-4;

export interface RecordedFrame {
  time: number;
  /** Names the ViewerScene at this time. Absent for a unit with no twin. */
  scene?: string;
  viewerFrame: ViewerFrame;
  joints: Record<string, number>;
  /** The latest commands up to this time. */
  commands: { time: number; name: string; text: string; warning?: boolean }[];
  jpeg?: Uint8Array;
}

interface Transform {
  child_frame_id: string;
  translation: Record<"x" | "y" | "z", number>;
  rotation: Record<"w" | "x" | "y" | "z", number>;
}

interface OpenRecording {
  reader: McapIndexedReader;
  about: RecordingInfo;
  /** The times at which a new world starts. */
  scenes: bigint[];
}

/** A viewer reads one file many times a second. But a deleted file keeps its disk space while it is open. */
const KEEP_OPEN_MS = 2000;

let last: { file: string; handle: FileHandle; opened: Promise<OpenRecording> } | undefined;
let closer: NodeJS.Timeout | undefined;

async function indexOf(file: string, handle: FileHandle): Promise<OpenRecording> {
  const read = async (offset: bigint, size: bigint): Promise<Uint8Array> =>
    (await handle.read(Buffer.alloc(Number(size)), 0, Number(size), Number(offset))).buffer;
  const size = async (): Promise<bigint> => (await handle.stat({ bigint: true })).size;
  const reader = await McapIndexedReader.Initialize({ readable: { read, size } });
  const { value } = await reader.readMetadata({ name: METADATA }).next();
  const scenes: bigint[] = [];
  for await (const { logTime } of reader.readMessages({ topics: [TOPICS.world] })) scenes.push(logTime);
  return { reader, scenes, about: parseRecordingInfo(value?.metadata ?? new Map(), file) };
}

async function closeLast(): Promise<void> {
  const handle = last?.handle;
  last = undefined;
  await handle?.close();
}

/** Keeps the last file open. That is safe because a recording worker serves one call at a time. */
async function withRecording<Result>(file: string, work: (opened: OpenRecording) => Promise<Result>): Promise<Result> {
  clearTimeout(closer);
  if (last?.file !== file) {
    await closeLast();
    const handle = await open(file).catch(() => {
      throw new ArmatureError("not_found", "The recording's file is no longer in the home.");
    });
    last = { file, handle, opened: indexOf(file, handle) };
  }
  try {
    return await work(await last.opened);
  } catch (error) {
    await closeLast();
    if (error instanceof ArmatureError || error instanceof WebAssembly.RuntimeError) throw error;
    throw new ArmatureError(
      "wrong_state",
      `The recording's file is damaged (${messageOf(error).slice(0, 200)}). The owner can save what comes before with \`armature recordings recover\`.`,
    );
  } finally {
    closer = setTimeout(closeLast, KEEP_OPEN_MS).unref();
  }
}

/** The newest first. */
async function latest(
  reader: McapIndexedReader,
  topics: string[],
  endTime: bigint,
  count = 1,
): Promise<McapTypes.Message[]> {
  const found: McapTypes.Message[] = [];
  for await (const message of reader.readMessages({ topics, endTime, reverse: true }))
    if (found.push(message) === count) break;
  return found;
}

export function frame({ file, at, commands }: { file: string; at: number; commands: number }): Promise<RecordedFrame> {
  return withRecording(file, (opened) => frameOf(opened, at, commands));
}

async function frameOf({ reader, about, scenes }: OpenRecording, at: number, commands: number): Promise<RecordedFrame> {
  const time = Math.min(at, secondsOf(about, reader.statistics?.messageEndTime ?? 0n));
  const until = stampOf(about, time + TIME_TOLERANCE_S);
  /** A unit's first sample and picture come a moment after the start. */
  const then = async <Value>(...topics: string[]): Promise<Partial<Value>> => {
    const message = (await latest(reader, topics, until))[0] ?? (await reader.readMessages({ topics }).next()).value;
    return message ? parseMessage(message) : {};
  };
  const { joints = [] } = await then<{ joints: { name: string; position: number }[] }>(TOPICS.joints);
  const { transforms = [] } = await then<{ transforms: Transform[] }>(TOPICS.transforms);
  const { data } = await then<{ data: string }>(TOPICS.realPictures, TOPICS.renderedPictures);
  const viewerFrame: ViewerFrame = { time, poses: [], tools: [] };
  for (const { child_frame_id: id, translation, rotation } of transforms) {
    const position: Vec3 = [translation.x, translation.y, translation.z];
    if (id.endsWith(TOOL_SUFFIX)) viewerFrame.tools.push({ robotId: id.slice(0, -TOOL_SUFFIX.length), position });
    else viewerFrame.poses.push(...position, rotation.w, rotation.x, rotation.y, rotation.z);
  }
  return {
    time,
    scene: (scenes.findLast((stamp) => stamp <= until) ?? scenes[0])?.toString(),
    viewerFrame,
    joints: Object.fromEntries(joints.map(({ name, position }) => [name, +position.toFixed(6)])),
    commands: (await latest(reader, [TOPICS.commands], until, commands)).reverse().map((record) => {
      const { name, message, level } = parseMessage<{ name: string; message: string; level: number }>(record);
      return { time: secondsOf(about, record.logTime), name, text: message, warning: level > 2 || undefined };
    }),
    jpeg: data === undefined ? undefined : Buffer.from(data, "base64"),
  };
}

export function viewerScene({ file, scene }: { file: string; scene: string }): Promise<ViewerScene> {
  return withRecording(file, (opened) => readScene(opened, scene));
}

async function readScene({ reader }: OpenRecording, scene: string): Promise<ViewerScene> {
  const [packed] = await latest(reader, [TOPICS.world], BigInt(scene));
  if (!packed) throw new ArmatureError("not_found", "The recording has no such scene.");
  const attachments = new Map<string, Uint8Array>();
  for await (const { name, data } of reader.readAttachments()) attachments.set(name, data);
  const world = unpackWorld(parseMessage(packed), attachments);
  return viewerSceneOf(world).finally(() => world.dispose());
}
