import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { encodeFrame, type Frame } from "../hardware/cameras/frame.ts";
import type { Channel } from "../hardware/channels/channel.ts";
import type { Streaming } from "../hardware/machines/machine.ts";
import type { Twin } from "../hardware/twin/twin.ts";
import { monotonicSeconds } from "../platform/clock.ts";
import { ArmatureError, messageOf } from "../platform/errors.ts";
import type { WorldState } from "../sim/definition.ts";
import type { LoadedWorld } from "../sim/host/loaded-world.ts";
import { DraftWriter } from "./draft-writer.ts";
import { type DraftState, imageOf, PICTURE_SIZE, pictureTopicOf, SAMPLE_RATE_HZ, type Tick, TOPICS } from "./format.ts";
import type { RecordingOperations } from "./world-operations.ts";
import type { RecordingSource } from "./world-source.ts";

const RETRY_MS = 100;

/** Gives the newest frame, once there is one that is later than a time. */
type Camera = (after: number) => Promise<Frame>;

/** Samples a real unit. Nothing that moves or stops the unit waits for this. */
export class UnitSource implements RecordingSource {
  readonly #channel: Channel;
  readonly #began = performance.now();
  /** Writes that have queued since the last sample, each with its time. */
  readonly #pending: [time: number, write: (draft: DraftWriter) => void][] = [];
  #draft: DraftWriter;
  #cursor: number;
  #twin?: LoadedWorld;
  #lastState?: WorldState;
  #ending = false;
  #sampling?: Promise<void>;

  /** `cameras` are those that the draft names, in order. */
  static async start(channel: Channel, draftState: DraftState, cameras: Camera[]): Promise<UnitSource> {
    const source = new UnitSource(channel, draftState);
    await source.#sample();
    if (source.problem) {
      await source.#draft.close();
      throw new ArmatureError("wrong_state", `The recording could not start. ${source.problem}`);
    }
    channel.motionListeners.add(source.#onCommand);
    source.#sampling = source.#repeat(SAMPLE_RATE_HZ, () => source.#sample());
    if (channel.machine.streaming) void source.#followTicks(channel.machine.streaming);
    if (draftState.about.picturesPerSecond)
      for (const [nth, camera] of cameras.entries()) void source.#captureCamera(camera, nth);
    return source;
  }

  private constructor(channel: Channel, draftState: DraftState) {
    this.#channel = channel;
    this.#cursor = channel.events.cursor;
    this.#draft = new DraftWriter(draftState);
  }

  get problem(): string | undefined {
    return this.#draft.state.problem;
  }

  async end(): Promise<void> {
    this.#ending = true;
    await this.#sampling;
    await this.#sample();
    this.#channel.motionListeners.delete(this.#onCommand);
    this.#draft.add({ kind: "end" });
    await this.#draft.close();
  }

  readonly #onCommand = (name: string, details: object): void => this.#enqueue((draft) => draft.log(name, details));

  #enqueue(write: (draft: DraftWriter) => void): void {
    this.#pending.push([(performance.now() - this.#began) / 1000, write]);
  }

  get #isRunning(): boolean {
    return !this.#ending && !this.problem;
  }

  async #repeat(perSecond: number, work: () => Promise<void>): Promise<void> {
    for (let due = performance.now(); this.#isRunning; ) {
      await work();
      due = Math.max(due + 1000 / perSecond, performance.now() + 1);
      await sleep(due - performance.now(), undefined, { ref: false });
    }
  }

  async #followTicks(streaming: Streaming): Promise<void> {
    let last: Tick | undefined;
    while (this.#isRunning) {
      const observation = await streaming.nextObservation().catch(() => undefined);
      const tick: Tick = { joints: observation?.joints ?? {}, goals: observation?.goals ?? {} };
      if (!isDeepStrictEqual(tick, last)) this.#enqueue((draft) => draft.write(TOPICS.ticks, tick));
      last = tick;
      if (!observation) await sleep(RETRY_MS, undefined, { ref: false });
    }
  }

  #captureCamera(camera: Camera, nth: number): Promise<void> {
    const { about } = this.#draft.state;
    let [failing, after] = [false, monotonicSeconds()];
    return this.#repeat(about.picturesPerSecond, async () => {
      try {
        const frame = await camera(after);
        after = frame.time;
        const fits = frame.width <= PICTURE_SIZE.width && frame.height <= PICTURE_SIZE.height;
        const { jpeg } = fits ? frame : await encodeFrame(frame, { ...PICTURE_SIZE, fit: "inside" });
        this.#enqueue((draft) => draft.write(pictureTopicOf(about, nth), imageOf(about.cameras?.[nth] ?? "", jpeg)));
        failing = false;
      } catch (error) {
        if (!failing) this.#enqueue((draft) => draft.log("camera", messageOf(error), "warning"));
        failing = true;
      }
    });
  }

  async #sample(): Promise<void> {
    const { machine, events } = this.#channel;
    try {
      if (this.#channel.state !== "closed") {
        if (machine.twin) await this.#followTwin(machine.twin);
        const { joints = {}, state } = machine.estimate
          ? await machine.estimate()
          : { joints: (await machine.read()).joints };
        const changed = state === this.#lastState ? undefined : state;
        // A unit that is disconnected has no joints, and leaves a gap.
        if (Object.keys(joints).length) {
          this.#lastState = state;
          this.#enqueue((draft) => draft.add({ kind: "measured", joints, state: changed }));
        }
      }
    } catch (error) {
      this.#draft.state.problem ??= messageOf(error);
    }
    for (const { cursor, at: _, type, ...details } of events.since(this.#cursor)) {
      this.#cursor = cursor;
      if (type !== "state") this.#enqueue((draft) => draft.log(type, details, type === "run" ? "info" : "warning"));
    }
    for (const [time, write] of this.#pending.splice(0)) {
      this.#draft.state.time = time;
      write(this.#draft);
    }
  }

  /** The twin's worker appends its model itself, so that no mesh passes through the host. */
  async #followTwin(twin: Twin): Promise<void> {
    const world = await twin.loaded();
    if (world === this.#twin) return;
    this.#twin = world;
    const draftState = await this.#draft.close();
    this.#draft = new DraftWriter(await world.extension<RecordingOperations>().call("packTwin", { state: draftState }));
  }
}
