/** Runs tasks one at a time, in the order given. A failed task does not affect the next. */
export class Mutex {
  #last: Promise<unknown> = Promise.resolve();

  run<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => {});
    return result;
  }

  /** Resolves once all tasks queued so far have ended. */
  drain(): Promise<unknown> {
    return this.#last;
  }
}

/** One `Mutex` for each key, kept only while it has tasks. */
export class KeyedMutex {
  readonly #mutexes = new Map<string, Mutex>();

  run<Result>(key: string, work: () => Result | Promise<Result>): Promise<Result> {
    const mutex = this.#mutexes.get(key) ?? new Mutex();
    this.#mutexes.set(key, mutex);
    const result = mutex.run(work);
    const end = mutex.drain();
    void end.then(() => mutex.drain() === end && this.#mutexes.delete(key));
    return result;
  }

  isLocked(key: string): boolean {
    return this.#mutexes.has(key);
  }

  drain(): Promise<unknown> {
    return Promise.all([...this.#mutexes.values()].map((mutex) => mutex.drain()));
  }
}
