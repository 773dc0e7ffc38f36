import { z } from "zod";
import { ArmatureError, invalid } from "../../platform/errors.ts";
import { encodeComponent } from "../../robot/vector-layout.ts";
import { pictureTopicOf, type RecordingInfo, secondsOf, type Tick, TOPICS } from "../format.ts";
import { type DatasetFrame, EpisodeWriter, type StagedEpisode } from "../lerobot/episode-writer.ts";
import type { DatasetFormat } from "../lerobot/layout.ts";
import { type Message, RecordingReader } from "../worker/mcap-reader.ts";
import { blamingMessage, parseMessage } from "../worker/messages.ts";
import { type Exported, type ExportJob, formatOf } from "./job.ts";

/** A camera that has been silent for longer than this has failed. The slowest recording has a picture a second. */
const MAX_PICTURE_AGE_S = 2;
/** A camera with less than this share of the dataset's frame rate gets a remark. */
const SPARSE_SHARE = 0.8;

const byJoint = z.record(z.string(), z.number());
const tickSchema = z.object({ joints: byJoint, goals: byJoint });

/**
 * A frame has the newest joints and pictures that had arrived by its time, and its action is the goals at the next
 * frame's. An episode is a stretch in which the arm had goals and every camera worked.
 */
class UnitSampler {
  readonly episodes: StagedEpisode[] = [];
  /** How many frames were left out, by reason. */
  readonly #skipped = new Map<string, number>();
  writer?: EpisodeWriter;
  readonly #staging: string;
  readonly #format: DatasetFormat;
  /** By topic. `frames` counts the frames that showed one of its pictures for the first time. */
  readonly #cameras: Map<
    string,
    { name: string; frames: number; latest?: { time: number; jpeg: Buffer; isNew: boolean } }
  >;
  #tick: Tick = { joints: {}, goals: {} };
  /** The latest frame, whose action is not known yet. */
  #open?: Omit<DatasetFrame, "action">;
  #frames = 0;

  constructor(staging: string, format: DatasetFormat, about: RecordingInfo) {
    this.#staging = staging;
    this.#format = format;
    const topicOf = (name: string): string => pictureTopicOf(about, about.cameras?.indexOf(name) ?? 0);
    this.#cameras = new Map(format.cameras.map(({ name }) => [topicOf(name), { name, frames: 0 }]));
  }

  async add(message: Message, time: number): Promise<void> {
    const { fps } = this.#format;
    for (; this.#frames / fps < time; this.#frames++) await this.#sample(this.#frames / fps);
    const camera = this.#cameras.get(message.topic);
    blamingMessage(() => {
      if (message.topic === TOPICS.ticks) this.#tick = tickSchema.parse(parseMessage(message));
      if (camera)
        camera.latest = {
          time,
          jpeg: Buffer.from(parseMessage<{ data: string }>(message).data, "base64"),
          isNew: true,
        };
    });
  }

  async endEpisode(): Promise<void> {
    const { writer } = this;
    this.writer = this.#open = undefined;
    if (writer) this.episodes.push(await writer.finish());
  }

  remarks(): string[] {
    const { fps } = this.#format;
    const kept = this.episodes.reduce((sum, { states }) => sum + states.length, 0);
    const gaps = [...this.#skipped].map(([why, frames]) => `${(frames / fps).toFixed(1)} s are left out, as ${why}.`);
    const sparse = [...this.#cameras.values()]
      .filter(({ frames }) => frames < SPARSE_SHARE * kept)
      .map(
        ({ name, frames }) =>
          `The camera ${name} gave ${((frames * fps) / kept).toFixed(0)} pictures a second, so frames repeat them. Record with a higher picturesPerSecond, or lower --fps.`,
      );
    return [...gaps, ...sparse];
  }

  #whatIsMissing(time: number): string | undefined {
    const { joints, goals } = this.#tick;
    const { state, action } = this.#format.layout;
    if (state.some(({ joint }) => !Object.hasOwn(joints, joint))) return "the arm gave no readings";
    if (action.some(({ joint }) => !Object.hasOwn(goals, joint))) return "the arm was not armed, and had no goals";
    const silent = this.#cameras.values().find(({ latest }) => !latest || time - latest.time > MAX_PICTURE_AGE_S);
    return silent && `the camera ${silent.name} gave no picture`;
  }

  async #sample(time: number): Promise<void> {
    const missing = this.#whatIsMissing(time);
    if (missing) {
      this.#skipped.set(missing, (this.#skipped.get(missing) ?? 0) + 1);
      return this.endEpisode();
    }
    const { joints, goals } = this.#tick;
    const { layout } = this.#format;
    if (this.#open) {
      const action = layout.action.map((part) => encodeComponent(part, goals[part.joint]));
      this.writer ??= new EpisodeWriter(this.#staging, this.#format);
      await this.writer.drained();
      this.writer.addFrame({ ...this.#open, action });
    }
    this.#open = { state: layout.state.map((part) => encodeComponent(part, joints[part.joint])), pictures: {} };
    for (const camera of this.#cameras.values()) {
      if (!camera.latest) continue;
      this.#open.pictures[camera.name] = { jpeg: camera.latest.jpeg };
      camera.frames += +camera.latest.isNew;
      camera.latest.isNew = false;
    }
  }
}

export async function stageReal(job: ExportJob, about: RecordingInfo): Promise<Omit<Exported, "subject">> {
  if (!about.cameras)
    throw invalid("An earlier Armature recorded it, and did not keep the goals that were sent. Record it again.");
  if (!about.layouts) throw invalid(`${about.subject} is not an arm, so it has no actions for a dataset.`);
  const cameras = about.picturesPerSecond ? about.cameras : [];
  const sampler = new UnitSampler(job.staging, formatOf(job, about.layouts[job.units], cameras), about);
  const reader = new RecordingReader(job.file);
  try {
    await reader.forEachMessage(async (message) => {
      await sampler.add(message, secondsOf(about, message.stamp));
      return true;
    });
    if (reader.damage)
      throw invalid(`It is damaged (${reader.damage}). \`armature recordings recover\` saves what comes before.`);
    await sampler.endEpisode();
  } finally {
    await sampler.writer?.discard();
  }
  const { episodes } = sampler;
  const remarks = sampler.remarks();
  if (!episodes.length) throw new ArmatureError("wrong_state", ["It gives no episode.", ...remarks].join(" "));
  if (!cameras.length) remarks.push("It has no pictures from the unit's own cameras, so the dataset has none.");
  return { episodes, remarks };
}
