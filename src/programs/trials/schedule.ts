import { ArmatureError } from "../../platform/errors.ts";
import { type Limits, overLimit } from "../../platform/limits.ts";
import { seededRandom } from "../../robot/random.ts";
import type { TrialsArguments } from "./arguments.ts";

const MAX_COMBINATIONS = 1000;

export interface Trial {
  index: number;
  /** `launch` with this seed gives the same start, if the trials use the world's own randomisation. */
  seed: number;
  combination: number;
  /** Its combination's values. */
  swept: Record<string, unknown>;
}

/** Which trials a call runs. Each is a function of its index alone, so any can be run anywhere, or again. */
export class Schedule {
  readonly count: number;
  readonly combinations: Record<string, unknown>[] = [{}];
  readonly #perCombination: number;
  readonly #first: number;
  readonly #base: number;

  constructor({ trials, seed, sweep = {}, only }: TrialsArguments, { trialsPerCall }: Limits) {
    const combinations = Object.values(sweep).reduce((product, values) => product * values.length, 1);
    const total = trials * combinations;
    if (total > trialsPerCall)
      throw overLimit("trialsPerCall", trialsPerCall, `That is ${total} trials`, "Ask for fewer");
    if (combinations > MAX_COMBINATIONS)
      throw new ArmatureError(
        "limit",
        `sweep has ${combinations} combinations; the limit is ${MAX_COMBINATIONS}. Try fewer values.`,
      );
    if (only !== undefined && only >= total)
      throw new ArmatureError("invalid_argument", `only is ${only}, and these trials are numbered 0 to ${total - 1}.`);
    for (const [name, values] of Object.entries(sweep))
      this.combinations = this.combinations.flatMap((others) => values.map((value) => ({ ...others, [name]: value })));
    this.count = only === undefined ? total : 1;
    this.#perCombination = trials;
    this.#first = only ?? 0;
    // A random base, so that runs with neighbouring seeds share no trial.
    this.#base = Math.floor(seededRandom(seed)() * 2 ** 32);
  }

  /** `position` runs from 0 to `count`. */
  at(position: number): Trial {
    const index = this.#first + position;
    const combination = Math.floor(index / this.#perCombination);
    return {
      index,
      seed: this.#base + (index % this.#perCombination),
      combination,
      swept: this.combinations[combination],
    };
  }
}
