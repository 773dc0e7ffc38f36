import { ENGINE } from "../platform/install.ts";
import { type DraftState, newDraftState, PICTURE_RATE_HZ, type RecordingInfo } from "./format.ts";

export function trialInfo(world: string): RecordingInfo {
  return { kind: "sim", subject: world, engine: ENGINE, startedAt: Date.now(), picturesPerSecond: PICTURE_RATE_HZ };
}

/** For a trial that the owner records to a file of their own, outside any quota. */
export function trialDraftState(draft: string, world: string): DraftState {
  return newDraftState(draft, trialInfo(world), Infinity);
}
