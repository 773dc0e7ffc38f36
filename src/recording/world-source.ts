import { messageOf } from "../platform/errors.ts";
import { Mutex } from "../platform/mutex.ts";
import type { LoadedWorld } from "../sim/host/loaded-world.ts";
import type { DraftState } from "./format.ts";
import type { RecordingOperations } from "./world-operations.ts";

/** A world or a unit that is being recorded. */
export interface RecordingSource {
  /** Why the recording has ended early, if it has. */
  readonly problem: string | undefined;
  /** Resolves once the draft is complete. It never rejects. */
  end(): Promise<void>;
}

/** The host's handle on a world's recorder. It follows the world from one loaded copy to the next. */
export class WorldSource implements RecordingSource {
  #state: DraftState;
  #current?: { world: LoadedWorld; ended: Promise<void> };
  readonly #mutex = new Mutex();

  constructor(state: DraftState) {
    this.#state = state;
  }

  get problem(): string | undefined {
    return this.#state.problem;
  }

  moveTo(world: LoadedWorld): Promise<void> {
    const noteProblem = (error: unknown): void => {
      this.#state.problem ??= messageOf(error);
    };
    const move = async (): Promise<void> => {
      if (world === this.#current?.world) return;
      await this.#stopRecorder();
      if (this.problem) return;
      const worker = world.extension<RecordingOperations>();
      await worker.call("startRecorder", { state: this.#state });
      const keep = (state = this.#state): void => {
        this.#state = state;
      };
      this.#current = { world, ended: worker.call("waitForRecorder", {}).then(keep, noteProblem) };
    };
    const moved = this.#mutex.run(move);
    moved.catch(noteProblem);
    return moved;
  }

  end(): Promise<void> {
    return this.#mutex.run(() => this.#stopRecorder());
  }

  async #stopRecorder(): Promise<void> {
    const { world, ended } = this.#current ?? {};
    // If its worker is gone, `ended` says so.
    await world
      ?.extension<RecordingOperations>()
      .call("stopRecorder", {})
      .catch(() => {});
    await ended;
  }
}
