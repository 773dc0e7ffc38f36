// A world worker's part in recording. The libraries load when it first records.
import { messageOf } from "../platform/errors.ts";
import type { WorldSources } from "../sim/model/compose.ts";
import type { RunningWorld } from "../sim/worker/running-world.ts";
import type { DraftState } from "./format.ts";
import type { WorldRecorder } from "./world-recorder.ts";

type On<Request = unknown> = Request & { id: string };

export function recordingOperations(entryOf: (id: string) => { running: RunningWorld; sources: WorldSources }) {
  /** Each outlives its world, until the host has heard of its end. */
  const tapes = new Map<string, WorldRecorder>();
  return {
    async record({ id, place }: On<{ place: DraftState }>): Promise<void> {
      const { WorldRecorder } = await import("./world-recorder.ts");
      const { running, sources } = entryOf(id);
      tapes.set(id, await WorldRecorder.start(running.world, sources, place));
    },

    /** Answers once the tape has ended, for whatever reason. */
    async taped({ id }: On): Promise<DraftState | undefined> {
      const place = await tapes.get(id)?.ended;
      tapes.delete(id);
      return place;
    },

    endTape({ id }: On): void {
      tapes.get(id)?.end();
    },

    /** For a twin, whose unit's draft the host writes. */
    async pack({ id, place }: On<{ place: DraftState }>): Promise<DraftState> {
      const [{ DraftWriter }, { packWorld }] = await Promise.all([
        import("./draft-writer.ts"),
        import("./packed-world.ts"),
      ]);
      const { running, sources } = entryOf(id);
      const draft = new DraftWriter(place);
      try {
        packWorld(draft, running.world, sources);
      } catch (error) {
        place.problem ??= messageOf(error);
      }
      return draft.close();
    },
  };
}
