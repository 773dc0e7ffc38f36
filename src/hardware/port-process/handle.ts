import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { forkProgram } from "../../platform/child-process.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { RpcPeer } from "../../platform/rpc.ts";
import { preloadStop, stopAbandoned } from "../stop/direct-stop.ts";
import { removeStopAddress, type StopAddress } from "../stop/stop-socket.ts";
import type { Unit } from "../units/registry.ts";
import type { HostOperations, PortOperations } from "./main.ts";
import type { PortStatus } from "./session.ts";

/** In milliseconds. */
const STATUS_POLL_MS = 100;
/** Silence is counted in questions, not by the clock, so that a host that was itself held up blames nobody. */
const MAX_MISSED_POLLS = 4;

export interface ChannelStopAddress extends StopAddress {
  /** The channel's id. */
  channel: string;
}

/** What a wire is for. `onStop` hears of each stop and fault that begins at the machine's end. */
export interface ChannelHooks {
  channel: string;
  onStop(cause: ArmatureError): void;
}

/** Where a live channel's process is made known to the thread that beats to it, and that carries stops. */
export interface StopRouter {
  /** It loads code, and misses beats meanwhile, so this comes before any unit can be armed. */
  prepare(): Promise<void>;
  connect(line: ChannelStopAddress): void;
  disconnect(line: ChannelStopAddress): void;
  /** The end of any of these grants stops the channel's unit, even while the host's main thread hangs. */
  runsUnder(channel: string, holder: string, grants: string[]): void;
}

/** The host's hold on a channel's process. If that dies or freezes, the host takes the port and stops the machine. */
export class PortProcess {
  readonly rpc: RpcPeer<PortOperations>;
  /** Resolves when the process has ended, and its machine has been stopped. */
  readonly ended: Promise<void>;
  /** At most a tenth of a second old. */
  status: PortStatus = { linesDone: 0 };
  readonly #child: ChildProcess;
  #stopAddress?: ChannelStopAddress;
  #closing = false;
  /** Whether the process saw its machine stop, so that its end calls for no rescue. */
  #stopped = false;

  /** `signal` gives the opening up, and frees the port at once. */
  static async open(
    unit: Unit,
    home: string,
    switchboard: StopRouter,
    { channel, onStop }: ChannelHooks,
    signal: AbortSignal,
  ): Promise<PortProcess> {
    signal.throwIfAborted();
    const handle = new PortProcess(unit, home, switchboard, onStop);
    const giveUp = (): void => {
      handle.#stopped = true;
      handle.#child.kill("SIGKILL");
    };
    signal.addEventListener("abort", giveUp);
    try {
      await switchboard.prepare();
      await preloadStop(unit);
      handle.#stopAddress = { channel, ...(await handle.rpc.call("connect", { unit, home })) };
      switchboard.connect(handle.#stopAddress);
      await handle.refresh();
      signal.throwIfAborted();
      handle.#watch();
      return handle;
    } catch (error) {
      giveUp();
      await handle.ended;
      // Its process may have ended before its line was made known.
      if (handle.#stopAddress) switchboard.disconnect(handle.#stopAddress);
      throw signal.aborted ? signal.reason : error;
    } finally {
      signal.removeEventListener("abort", giveUp);
    }
  }

  private constructor(unit: Unit, home: string, switchboard: StopRouter, onStop: (cause: ArmatureError) => void) {
    this.#child = forkProgram("hardware/port-process/main.js");
    const operations: HostOperations = { stopped: (cause) => onStop(ArmatureError.fromBody(cause)) };
    this.rpc = new RpcPeer(this.#child, operations, console.error);
    const onExit = async (): Promise<void> => {
      const lost = (message: string): ArmatureError =>
        new ArmatureError("device_fault", message, { fault: "disconnected" });
      const cause = lost("The process that held the unit's port died or froze. Arm the unit to connect again.");
      if (this.#stopAddress) switchboard.disconnect(this.#stopAddress);
      const stopping =
        this.#stopAddress && !this.#stopped
          ? stopAbandoned(unit).then(() => removeStopAddress(home, unit.name))
          : undefined;
      if (stopping && !this.#closing) onStop(cause);
      this.rpc.disconnect(cause);
      await stopping?.catch((error) =>
        onStop(lost(`The machine could not be stopped, and may still be at work. ${messageOf(error)}`)),
      );
    };
    this.ended = once(this.#child, "exit").then(onExit, onExit);
  }

  async refresh(): Promise<PortStatus> {
    this.status = await this.rpc.call("status", undefined);
    return this.status;
  }

  /** It stops the machine first. If the process cannot, it is killed, and the host tries. */
  async close(): Promise<void> {
    this.#closing = true;
    this.#stopped = await this.rpc.call("leave", undefined).then(
      () => true,
      () => false,
    );
    this.#child.kill("SIGKILL");
    await this.ended;
  }

  #watch(): void {
    let unanswered = 0;
    const timer = setInterval(() => {
      if (unanswered === MAX_MISSED_POLLS) this.#child.kill("SIGKILL");
      if (unanswered++ > 0) return;
      this.refresh().then(
        () => {
          unanswered = 0;
        },
        // Its end has been reported.
        () => {},
      );
    }, STATUS_POLL_MS);
    void this.ended.then(() => clearInterval(timer));
  }
}
