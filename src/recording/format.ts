// What a recording holds. A run writes a draft: plain MCAP, with only what cannot be worked out later.
// Finishing it adds the joints, transforms, rendered pictures and the index.
import type { Spring, WorldDefinition, WorldState } from "../sim/definition.ts";
import type { XmlNode } from "../sim/model/xml.ts";

export const FORMAT = "1";
export const METADATA = "armature";
export const DRAFT_SUFFIX = ".draft";
/** Of the file while it is being finished. */
export const PARTIAL_SUFFIX = ".partial";
export const SAMPLE_RATE_HZ = 30;
export const PICTURE_RATE_HZ = 5;
export const PICTURE_SIZE = { width: 640, height: 480 };

/** Those that a run writes. */
export const DRAFT_TOPICS = {
  world: "/armature/world",
  tape: "/armature/tape",
  commands: "/commands",
  realPictures: "/camera/real",
} as const;

export const TOPICS = {
  ...DRAFT_TOPICS,
  joints: "/joints",
  transforms: "/tf",
  renderedPictures: "/camera/rendered",
} as const;

/** It is the file's metadata record. */
export interface RecordingInfo {
  kind: "sim" | "real";
  /** The world's name, or the unit's. */
  subject: string;
  engine: string;
  /** In Unix milliseconds. A message's time is this and the recording's own time. */
  startedAt: number;
  picturesPerSecond: number;
  /** One of the world's, or `real` for a unit's own. */
  camera?: string;
}

/** Where a draft has got to. It passes from process to process, as its world does. */
export interface DraftState {
  path: string;
  about: RecordingInfo;
  /** The most that the finished file may take, in bytes. The draft may take half. */
  allowance: number;
  written: number;
  /** In seconds: simulated ones for a world, which go on across a reset. */
  time: number;
  /** Of the last message, in nanoseconds. */
  stamp: bigint;
  /** The attachments that it has. */
  files: string[];
  /** Why it takes no more. */
  problem?: string;
}

export function newDraftState(path: string, about: RecordingInfo, allowance: number): DraftState {
  return { path, about, allowance, written: 0, time: 0, stamp: 0n, files: [] };
}

/** A world with its files read. Each asset is the name of an attachment. */
export interface PackedWorld {
  definition: WorldDefinition;
  seed?: number;
  state?: WorldState;
  root: XmlNode;
  documents: [string, XmlNode][];
  assets: [string, string][];
  sources: [string, string][];
  digests: [string, string][];
}

/** Little-endian doubles, in base64. */
type Doubles = string;

export type TapeEntry =
  /** `controls` has a row for each change: the step that it comes before, and then every control. */
  | { kind: "steps"; count: number; controls: Doubles; check: string; qpos?: Doubles }
  /** What a command set at once. */
  | { kind: "edit"; qpos: Doubles; qvel: Doubles; act: Doubles; forces: Doubles; spring?: Spring }
  | { kind: "reset"; state?: WorldState; qpos: Doubles }
  /** A real unit's. `state` is its twin's belief, when that has changed. */
  | { kind: "measured"; joints: Record<string, number | null>; state?: WorldState }
  | { kind: "end"; digest?: string };

export function packDoubles(values: ArrayLike<number>): Doubles {
  return Buffer.from(Float64Array.from(values).buffer).toString("base64");
}

export function unpackDoubles(text: Doubles): Float64Array {
  return new Float64Array(Uint8Array.from(Buffer.from(text, "base64")).buffer);
}

export function stampOf({ startedAt }: RecordingInfo, seconds: number): bigint {
  return BigInt(startedAt) * 1_000_000n + BigInt(Math.round(seconds * 1e9));
}

export function secondsOf(about: RecordingInfo, stamp: bigint): number {
  return Math.round(Number(stamp - stampOf(about, 0)) / 1e5) / 1e4;
}

/** As Foxglove's schemas have it. */
export function timestampOf(stamp: bigint): { sec: number; nsec: number } {
  return { sec: Number(stamp / 1_000_000_000n), nsec: Number(stamp % 1_000_000_000n) };
}

export function imageOf(camera: string, jpeg: Uint8Array): object {
  return { frame_id: camera, format: "jpeg", data: Buffer.from(jpeg).toString("base64") };
}
