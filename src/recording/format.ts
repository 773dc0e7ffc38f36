// What a recording holds. A run writes a draft: plain MCAP, with only what cannot be worked out later.
// Finishing it adds the joints, transforms, rendered pictures and the index.
import type { Units, VectorLayout } from "../robot/vector-layout.ts";
import type { Spring, WorldDefinition, WorldState } from "../sim/definition.ts";
import type { XmlNode } from "../sim/model/xml.ts";

export const FORMAT = "1";
export const METADATA = "armature";
export const DRAFT_SUFFIX = ".draft";
/** Added to the file's name while it is being finished. */
export const PARTIAL_SUFFIX = ".partial";
export const SAMPLE_RATE_HZ = 30;
export const PICTURE_RATE_HZ = 5;
export const PICTURE_SIZE = { width: 640, height: 480 };

/** The topics that are written during a run. */
const DRAFT_TOPICS = {
  world: "/armature/world",
  tape: "/armature/tape",
  ticks: "/armature/ticks",
  commands: "/commands",
  realPictures: "/camera/real",
} as const;

export const TOPICS = {
  ...DRAFT_TOPICS,
  joints: "/joints",
  transforms: "/tf",
  renderedPictures: "/camera/rendered",
} as const;

/** Stored as the file's metadata record. */
export interface RecordingInfo {
  kind: "sim" | "real";
  /** The world's name, or the unit's. */
  subject: string;
  engine: string;
  /** In Unix milliseconds. A message's time is this plus the recording's own time. */
  startedAt: number;
  picturesPerSecond: number;
  /** One of the world's cameras, or `real` for a unit's own. */
  camera?: string;
  /** The names of a unit's own cameras that are recorded. */
  cameras?: string[];
  /** How a real arm's joints become a dataset's vectors. */
  layouts?: Record<Units, VectorLayout>;
}

/** Of a unit's nth camera. */
export function pictureTopicOf({ cameras = [] }: RecordingInfo, nth: number): string {
  return nth ? `${TOPICS.realPictures}/${cameras[nth]}` : TOPICS.realPictures;
}

export function draftTopicsOf(about: RecordingInfo): string[] {
  const pictures = about.cameras?.map((_, nth) => pictureTopicOf(about, nth)) ?? [];
  return [...new Set([...Object.values(DRAFT_TOPICS), ...pictures])];
}

/** A real arm at one tick of its control loop, in radians. It holds until the next, which is written when it differs. */
export interface Tick {
  joints: Record<string, number>;
  /** As they were sent. A joint that is limp, or cannot be reached, has none. */
  goals: Record<string, number>;
}

/** A draft's progress. It moves with its world from one process to another. */
export interface DraftState {
  path: string;
  about: RecordingInfo;
  /** The most that the finished file may take, in bytes. The draft may take half. */
  allowance: number;
  written: number;
  /** The recording's own time, in seconds. For a world it is simulated time, which goes on across a reset. */
  time: number;
  /** The time of the last message, in nanoseconds. */
  stamp: bigint;
  /** The names of the attachments written so far. */
  files: string[];
  /** Why no more can be written. */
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
  /** `controls` has a row for each change: the number of the step that it precedes, and then every control. */
  | { kind: "steps"; count: number; controls: Doubles; check: string; qpos?: Doubles }
  /** State that a command set directly, between two steps. */
  | { kind: "edit"; qpos: Doubles; qvel: Doubles; act: Doubles; forces: Doubles; spring?: Spring }
  | { kind: "reset"; state?: WorldState; qpos: Doubles }
  /** A real unit's joints. `state` is its twin's estimate of the scene, when that has changed. */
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

/** In the form that Foxglove's schemas use. */
export function timestampOf(stamp: bigint): { sec: number; nsec: number } {
  return { sec: Number(stamp / 1_000_000_000n), nsec: Number(stamp % 1_000_000_000n) };
}

export function imageOf(camera: string, jpeg: Uint8Array): object {
  return { frame_id: camera, format: "jpeg", data: Buffer.from(jpeg).toString("base64") };
}
