import { ArmatureError } from "../../core/errors.ts";
import type {
  GcodeCheck,
  GcodeDriver,
  GcodeProtocol,
  GcodeSource,
  Homing,
  MachineLimits,
  MachineStatus,
  Pen,
} from "../contracts.ts";
import { checkProgram, followProgram } from "../gcode/program.ts";
import { Replies } from "../gcode/replies.ts";
import { machineFault, Supervisor } from "../gcode/supervisor.ts";
import { trustedPosition } from "../gcode/toolpath.ts";
import type { Port } from "../port.ts";
import { halt, PATIENT_RESETS } from "./halt.ts";
import { GrblHoming, requireSwitches } from "./homing.ts";
import { GrblInterpreter, type GrblState } from "./interpreter.ts";
import { GrblLink } from "./link.ts";
import { GrblMachine } from "./machine.ts";
import { readModalWords, readParser, readSettings } from "./survey.ts";

/** In milliseconds. */
const LONGEST_HOMING = 180_000;

export const grbl: GcodeProtocol = {
  baud: 115_200,
  async connect(port, profile) {
    const link = new GrblLink(port);
    await link.greet();
    link.startPolling();
    try {
      let state = "";
      link.onReport = (report) => {
        state = report.state;
      };
      await link.nextReport();
      if (state !== "Idle" && state !== "Alarm") throw notIdle(state);
      const settings = await readSettings(link);
      const machine = new GrblMachine(settings, await readParser(link, settings.reportScale), profile.travel);
      link.onReport = (report) => machine.note(report);
      await link.nextReport();
      return new GrblDriver(port, link, machine);
    } catch (error) {
      link.stopPolling();
      throw error;
    }
  },
  async rescue(port) {
    await halt(new Replies(port), false, PATIENT_RESETS);
  },
};

function notIdle(state: string): ArmatureError {
  return new ArmatureError("wrong_state", `GRBL is in ${state}, not Idle. Let it finish, or reset it at the machine.`);
}

class GrblDriver implements GcodeDriver {
  readonly homing: Homing;
  readonly #link: GrblLink;
  readonly #machine: GrblMachine;
  readonly #supervisor = new Supervisor((interrupted) => this.#halt(interrupted));
  /** From a fault until a stop sequence has run to its end. */
  #unsettled?: "alarm" | "other";
  #resetting = false;
  #left = false;

  constructor(port: Port, link: GrblLink, machine: GrblMachine) {
    this.#link = link;
    this.#machine = machine;
    this.homing = new GrblHoming(link, machine);
    link.onFault = (fault) => this.#fail(fault);
    port.lost.addEventListener("abort", () => this.#fail(port.lost.reason));
  }

  status(): MachineStatus {
    const { state, spindle, place, travel, settings } = this.#machine;
    const [position, needsHoming] = [trustedPosition(place), !place.trusted[0]];
    return { state, position, needsHoming, home: settings.space.home, ...travel, promptStop: true, spindle };
  }

  onFault(listener: (fault: Error) => void): void {
    this.#supervisor.listener = listener;
  }

  check(source: GcodeSource, limits: MachineLimits, signal: AbortSignal, pen?: Pen): Promise<GcodeCheck> {
    return checkProgram(source, new GrblInterpreter(this.#machine.start(), limits, pen), signal);
  }

  run(source: GcodeSource, limits: MachineLimits, onLine: (linesDone: number) => void): Promise<void> {
    return this.#supervisor.drive(async (signal, commit) => {
      const machine = this.#machine;
      this.#requireRest();
      if (machine.state === "Alarm")
        throw new ArmatureError("wrong_state", "GRBL is in Alarm and needs homing. Home it.");
      const interpreter = new GrblInterpreter(machine.start(), limits);
      let started = false;
      this.#link.onAccepted = onLine;
      const lines = await followProgram(source, interpreter, signal, ({ text, dwell }, line) => {
        commit();
        const overrides = started ? "" : machine.overridesFor(limits.rapidShare);
        if (overrides) this.#link.replies.say(overrides);
        started = true;
        return this.#link.send(text, signal, dwell, line);
      });
      if (started) {
        await (limits.mayLeaveOn ? this.#link.drain(signal) : this.#turnOff(interpreter.state, signal));
        await this.#link.nextReport(signal);
        if (!machine.finish(interpreter.state)) {
          throw machineFault(
            "position",
            "GRBL did not end where the program does. Check the cable for noise, and home it.",
          );
        }
      }
      onLine(lines);
    });
  }

  home(): Promise<void> {
    return this.#supervisor.drive(async (signal, commit) => {
      const machine = this.#machine;
      this.#requireRest();
      requireSwitches(machine);
      if (machine.toolOn) throw new ArmatureError("wrong_state", "The spindle or laser is on. Run M5 before homing.");
      commit();
      machine.trusted = false;
      machine.state = "Home";
      this.#link.homing = true;
      await this.#link.ask("$H", signal, LONGEST_HOMING);
      this.#link.homing = false;
      await this.#reread(signal);
      if (!machine.noteHomed()) {
        const problem = `GRBL ended its homing in ${machine.state} at (${machine.reported?.join(", ")}), where its settings give (${machine.settings.space.home.join(", ")})`;
        throw machineFault("position", `${problem}. Ask the owner to check that it homes X and Y as GRBL 1.1 does.`);
      }
    });
  }

