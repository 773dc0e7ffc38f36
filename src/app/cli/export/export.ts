import { existsSync, readdirSync, statSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { ArmatureError, invalid, toArmatureError } from "../../../platform/errors.ts";
import type { Limits } from "../../../platform/limits.ts";
import { printable } from "../../../platform/text.ts";
import { LocalWorkers } from "../../../programs/trials/local-workers.ts";
import type { Exported, FrameOptions } from "../../../recording/export/job.ts";
import { DatasetWriter } from "../../../recording/lerobot/dataset-writer.ts";
import type { StagedEpisode } from "../../../recording/lerobot/episode-writer.ts";
import { PATHS } from "../../../recording/lerobot/layout.ts";
import { hasImages, readInfo } from "../../../recording/lerobot/read-dataset.ts";
import { checkFolder } from "../../../recording/lerobot/resume.ts";
import { whyNoVideo } from "../../../recording/lerobot/video-track.ts";
import { RecordingWorkers } from "../../../recording/workers.ts";
import { checkPictureSize } from "../../../sim/arguments.ts";
import type { CommonOptions } from "../options.ts";
import { print, printJson, say, showProgress, untilExitSignal } from "../terminal.ts";
import { limitsIn } from "../trials.ts";
import { exportTrials, readSource, type Source } from "./sources.ts";

interface ExportOptions extends CommonOptions, FrameOptions {
  out: string;
  append?: boolean;
  project?: string;
  task?: string;
  workers?: number;
}

/** Workers make episodes in `staging`, and they are added to the dataset in the order of their sources. */
class Export {
  readonly added = { episodes: 0, frames: 0 };
  readonly #folder: string;
  readonly #staging: string;
  readonly #options: ExportOptions;
  readonly #trialWorkers: LocalWorkers;
  readonly #recordingWorkers: RecordingWorkers;
  /** It opens with the first episode, which gives its format. */
  #writer?: Promise<DatasetWriter>;

  constructor(folder: string, staging: string, options: ExportOptions, limits: Limits) {
    const { workers = availableParallelism() } = options;
    this.#folder = folder;
    this.#staging = staging;
    this.#options = options;
    this.#trialWorkers = new LocalWorkers(workers, limits);
    this.#recordingWorkers = new RecordingWorkers(workers, limits);
  }

  async run(sources: Source[]): Promise<void> {
    const recordings = new Map<number, Promise<Exported>>();
    const recordingAt = (index: number, file: string): Promise<Exported> =>
      recordings.getOrInsertComputed(index, () => this.#stage(file));
    for (const [index, source] of sources.entries()) {
      const { name, from } = source;
      // The next few recordings are made ready side by side. Their errors are reported in their turn.
      for (const [ahead, next] of sources.slice(index, index + this.#trialWorkers.concurrency).entries())
        if (typeof next.from === "string") recordingAt(index + ahead, next.from).catch(() => {});
      const add = (episode: StagedEpisode, origin: object): Promise<void> => this.#add(source, episode, origin);
      const pipeline = { trialWorkers: this.#trialWorkers, staging: this.#staging, stage: this.#stage, add };
      try {
        const remarks = await (typeof from === "string"
          ? this.#addRecording(source, await recordingAt(index, from))
          : exportTrials(from, pipeline));
        for (const remark of remarks) say(printable(`${name}: ${remark}`));
      } catch (error) {
        const { code, message } = toArmatureError(error);
        throw new ArmatureError(code, `${name}: ${message}`);
      }
      recordings.delete(index);
    }
  }

  async close(): Promise<void> {
    this.#trialWorkers.close();
    this.#recordingWorkers.close();
    await (await this.#writer?.catch(() => undefined))?.close();
  }

  readonly #stage = (file: string): Promise<Exported> => {
    const { fps, width, height, cameras, units, images } = this.#options;
    const job = { file, staging: this.#staging, fps, width, height, cameras, units, images };
    return this.#recordingWorkers.call("stageEpisodes", job);
  };

  async #addRecording(source: Source, { subject, episodes, remarks }: Exported): Promise<string[]> {
    if (!episodes.length) throw new ArmatureError("wrong_state", "No time passes in it, so it gives no episode.");
    for (const episode of episodes) await this.#add(source, episode, { recorded: subject });
    return remarks;
  }

  async #add({ name, task, from }: Source, episode: StagedEpisode, origin: object): Promise<void> {
    const world = typeof from === "string" ? undefined : from.input.world;
    this.#writer ??= DatasetWriter.open(this.#folder, { ...episode.format, world, units: this.#options.units });
    await (await this.#writer).add(episode, this.#options.task ?? task, { source: basename(name), ...origin });
    this.added.episodes++;
    this.added.frames += episode.states.length;
    if (process.stderr.isTTY) showProgress(`${this.added.episodes} episodes, ${this.added.frames} frames`);
  }
}

/** Video, unless the dataset already has JPEGs or video cannot be made here. */
async function needsImages(out: string): Promise<boolean> {
  if (existsSync(join(out, PATHS.info))) return hasImages(await readInfo(out));
  const problem = await whyNoVideo();
  if (problem) say(`${problem}, so the pictures are kept as JPEGs. Install ffmpeg for video, which is much smaller.`);
  return problem !== undefined;
}

/** A new dataset appears whole, or not at all. With `append`, each episode is added as it is made. */
export async function exportDataset(files: string[], options: ExportOptions): Promise<void> {
  const [out, limits, { append }] = [resolve(options.out), limitsIn(options.home), options];
  checkPictureSize(options, limits);
  if (append) checkFolder(out);
  else if (existsSync(out) && (!statSync(out).isDirectory() || readdirSync(out).length))
    throw invalid(`${out} exists, and is not empty. Name a new folder with --out, or add to a dataset with --append.`);
  const sources: Source[] = [];
  for (const file of files) sources.push(await readSource(file, options));
  const images = options.images ?? (await needsImages(out));
  await mkdir(dirname(out), { recursive: true });
  const staging = await mkdtemp(`${out}.partial-`);
  const folder = append ? out : join(staging, "dataset");
  const job = new Export(folder, staging, { ...options, images }, limits);
  const interrupted = untilExitSignal().then(() => {
    throw new ArmatureError("wrong_state", "The export was cancelled.");
  });
  try {
    await Promise.race([job.run(sources), interrupted]).finally(() => job.close());
    if (!append) await rename(folder, out);
  } catch (error) {
    const { code, message } = toArmatureError(error);
    const kept = append && job.added.episodes;
    throw new ArmatureError(code, `${message} ${kept ? `${kept} episodes were added.` : "Nothing was written."}`);
  } finally {
    if (process.stderr.isTTY) showProgress("");
    await rm(staging, { recursive: true, force: true, maxRetries: 3 });
  }
  const { episodes, frames } = job.added;
  await (options.json
    ? printJson({ folder: out, episodes, frames })
    : print(`Wrote ${episodes} episodes, ${frames} frames, to ${out}.`));
}
