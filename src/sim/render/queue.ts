import { FairSemaphore, type SlotRequest } from "../../platform/fair-semaphore.ts";
import { bytesToDraw } from "../../platform/picture-memory.ts";
import type { View } from "./description.ts";

export type Requester = Pick<SlotRequest, "principal" | "signal">;

/** One is drawn while the other is encoded. */
const small = new FairSemaphore(2);
/** One at a time, until `shareLargePictures` replaces this with a budget shared between processes. */
let large: Pick<FairSemaphore, "use"> = new FairSemaphore(1);

/** From now on, this process's large pictures wait for their memory in `slots`, which counts bytes. */
export function shareLargePictures(slots: Pick<FairSemaphore, "use">): void {
  large = slots;
}

export function queueSmallPicture<Result>(requester: Requester, work: () => Promise<Result>): Promise<Result> {
  return small.use(requester, work);
}

export function queueLargePicture<Result>(
  requester: Requester,
  view: View,
  work: () => Promise<Result>,
): Promise<Result> {
  return large.use({ ...requester, cost: bytesToDraw(view) }, work);
}
