import type { Joints } from "../../robot/joint-space.ts";

/** A servo that holds may hunt by a step or two. */
const TOLERANCE_STEPS = 2.5;

/** When each joint last moved, from its readings. */
export class Stillness {
  readonly #steps: number[];
  readonly #anchors: number[];
  readonly #movedAt: (number | undefined)[];
  readonly #since = performance.now();
  #readAt = this.#since;

  /** `steps` is the angle of each joint's encoder step. */
  constructor(first: Joints, steps: number[]) {
    this.#steps = steps;
    this.#anchors = [...first];
    this.#movedAt = steps.map(() => undefined);
  }

  hasWatchedFor(milliseconds: number): boolean {
    return this.#readAt - this.#since >= milliseconds;
  }

  /** By index. */
  movedWithin(milliseconds: number): number[] {
    return this.#movedAt.flatMap((at, index) => (at !== undefined && this.#readAt - at < milliseconds ? [index] : []));
  }

  add(positions: Joints): void {
    this.#readAt = performance.now();
    for (const [index, position] of positions.entries()) {
      if (Math.abs(position - this.#anchors[index]) < TOLERANCE_STEPS * this.#steps[index]) continue;
      this.#anchors[index] = position;
      this.#movedAt[index] = this.#readAt;
    }
  }
}
