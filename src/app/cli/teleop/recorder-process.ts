// The process that records for `teleop`. No picture and no write to the disk can then delay a target.
import { setTimeout as sleep } from "node:timers/promises";
import { exitWithParent } from "../../../platform/child-process.ts";
import { monotonicSeconds } from "../../../platform/clock.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { RpcPeer } from "../../../platform/rpc.ts";
import { DatasetWriter, type OpenEpisode } from "../../../recording/lerobot/dataset-writer.ts";
import type { DatasetCamera } from "../../../recording/lerobot/layout.ts";
import { LiveEpisode, type Sample } from "../../../recording/teleop/live-episode.ts";
import type { VectorLayout } from "../../../robot/vector-layout.ts";
import { CameraLink } from "./camera-link.ts";

/** An episode is given up when a source has been silent for this long. */
const MAX_SILENCE_S = 5;
const END_POLL_MS = 20;

/** `name` is its name in the dataset, and `camera` that on its channel. */
export type RecordedCamera = DatasetCamera & { channel: string; camera: string };

interface Setup {
  folder: string;
  url: string;
  credential: string;
  fps: number;
  layout: VectorLayout;
  cameras: RecordedCamera[];
  task: string;
  arms: string[];
}

export type RecorderEvents = { lost(event: { id: number; message: string }): void };

let setup: Setup;
let writer: DatasetWriter | undefined;
const links = new Map<string, CameraLink>();
const episodes = new Map<number, { episode: OpenEpisode; live: LiveEpisode; isEnding?: boolean }>();

function checkCameras(): void {
  const problem = [...links.values()].map((link) => link.problem).find(Boolean);
  if (problem) throw new ArmatureError("device_fault", `${problem} Check it, or leave it out with --cameras.`);
}

async function discard({ id }: { id: number }): Promise<void> {
  const found = episodes.get(id);
  episodes.delete(id);
  await found?.episode.discard();
}

/** Lets each episode take something in, and gives up an open one that can no longer be saved. */
function feed(take: (live: LiveEpisode) => void): void {
  for (const [id, { live, isEnding }] of episodes) {
    take(live);
    if (!live.problem || isEnding) continue;
    void rpc.call("lost", { id, message: live.problem });
    void discard({ id });
  }
}

const operations = {
  /** Resolves to how many episodes the dataset has. */
  async open(given: Setup): Promise<number> {
    setup = given;
    const { folder, fps, layout } = given;
    for (const camera of given.cameras) {
      const onChange = ({ latest, failure = "" }: CameraLink): void =>
        feed((live) => (latest ? live.addPicture(camera.name, latest) : live.fail(failure)));
      links.set(camera.name, new CameraLink({ ...given, ...camera }, onChange));
    }
    await Promise.all([...links.values()].map(({ started }) => started));
    const failure = [...links.values()].some((link) => link.failure);
    if (failure) checkCameras();
    const cameras = given.cameras.map(({ name, width, height }) => ({ name, width, height }));
    writer = await DatasetWriter.open(folder, { fps, layout, cameras, units: "lerobot" });
    return writer.episodes;
  },

  begin({ id, since }: { id: number; since: number }): void {
    checkCameras();
    const dataset = writer as DatasetWriter;
    const origin = { source: "teleop", arms: setup.arms, startedAt: new Date().toISOString() };
    const episode = dataset.beginEpisode(setup.task, origin);
    const live = new LiveEpisode(episode, dataset.format, since);
    for (const [name, { latest }] of links) if (latest) live.addPicture(name, latest);
    episodes.set(id, { episode, live });
  },

  observe(samples: Sample[]): void {
    feed((live) => {
      for (const sample of samples) live.addSample(sample);
      live.checkSilence(samples[0].time - MAX_SILENCE_S);
    });
  },

  /** Resolves once the episode has all of its frames. */
  async end({ id, until }: { id: number; until: number }): Promise<void> {
    const found = episodes.get(id);
    if (!found) throw new ArmatureError("wrong_state", "It had already failed.");
    const { live } = found;
    found.isEnding = true;
    live.endAt(until);
    const deadline = monotonicSeconds() + MAX_SILENCE_S;
    while (!live.isComplete && !live.problem) {
      await sleep(END_POLL_MS);
      if (monotonicSeconds() > deadline) live.checkSilence(until);
    }
    if (!live.problem) return;
    const failure = new ArmatureError("wrong_state", live.problem);
    await discard({ id });
    throw failure;
  },

  /** After `end`. */
  async save({ id }: { id: number }): Promise<{ index: number; frames: number; notes: string[] }> {
    const { episode, live } = episodes.get(id) as { episode: OpenEpisode; live: LiveEpisode };
    episodes.delete(id);
    return { frames: episode.frames, notes: live.notes, index: await episode.save() };
  },

  discard,

  close: (_: undefined): Promise<void> | undefined => writer?.close(),
};

export type RecorderOperations = typeof operations;

exitWithParent();
const rpc = new RpcPeer<RecorderEvents>(process, operations, console.error);
