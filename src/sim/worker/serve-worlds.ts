import type { Operations } from "../../platform/rpc.ts";
import { operations } from "./operations.ts";
import { pictureOperations, usePictureQueueOf } from "./picture-queue.ts";
import { serveParent } from "./serve.ts";

/** Makes this process a world worker. A higher layer can add operations, which the host reaches by `LoadedWorld.extension`. */
export function serveWorlds(extension: Operations = {}): void {
  usePictureQueueOf(serveParent({ ...operations, ...pictureOperations, ...extension }));
}
