import type { Joints } from "../joint-space.ts";

/** Tells from noisy positions when each joint last moved. */
export class RestDetector {
  readonly #tolerances: number[];
  /** Where each joint was when it last moved. */
  #anchors?: Joints;
  readonly #movedAtS: (number | undefined)[];
  /** Since the first reading. */
  #watchedS = 0;

  /** A joint that stays within its tolerance has not moved. */
  constructor(tolerances: number[]) {
    this.#tolerances = tolerances;
    this.#movedAtS = tolerances.map(() => undefined);
  }

  /** `elapsedS` is the time since the last reading. */
  add(positions: Joints, elapsedS: number): void {
    if (this.#anchors) this.#watchedS += elapsedS;
    this.#anchors ??= positions.slice();
    for (const [index, position] of positions.entries()) {
      if (Math.abs(position - this.#anchors[index]) < this.#tolerances[index]) continue;
      this.#anchors[index] = position;
      this.#movedAtS[index] = this.#watchedS;
    }
  }

  hasWatchedFor(seconds: number): boolean {
    return this.#watchedS >= seconds;
  }

  /** By index. */
  movedWithin(seconds: number): number[] {
    return this.#movedAtS.flatMap((at, index) => (at !== undefined && this.#watchedS - at < seconds ? [index] : []));
  }

  hasRestedFor(seconds: number): boolean {
    return this.hasWatchedFor(seconds) && this.movedWithin(seconds).length === 0;
  }
}
