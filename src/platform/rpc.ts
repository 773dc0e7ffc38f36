import { ArmatureError, type ErrorBody, messageOf } from "./errors.ts";

/** The operations that one process offers another. The signal aborts when the caller cancels or exits. */
export type Operations = Record<string, (request: never, signal: AbortSignal) => unknown>;

type Message =
  | { type: "call"; id: number; operation: string; request: unknown }
  | { type: "cancel"; id: number }
  | { type: "result"; id: number; result: unknown }
  | { type: "error"; id: number; error: ErrorBody };

/** A child process, or a child's own `process`. */
interface Transport {
  send?(message: Message, done: (error: Error | null) => void): unknown;
  on(event: "message", listener: (message: Message) => void): unknown;
}

/** Remote procedure calls in both directions between two processes. An ArmatureError keeps its code and details. */
export class RpcPeer<Remote extends Operations> {
  readonly #transport: Transport;
  readonly #local: Operations;
  readonly #onBug: (error: unknown) => void;
  readonly #waiting = new Map<number, { resolve(result: never): void; reject(error: Error): void }>();
  readonly #serving = new Map<number, AbortController>();
  #nextId = 0;
  #disconnectError?: Error;

  /** `onBug` is called when a local operation throws anything but an ArmatureError. */
  constructor(transport: Transport, local: Operations, onBug: (error: unknown) => void) {
    this.#transport = transport;
    this.#local = local;
    this.#onBug = onBug;
    transport.on("message", (message) => this.#receive(message));
  }

  async call<Name extends keyof Remote & string>(
    operation: Name,
    request: Parameters<Remote[Name]>[0],
    signal?: AbortSignal,
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    if (this.#disconnectError) throw this.#disconnectError;
    if (signal?.aborted) throw cancelled();
    const id = this.#nextId++;
    const cancel = (): void => this.#send({ type: "cancel", id });
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise<never>((resolve, reject) => {
        this.#waiting.set(id, { resolve, reject });
        this.#send({ type: "call", id, operation, request });
      });
    } finally {
      this.#waiting.delete(id);
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** The other process is gone: calls to it fail with `error`, and calls from it are cancelled. */
  disconnect(error: Error): void {
    this.#disconnectError ??= error;
    for (const { reject } of this.#waiting.values()) reject(error);
    for (const controller of this.#serving.values()) controller.abort();
  }

  #send(message: Message): void {
    // A send fails only if the other process has exited, and `disconnect` is then called anyway.
    this.#transport.send?.(message, () => {});
  }

  #receive(message: Message): void {
    if (message.type === "call") void this.#serve(message);
    else if (message.type === "cancel") this.#serving.get(message.id)?.abort();
    else if (message.type === "result") this.#waiting.get(message.id)?.resolve(message.result as never);
    else this.#waiting.get(message.id)?.reject(ArmatureError.fromBody(message.error));
  }

  async #serve({ id, operation, request }: Extract<Message, { type: "call" }>): Promise<void> {
    const controller = new AbortController();
    this.#serving.set(id, controller);
    try {
      this.#send({ type: "result", id, result: await this.#local[operation](request as never, controller.signal) });
    } catch (error) {
      const known = error instanceof ArmatureError;
      if (!known) this.#onBug(error);
      this.#send({
        type: "error",
        id,
        error: known ? error.toBody() : { code: "internal", message: messageOf(error) },
      });
    } finally {
      this.#serving.delete(id);
    }
  }
}

export function cancelled(): ArmatureError {
  return new ArmatureError(
    "wrong_state",
    "The call was cancelled. Anything that it was moving has stopped, and holds its position.",
  );
}
