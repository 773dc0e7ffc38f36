// The operations that a world worker gains for recording. The MCAP libraries load on first use.
import { messageOf } from "../platform/errors.ts";
import { openWorldOf, type WorldRequest } from "../sim/worker/operations.ts";
import type { DraftState } from "./format.ts";
import type { WorldRecorder } from "./world-recorder.ts";

/** By world id. A recorder outlives its world, until the host has collected its draft's state. */
const recorders = new Map<string, WorldRecorder>();

export const recordingOperations = {
  async startRecorder({ id, state }: WorldRequest<{ state: DraftState }>): Promise<void> {
    const { WorldRecorder } = await import("./world-recorder.ts");
    const { running, sources } = openWorldOf(id);
    recorders.set(id, await WorldRecorder.start(running.world, sources, state));
  },

  /** Answers once the recorder has ended, for whatever reason. */
  async waitForRecorder({ id }: WorldRequest): Promise<DraftState | undefined> {
    const state = await recorders.get(id)?.ended;
    recorders.delete(id);
    return state;
  },

  stopRecorder({ id }: WorldRequest): void {
    recorders.get(id)?.end();
  },

  /** Appends a twin's model to its unit's draft. The host writes the rest of that draft. */
  async packTwin({ id, state }: WorldRequest<{ state: DraftState }>): Promise<DraftState> {
    const [{ DraftWriter }, { packWorld }] = await Promise.all([
      import("./draft-writer.ts"),
      import("./packed-world.ts"),
    ]);
    const { running, sources } = openWorldOf(id);
    const draft = new DraftWriter(state);
    try {
      packWorld(draft, running.world, sources);
    } catch (error) {
      state.problem ??= messageOf(error);
    }
    return draft.close();
  },
};

export type RecordingOperations = typeof recordingOperations;
