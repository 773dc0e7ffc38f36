import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileWriter, ParquetWriter } from "hyparquet-writer";
import sharp from "sharp";
import { ArmatureError } from "../../platform/errors.ts";
import { type Component, imageKey, type Units, type VectorLayout } from "../../robot/vector-layout.ts";
import { pixelsOf } from "../../sim/world/camera.ts";
import { vectorsOf, type WorldVectors } from "../../sim/world/vector-layout.ts";
import type { World } from "../../sim/world/world.ts";
import { simulate } from "../worker/replay.ts";
import { columnsOf, episodeFileOf, type Feature, image, list, scalar, tableOf } from "./layout.ts";
import { type Stats, statsOf } from "./stats.ts";

const ROWS_PER_GROUP = 100;
/** About how many of an episode's pixels are sampled for its colour statistics. */
const PIXELS_SAMPLED = 100_000;
const COUNTERS = ["frame_index", "episode_index", "index", "task_index"];

export interface FrameOptions {
  fps: number;
  width: number;
  height: number;
  /** Default: all of the world's. */
  cameras?: string[];
  units: Units;
}

interface EpisodeJob extends FrameOptions {
  /** A trial's draft. */
  draft: string;
  folder: string;
  episode: number;
  /** The dataset's index of its first frame. */
  first: number;
  length: number;
}

export interface Episode {
  features: Record<string, Feature>;
  stats: Record<string, Stats>;
  robotType: string;
}

function featuresOf(
  { state, action }: VectorLayout,
  cameras: string[],
  { width, height }: FrameOptions,
): Episode["features"] {
  const vector = (parts: Component[]): Feature => {
    if (!parts.length)
      throw new ArmatureError("invalid_argument", "This world has no robot with joints and actuators to learn from.");
    return { dtype: "float32", shape: [parts.length], names: parts.map(({ name }) => name) };
  };
  const picture: Feature = { dtype: "image", shape: [height, width, 3], names: ["height", "width", "channels"] };
  return {
    "observation.state": vector(state),
    ...Object.fromEntries(cameras.map((camera) => [imageKey(camera), picture])),
    action: vector(action),
    timestamp: { dtype: "float32", shape: [1], names: null },
    ...Object.fromEntries(COUNTERS.map((name) => [name, { dtype: "int64", shape: [1], names: null }])),
  };
}

/** One episode's rows, from a world as it is simulated. */
class EpisodeWriter {
  readonly features: Episode["features"];
  readonly vectors: WorldVectors;
  readonly #job: EpisodeJob;
  readonly #cameras: string[];
  readonly #parquet: ParquetWriter;
  /** By feature, and then by dimension. */
  readonly #values: Record<string, number[][]> = {};
  #rows: Record<string, unknown>[] = [];
  /** The current frame, whose action is not final yet. */
  #open?: Record<string, unknown>;
  #frames = 0;

  constructor(world: World, job: EpisodeJob, path: string) {
    this.#job = job;
    this.#cameras = [...new Set(job.cameras ?? world.compiled.cameras.map(({ id }) => id))];
    this.vectors = vectorsOf(world, job.units);
    this.features = featuresOf(this.vectors.layout, this.#cameras, job);
    const columns = Object.entries(this.features).map(([name, { dtype, shape }]) => {
      if (dtype === "image") return image(name);
      return shape[0] === 1 ? scalar(name, dtype) : list(name, scalar("element", dtype));
    });
    const writer = fileWriter(path);
    this.#parquet = new ParquetWriter({ writer, schema: tableOf(columns), codec: "UNCOMPRESSED", statistics: false });
  }

  /** Frame n is the state at the step nearest to n / fps, and its action is the controls at the next frame's. */
  async addStep(world: World, step: number): Promise<void> {
    const { fps, length, episode, first } = this.#job;
    const valuesOf = (name: "state" | "action"): number[] => this.vectors[name](world);
    if (this.#open) this.#open.action = valuesOf("action");
    while (this.#frames < length && Math.round(this.#frames / fps / world.timestep) <= step) {
      await this.#closeFrame(ROWS_PER_GROUP);
      const frame = this.#frames++;
      this.#open = {
        "observation.state": valuesOf("state"),
        ...(await this.#pictures(world)),
        action: valuesOf("action"),
        timestamp: [frame / fps],
        ...Object.fromEntries([frame, episode, first + frame, 0].map((count, index) => [COUNTERS[index], [count]])),
      };
    }
  }

  async end(): Promise<Episode["stats"]> {
    await this.#closeFrame(1);
    await this.#parquet.finish();
    return Object.fromEntries(Object.entries(this.#values).map(([name, all]) => [name, statsOf(all, this.#frames)]));
  }

  async #pictures(world: World): Promise<object> {
    const { width, height, length } = this.#job;
    const stride = Math.ceil((width * height * length) / PIXELS_SAMPLED);
    const pictures: Record<string, object> = {};
    for (const camera of this.#cameras) {
      const { rgb } = await pixelsOf(world, { camera, width, height });
      const key = imageKey(camera);
      for (
        let pixel = (this.#frames * 7919) % Math.min(stride, width * height);
        pixel < width * height;
        pixel += stride
      )
        this.#count(
          key,
          Array.from(rgb.subarray(3 * pixel, 3 * pixel + 3), (level) => level / 255),
        );
      const bytes = await sharp(rgb, { raw: { width, height, channels: 3 } })
        .jpeg({ quality: 90 })
        .toBuffer();
      pictures[key] = { bytes, path: null };
    }
    return pictures;
  }

  #count(name: string, values: number[]): void {
    this.#values[name] ??= values.map(() => []);
    for (const [dimension, value] of values.entries()) this.#values[name][dimension].push(value);
  }

  async #closeFrame(group: number): Promise<void> {
    const row = this.#open;
    if (!row) return;
    for (const [name, { dtype, shape }] of Object.entries(this.features)) {
      if (dtype === "image") continue;
      const values = row[name] as number[];
      this.#count(name, values);
      // LeRobot keeps a feature of one value as a scalar.
      if (shape[0] === 1) row[name] = dtype === "int64" ? BigInt(values[0]) : values[0];
    }
    if (this.#rows.push(row) < group) return;
    await this.#parquet.write({ columnData: columnsOf(this.#rows) });
    this.#rows = [];
  }
}

export async function writeEpisode(job: EpisodeJob): Promise<Episode> {
  const path = join(job.folder, episodeFileOf(job.episode).path);
  await mkdir(dirname(path), { recursive: true });
  let rows: EpisodeWriter | undefined;
  let step = 0;
  const { identical, cutShort } = await simulate(job.draft, (world) => {
    rows ??= new EpisodeWriter(world, job, path);
    return rows.addStep(world, step++);
  });
  if (!identical || cutShort || !rows)
    throw new ArmatureError(
      "wrong_state",
      "A trial could not be recorded whole, or did not repeat. Check the free disk space.",
    );
  return { features: rows.features, robotType: rows.vectors.layout.robotType, stats: await rows.end() };
}
