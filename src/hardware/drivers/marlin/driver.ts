import { ArmatureError, quoted } from "../../../platform/errors.ts";
import type { MachineProfile } from "../../../robot/profile.ts";
import type {
  GcodeCheck,
  GcodeDriver,
  GcodeProtocol,
  GcodeSource,
  MachineLimits,
  MachineStatus,
  SegmentListener,
} from "../driver.ts";
import { checkProgram, followProgram } from "../gcode/program.ts";
import { atLine } from "../gcode/refusals.ts";
import { ReplyLines } from "../gcode/reply-lines.ts";
import { machineFault, Supervisor } from "../gcode/supervisor.ts";
import { trustedPosition } from "../gcode/toolpath.ts";
import { type ResolvedTravel, resolveTravel } from "../gcode/travel.ts";
import type { Port } from "../serial-port.ts";
import { isHalt, isStart } from "./codec.ts";
import { type Features, handshake } from "./handshake.ts";
import { Thermostat } from "./heaters.ts";
import { initialState, MarlinInterpreter } from "./interpreter.ts";
import { MarlinJob } from "./job.ts";
import { MarlinSender } from "./sender.ts";
import { halt, haltUnconnected } from "./stop-sequence.ts";

const POLL_MS = 1000;
const POLL_TIMEOUT_MS = 5 * 60_000;

export const marlin: GcodeProtocol = {
  baud: 115_200,
  async connect(port, profile) {
    const driver = new MarlinDriver(port);
    await driver.open(profile);
    return driver;
  },
  stopUnconnected(port) {
    const replies = new ReplyLines(port);
    return haltUnconnected(replies, new MarlinSender(replies));
  },
};

class MarlinDriver implements GcodeDriver {
  readonly #port: Port;
  readonly #replies: ReplyLines;
  readonly #sender: MarlinSender;
  readonly #thermostat: Thermostat;
  readonly #supervisor = new Supervisor((interrupted) => this.#halt(interrupted));
  #features: Features = { emergencyParser: false, watchdog: false };
  #state = initialState();
  #travel: ResolvedTravel = {};
  #phase: "Idle" | "Run" | "Home" | "Stopping" | "Halted" | "Unknown" = "Idle";
  /** The current line of the running program. */
  #line?: number;
  #polling?: AbortController;
  #left = false;

  constructor(port: Port) {
    this.#port = port;
    this.#replies = new ReplyLines(port);
    this.#sender = new MarlinSender(this.#replies);
    this.#thermostat = new Thermostat(this.#replies, this.#sender, () => this.#features.watchdog);
  }