  stop(): Promise<void> {
    return this.#supervisor.stop();
  }

  async leave(): Promise<void> {
    this.#left = true;
    this.#link.stopPolling();
  }

  /** GRBL does so as soon as the last move has ended. A line has no checksum, so the outcome is read back. */
  async #turnOff(state: GrblState, signal: AbortSignal): Promise<void> {
    await this.#link.send("M5M9", signal);
    await this.#link.drain(signal);
    const words = await readModalWords(this.#link, signal);
    if (!words.includes("M5") || !words.includes("M9"))
      throw machineFault("error", "GRBL did not turn its tool off at the job's end. Check the cable for noise.");
    Object.assign(state.modes, { spindle: "M5", coolant: "M9" });
  }

  #requireRest(): void {
    if (this.#unsettled || !this.#machine.atRest) throw notIdle(this.#machine.state);
  }

  #fail(fault: Error): void {
    if (this.#left || this.#resetting) return;
    const kind = (fault as ArmatureError).details.fault;
    // A refused line leaves the steps counted. Anything else may not.
    if (kind !== "error") this.#machine.trusted = false;
    this.#unsettled = kind === "alarm" ? "alarm" : "other";
    this.#supervisor.fail(fault);
  }

  async #halt(interrupted: boolean): Promise<void> {
    const [link, machine] = [this.#link, this.#machine];
    if (!interrupted && !this.#unsettled && machine.atRest && machine.allOff) return;
    const deaf = link.homing || this.#unsettled === "alarm";
    this.#unsettled = "other";
    this.#resetting = true;
    link.stopPolling();
    link.forget();
    try {
      if (!(await halt(link.replies, deaf))) machine.trusted = false;
      machine.noteReset();
      if (!this.#left) {
        link.startPolling();
        await this.#reread();
      }
      this.#unsettled = undefined;
    } catch (error) {
      link.stopPolling();
      machine.trusted = false;
      machine.state = "Unknown";
      throw error;
    } finally {
      this.#resetting = false;
    }
  }

  /** After a reset or homing, which run the startup lines. */
  async #reread(signal?: AbortSignal): Promise<void> {
    await this.#link.nextReport(signal);
    // With its door open, GRBL takes no line.
    if (this.#machine.atRest)
      this.#machine.parser = await readParser(this.#link, this.#machine.settings.reportScale, signal);
    else this.#machine.trusted = false;
  }
}
