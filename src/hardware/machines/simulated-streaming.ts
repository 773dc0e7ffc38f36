import { setTimeout as sleep } from "node:timers/promises";
import { monotonic } from "../../platform/clock.ts";
import { STREAM_PERIOD_S } from "../../robot/streaming/limits.ts";
import type { StreamReading, StreamRequest } from "../../robot/streaming/messages.ts";
import type { LoadedWorld } from "../../sim/host/loaded-world.ts";
import type { Streaming } from "./machine.ts";

const PERIOD_MS = 1000 * STREAM_PERIOD_S;

type UseWorld = <Result>(work: (world: LoadedWorld) => Promise<Result>) => Promise<Result>;

/** A simulated robot's streams run in its world's worker, whose clock follows the wall clock meanwhile. */
export function simulatedStreaming(robotId: string, use: UseWorld): Streaming {
  const call = (options: {
    request?: StreamRequest;
    release?: boolean;
  }): Promise<StreamReading & { streaming: boolean }> => use((world) => world.call("stream", { robotId, ...options }));
  return {
    describe: async (_, units) => ({
      ...(await use((world) => world.call("streamInfo", { robotId, units }))),
      maxSpeed: 1,
    }),

    open: async ({ signal }) => ({
      send: (request) =>
        use((world) => {
          // A stop may have overtaken it while the world was being loaded.
          signal.throwIfAborted();
          return world.call("stream", { robotId, request });
        }),
      async end() {
        while (!signal.aborted && (await call({ release: true })).streaming) await sleep(PERIOD_MS);
      },
    }),

    async nextObservation() {
      await sleep(PERIOD_MS - (monotonic() % PERIOD_MS));
      const { joints, goals, limited } = await call({});
      return { time: monotonic() / 1000, joints, goals, limited };
    },
  };
}
