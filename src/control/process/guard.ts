import { randomBytes } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { monotonic } from "../../core/clock.ts";
import { ArmatureError, messageOf } from "../../core/errors.ts";
import { LOOPBACK } from "../../core/protocol.ts";
import { checkLatch } from "../latch.ts";
import { datagram, HEARTBEAT_EVERY, type StopLine } from "../stop-line.ts";

/** In milliseconds: how long the host may be silent while the unit is armed. */
const LONGEST_SILENCE = 170;

export function stoppedBy(who: string): ArmatureError {
  return new ArmatureError("wrong_state", `${who} stopped the unit. It holds, and is no longer armed.`, { stop: true });
}

export function voided(): ArmatureError {
  return new ArmatureError("wrong_state", "This request was made before a stop, which voids it. Nothing moved.", {
    stop: true,
  });
}

/** Whether the machine may move. It trusts the host for no longer than it hears from it. */
export class Guard {
  readonly #home: string;
  readonly #halt: (cause: ArmatureError) => Promise<void>;
  readonly #onStop: (cause: ArmatureError) => void;
  /** Present while the unit is armed, or is being armed. */
  #lease?: AbortController;
  #stoppedAt = -Infinity;
  #heardAt = monotonic();

  /** `halt` brings the machine to rest. `onStop` hears of each stop that ends a lease, and of each fault. */
  constructor(home: string, halt: (cause: ArmatureError) => Promise<void>, onStop: (cause: ArmatureError) => void) {
    this.#home = home;
    this.#halt = halt;
    this.#onStop = onStop;
    // The time is taken before the beats that are waiting are read, so that a hold-up of this process is not the host's.
    setInterval(() => setImmediate((at) => this.#checkHost(at), monotonic()), HEARTBEAT_EVERY / 2);
  }

  async listen(): Promise<Pick<StopLine, "port" | "token">> {
    const line = { token: randomBytes(16).toString("hex") };
    const socket = createSocket("udp4").on("message", (bytes, { port, address }) => {
      const answer = (text: string): void => socket.send(text, port, address);
      const text = String(bytes);
      if (text === datagram(line, "beat")) this.#heardAt = monotonic();
      const stop = datagram(line, "stop ");
      if (text.startsWith(stop)) this.stopQuietly(stoppedBy(`${text.slice(stop.length)}'s stop`));
      if (text !== datagram(line, "owner")) return;
      this.stop(stoppedBy("The owner")).then(
        () => answer("stopped"),
        (error) => answer(messageOf(error)),
      );
      answer("stopping");
    });
    await once(socket.bind(0, LOOPBACK), "listening");
    return { ...line, port: socket.address().port };
  }

  /** The signal aborts at the next stop. */
  arm(askedAt: number): AbortSignal {
    if (askedAt <= this.#stoppedAt) throw voided();
    checkLatch(this.#home);
    if (!this.#lease) this.#heardAt = monotonic();
    this.#lease ??= new AbortController();
    return this.#lease.signal;
  }

  /** Every motion asks here first, in the same turn of the event loop in which it starts. */
  admit(askedAt: number): AbortSignal {
    if (askedAt <= this.#stoppedAt) throw voided();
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

  /** For a stop that nobody waits for. If it fails, the machine is out of reach, and that is a fault of its own. */
  stopQuietly(cause: ArmatureError): void {
    this.stop(cause).catch((error) =>
      this.#onStop(
        new ArmatureError("device_fault", `The stop could not be sent: ${messageOf(error)}`, { fault: "disconnected" }),
      ),
    );
  }

  #checkHost(at: number): void {
    if (this.#lease && at - this.#heardAt > LONGEST_SILENCE)
      this.stopQuietly(
        new ArmatureError("device_fault", "The host fell silent, so the unit stopped itself. It holds. Arm it again.", {
          fault: "host",
        }),
      );
  }
}
