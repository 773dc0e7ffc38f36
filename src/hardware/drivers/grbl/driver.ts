import { ArmatureError } from "../../../platform/errors.ts";
import type {
  GcodeCheck,
  GcodeDriver,
  GcodeProtocol,
  GcodeSource,
  Homing,
  MachineLimits,
  MachineStatus,
  SegmentListener,
} from "../driver.ts";
import { checkProgram, followProgram } from "../gcode/program.ts";
import { ReplyLines } from "../gcode/reply-lines.ts";
import { machineFault, Supervisor } from "../gcode/supervisor.ts";
import { trustedPosition } from "../gcode/toolpath.ts";
import type { Port } from "../serial-port.ts";
import { GrblHoming, requireSwitches } from "./homing.ts";
import { GrblInterpreter, type GrblState } from "./interpreter.ts";
import { GrblMachineState } from "./machine-state.ts";
import { readModalWords, readParser, readSettings } from "./queries.ts";
import { GrblSender } from "./sender.ts";
import { halt, MAX_RESET_TRIES } from "./stop-sequence.ts";

const HOMING_TIMEOUT_MS = 180_000;

export const grbl: GcodeProtocol = {
  baud: 115_200,
  async connect(port, profile) {
    const sender = new GrblSender(port);
    await sender.handshake();
    sender.startPolling();
    try {
      let state = "";
      sender.onReport = (report) => {
        state = report.state;
      };
      await sender.nextReport();
      if (state !== "Idle" && state !== "Alarm") throw notIdle(state);
      const settings = await readSettings(sender);
      const machine = new GrblMachineState(settings, await readParser(sender, settings.reportScale), profile.travel);
      sender.onReport = (report) => machine.note(report);
      await sender.nextReport();
      return new GrblDriver(port, sender, machine);
    } catch (error) {
      sender.stopPolling();
      throw error;
    }
  },
  async stopUnconnected(port) {
    await halt(new ReplyLines(port), false, MAX_RESET_TRIES);
  },
};

function notIdle(state: string): ArmatureError {
  return new ArmatureError("wrong_state", `GRBL is in ${state}, not Idle. Let it finish, or reset it at the machine.`);
}

class GrblDriver implements GcodeDriver {
  readonly homing: Homing;
  readonly #sender: GrblSender;
  readonly #machine: GrblMachineState;
  readonly #supervisor = new Supervisor((interrupted) => this.#halt(interrupted));
  /** Set from a fault until a stop sequence has completed. */
  #unsettled?: "alarm" | "other";
  #resetting = false;
  #left = false;

  constructor(port: Port, sender: GrblSender, machine: GrblMachineState) {
    this.#sender = sender;
    this.#machine = machine;
    this.homing = new GrblHoming(sender, machine);
    sender.onFault = (fault) => this.#fail(fault);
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

  check(
    source: GcodeSource,
    limits: MachineLimits,
    signal: AbortSignal,
    onSegment?: SegmentListener,
  ): Promise<GcodeCheck> {
    return checkProgram(source, new GrblInterpreter(this.#machine.start(), limits, onSegment), signal);
  }

  run(source: GcodeSource, limits: MachineLimits, onLine: (linesDone: number) => void): Promise<void> {
    return this.#supervisor.drive(async (signal, commit) => {
      const machine = this.#machine;
      this.#requireRest();
      if (machine.state === "Alarm")
        throw new ArmatureError("wrong_state", "GRBL is in Alarm and needs homing. Home it.");
      const interpreter = new GrblInterpreter(machine.start(), limits);
      let started = false;
      this.#sender.onAccepted = onLine;
      const lines = await followProgram(source, interpreter, signal, ({ text, dwell }, line) => {
        commit();
        const overrides = started ? "" : machine.overridesFor(limits.rapidShare);
        if (overrides) this.#sender.replies.write(overrides);
        started = true;
        return this.#sender.send(text, signal, dwell, line);
      });
      if (started) {
        await (limits.mayLeaveOn ? this.#sender.drain(signal) : this.#turnOff(interpreter.state, signal));
        await this.#sender.nextReport(signal);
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
      this.#sender.homing = true;
      await this.#sender.query("$H", signal, HOMING_TIMEOUT_MS);
      this.#sender.homing = false;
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
    this.#sender.stopPolling();
  }

  /** GRBL turns the tool off when the last move ends. Lines have no checksum, so the result is read back. */
  async #turnOff(state: GrblState, signal: AbortSignal): Promise<void> {
    await this.#sender.send("M5M9", signal);
    await this.#sender.drain(signal);
    const words = await readModalWords(this.#sender, signal);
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
    // GRBL keeps its position when it refuses a line. Any other fault may lose it.
    if (kind !== "error") this.#machine.trusted = false;
    this.#unsettled = kind === "alarm" ? "alarm" : "other";
    this.#supervisor.fail(fault);
  }

  async #halt(interrupted: boolean): Promise<void> {
    const [sender, machine] = [this.#sender, this.#machine];
    if (!interrupted && !this.#unsettled && machine.atRest && machine.allOff) return;
    const resetOnly = sender.homing || this.#unsettled === "alarm";
    this.#unsettled = "other";
    this.#resetting = true;
    sender.stopPolling();
    sender.forget();
    try {
      if (!(await halt(sender.replies, resetOnly))) machine.trusted = false;
      machine.noteReset();
      if (!this.#left) {
        sender.startPolling();
        await this.#reread();
      }
      this.#unsettled = undefined;
    } catch (error) {
      sender.stopPolling();
      machine.trusted = false;
      machine.state = "Unknown";
      throw error;
    } finally {
      this.#resetting = false;
    }
  }

  /** Reads the parser's state again after a reset or homing, since both run the startup lines. */
  async #reread(signal?: AbortSignal): Promise<void> {
    await this.#sender.nextReport(signal);
    // With its door open, GRBL takes no line.
    if (this.#machine.atRest)
      this.#machine.parser = await readParser(this.#sender, this.#machine.settings.reportScale, signal);
    else this.#machine.trusted = false;
  }
}
