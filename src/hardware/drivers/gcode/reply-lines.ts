import type { Port } from "../serial-port.ts";

/** Neither firmware sends a longer line, so anything beyond this is noise. */
const MAX_REPLY_BYTES = 1024;

/** Splits a firmware's output into lines, to listen to or to wait for. */
export class ReplyLines {
  /** On the clock of `performance.now()`. */
  lastReplyAt = performance.now();
  readonly #port: Port;
  readonly #listeners = new Set<(line: string) => void>();
  #unfinished = "";

  constructor(port: Port) {
    this.#port = port;
    port.onData((bytes) => {
      const lines = (this.#unfinished + bytes.toString("latin1")).split(/[\r\n]/);
      this.#unfinished = lines.pop()?.slice(-MAX_REPLY_BYTES) ?? "";
      for (const line of lines.filter(Boolean)) {
        this.lastReplyAt = performance.now();
        for (const listener of [...this.#listeners]) listener(line);
      }
    });
  }

  /** Returns a function that removes the listener. */
  listen(listener: (line: string) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /**
   * The next line that `wanted` accepts, or undefined after `ms`. It rejects if the port is lost or `signal` aborts.
   */
  next(wanted: (line: string) => boolean, ms: number, signal?: AbortSignal): Promise<string | undefined> {
    const signals = signal ? [signal, this.#port.lost] : [this.#port.lost];
    return new Promise((resolve, reject) => {
      const finish = (line?: string): void => {
        clearTimeout(timer);
        stopListening();
        for (const each of signals) each.removeEventListener("abort", giveUp);
        const aborted = signals.find((each) => each.aborted);
        if (aborted) reject(aborted.reason);
        else resolve(line);
      };
      const giveUp = (): void => finish();
      // After a stall of this process, timers fire before the port is read: let it be read first.
      const timer = setTimeout(() => setImmediate(giveUp), ms);
      const stopListening = this.listen((line) => wanted(line) && finish(line));
      for (const each of signals) each.addEventListener("abort", giveUp);
      if (signals.some((each) => each.aborted)) giveUp();
    });
  }

  async pause(ms: number, signal?: AbortSignal): Promise<void> {
    await this.next(() => false, ms, signal);
  }

  /** Sends one byte for each character. A failed write marks the port as lost, which ends every wait. */
  write(text: string): void {
    this.#port.write(Buffer.from(text, "latin1")).catch(() => {});
  }
}
