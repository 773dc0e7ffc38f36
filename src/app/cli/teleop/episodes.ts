import type { ChildProcess } from "node:child_process";
import { resolve } from "node:path";
import { forkWorker, NICENESS, SMALL_YOUNG_HEAP_FLAG } from "../../../platform/child-process.ts";
import { monotonicSeconds } from "../../../platform/clock.ts";
import { ArmatureError, findNamed, messageOf } from "../../../platform/errors.ts";
import { RpcPeer } from "../../../platform/rpc.ts";
import type { Sample } from "../../../recording/teleop/live-episode.ts";
import type { StreamObservation } from "../../../robot/streaming/messages.ts";
import { tell } from "./console.ts";
import type { Control } from "./control.ts";
import { type Follower, layoutOf, robotIdsOf } from "./followers.ts";
import type { RecordedCamera, RecorderEvents, RecorderOperations } from "./recorder-process.ts";

const DEFAULT_SIZE = { width: 640, height: 480 };
const DEFAULT_FPS = 30;
/** Observations go to the recorder in batches, to keep this process's loop free. */
const BATCH_INTERVAL_MS = 50;

export interface RecordOptions {
  record?: string;
  task?: string;
  fps?: number;
  cameras?: string[];
  width?: number;
  height?: number;
  episodeSeconds?: number;
}

/** A side that is not given keeps the camera's shape. With neither, the picture fits within 640×480. */
function sizeOf(own: Partial<typeof DEFAULT_SIZE>, { width, height }: RecordOptions): typeof DEFAULT_SIZE {
  const { width: across = DEFAULT_SIZE.width, height: down = DEFAULT_SIZE.height } = own;
  const fitting = Math.min(1, DEFAULT_SIZE.width / across, DEFAULT_SIZE.height / down);
  const scale = width ? width / across : height ? height / down : fitting;
  const even = (pixels: number): number => Math.max(16, 2 * Math.round((scale * pixels) / 2));
  return { width: width ?? even(across), height: height ?? even(down) };
}

/** A camera that two arms share is recorded once. Two cameras with one name each get their arm's side before it. */
function camerasOf(followers: Follower[], sides: string[], options: RecordOptions): RecordedCamera[] {
  const all = followers.flatMap(({ channel, cameras }, at) =>
    cameras.map((camera) => ({ ...camera, channel, side: sides[at], identity: camera.source ?? camera.name })),
  );
  const distinct = all.filter((one) => all.find(({ identity }) => identity === one.identity) === one);
  const named = distinct.map((one) => {
    const isShared = distinct.some((other) => other !== one && other.name === one.name);
    const name = isShared ? `${one.side}_${one.name}` : one.name;
    return { name, channel: one.channel, camera: one.name, ...sizeOf(one, options) };
  });
  return options.cameras?.map((name) => findNamed("camera", name, named)) ?? named;
}

/** Begins, saves and discards episodes. A process of its own takes the pictures and writes the dataset. */
export class Episodes {
  readonly folder: string;
  /** The indices of those that this command has saved. */
  readonly saved: number[] = [];
  /** How many the owner wanted saved, and were not. */
  lost = 0;
  readonly #options: RecordOptions;
  readonly #child: ChildProcess;
  readonly #rpc: RpcPeer<RecorderOperations>;
  readonly #saving = new Set<Promise<void>>();
  #robots: string[] = [];
  #batch: Sample[] = [];
  #batchTimer?: NodeJS.Timeout;
  #open?: { id: number; since: number };
  #begun = 0;

  constructor(folder: string, options: RecordOptions) {
    this.folder = resolve(folder);
    this.#options = options;
    // Detached, so that Ctrl-C does not reach the encoders of an episode that is being saved.
    this.#child = forkWorker("app/cli/teleop/recorder-process.js", [SMALL_YOUNG_HEAP_FLAG], NICENESS.interactive, true);
    const events: RecorderEvents = {
      lost: ({ id, message }) => {
        if (this.#open?.id !== id) return;
        this.#open = undefined;
        this.#reportLoss(message);
      },
    };
    this.#rpc = new RpcPeer(this.#child, events, console.error);
    this.#child.on("exit", () => {
      const message = "The recorder's process has ended. Run the command again to go on recording.";
      this.#rpc.disconnect(new ArmatureError("internal", message));
      if (this.#open) events.lost({ id: this.#open.id, message });
    });
  }

  /** How long the open episode has lasted. */
  get seconds(): number | undefined {
    return this.#open && monotonicSeconds() - this.#open.since;
  }

  /** Creates or resumes the dataset, and waits for a picture from each camera. */
  async open({ url, credential, followers, interrupted }: Control): Promise<void> {
    const { fps = DEFAULT_FPS, task = "" } = this.#options;
    const layout = layoutOf(followers, "lerobot");
    this.#robots = robotIdsOf(layout);
    const cameras = camerasOf(followers, this.#robots, this.#options);
    const arms = followers.map(({ name, embodimentId }) => (embodimentId ? `simulated ${name}` : name));
    const setup = { folder: this.folder, url, credential, fps, layout, cameras, task, arms };
    const episodes = await this.#rpc.call("open", setup, interrupted);
    const shown = cameras.map(({ name, width, height }) => `${name} ${width}×${height}`).join(", ") || "no camera";
    tell(`Recording at ${fps} frames/s, with ${shown}, to ${this.folder}. It has ${episodes} episodes.`);
    this.#batchTimer = setInterval(() => this.#flush(), BATCH_INTERVAL_MS);
  }

  observe(arm: number, { time, joints, goals }: StreamObservation): void {
    if (this.#open || this.#saving.size) this.#batch.push({ robot: this.#robots[arm], time, joints, goals });
  }

  begin(): void {
    const episode = { id: this.#begun++, since: monotonicSeconds() };
    this.#open = episode;
    tell("Recording an episode.");
    this.#rpc.call("begin", episode).catch((error) => {
      if (this.#open !== episode) return;
      this.#open = undefined;
      tell(`The episode did not begin. ${messageOf(error)}`);
    });
  }

  /** The next episode may begin while this one is being saved. It resolves once the arms need no longer be observed. */
  async save(): Promise<void> {
    if (!this.#open) return;
    const request = { id: this.#open.id, until: monotonicSeconds() };
    this.#open = undefined;
    const ending = this.#rpc.call("end", request);
    const saving = ending
      .then(() => this.#rpc.call("save", request))
      .then(({ index, frames, notes }) => {
        this.saved.push(index);
        tell([`Saved episode ${index}, of ${frames} frames.`, ...notes].join(" "));
      })
      .catch((error) => this.#reportLoss(messageOf(error)))
      .finally(() => this.#saving.delete(saving));
    this.#saving.add(saving);
    await ending.catch(() => {});
  }

  discard(): void {
    if (!this.#open) return;
    this.#rpc.call("discard", this.#open).catch(() => {});
    this.#open = undefined;
    tell("Discarded the open episode.");
  }

  /** Discards the open episode, and waits for those that are being saved. */
  async close(): Promise<void> {
    this.discard();
    if (this.#saving.size) tell("Saving…");
    await Promise.all(this.#saving);
    clearInterval(this.#batchTimer);
    await this.#rpc.call("close", undefined).catch(() => {});
    this.#child.kill("SIGKILL");
  }

  #flush(): void {
    if (this.#batch.length) this.#rpc.call("observe", this.#batch.splice(0)).catch(() => {});
  }

  #reportLoss(message: string): void {
    this.lost++;
    tell(`An episode is LOST. ${message}`);
  }
}
