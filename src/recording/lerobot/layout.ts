// LeRobot's dataset format, v3.0, as `lerobot.datasets` reads it.
import { invalid, quoted } from "../../platform/errors.ts";
import { imageKey, type VectorLayout } from "../../robot/vector-layout.ts";

export const VERSION = "v3.0";
export const FILES_PER_CHUNK = 1000;
const COUNTERS = ["frame_index", "episode_index", "index", "task_index"];

export const PATHS = {
  info: "meta/info.json",
  stats: "meta/stats.json",
  tasks: "meta/tasks.parquet",
  episodes: "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
  data: "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
  video: "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
  /** Armature's own: where each episode came from. LeRobot ignores it. */
  provenance: "meta/armature.json",
};

export interface Feature {
  dtype: "float32" | "int64" | "image" | "video";
  shape: number[];
  names: string[] | null;
  info?: object;
}

export interface DatasetCamera {
  name: string;
  width: number;
  height: number;
}

/** What every episode of a dataset has in common. */
export interface DatasetFormat {
  fps: number;
  layout: VectorLayout;
  cameras: DatasetCamera[];
  /** Keep each picture as a JPEG beside its joints, and not as video. That is larger, but needs no ffmpeg. */
  images?: boolean;
}

export interface FileIndex {
  chunk_index: number;
  file_index: number;
}

/** Where the nth file of its kind goes. Each episode has data and video files of its own. */
export function fileIndexOf(nth: number): FileIndex {
  return { chunk_index: Math.floor(nth / FILES_PER_CHUNK), file_index: nth % FILES_PER_CHUNK };
}

/** Fills in a path that is written as a Python format string. */
export function pathOf(template: string, fields: FileIndex & { video_key?: string }): string {
  return template.replace(/\{(chunk_index|file_index|video_key)(?::0(\d)d)?\}/g, (_, name: keyof FileIndex, digits) =>
    String(fields[name]).padStart(Number(digits ?? 0), "0"),
  );
}

export function isPicture({ dtype }: Feature): boolean {
  return dtype === "image" || dtype === "video";
}

/** yuv420p halves the colour's resolution, so it needs even sides. */
export function pixelFormatOf({ width, height }: DatasetCamera): string {
  return width % 2 || height % 2 ? "yuv444p" : "yuv420p";
}

export function featuresOf({ fps, layout, cameras, images }: DatasetFormat): Record<string, Feature> {
  const vector = (parts: { name: string }[]): Feature => {
    if (!parts.length) throw invalid("There is no robot with joints and actuators to learn from.");
    return { dtype: "float32", shape: [parts.length], names: parts.map(({ name }) => name) };
  };
  const picture = (camera: DatasetCamera): Feature => {
    const { name, width, height } = camera;
    const twin = cameras.find((other) => other !== camera && imageKey(other.name) === imageKey(name));
    if (twin) throw invalid(`The cameras ${quoted(name)} and ${quoted(twin.name)} would share a name. Rename one.`);
    const shape = { shape: [height, width, 3], names: ["height", "width", "channels"] };
    if (images) return { dtype: "image", ...shape };
    const video = { height, width, codec: "h264", pix_fmt: pixelFormatOf(camera), fps, channels: 3 };
    const details = Object.fromEntries(Object.entries(video).map(([key, value]) => [`video.${key}`, value]));
    return { dtype: "video", ...shape, info: { ...details, has_audio: false, is_depth_map: false } };
  };
  return {
    "observation.state": vector(layout.state),
    ...Object.fromEntries(cameras.map((camera) => [imageKey(camera.name), picture(camera)])),
    action: vector(layout.action),
    timestamp: { dtype: "float32", shape: [1], names: null },
    ...Object.fromEntries(COUNTERS.map((name) => [name, { dtype: "int64", shape: [1], names: null }])),
  };
}
