/** Runs work one piece at a time, in the order that it was given. One that fails does not fail the next. */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();

  take<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const turn = this.#last.then(work);
    this.#last = turn.catch(() => {});
    return turn;
  }

  /** Resolves once all that has been given so far has ended. */
  drain(): Promise<unknown> {
    return this.#last;
  }
}

/** As `Turns`, with a line for each key. A line is kept only while it has work. */
export class TurnsByKey {
  readonly #lines = new Map<string, Turns>();

  take<Result>(key: string, work: () => Result | Promise<Result>): Promise<Result> {
    const line = this.#lines.get(key) ?? new Turns();
    this.#lines.set(key, line);
    const turn = line.take(work);
    const end = line.drain();
    void end.then(() => line.drain() === end && this.#lines.delete(key));
    return turn;
  }

  isTaken(key: string): boolean {
    return this.#lines.has(key);
  }

  drain(): Promise<unknown> {
    return Promise.all([...this.#lines.values()].map((line) => line.drain()));
  }
}
