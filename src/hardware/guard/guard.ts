import { monotonic } from "../../platform/clock.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { checkLatch } from "../stop/latch.ts";
import { HEARTBEAT_INTERVAL_MS, listenForStops, type StopAddress } from "../stop/stop-socket.ts";

/** How long the host may be silent while the unit is armed. */
const HEARTBEAT_TIMEOUT_MS = 170;

export function stoppedBy(who: string): ArmatureError {
  return new ArmatureError("wrong_state", `${who} stopped the unit. It is no longer armed.`, { stop: true });
}

export function stoppedBecause(reason: string): ArmatureError {
  const message = `The unit was stopped because ${reason}. It is no longer armed.`;
  return new ArmatureError("wrong_state", message, { stop: true });
}

export function grantEndedError(grant: string): ArmatureError {
  const message = `${grant} was revoked or has expired, so the unit was stopped. Ask the owner.`;
  return new ArmatureError("forbidden", message, { stop: true });
}

export function voidedByStop(): ArmatureError {
  return new ArmatureError("wrong_state", "This request was made before a stop, which voids it. Nothing moved.", {
    stop: true,
  });
}

/** Decides whether the machine may move, and stops it when the host's heartbeats end. */
export class Guard {
  readonly #home: string;
  readonly #halt: (cause: ArmatureError) => Promise<void>;
  readonly #onStop: (cause: ArmatureError) => void;
  /** Present while the unit is armed, or is being armed. */
  #lease?: AbortController;
  #stoppedAt = -Infinity;
  #heartbeatAt = monotonic();

  /** `halt` brings the machine to rest. `onStop` is called for each stop of an armed unit, and for each fault. */
  constructor(home: string, halt: (cause: ArmatureError) => Promise<void>, onStop: (cause: ArmatureError) => void) {
    this.#home = home;
    this.#halt = halt;
    this.#onStop = onStop;
    // The time is taken before waiting heartbeats are read, so that a stall of this process is not blamed on the host.
    setInterval(() => setImmediate((at) => this.#checkHost(at), monotonic()), HEARTBEAT_INTERVAL_MS / 2);
  }

  /** `confirmRest` resolves once the machine is known to be at rest. */
  listen(confirmRest: () => Promise<void> | undefined = () => undefined): Promise<Pick<StopAddress, "port" | "token">> {
    const onOwnerStop = async (): Promise<string> => {
      await this.stop(stoppedBy("The owner"));
      await confirmRest();
      return "stopped";
    };
    return listenForStops(onOwnerStop, (word) => {
      const [, kind, subject] = /^(\w+) ?(.*)$/s.exec(word) ?? [];
      if (kind === "beat") this.#heartbeatAt = monotonic();
      if (kind === "stop") this.stopQuietly(stoppedBy(`${subject}'s stop`));
      if (kind === "lapsed") this.stopQuietly(grantEndedError(subject));
    });
  }

  /** The signal aborts at the next stop. */
  arm(askedAt: number): AbortSignal {
    if (askedAt <= this.#stoppedAt) throw voidedByStop();
    checkLatch(this.#home);
    if (!this.#lease) this.#heartbeatAt = monotonic();
    this.#lease ??= new AbortController();
    return this.#lease.signal;
  }

  /** Every motion must call this first, in the same turn of the event loop in which it starts. */
  admit(askedAt: number): AbortSignal {
    if (askedAt <= this.#stoppedAt) throw voidedByStop();
    if (!this.#lease) throw new ArmatureError("wrong_state", "The unit is not armed.", { stop: true });
    return this.#lease.signal;
  }

  disarm(cause?: ArmatureError): void {
    this.#lease?.abort(cause);
    this.#lease = undefined;
  }

  stop(cause: ArmatureError): Promise<void> {
    const wasArmed = this.#lease !== undefined;
    this.#stoppedAt = monotonic();
    const halted = this.#halt(cause);
    this.disarm(cause);
    if (wasArmed || cause.code === "device_fault") this.#onStop(cause);
    return halted;
  }

  /** For a stop that nobody waits for. If it fails, the machine is out of reach, which is reported as a fault. */
  stopQuietly(cause: ArmatureError): void {
    this.stop(cause).catch((error) =>
      this.#onStop(
        new ArmatureError("device_fault", `The stop could not be sent: ${messageOf(error)}`, { fault: "disconnected" }),
      ),
    );
  }

  #checkHost(at: number): void {
    if (this.#lease && at - this.#heartbeatAt > HEARTBEAT_TIMEOUT_MS)
      this.stopQuietly(
        new ArmatureError("device_fault", "The host's heartbeats ended, so the unit stopped itself. Arm it again.", {
          fault: "host",
        }),
      );
  }
}
