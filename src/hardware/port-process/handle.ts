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

const STATUS_POLL_MS = 100;
/** Counts missed polls, not elapsed time, so that a stall of the host is not blamed on the process. */
const MAX_MISSED_POLLS = 4;

export interface ChannelStopAddress extends StopAddress {
  /** The channel's id. */
  channel: string;
}

/** The channel that a process serves. `onStop` is called for each stop or fault that starts at the machine's end. */
export interface ChannelHooks {
  channel: string;
  onStop(cause: ArmatureError): void;
}

/** The host's thread that sends heartbeats and stops directly to each port's process. */
export interface StopRouter {
  /** Loads code, and misses heartbeats meanwhile, so it must be called before any unit is armed. */
  prepare(): Promise<void>;
  connect(address: ChannelStopAddress): void;
  disconnect(address: ChannelStopAddress): void;
  /** The end of any of these grants stops the channel's unit, even while the host's main thread hangs. */
  setActiveGrants(channel: string, holder: string, grants: string[]): void;
}

/**
 * The host's handle on a port's process. If the process dies or freezes, the host takes the port and stops the machine.
 */
export class PortProcess {
  readonly rpc: RpcPeer<PortOperations>;
  /** Resolves when the process has ended, and its machine has been stopped. */
  readonly ended: Promise<void>;
  /** At most a tenth of a second old. */
  status: PortStatus = { linesDone: 0 };
  readonly #child: ChildProcess;
  #stopAddress?: ChannelStopAddress;
  #closing = false;
  /** Whether the process confirmed a stop, so that the host need not take over when it exits. */
  #stopped = false;

  /** `signal` aborts the opening, and frees the port at once. */
  static async open(
    unit: Unit,
    home: string,
    stopRouter: StopRouter,
    { channel, onStop }: ChannelHooks,
    signal: AbortSignal,
  ): Promise<PortProcess> {
    signal.throwIfAborted();
    const handle = new PortProcess(unit, home, stopRouter, onStop);
    const giveUp = (): void => {
      handle.#stopped = true;
      handle.#child.kill("SIGKILL");
    };
    signal.addEventListener("abort", giveUp);
    try {
      await stopRouter.prepare();
      await preloadStop(unit);
      handle.#stopAddress = { channel, ...(await handle.rpc.call("connect", { unit, home })) };
      stopRouter.connect(handle.#stopAddress);
      await handle.refresh();
      signal.throwIfAborted();
      handle.#watch();
      return handle;
    } catch (error) {
      giveUp();
      await handle.ended;
      // The process may have exited before its address was given to the router.
      if (handle.#stopAddress) stopRouter.disconnect(handle.#stopAddress);
      throw signal.aborted ? signal.reason : error;
    } finally {
      signal.removeEventListener("abort", giveUp);
    }
  }

  private constructor(unit: Unit, home: string, stopRouter: StopRouter, onStop: (cause: ArmatureError) => void) {
    this.#child = forkProgram("hardware/port-process/main.js");
    const operations: HostOperations = { stopped: (cause) => onStop(ArmatureError.fromBody(cause)) };
    this.rpc = new RpcPeer(this.#child, operations, console.error);
    const onExit = async (): Promise<void> => {
      const lost = (message: string): ArmatureError =>
        new ArmatureError("device_fault", message, { fault: "disconnected" });
      const cause = lost("The process that held the unit's port died or froze. Arm the unit to connect again.");
      if (this.#stopAddress) stopRouter.disconnect(this.#stopAddress);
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
    let missedPolls = 0;
    const timer = setInterval(() => {
      if (missedPolls === MAX_MISSED_POLLS) this.#child.kill("SIGKILL");
      if (missedPolls++ > 0) return;
      this.refresh().then(
        () => {
          missedPolls = 0;
        },
        // The exit handler reports the failure.
        () => {},
      );
    }, STATUS_POLL_MS);
    void this.ended.then(() => clearInterval(timer));
  }
}
