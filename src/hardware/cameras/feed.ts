import { setTimeout as sleep } from "node:timers/promises";
import { monotonicSeconds } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import type { LoadedWorld } from "../../sim/host/loaded-world.ts";
import type { UnitCamera } from "../units/unit.ts";
import { type Cameras, damagedFrom, noPicture } from "./cameras.ts";
import { type Frame, resizeFrame, type Size } from "./frame.ts";

const DEFAULT_FPS = 30;
/** A frame that is older than this is not given as the latest. */
export const MAX_FRAME_AGE_S = 1;

export interface FeedOptions extends Size {
  /** The most frames a second. A slower camera gives fewer. */
  fps?: number;
}

/** One reader's frames from one camera. It ends at the camera's first failure, which every later call throws. */
export class CameraFeed {
  readonly #name: string;
  #latest?: Frame;
  #failure?: unknown;
  #arrival = Promise.withResolvers<void>();

  /** `frameAfter` gives the newest frame, once there is one that is later than a time. */
  constructor(name: string, frameAfter: (time: number) => Promise<Frame>, fps = DEFAULT_FPS) {
    this.#name = name;
    this.#read(frameAfter, 1 / fps).catch((error) => this.#end(error));
  }

  /** It never waits. It is undefined before the first frame, and throws if the camera has failed or frozen. */
  latest(): Frame | undefined {
    if (this.#failure) throw this.#failure;
    const age = this.#latest ? monotonicSeconds() - this.#latest.time : 0;
    if (age > MAX_FRAME_AGE_S) throw noPicture(this.#name, `its last one is ${age.toFixed(1)} s old`);
    return this.#latest;
  }

  /** The next frame to arrive. */
  async next(): Promise<Frame> {
    if (!this.#failure) await this.#arrival.promise;
    if (this.#failure) throw this.#failure;
    return this.#latest as Frame;
  }

  close(): void {
    this.#end(new ArmatureError("wrong_state", `The feed of the camera ${this.#name} is closed.`));
  }

  async #read(frameAfter: (time: number) => Promise<Frame>, period: number): Promise<void> {
    for (let due = -Infinity; !this.#failure; ) {
      const now = monotonicSeconds();
      // The schedule may lag by a period, so that a camera at the same rate is never waited for and loses no frame.
      due = Math.max(due, now - period) + period;
      this.#latest = await frameAfter(Math.max(this.#latest?.time ?? now, now - period));
      this.#arrival.resolve();
      this.#arrival = Promise.withResolvers();
      const early = due - monotonicSeconds();
      if (early > 0) await sleep(1000 * early, undefined, { ref: false });
    }
  }

  #end(failure: unknown): void {
    this.#failure ??= failure;
    this.#arrival.resolve();
  }
}

export function realFeed(cameras: Cameras, camera: UnitCamera, { fps, width, height }: FeedOptions): CameraFeed {
  const frameAfter = async (time: number): Promise<Frame> =>
    resizeFrame(await cameras.frame(camera, time), { width, height }).catch(damagedFrom(camera));
  return new CameraFeed(camera.name, frameAfter, fps);
}

/** A world that has not changed is not drawn again. */
export function simulatedFeed(
  use: <Result>(work: (world: LoadedWorld) => Promise<Result>) => Promise<Result>,
  camera: string,
  { fps, width, height }: FeedOptions,
): CameraFeed {
  let drawn: { version: string; jpeg: Uint8Array } | undefined;
  const draw = async (): Promise<Frame> => {
    const time = monotonicSeconds();
    const request = { camera, width, height, known: drawn?.version };
    const { version, observation } = await use((world) => world.call("frame", request));
    if (observation) drawn = { version, jpeg: observation.jpeg };
    return { time, width, height, jpeg: drawn?.jpeg as Uint8Array };
  };
  return new CameraFeed(camera, draw, fps);
}