  async open({ travel: given, exampleTravel }: MachineProfile): Promise<void> {
    const { lost } = this.#port;
    this.#features = await handshake(this.#replies, this.#sender, lost);
    const own = this.#features.travel;
    this.#travel = own
      ? resolveTravel(given, { settings: own, usable: own, source: "M211" })
      : resolveTravel(exampleTravel ? {} : given, undefined);
    this.#state = initialState(this.#travel.travel);
    this.#replies.listen((line) => this.#onLine(line));
    lost.addEventListener("abort", () => this.#fail(lost.reason, "Unknown"));
    this.#startPolling();
  }

  status(): MachineStatus {
    return {
      state: this.#phase,
      position: trustedPosition(this.#state),
      needsHoming: this.#state.trusted.includes(false),
      home: this.#state.home,
      ...this.#travel,
      promptStop: this.#features.emergencyParser,
      spindle: this.#state.spindle ?? 0,
      heaters: structuredClone(this.#thermostat.heaters),
    };
  }

  onFault(listener: (fault: Error) => void): void {
    this.#supervisor.listener = listener;
  }

  check(
    source: GcodeSource,
    limits: MachineLimits,
    signal: AbortSignal,
    onSegment?: SegmentListener,
  ): Promise<GcodeCheck> {
    return checkProgram(source, new MarlinInterpreter(this.#state, limits, onSegment), signal);
  }

  run(source: GcodeSource, limits: MachineLimits, onLine: (linesDone: number) => void): Promise<void> {
    return this.#drive(async (signal, commit) => {
      const interpreter = new MarlinInterpreter(this.#state, limits);
      const job = new MarlinJob(this.#replies, this.#sender, this.#thermostat, interpreter.state, signal);
      const lines = await followProgram(source, interpreter, signal, async (step, line) => {
        commit();
        [this.#phase, this.#state, this.#line] = ["Run", interpreter.state, line];
        await job.perform(step, interpreter.path.seconds).catch((error) => Promise.reject(atLine(line, error)));
        onLine(line);
      });
      if (!limits.mayLeaveOn) {
        commit();
        await job.turnOff();
      }
      await job.finish();
      this.#state = interpreter.state;
      onLine(lines);
    });
  }

  home(): Promise<void> {
    return this.#drive(async (signal, commit) => {
      if (this.#state.spindle !== undefined) {
        throw new ArmatureError("wrong_state", "The spindle or laser is on. Run M5 before homing.");
      }
      commit();
      this.#phase = "Home";
      const job = new MarlinJob(this.#replies, this.#sender, this.#thermostat, this.#state, signal);
      await job.perform({ kind: "home", text: "G28", axes: [0, 1, 2] }, 0);
    });
  }

  stop(): Promise<void> {
    return this.#supervisor.stop();
  }

  async leave(): Promise<void> {
    this.#left = true;
    this.#polling?.abort();
  }

  #drive(work: (signal: AbortSignal, commit: () => void) => Promise<void>): Promise<void> {
    return this.#supervisor.drive(async (signal, commit) => {
      if (this.#phase !== "Idle") {
        throw new ArmatureError("wrong_state", "Marlin has shut down or gone silent. Restart it, and connect again.");
      }
      await work(signal, commit);
      signal.throwIfAborted();
      [this.#phase, this.#line] = ["Idle", undefined];
    });
  }

  /** Polls are interleaved with a job's lines, and feed the watchdog between jobs. */
  #startPolling(): void {
    if (this.#left) return;
    this.#polling = new AbortController();
    const { signal } = this.#polling;
    const poll = async (): Promise<never> => {
      for (;;) {
        await this.#replies.pause(POLL_MS, signal);
        await this.#thermostat.poll(signal, POLL_TIMEOUT_MS);
      }
    };
    poll().catch((error) => signal.aborted || this.#fail(error, "Unknown"));
  }

  #onLine(line: string): void {
    if (isHalt(line)) {
      const fault = machineFault(
        "halted",
        `Marlin shut itself down: ${quoted(line)}. Clear the cause, then restart it.`,
      );
      this.#fail(fault, "Halted");
    } else if (isStart(line)) {
      this.#fail(machineFault("reset", "Marlin was reset, and its position is lost. Home the machine."), "Unknown");
    }
  }

  #fail(fault: Error, phase: "Halted" | "Unknown"): void {
    if (this.#left || (this.#phase === "Halted" && phase === "Halted")) return;
    this.#phase = phase;
    this.#state.trusted.fill(false);
    this.#supervisor.fail(this.#line === undefined ? fault : (atLine(this.#line, fault) as Error));
  }

  async #halt(interrupted: boolean): Promise<void> {
    const moving = interrupted || this.#phase !== "Idle";
    this.#polling?.abort();
    this.#line = undefined;
    // A copy, so that an interrupted job can no longer touch it.
    this.#state = { ...structuredClone(this.#state), spindle: undefined, fanOn: false };
    if (moving) this.#state.trusted.fill(false);
    if (this.#phase === "Halted") {
      // After "Printer stopped" the firmware still takes commands, and a spindle keeps running.
      this.#replies.write("\nM112\n");
    } else {
      this.#phase = "Stopping";
      try {
        if (await halt(this.#replies, this.#sender, moving)) this.#state.trusted.fill(false);
      } catch (error) {
        this.#phase = "Unknown";
        throw error;
      }
    }
    this.#thermostat.noteOff();
    if (this.#phase !== "Stopping") return;
    this.#phase = "Idle";
    this.#startPolling();
  }
}
