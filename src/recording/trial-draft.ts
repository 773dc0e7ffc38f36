import { ENGINE } from "../platform/install.ts";
import { type DraftState, newDraftState, PICTURE_RATE_HZ } from "./format.ts";

/** For a trial that the owner records to a file of their own, outside any quota. */
export function trialDraftState(draft: string, world: string): DraftState {
  const about = { subject: world, engine: ENGINE, startedAt: Date.now(), picturesPerSecond: PICTURE_RATE_HZ };
  return newDraftState(draft, { kind: "sim", ...about }, Infinity);
}
