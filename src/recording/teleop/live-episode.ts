import { MAX_FRAME_AGE_S } from "../../hardware/cameras/feed.ts";
import type { Frame } from "../../hardware/cameras/frame.ts";
import type { StreamObservation } from "../../robot/streaming/messages.ts";
import { encodeVector } from "../../robot/vector-layout.ts";
import type { OpenEpisode } from "../lerobot/dataset-writer.ts";
import type { DatasetFormat } from "../lerobot/layout.ts";

/** A camera is reported if fewer than this share of an episode's frames have a new picture from it. */
const MIN_FRESH_SHARE = 0.9;

export type Sample = StreamObservation & { robot: string };
export type Picture = Pick<Frame, "time" | "jpeg">;

/** One source's samples, in the order of their times. */
class Timeline<Item extends { time: number }> {
  readonly label: string;
  /** How many calls of `nearest` gave another sample than the call before. */
  changes = 0;
  readonly #items: Item[] = [];
  #given?: Item;

  constructor(label: string) {
    this.label = label;
  }

  get lastTime(): number {
    return this.#items.at(-1)?.time ?? -Infinity;
  }

  add(item: Item): void {
    if (item.time > this.lastTime) this.#items.push(item);
  }

  /** `time` must not go back, since earlier samples are dropped. */
  nearest(time: number): Item {
    const items = this.#items;
    while (items.length > 1 && Math.abs(items[1].time - time) <= Math.abs(items[0].time - time)) items.shift();
    if (items[0] !== this.#given) this.changes++;
    this.#given = items[0];
    return items[0];
  }
}

/**
 * Makes an episode with a steady frame rate from sources that each have their own. A frame takes the nearest sample of
 * each, and so is made only once every source has passed its time.
 */
export class LiveEpisode {
  readonly #episode: OpenEpisode;
  readonly #format: DatasetFormat;
  readonly #arms: Map<string, Timeline<Sample>>;
  readonly #cameras: Map<string, Timeline<Picture>>;
  readonly #since: number;
  #until = Infinity;
  #problem?: string;

  /** `since` is the time of its first frame, in seconds on the monotonic clock. */
  constructor(episode: OpenEpisode, format: DatasetFormat, since: number) {
    this.#episode = episode;
    this.#format = format;
    this.#since = since;
    this.#arms = new Map(format.layout.state.map(({ robot }) => [robot, new Timeline(`The arm ${robot}`)]));
    this.#cameras = new Map(format.cameras.map(({ name }) => [name, new Timeline(`The camera ${name}`)]));
  }

  /** Why it cannot be saved, if it cannot. */
  get problem(): string | undefined {
    return this.#problem ?? this.#episode.problem;
  }

  get isComplete(): boolean {
    return this.#nextTime > this.#until;
  }

  /** Remarks on the cameras that were slower than the frame rate. */
  get notes(): string[] {
    const { frames } = this.#episode;
    const rate = (changes: number): string => ((this.#format.fps * changes) / frames).toFixed(1);
    return [...this.#cameras.values()]
      .filter(({ changes }) => changes < MIN_FRESH_SHARE * frames)
      .map(({ label, changes }) => `${label} gave only ${rate(changes)} frames/s, so its pictures repeat.`);
  }

  addSample(sample: Sample): void {
    this.#arms.get(sample.robot)?.add(sample);
    this.#addFrames();
  }

  addPicture(camera: string, picture: Picture): void {
    this.#cameras.get(camera)?.add(picture);
    this.#addFrames();
  }

  /** It takes no frame from after this time. */
  endAt(time: number): void {
    this.#until = time;
  }

  fail(problem: string): void {
    if (!this.isComplete) this.#problem ??= problem;
  }

  /** Fails the episode if a source has given nothing since before this time. */
  checkSilence(time: number): void {
    const silent = this.#timelines.find(({ lastTime }) => Math.max(lastTime, this.#since) < time);
    if (silent) this.fail(`${silent.label} went silent.`);
  }

  get #timelines(): Timeline<{ time: number }>[] {
    return [...this.#arms.values(), ...this.#cameras.values()];
  }

  get #nextTime(): number {
    return this.#since + this.#episode.frames / this.#format.fps;
  }

  #addFrames(): void {
    const { state, action } = this.#format.layout;
    while (!this.problem && !this.isComplete && this.#timelines.every(({ lastTime }) => lastTime >= this.#nextTime)) {
      const [samples, pictures] = [this.#nearestOf(this.#arms), this.#nearestOf(this.#cameras)];
      if (this.problem) return;
      this.#episode.addFrame({
        state: encodeVector(state, Object.fromEntries(samples.map(([robot, { joints }]) => [robot, joints]))),
        action: encodeVector(action, Object.fromEntries(samples.map(([robot, { goals }]) => [robot, goals]))),
        pictures: Object.fromEntries(pictures.map(([camera, { jpeg }]) => [camera, { jpeg }])),
      });
    }
  }

  #nearestOf<Item extends { time: number }>(timelines: Map<string, Timeline<Item>>): [string, Item][] {
    const time = this.#nextTime;
    return [...timelines].map(([name, timeline]) => {
      const item = timeline.nearest(time);
      if (Math.abs(item.time - time) > MAX_FRAME_AGE_S / 2)
        this.fail(`${timeline.label} gave nothing for over ${MAX_FRAME_AGE_S} s.`);
      return [name, item];
    });
  }
}
