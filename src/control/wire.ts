import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { forkProgram } from "../core/child.ts";
import { ArmatureError, messageOf } from "../core/errors.ts";
import { Link } from "../core/link.ts";
import { isArm } from "../robot/profile.ts";
import { gcodeProtocolOf, rescue } from "./connection.ts";
import type { ChannelOperations, HostOperations, Status } from "./process/main.ts";
import { type StopLine, withdrawLine } from "./stop-line.ts";
import type { Unit } from "./units.ts";

/** In milliseconds. */
const ASK_EVERY = 100;
/** Silence is counted in questions, not by the clock, so that a host that was itself held up blames nobody. */
const MOST_UNANSWERED = 4;

export interface NamedLine extends StopLine {
  /** The channel's id. */
  channel: string;
}

/** What a wire is for. `onStop` hears of each stop and fault that begins at the machine's end. */
export interface Owning {
  channel: string;
  onStop(cause: ArmatureError): void;
}

/** Where a live channel's process is made known to the thread that beats to it, and that carries stops. */
export interface Switchboard {
  /** It loads code, and misses beats meanwhile, so this comes before any unit can be armed. */
  prepare(): Promise<void>;
  connect(line: NamedLine): void;
  disconnect(line: NamedLine): void;
  /** The end of any of these grants stops the channel's unit, even while the host's main thread hangs. */
  runsUnder(channel: string, holder: string, grants: string[]): void;
}

/** The host's hold on a channel's process. If that dies or freezes, the host takes the port and stops the machine. */
export class Wire {
  readonly link: Link<ChannelOperations>;
  /** Resolves when the process has ended, and its machine has been stopped. */
  readonly ended: Promise<void>;
  /** At most a tenth of a second old. */
  status: Status = { linesDone: 0 };
  readonly #child: ChildProcess;
  #line?: NamedLine;
  #closing = false;
  /** Whether the process saw its machine stop, so that its end calls for no rescue. */
  #stopped = false;

  /** `signal` gives the opening up, and frees the port at once. */
  static async open(
    unit: Unit,
    home: string,
    switchboard: Switchboard,
    { channel, onStop }: Owning,
    signal: AbortSignal,
  ): Promise<Wire> {
    signal.throwIfAborted();
    const wire = new Wire(unit, home, switchboard, onStop);
    const giveUp = (): void => {
      wire.#stopped = true;
      wire.#child.kill("SIGKILL");
    };
    signal.addEventListener("abort", giveUp);
    try {
      await switchboard.prepare();
      // A rescue must not wait for its code to load.
      if (!isArm(unit.profile)) await Promise.all([gcodeProtocolOf(unit.profile), import("serialport")]);
      wire.#line = { channel, ...(await wire.link.call("connect", { unit, home })) };
      switchboard.connect(wire.#line);
      await wire.refresh();
      signal.throwIfAborted();
      wire.#watch();
      return wire;
    } catch (error) {
      giveUp();
      await wire.ended;
      // Its process may have ended before its line was made known.
      if (wire.#line) switchboard.disconnect(wire.#line);
      throw signal.aborted ? signal.reason : error;
    } finally {
      signal.removeEventListener("abort", giveUp);
    }
  }

  private constructor(unit: Unit, home: string, switchboard: Switchboard, onStop: (cause: ArmatureError) => void) {
    this.#child = forkProgram("control/process/main.js");
    const operations: HostOperations = { stopped: (cause) => onStop(ArmatureError.fromBody(cause)) };
    this.link = new Link(this.#child, operations, console.error);
    const bury = async (): Promise<void> => {
      const lost = (message: string): ArmatureError =>
        new ArmatureError("device_fault", message, { fault: "disconnected" });
      const cause = lost("The process that held the unit's port died or froze. Arm the unit to connect again.");
      if (this.#line) switchboard.disconnect(this.#line);
      const rescued = this.#line && !this.#stopped ? rescue(unit).then(() => withdrawLine(home, unit.name)) : undefined;
      if (rescued && !this.#closing) onStop(cause);
      this.link.break(cause);
      await rescued?.catch((error) =>
        onStop(lost(`The machine could not be stopped, and may still be at work. ${messageOf(error)}`)),
      );
    };
    this.ended = once(this.#child, "exit").then(bury, bury);
  }

  async refresh(): Promise<Status> {
    this.status = await this.link.call("status", undefined);
    return this.status;
  }

  /** It stops the machine first. If the process cannot, it is killed, and the host tries. */
  async close(): Promise<void> {
    this.#closing = true;
    this.#stopped = await this.link.call("leave", undefined).then(
      () => true,
      () => false,
    );
    this.#child.kill("SIGKILL");
    await this.ended;
  }

  #watch(): void {
    let unanswered = 0;
    const timer = setInterval(() => {
      if (unanswered === MOST_UNANSWERED) this.#child.kill("SIGKILL");
      if (unanswered++ > 0) return;
      this.refresh().then(
        () => {
          unanswered = 0;
        },
        // Its end has been reported.
        () => {},
      );
    }, ASK_EVERY);
    void this.ended.then(() => clearInterval(timer));
  }
}
