import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { ChannelStopAddress, StopRouter } from "../../hardware/port-process/handle.ts";
import { ArmatureError, type ErrorBody } from "../../platform/errors.ts";
import { installedPath } from "../../platform/install.ts";

/** How often the main thread signals that it is alive, while a real unit is open. */
export const PULSE_INTERVAL_MS = 50;

/** When the front server received a request, on the monotonic clock. */
export const RECEIVED_HEADER = "x-armature-received";

export type ToFrontServer =
  | { type: "listen"; port: number; anyPort: boolean; inner: number }
  | { type: "addresses"; addresses: ChannelStopAddress[] }
  | { type: "grants"; channel: string; holder: string; grants: string[] }
  | { type: "prepare" }
  | { type: "pulse" };

export type FromFrontServer = { port: number } | { error: ErrorBody };

/**
 * The host endpoint's listening socket, on its own thread. It proxies each request to the main thread, which a large
 * body or a slow disk can block for half a second. It also sends a stop directly to the units' processes.
 */
export class FrontServer implements StopRouter {
  readonly #thread: Worker;
  readonly #addresses = new Set<ChannelStopAddress>();
  #pulse?: NodeJS.Timeout;
  #prepared?: Promise<unknown>;

  constructor(home: string) {
    const resourceLimits = { maxYoungGenerationSizeMb: 4 };
    this.#thread = new Worker(installedPath("dist/app/server/front-server-thread.js"), {
      workerData: { home },
      resourceLimits,
      execArgv: [],
    });
  }

  /** `inner` is the main thread's own port. */
  async listen(port: number, anyPort: boolean, inner: number): Promise<number> {
    this.#post({ type: "listen", port, anyPort, inner });
    const [answer] = (await once(this.#thread, "message")) as [FromFrontServer];
    if ("error" in answer) throw ArmatureError.fromBody(answer.error);
    return answer.port;
  }

  async prepare(): Promise<void> {
    if (!this.#prepared) this.#post({ type: "prepare" });
    this.#prepared ??= once(this.#thread, "message");
    await this.#prepared;
  }

  connect(address: ChannelStopAddress): void {
    this.#addresses.add(address);
    this.#postAddresses();
  }

  disconnect(address: ChannelStopAddress): void {
    this.#addresses.delete(address);
    this.#postAddresses();
  }

  setActiveGrants(channel: string, holder: string, grants: string[]): void {
    this.#post({ type: "grants", channel, holder, grants });
  }

  async close(): Promise<void> {
    clearInterval(this.#pulse);
    await this.#thread.terminate();
  }

  #postAddresses(): void {
    clearInterval(this.#pulse);
    if (this.#addresses.size) this.#pulse = setInterval(() => this.#post({ type: "pulse" }), PULSE_INTERVAL_MS);
    this.#post({ type: "addresses", addresses: [...this.#addresses] });
  }

  #post(message: ToFrontServer): void {
    this.#thread.postMessage(message);
  }
}
