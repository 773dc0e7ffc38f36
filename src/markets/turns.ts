/** Work under one key is done one at a time, in the order asked. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  take<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(work);
    const end = (): void => {
      if (this.#last.get(key) === ended) this.#last.delete(key);
    };
    const ended = result.then(end, end);
    this.#last.set(key, ended);
    return result;
  }

  isTaken(key: string): boolean {
    return this.#last.has(key);
  }

  async drain(): Promise<void> {
    await Promise.all(this.#last.values());
  }
}
