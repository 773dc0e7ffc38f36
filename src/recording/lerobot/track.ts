import type { Stats } from "./stats.ts";

/** `rgb` has the camera's size, and three bytes a pixel. A JPEG of another size is stretched to it. */
export type Picture = { jpeg: Uint8Array } | { rgb: Uint8Array };

/** Each picture is sampled at this size for its colour statistics. */
export const SAMPLE_SIZE = { width: 40, height: 30 };

/** One camera's pictures for one episode, on their way to the disk. */
export interface Track {
  /** How much has been added, and is not yet encoded. */
  readonly backlogBytes: number;
  /** Returns at once. A failure is reported later. */
  add(picture: Picture): void;
  /** Resolves when it is ready for more. */
  drained(): Promise<void>;
  /** Resolves once all is in its file. After a failure, what it gives is not to be used. */
  finish(): Promise<Stats>;
  abort(): Promise<void>;
}
