import { monotonic } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { STREAM_SILENCE_S } from "../../robot/streaming/limits.ts";
import type { StreamReading, StreamRequest } from "../../robot/streaming/messages.ts";
import type { OpenStream, Order, Streaming } from "../machines/machine.ts";

const MAX_REASONS = 10;

/** Runs `work` under an order, as one motion. It throws at once if no motion may start. */
type Authorize = (work: (order: Order) => Promise<void>) => Promise<void>;

/** One stream: from its first target until the arm is at rest again. */
class Session {
  /** It never rejects. */
  readonly ended: Promise<void>;
  isEnding = false;
  readonly #opened = Promise.withResolvers<OpenStream>();
  readonly #ending = Promise.withResolvers<void>();
  readonly #totals = { targets: 0, limitedTargets: 0 };
  readonly #reasons = new Set<string>();
  #silence?: NodeJS.Timeout;
  #signal?: AbortSignal;

  constructor(streaming: Streaming, first: StreamRequest, authorize: Authorize) {
    this.ended = authorize((order) => order.pass("stream", first, () => this.#run(streaming, order)))
      .catch(this.#opened.reject)
      .finally(() => this.end());
  }

  async send(request: StreamRequest): Promise<StreamReading> {
    const open = await this.#opened.promise;
    this.#signal?.throwIfAborted();
    if (this.isEnding) throw new ArmatureError("wrong_state", "Another command ended the stream before this target.");
    this.#silence?.refresh();
    const reading = await open.send(request);
    this.#totals.targets++;
    if (reading.limited) this.#totals.limitedTargets++;
    if (reading.limited && this.#reasons.size < MAX_REASONS) this.#reasons.add(reading.limited);
    return reading;
  }

  end(): void {
    this.isEnding = true;
    clearTimeout(this.#silence);
    this.#ending.resolve();
  }

  async #run(streaming: Streaming, order: Order): Promise<void> {
    const { signal } = order;
    const [open, startedAt] = [await streaming.open(order), monotonic()];
    const end = (): void => this.end();
    this.#signal = signal;
    this.#silence = setTimeout(end, 1000 * STREAM_SILENCE_S);
    signal.addEventListener("abort", end);
    this.#opened.resolve(open);
    try {
      if (!signal.aborted) await this.#ending.promise;
      if (!signal.aborted) await open.end();
    } finally {
      signal.removeEventListener("abort", end);
      const seconds = +((monotonic() - startedAt) / 1000).toFixed(2);
      order.sumUp("stream", { seconds, ...this.#totals, limitedBy: [...this.#reasons] });
    }
  }
}

/** Hands targets to a machine. Each stream of them is recorded once before it starts, and summed up when it ends. */
export class TargetStream {
  readonly #streaming: Streaming;
  #session?: Session;

  constructor(streaming: Streaming) {
    this.#streaming = streaming;
  }

  /** `authorize` is called if this target starts a stream. */
  async send(request: StreamRequest, authorize: Authorize): Promise<StreamReading> {
    while (this.#session?.isEnding) await this.end();
    this.#session ??= new Session(this.#streaming, request, authorize);
    return this.#session.send(request);
  }

  /** Brakes the arm, if it is following a stream. Resolves once it is at rest. */
  async end(): Promise<void> {
    const session = this.#session;
    session?.end();
    await session?.ended;
    if (this.#session === session) this.#session = undefined;
  }
}
