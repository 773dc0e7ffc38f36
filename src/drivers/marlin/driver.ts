import { ArmatureError, quoted } from "../../core/errors.ts";
import type { MachineProfile } from "../../robot/profile.ts";
import type {
  GcodeCheck,
  GcodeDriver,
  GcodeProtocol,
  GcodeSource,
  MachineLimits,
  MachineStatus,
  Pen,
} from "../contracts.ts";
import { checkProgram, followProgram } from "../gcode/program.ts";
import { atLine } from "../gcode/refusals.ts";
import { Replies } from "../gcode/replies.ts";
import { machineFault, Supervisor } from "../gcode/supervisor.ts";
import { trustedPosition } from "../gcode/toolpath.ts";
import { type SettledTravel, settleTravel } from "../gcode/travel.ts";
import type { Port } from "../port.ts";
import { isHalt, isStart } from "./codec.ts";
import { type Features, greet } from "./greeting.ts";
import { halt, rescue } from "./halt.ts";
import { initialState, MarlinInterpreter } from "./interpreter.ts";
import { MarlinJob } from "./job.ts";
import { MarlinLink } from "./link.ts";
import { Thermostat } from "./thermostat.ts";

/** In milliseconds. */
const POLL = 1000;
const LONGEST_POLL = 5 * 60_000;

export const marlin: GcodeProtocol = {
  baud: 115_200,
  async connect(port, profile) {
    const driver = new MarlinDriver(port);
    await driver.open(profile);
    return driver;
  },
  rescue(port) {
    const replies = new Replies(port);
    return rescue(replies, new MarlinLink(replies));
  },
};

class MarlinDriver implements GcodeDriver {
  readonly #port: Port;
  readonly #replies: Replies;
  readonly #link: MarlinLink;
  readonly #thermostat: Thermostat;
  readonly #supervisor = new Supervisor((interrupted) => this.#halt(interrupted));
  #features: Features = { emergencyParser: false, watchdog: false };
  #state = initialState();
  #travel: SettledTravel = {};
  #word: "Idle" | "Run" | "Home" | "Stopping" | "Halted" | "Unknown" = "Idle";
  /** Of the program under way. */
  #line?: number;
  #polling?: AbortController;
  #left = false;

  constructor(port: Port) {
    this.#port = port;
    this.#replies = new Replies(port);
    this.#link = new MarlinLink(this.#replies);
    this.#thermostat = new Thermostat(this.#replies, this.#link, () => this.#features.watchdog);
  }

  async open({ travel: given, exampleTravel }: MachineProfile): Promise<void> {
    const { lost } = this.#port;
    this.#features = await greet(this.#replies, this.#link, lost);
    const own = this.#features.travel;
    this.#travel = own
      ? settleTravel(given, { settings: own, usable: own, source: "M211" })
      : settleTravel(exampleTravel ? {} : given, undefined);
    this.#state = initialState(this.#travel.travel);
    this.#replies.listen((line) => this.#hear(line));
    lost.addEventListener("abort", () => this.#fail(lost.reason, "Unknown"));
    this.#startPolling();
  }

  status(): MachineStatus {
    return {
      state: this.#word,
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

  check(source: GcodeSource, limits: MachineLimits, signal: AbortSignal, pen?: Pen): Promise<GcodeCheck> {
    return checkProgram(source, new MarlinInterpreter(this.#state, limits, pen), signal);
  }

  run(source: GcodeSource, limits: MachineLimits, onLine: (linesDone: number) => void): Promise<void> {
    return this.#drive(async (signal, commit) => {
      const interpreter = new MarlinInterpreter(this.#state, limits);
      const job = new MarlinJob(this.#replies, this.#link, this.#thermostat, interpreter.state, signal);
      const lines = await followProgram(source, interpreter, signal, async (step, line) => {
        commit();
        [this.#word, this.#state, this.#line] = ["Run", interpreter.state, line];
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
      this.#word = "Home";
      const job = new MarlinJob(this.#replies, this.#link, this.#thermostat, this.#state, signal);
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
      if (this.#word !== "Idle") {
        throw new ArmatureError("wrong_state", "Marlin has shut down or gone silent. Restart it, and connect again.");
      }
      await work(signal, commit);
      signal.throwIfAborted();
      [this.#word, this.#line] = ["Idle", undefined];
    });
  }

  /** Polls take their turn between a job's lines, and keep the watchdog fed between jobs. */
  #startPolling(): void {
    if (this.#left) return;
    this.#polling = new AbortController();
    const { signal } = this.#polling;
    const poll = async (): Promise<never> => {
      for (;;) {
        await this.#replies.pause(POLL, signal);
        await this.#thermostat.poll(signal, LONGEST_POLL);
      }
    };
    poll().catch((error) => signal.aborted || this.#fail(error, "Unknown"));
  }

  #hear(line: string): void {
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

  #fail(fault: Error, word: "Halted" | "Unknown"): void {
    if (this.#left || (this.#word === "Halted" && word === "Halted")) return;
    this.#word = word;
    this.#state.trusted.fill(false);
    this.#supervisor.fail(this.#line === undefined ? fault : (atLine(this.#line, fault) as Error));
  }

  async #halt(interrupted: boolean): Promise<void> {
    const moving = interrupted || this.#word !== "Idle";
    this.#polling?.abort();
    this.#line = undefined;
    // A copy, so that an interrupted job can no longer touch it.
    this.#state = { ...structuredClone(this.#state), spindle: undefined, fanOn: false };
    if (moving) this.#state.trusted.fill(false);
    if (this.#word === "Halted") {
      // "Printer stopped" leaves the firmware listening, and a spindle as it was.
      this.#replies.say("\nM112\n");
    } else {
      this.#word = "Stopping";
      try {
        if (await halt(this.#replies, this.#link, moving)) this.#state.trusted.fill(false);
      } catch (error) {
        this.#word = "Unknown";
        throw error;
      }
    }
    this.#thermostat.noteOff();
    if (this.#word !== "Stopping") return;
    this.#word = "Idle";
    this.#startPolling();
  }
}
