import { FairSlots, type SlotRequest } from "../core/fair-slots.ts";
import { bytesToDraw } from "../core/picture-memory.ts";
import type { View } from "./description.ts";

export type Asker = Pick<SlotRequest, "principal" | "signal">;

/** One is drawn while the other is encoded. */
const small = new FairSlots(2);
/** One at a time, unless the process has a budget in common with others. */
let large: Pick<FairSlots, "use"> = new FairSlots(1);

/** From now on, this process's large pictures wait for their memory in `slots`, which counts bytes. */
export function shareLargePictures(slots: Pick<FairSlots, "use">): void {
  large = slots;
}

export function smallInTurn<Result>(asker: Asker, work: () => Promise<Result>): Promise<Result> {
  return small.use(asker, work);
}

export function largeInTurn<Result>(asker: Asker, view: View, work: () => Promise<Result>): Promise<Result> {
  return large.use({ ...asker, cost: bytesToDraw(view) }, work);
}
