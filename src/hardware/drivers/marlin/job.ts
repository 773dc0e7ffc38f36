import { MAX_TIMER_MS } from "../../../platform/clock.ts";
import type { ReplyLines } from "../gcode/reply-lines.ts";
import { machineFault } from "../gcode/supervisor.ts";
import { isUnknown } from "./codec.ts";
import type { Thermostat } from "./heaters.ts";
import type { MarlinState, MarlinStep } from "./interpreter.ts";
import type { MarlinSender } from "./sender.ts";
import { readPosition, TOOLS_OFF, turnHeatersOff } from "./stop-sequence.ts";

/** The modes that the interpreter's lines assume. */
const PREAMBLE = ["G21", "G90", "M83"];
/** Otherwise idle motors switch off after two minutes, even during a wait for heat, and the position is lost. */
const KEEP_MOTORS_ON = "M84 S0";
/** What a command may take beyond the moves before it. It covers homing. */
const COMMAND_TIMEOUT_MS = 5 * 60_000;
/** Acceleration and an axis's own top speed make moves longer than their feeds say. */
const DURATION_MARGIN = 10;
/** M114 gives two decimals. */
const TOLERANCE_MM = 0.02;

/** Carries out the steps of one call. */
export class MarlinJob {
  readonly #replies: ReplyLines;
  readonly #sender: MarlinSender;
  readonly #thermostat: Thermostat;
  readonly #state: MarlinState;
  readonly #signal: AbortSignal;
  #started = false;
  #seconds = 0;
  /** The latest that the moves sent so far could end, on the clock of `performance.now()`. */
  #movingUntil = 0;

  constructor(
    replies: ReplyLines,
    sender: MarlinSender,
    thermostat: Thermostat,
    state: MarlinState,
    signal: AbortSignal,
  ) {
    this.#replies = replies;
    this.#sender = sender;
    this.#thermostat = thermostat;
    this.#state = state;
    this.#signal = signal;
  }

  /** `seconds` is the program's estimated time up to the end of this step. */
  async perform(step: MarlinStep, seconds: number): Promise<void> {
    this.#movingUntil =
      Math.max(this.#movingUntil, performance.now()) + 1000 * DURATION_MARGIN * (seconds - this.#seconds);
    this.#seconds = seconds;
    if (step.kind === "home") for (const axis of step.axes) this.#state.trusted[axis] = false;
    for (const command of this.#started ? [] : PREAMBLE) await this.#send(command);
    this.#started = true;
    if (step.kind === "send") await this.#send(step.text, step.essential);
    else if (step.kind === "home") await this.#home(step.text, step.axes);
    else if (step.kind === "dwell") {
      // G4 would keep a stop's commands waiting behind it.
      await this.#rest();
      await this.#replies.pause(Math.min(1000 * step.seconds, MAX_TIMER_MS), this.#signal);
    } else {
      await this.#thermostat.set(step.heater, step.celsius, this.#signal, this.#timeoutMs);
      if (step.wait) await this.#thermostat.wait(step.heater, step.celsius, step.wait, this.#signal, this.#timeoutMs);
    }
  }

  /** The tool goes off with the last move, and the heaters once that has ended. */
  async turnOff(): Promise<void> {
    for (const command of [...TOOLS_OFF, "M400"]) await this.#send(command);
    Object.assign(this.#state, { spindle: undefined, fanOn: false });
    // First, so that a poll in between does not start the inactivity timer again.
    this.#thermostat.noteOff();
    await turnHeatersOff(this.#sender, this.#signal, this.#timeoutMs);
  }

  /** Waits for rest, and checks that the firmware ended where the program does. */
  async finish(): Promise<void> {
    if (!this.#started) return;
    const reported = await this.#rest();
    await this.#thermostat.poll(this.#signal, this.#timeoutMs);
    const { position, trusted } = this.#state;
    if (reported.some((value, axis) => trusted[axis] && Math.abs(value - Number(position[axis])) > TOLERANCE_MM)) {
      const problem = `Marlin ended at (${reported.join(", ")}), and the program at (${position.join(", ")})`;
      throw machineFault(
        "position",
        `${problem}. Check that the unit's travel is within the firmware's, then home it.`,
      );
    }
  }

  get #timeoutMs(): number {
    return COMMAND_TIMEOUT_MS + Math.max(0, this.#movingUntil - performance.now());
  }

  /** Printers end their homing in different places, and may lift Z, so the job continues from the reported position. */
  async #home(command: string, axes: number[]): Promise<void> {
    const state = this.#state;
    await this.#send(KEEP_MOTORS_ON);
    await this.#send(command, true);
    const reported = await this.#rest();
    for (const axis of axes) {
      state.home[axis] = reported[axis];
      state.shift[axis] = 0;
      state.trusted[axis] = true;
    }
    state.position = reported.map((value, axis) => (state.trusted[axis] ? value : null));
  }

  async #rest(): Promise<number[]> {
    await this.#send("M400");
    return readPosition(this.#sender, this.#signal, this.#timeoutMs);
  }

  /** Marlin says `ok` to a command that its build lacks, and goes on without it. */
  async #send(command: string, essential: boolean = false): Promise<void> {
    const received = await this.#sender.send(command, this.#signal, this.#timeoutMs);
    if (essential && received.some((line) => isUnknown(line, command))) {
      throw machineFault(
        "error",
        `This Marlin is built without ${command.split(" ")[0]}. Make the program without it.`,
      );
    }
  }
}
