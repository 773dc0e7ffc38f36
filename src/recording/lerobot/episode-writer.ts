import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { MIB } from "../../platform/limits.ts";
import { ImageTrack } from "./image-track.ts";
import type { DatasetFormat } from "./layout.ts";
import type { Stats } from "./stats.ts";
import type { Picture, Track } from "./track.ts";
import { VideoTrack } from "./video-track.ts";

/** An episode's joints stay in memory until it is saved. This is nearly two hours at 30 frames a second. */
const MAX_EPISODE_FRAMES = 200_000;
/** For each camera. This is minutes of JPEGs, and more than the largest raw picture. */
const MAX_BACKLOG_BYTES = 256 * MIB;

export interface DatasetFrame {
  state: number[];
  action: number[];
  /** By camera. Their bytes are not copied, so they must not change afterwards. */
  pictures: Record<string, Picture>;
}

/** A whole episode that has no place in a dataset yet. It is plain data, so that a worker can make it. */
export interface StagedEpisode {
  format: DatasetFormat;
  /** It holds the pictures. */
  folder: string;
  states: number[][];
  actions: number[][];
  /** In the order of the format's cameras. `path` is a video, or a folder of JPEGs. */
  tracks: { path: string; stats: Stats }[];
}

/** Collects one episode's frames in a folder of its own, and encodes its pictures as they come. */
export class EpisodeWriter {
  /** Why the episode is lost, if it is. Frames are ignored from then on. */
  problem?: string;
  readonly #staged: Omit<StagedEpisode, "tracks">;
  readonly #tracks: Track[] = [];
  #firstPictures?: DatasetFrame["pictures"];
  #ended = false;

  /** `staging` is a folder on the dataset's file system. */
  constructor(staging: string, format: DatasetFormat) {
    this.#staged = { format, folder: mkdtempSync(join(staging, "episode-")), states: [], actions: [] };
  }

  get frames(): number {
    return this.#staged.states.length;
  }

  /** It never waits and never throws, so a control loop may call it. A failure is in `problem`. */
  addFrame(frame: DatasetFrame): void {
    if (this.#ended) return;
    this.problem ??= this.#problemWith(frame);
    if (this.problem) return;
    const { format, states, actions } = this.#staged;
    this.#firstPictures ??= frame.pictures;
    states.push(frame.state.map(Math.fround));
    actions.push(frame.action.map(Math.fround));
    for (const [index, camera] of format.cameras.entries()) {
      const picture = frame.pictures[camera.name];
      this.#tracks[index] ??= format.images
        ? new ImageTrack(this.#trackPath(index), camera, this.#fail)
        : new VideoTrack(this.#trackPath(index), camera, format.fps, picture, this.#fail);
      this.#tracks[index].add(picture);
    }
  }

  /** For a caller that can make frames faster than they are encoded. It rejects if the episode is lost. */
  async drained(): Promise<void> {
    await Promise.all(this.#tracks.map((track) => track.drained()));
    if (this.problem) throw this.#lost();
  }

  async finish(): Promise<StagedEpisode> {
    if (this.#ended) throw new ArmatureError("wrong_state", "This episode has already been saved or discarded.");
    this.#ended = true;
    if (!this.frames) this.#fail("It has no frames.");
    const stats = this.problem ? [] : await Promise.all(this.#tracks.map((track) => track.finish()));
    if (!this.problem)
      return { ...this.#staged, tracks: stats.map((one, index) => ({ path: this.#trackPath(index), stats: one })) };
    await this.#remove();
    throw this.#lost();
  }

  /** It does nothing to an episode that is finished. */
  async discard(): Promise<void> {
    if (this.#ended) return;
    this.#ended = true;
    this.#fail("It was discarded.");
    await this.#remove();
  }

  readonly #fail = (problem: string): void => {
    this.problem ??= problem;
  };

  #lost(): ArmatureError {
    return new ArmatureError("wrong_state", `The episode was not saved. ${this.problem}`);
  }

  async #remove(): Promise<void> {
    await Promise.all(this.#tracks.map((track) => track.abort()));
    await rm(this.#staged.folder, { recursive: true, force: true });
  }

  #trackPath(index: number): string {
    const { folder, format } = this.#staged;
    return join(folder, format.images ? `${index}` : `${index}.mp4`);
  }

  #problemWith({ state, action, pictures }: DatasetFrame): string | undefined {
    const { layout, cameras } = this.#staged.format;
    const which = `Frame ${this.frames}`;
    if (this.frames === MAX_EPISODE_FRAMES) return `It has over ${MAX_EPISODE_FRAMES} frames. Make shorter episodes.`;
    if (this.#tracks.some(({ backlogBytes }) => backlogBytes > MAX_BACKLOG_BYTES))
      return "Its pictures came faster than they could be encoded. Use smaller pictures, or fewer a second.";
    const fits = (values: number[], { length }: unknown[]): boolean =>
      values.length === length && values.every((value) => Number.isFinite(Math.fround(value)));
    if (!fits(state, layout.state)) return `${which}'s state is not ${layout.state.length} finite numbers.`;
    if (!fits(action, layout.action)) return `${which}'s action is not ${layout.action.length} finite numbers.`;
    const odd = cameras.find(({ name, width, height }) => {
      if (!Object.hasOwn(pictures, name) || !pictures[name]) return true;
      const [picture, first] = [pictures[name], (this.#firstPictures ?? pictures)[name]];
      return "rgb" in picture ? !("rgb" in first) || picture.rgb.length !== 3 * width * height : "rgb" in first;
    });
    return odd && `${which} has no picture from the camera ${quoted(odd.name)}, or one of another size or kind.`;
  }
}
