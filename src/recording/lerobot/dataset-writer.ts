import { mkdirSync, renameSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { syncFile, syncFolder } from "../../platform/atomic-write.ts";
import { ArmatureError, invalid, messageOf } from "../../platform/errors.ts";
import { ENGINE } from "../../platform/install.ts";
import { Mutex } from "../../platform/mutex.ts";
import { lockFile } from "../../platform/store/file-lock.ts";
import { checkFit, infoOf } from "./check-fit.ts";
import { writeDataFile } from "./data-file.ts";
import { EpisodeWriter, type StagedEpisode } from "./episode-writer.ts";
import { type DatasetFormat, featuresOf, fileIndexOf, PATHS, pathOf } from "./layout.ts";
import { type Meta, metaFiles, provenanceFile, videoKeysOf, withEpisode, withTask } from "./meta.ts";
import { blamingDataset } from "./read-dataset.ts";
import { checkFolder, LOCK_FILE, type Resumed, removeLeftovers, resume, STAGING_FOLDER } from "./resume.ts";
import { whyNoVideo } from "./video-track.ts";

export interface DatasetOptions extends DatasetFormat {
  /** Anything else that a new dataset's meta/armature.json should say, such as its units. */
  [about: string]: unknown;
}

export interface OpenEpisode extends Pick<EpisodeWriter, "addFrame" | "frames" | "problem" | "discard"> {
  /** Resolves with its index once it is on the disk. The next episode may begin before that. */
  save(): Promise<number>;
}

type Move = [staged: string, path: string];

/**
 * Adds episodes to a LeRobot dataset. An episode's files are written aside, and then renamed into place in an order
 * that leaves a readable dataset after each.
 */
export class DatasetWriter {
  readonly format: DatasetFormat;
  readonly #folder: string;
  readonly #staging: string;
  readonly #about: object;
  readonly #saving = new Mutex();
  readonly #open = new Set<EpisodeWriter>();
  #meta: Meta;
  #unlock?: () => void;

  /** Creates a dataset, or resumes one that has the same format. */
  static async open(given: string, options: DatasetOptions): Promise<DatasetWriter> {
    const { fps, layout, cameras, images, ...about } = options;
    const [folder, wanted] = [resolve(given), { fps, layout, cameras, images }];
    if (!Number.isInteger(fps) || fps < 1) throw invalid("A dataset's frame rate must be a whole number, from 1.");
    featuresOf(wanted);
    checkFolder(folder);
    await mkdir(folder, { recursive: true });
    const unlock = lockFile(join(folder, LOCK_FILE));
    if (!unlock)
      throw new ArmatureError("wrong_state", `Another command is writing to ${folder}. End it, or use another folder.`);
    try {
      const resumed = await blamingDataset(folder, () => resume(folder, wanted));
      const noVideo = videoKeysOf(resumed.format).length && (await whyNoVideo());
      if (noVideo)
        throw new ArmatureError("wrong_state", `${noVideo}, and a dataset's videos need it. Install ffmpeg.`);
      const writer = new DatasetWriter(folder, { about: { engine: ENGINE, ...about }, ...resumed }, unlock);
      await writer.#removeStaging();
      await mkdir(writer.#staging);
      if (resumed.interrupted) await writer.#repair();
      return writer;
    } catch (error) {
      unlock();
      throw error;
    }
  }

  private constructor(folder: string, { format, meta, about = {} }: Resumed, unlock: () => void) {
    this.format = format;
    this.#folder = folder;
    this.#staging = join(folder, STAGING_FOLDER);
    this.#meta = meta;
    this.#about = about;
    this.#unlock = unlock;
  }

  get episodes(): number {
    return this.#meta.origins.length;
  }

  /** `origin` is what meta/armature.json says of the episode. */
  beginEpisode(task: string, origin: object = { startedAt: new Date().toISOString() }): OpenEpisode {
    this.#checkOpen();
    const writer = new EpisodeWriter(this.#staging, this.format);
    this.#open.add(writer);
    const ending = <Result>(work: Promise<Result>): Promise<Result> => work.finally(() => this.#open.delete(writer));
    return {
      get frames() {
        return writer.frames;
      },
      get problem() {
        return writer.problem;
      },
      addFrame: (frame) => writer.addFrame(frame),
      discard: () => ending(writer.discard()),
      save: async () => {
        this.#checkOpen();
        return ending(this.add(writer.finish(), task, origin));
      },
    };
  }

  /** Moves in an episode that was staged on the same file system. Episodes are numbered in the order of these calls. */
  add(staging: StagedEpisode | Promise<StagedEpisode>, task: string, origin: object): Promise<number> {
    this.#checkOpen();
    // It may fail while an earlier one is being saved, before anything awaits it.
    Promise.resolve(staging).catch(() => {});
    return this.#saving.run(async () => {
      const staged = await staging;
      try {
        checkFit(infoOf(this.format), staged.format);
        return await this.#add(staged, task, origin);
      } catch (error) {
        if (error instanceof ArmatureError) throw error;
        throw new ArmatureError("wrong_state", `The episode was not saved (${messageOf(error)}). Check the disk.`);
      } finally {
        await rm(staged.folder, { recursive: true, force: true });
      }
    });
  }

  /** Waits for the episodes that are being saved, and discards any that is still open. */
  async close(): Promise<void> {
    const unlock = this.#unlock;
    if (!unlock) return;
    this.#unlock = undefined;
    try {
      await Promise.all([...this.#open].map((writer) => writer.discard()));
      await this.#saving.drain();
      await this.#removeStaging();
    } finally {
      unlock();
    }
  }

  #checkOpen(): void {
    if (!this.#unlock) throw new ArmatureError("wrong_state", `The dataset in ${this.#folder} has been closed.`);
  }

  #removeStaging(): Promise<void> {
    return rm(this.#staging, { recursive: true, force: true, maxRetries: 3 });
  }

  async #add(staged: StagedEpisode, task: string, origin: object): Promise<number> {
    const { format, episodes: episode } = this;
    const place = { episode, first: this.#meta.frames, task: withTask(this.#meta.tasks, task).indexOf(task) };
    const data = join(staged.folder, "data.parquet");
    const stats = await writeDataFile(data, staged, place);
    const meta = withEpisode(this.#meta, format, { task, length: staged.states.length, stats, origin });
    const file = fileIndexOf(episode);
    const videos = videoKeysOf(staged.format).map(
      (video_key, index): Move => [staged.tracks[index].path, pathOf(PATHS.video, { ...file, video_key })],
    );
    const [provenance, ...rest] = await stage(staged.folder, [
      provenanceFile(meta, this.#about),
      ...metaFiles(meta, format),
    ]);
    await this.#moveIn([provenance, ...videos, [data, pathOf(PATHS.data, file)], ...rest], meta);
    return episode;
  }

  /** Undoes what a crash left of an episode. */
  async #repair(): Promise<void> {
    const meta = this.#meta;
    if (this.episodes) await this.#moveIn(await stage(this.#staging, metaFiles(meta, this.format)), meta);
    await removeLeftovers(this.#folder, meta);
    if (this.episodes) await this.#moveIn(await stage(this.#staging, [provenanceFile(meta, this.#about)]), meta);
  }

  async #moveIn(moves: Move[], meta: Meta): Promise<void> {
    await Promise.all(moves.map(([staged]) => syncFile(staged)));
    const folders = moves.map(([, path]) => dirname(join(this.#folder, path)));
    // Without a pause between them, so that the files disagree for as short a time as possible.
    for (const [index, [staged, path]] of moves.entries()) {
      mkdirSync(folders[index], { recursive: true });
      renameSync(staged, join(this.#folder, path));
    }
    this.#meta = meta;
    await Promise.all([...new Set(folders)].map(syncFolder));
  }
}

async function stage(parent: string, files: [path: string, content: string | Uint8Array][]): Promise<Move[]> {
  const folder = await mkdtemp(join(parent, "meta-"));
  return Promise.all(
    files.map(async ([path, content], index): Promise<Move> => {
      await writeFile(join(folder, String(index)), content);
      return [join(folder, String(index)), path];
    }),
  );
}
