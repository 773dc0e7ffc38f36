import type { ArmBody } from "./body.ts";

interface Move {
  seconds: number;
  /** In radians, by joint. */
  targets: Map<number, number>;
}

/** The share of the way that a reach has gone, with the least jerk. A person's arm moves much like this. */
const minimumJerk = (share: number): number => share ** 3 * (10 - 15 * share + 6 * share ** 2);

/** Moves a limp arm as a person would: smoothly, and one reach after another. */
export class Hand {
  readonly #body: ArmBody;
  #moves: Move[] = [];
  #reach?: { from: number[]; elapsed: number };

  constructor(body: ArmBody) {
    this.#body = body;
  }

  get movesLeft(): number {
    return this.#moves.length;
  }

  queue(seconds: number, targets: Move["targets"]): void {
    this.#moves.push({ seconds, targets });
  }

  release(): void {
    this.#moves = [];
    this.#reach = undefined;
  }

  advance(seconds: number): void {
    const [move] = this.#moves;
    if (!move) return;
    this.#reach ??= { from: [...this.#body.positions], elapsed: 0 };
    this.#reach.elapsed += seconds;
    const { from, elapsed } = this.#reach;
    const share = minimumJerk(Math.min(1, elapsed / move.seconds));
    for (const [joint, to] of move.targets) this.#body.place(joint, from[joint] + share * (to - from[joint]));
    if (elapsed < move.seconds) return;
    this.#moves.shift();
    this.#reach = undefined;
  }
}
