import type { SlotRequest } from "../../platform/fair-semaphore.ts";
import type { RpcPeer } from "../../platform/rpc.ts";
import { shareLargePictures } from "../render/queue.ts";

/** What the host offers its world workers. It calls `draw` back when the picture's memory is free. */
export type PictureHost = {
  awaitPicture(request: Omit<SlotRequest, "signal"> & { id: number }, signal: AbortSignal): Promise<void>;
};

const waiting = new Map<number, () => Promise<unknown>>();
let nextId = 0;

export const pictureOperations = {
  /** The host counts the picture's memory as taken until this is answered, or the worker ends. */
  async draw({ id }: { id: number }): Promise<void> {
    await waiting.get(id)?.();
  },
};

/** Puts this worker's large pictures under the budget that the host keeps for all workers. */
export function usePictureQueueOf(host: RpcPeer<PictureHost>): void {
  shareLargePictures({
    use: ({ signal, ...request }, work) =>
      new Promise((resolve, reject) => {
        const id = nextId++;
        waiting.set(id, () => work().then(resolve, reject));
        host
          .call("awaitPicture", { ...request, id }, signal)
          .catch(reject)
          .finally(() => waiting.delete(id));
      }),
  });
}
