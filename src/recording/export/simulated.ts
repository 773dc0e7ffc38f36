import { ArmatureError } from "../../platform/errors.ts";
import { rgbOf } from "../../sim/world/camera.ts";
import { vectorsOf, type WorldVectors } from "../../sim/world/vector-layout.ts";
import type { World } from "../../sim/world/world.ts";
import { checkFit, infoOf } from "../lerobot/check-fit.ts";
import { type DatasetFrame, EpisodeWriter, type StagedEpisode } from "../lerobot/episode-writer.ts";
import type { DatasetFormat } from "../lerobot/layout.ts";
import { type ReplayListener, simulate } from "../worker/replay.ts";
import { type Exported, type ExportJob, formatOf } from "./job.ts";

/** Frame n is the state at the step nearest to n / fps, and its action is the controls at the next frame's step. */
class WorldSampler implements ReplayListener {
  readonly episodes: StagedEpisode[] = [];
  writer?: EpisodeWriter;
  readonly #job: ExportJob;
  /** By camera, for the even frames and the odd ones. */
  readonly #pictures = [0, 1].map(() => new Map<string, { rgb: Uint8Array }>());
  #format?: DatasetFormat;
  #current?: { world: World; vectors: WorldVectors };
  /** The latest frame, whose action is not known yet. */
  #open?: Omit<DatasetFrame, "action">;
  #frames = 0;
  #steps = 0;

  constructor(job: ExportJob) {
    this.#job = job;
  }

  beforeStep(world: World): Promise<void> | undefined {
    const step = this.#steps++;
    return this.#isDue(world, step) ? this.#sample(world, step) : undefined;
  }

  async endRun(world: World): Promise<void> {
    // A frame that is due within the last half of a step.
    if (this.#frames < this.#steps * world.timestep * this.#job.fps - 1e-6) await this.#sample(world, this.#steps);
    if (!this.writer) return;
    this.#closeFrame(world);
    this.episodes.push(await this.writer.finish());
    [this.writer, this.#frames, this.#steps] = [undefined, 0, 0];
  }

  #isDue({ timestep }: World, step: number): boolean {
    return Math.round(this.#frames / this.#job.fps / timestep) <= step;
  }

  async #sample(world: World, step: number): Promise<void> {
    const { vectors, format } = this.#follow(world);
    this.writer ??= new EpisodeWriter(this.#job.staging, format);
    while (this.#isDue(world, step)) {
      await this.writer.drained();
      this.#closeFrame(world);
      // The frame before the last has been written, so its memory is free.
      const pictures = this.#pictures[this.#frames % 2];
      for (const { name, width, height } of format.cameras)
        pictures.set(name, { rgb: await rgbOf(world, { camera: name, width, height, into: pictures.get(name)?.rgb }) });
      this.#open = { state: vectors.state(world), pictures: Object.fromEntries(pictures) };
      this.#frames++;
    }
  }

  #closeFrame(world: World): void {
    if (this.#open) this.writer?.addFrame({ ...this.#open, action: this.#follow(world).vectors.action(world) });
    this.#open = undefined;
  }

  /** A world that is rebuilt, as when an object is added, must keep its robots and cameras. */
  #follow(world: World): { vectors: WorldVectors; format: DatasetFormat } {
    if (this.#format && world === this.#current?.world) return { ...this.#current, format: this.#format };
    const vectors = vectorsOf(world, this.#job.units);
    const cameras = world.compiled.cameras.map(({ id }) => id);
    const format = formatOf(this.#job, vectors.layout, cameras);
    this.#format ??= format;
    checkFit(infoOf(this.#format), format);
    this.#current = { world, vectors };
    return { vectors, format };
  }
}

/** Simulates a world's recording again, and renders it. Each reset begins a new episode. */
export async function stageSimulated(job: ExportJob): Promise<Omit<Exported, "subject">> {
  const sampler = new WorldSampler(job);
  try {
    const { diverged, cutShort, engine, recordedEngine } = await simulate(job.file, sampler);
    const advice = engine === recordedEngine ? "" : ` Export it with the engine that recorded it, ${recordedEngine}.`;
    if (diverged) throw new ArmatureError("wrong_state", `It does not repeat after ${diverged.from} s.${advice}`);
    return { episodes: sampler.episodes, remarks: cutShort ? ["It was cut short, and its episode ends there."] : [] };
  } finally {
    await sampler.writer?.discard();
  }
}
