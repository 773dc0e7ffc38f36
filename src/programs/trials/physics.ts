import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { ArmatureError } from "../../platform/errors.ts";
import { type Limits, overLimit } from "../../platform/limits.ts";
import { cancelled } from "../../platform/rpc.ts";
import type { Steps } from "../../robot/robot.ts";
import { checkPictureSize } from "../../sim/arguments.ts";
import type { World } from "../../sim/world/world.ts";
import { cpuSeconds } from "../isolate/isolate.ts";
import { ProgramCpu } from "./cpu-budget.ts";

/** Physics steps between checks for instability. The event loop also gets a turn then. */
const STEPS_PER_SLICE = 1024;
const PIXELS_PER_PICTURE = 640 * 480;

/** One trial's use of its world, within its budgets. */
export class TrialPhysics {
  readonly world: World;
  readonly cpu = new ProgramCpu();
  readonly lastStableQpos: Float64Array;
  steps = 0;
  readonly #maxSimSeconds: number;
  readonly #limits: Limits;
  readonly #signal: AbortSignal;
  /** What it has rendered so far, counted in pictures of 640×480. */
  #pictures = 0;

  constructor(world: World, maxSimSeconds: number, limits: Limits, signal: AbortSignal) {
    this.world = world;
    this.lastStableQpos = world.data.qpos.slice();
    this.#maxSimSeconds = maxSimSeconds;
    this.#limits = limits;
    this.#signal = signal;
  }

  countPicture(size: { width: number; height: number }): void {
    const { trialPictures } = this.#limits;
    checkPictureSize(size, this.#limits);
    this.#pictures += Math.ceil((size.width * size.height) / PIXELS_PER_PICTURE);
    if (this.#pictures > trialPictures)
      throw overLimit("trialPictures", trialPictures, "The trial took too many pictures", "Take fewer or smaller ones");
  }

  /** Steps the world each time that `steps` yields. */
  async perform<Result>(steps: Steps<Result>): Promise<Result> {
    const { world } = this;
    const maxSteps = Math.round(this.#maxSimSeconds / world.timestep);
    // Planning that leads to a motion is bounded by simulated time. A plan that is refused, or that moves nothing, is
    // not, so it counts as the program's CPU time.
    const planning = cpuSeconds();
    let next = steps.next();
    if (!next.done) this.cpu.excludeSince(planning);
    for (; ; await yieldToEventLoop()) {
      const began = cpuSeconds();
      try {
        for (let step = 0; step < STEPS_PER_SLICE && !next.done; step++) {
          if (this.steps === maxSteps)
            throw new ArmatureError(
              "timeout",
              `The trial was not done after maxSimSeconds, ${this.#maxSimSeconds} s.`,
              {
                fatal: true,
              },
            );
          world.step();
          this.steps++;
          next = steps.next();
        }
      } finally {
        this.cpu.excludeSince(began);
        this.#checkStable();
      }
      if (next.done) return next.value;
      if (this.#signal.aborted) throw cancelled();
    }
  }

  #checkStable(): void {
    const fault = this.world.instability();
    if (fault) throw new ArmatureError(fault.code, fault.message.split(". ")[0], fault.details);
    this.lastStableQpos.set(this.world.data.qpos);
  }
}
