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
