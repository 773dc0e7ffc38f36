export const MAX_PICTURE_BYTES = 32 * 2 ** 20;

/** A picture as it came from the camera, in any format. */
export interface Captured {
  bytes: Buffer;
  /** In seconds, on the monotonic clock. */
  time: number;
  /** In seconds: how much older than `time` the scene in it may be. */
  delay: number;
}

/**
 * Yields one picture for a snapshot URL, and goes on for a stream. Its errors are phrases such as "it answered 404",
 * which never give the address.
 */
export type Capture = (source: string, signal: AbortSignal) => AsyncGenerator<Captured>;
