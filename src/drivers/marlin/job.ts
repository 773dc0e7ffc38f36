import type { Replies } from "../gcode/replies.ts";
import { machineFault } from "../gcode/supervisor.ts";
import { isUnknown } from "./codec.ts";
import { readPosition, TOOLS_OFF, turnHeatersOff } from "./halt.ts";
import type { MarlinState, MarlinStep } from "./interpreter.ts";
import type { MarlinLink } from "./link.ts";
import type { Thermostat } from "./thermostat.ts";

/** The modes that the interpreter's lines assume. */
const PREAMBLE = ["G21", "G90", "M83"];
/** Idle motors would otherwise let go after two minutes, during a wait for heat too, and lose the position. */
const KEEP_MOTORS_ON = "M84 S0";
/** In milliseconds: what a command may take beyond the moves before it. It covers homing. */
const PATIENCE = 5 * 60_000;
/** Acceleration and an axis's own top speed make moves longer than their feeds say. */
const SLOWNESS = 10;
/** In millimetres. M114 gives two decimals. */
const TOLERANCE = 0.02;

/** Carries out the steps of one call. */
export class MarlinJob {
  readonly #replies: Replies;
  readonly #link: MarlinLink;
  readonly #thermostat: Thermostat;
  readonly #state: MarlinState;
  readonly #signal: AbortSignal;
  #started = false;
  #seconds = 0;
  /** The latest that the moves sent so far could end, on the clock of `performance.now()`. */
  #movingUntil = 0;

  constructor(replies: Replies, link: MarlinLink, thermostat: Thermostat, state: MarlinState, signal: AbortSignal) {
    this.#replies = replies;
    this.#link = link;
    this.#thermostat = thermostat;
    this.#state = state;
    this.#signal = signal;
  }

  /** `seconds` is the program's estimated time up to the end of this step. */
  async perform(step: MarlinStep, seconds: number): Promise<void> {
    this.#movingUntil = Math.max(this.#movingUntil, performance.now()) + 1000 * SLOWNESS * (seconds - this.#seconds);
    this.#seconds = seconds;
    if (step.kind === "home") for (const axis of step.axes) this.#state.trusted[axis] = false;
    for (const command of this.#started ? [] : PREAMBLE) await this.#send(command);
    this.#started = true;
    if (step.kind === "send") await this.#send(step.text, step.essential);
    else if (step.kind === "home") await this.#home(step.text, step.axes);
    else if (step.kind === "dwell") {
      // G4 would keep a stop's commands waiting behind it.
      await this.#rest();
      await this.#replies.pause(Math.min(1000 * step.seconds, 2 ** 31 - 1), this.#signal);
    } else {
      await this.#thermostat.set(step.heater, step.celsius, this.#signal, this.#patience);
      if (step.wait) await this.#thermostat.wait(step.heater, step.celsius, step.wait, this.#signal, this.#patience);
    }
  }

  /** The tool goes off with the last move, and the heaters once that has ended. */
  async turnOff(): Promise<void> {
    for (const command of [...TOOLS_OFF, "M400"]) await this.#send(command);
    Object.assign(this.#state, { spindle: undefined, fanOn: false });
    // First, so that a poll in between does not start the inactivity timer again.
    this.#thermostat.noteOff();
    await turnHeatersOff(this.#link, this.#signal, this.#patience);
  }

  /** Waits for rest, and checks that the firmware ended where the program does. */
  async finish(): Promise<void> {
    if (!this.#started) return;
    const reported = await this.#rest();
    await this.#thermostat.poll(this.#signal, this.#patience);
    const { position, trusted } = this.#state;
    if (reported.some((value, axis) => trusted[axis] && Math.abs(value - Number(position[axis])) > TOLERANCE)) {
      const problem = `Marlin ended at (${reported.join(", ")}), and the program at (${position.join(", ")})`;
      throw machineFault(
        "position",
        `${problem}. Check that the unit's travel is within the firmware's, then home it.`,
      );
    }
  }

  get #patience(): number {
    return PATIENCE + Math.max(0, this.#movingUntil - performance.now());
  }

  /** Printers end their homing in different places, and may lift Z for it, so the rest goes on from what is reported. */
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
    return readPosition(this.#link, this.#signal, this.#patience);
  }

  /** Marlin says `ok` to a command that its build lacks, and goes on without it. */
  async #send(command: string, essential: boolean = false): Promise<void> {
    const heard = await this.#link.send(command, this.#signal, this.#patience);
    if (essential && heard.some((line) => isUnknown(line, command))) {
      throw machineFault(
        "error",
        `This Marlin is built without ${command.split(" ")[0]}. Make the program without it.`,
      );
    }
  }
}
