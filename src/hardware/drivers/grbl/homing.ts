import { randomInt } from "node:crypto";
import { ArmatureError } from "../../../platform/errors.ts";
import type { Homing, HomingMark } from "../driver.ts";
import { formatTravel } from "../gcode/travel.ts";
import { rounded } from "../gcode/words.ts";
import type { GrblMachineState } from "./machine-state.ts";
import { readModalWords } from "./queries.ts";
import type { GrblSender } from "./sender.ts";

/** GRBL takes up to T255. Programs use the low numbers, and a reset gives T0. */
const MARK_TOOLS = [100, 256] as const;

export function requireSwitches({ settings }: GrblMachineState): void {
  if (settings.canHome) return;
  const problem = "GRBL's homing is off ($22=0), so its coordinates say nothing of where its travel ends.";
  throw new ArmatureError("wrong_state", `${problem} Fit homing switches and turn it on.`);
}

/**
 * A reset goes unnoticed while the port is closed. So a homed machine is left with a random tool number, which GRBL
 * stores but does not act on. Every reset clears it, and every alarm that loses the position involves a reset.
 */
export class GrblHoming implements Homing {
  readonly #sender: GrblSender;
  readonly #machine: GrblMachineState;

  constructor(sender: GrblSender, machine: GrblMachineState) {
    this.#sender = sender;
    this.#machine = machine;
  }

  declare(): void {
    const machine = this.#machine;
    requireSwitches(machine);
    const { travelProblem } = machine.travel;
    if (travelProblem) throw new ArmatureError("wrong_state", travelProblem);
    if (machine.noteDeclared()) return;
    const problem =
      machine.state === "Idle"
        ? `GRBL reports (${machine.reported?.join(", ")}), which is outside its travel (${formatTravel(machine.settings.space.usable)})`
        : `GRBL is in ${machine.state}`;
    throw new ArmatureError("wrong_state", `${problem}, so it is not homed. Home it.`);
  }

  async mark(): Promise<HomingMark | undefined> {
    const machine = this.#machine;
    if (!machine.trusted || machine.state !== "Idle") return undefined;
    const tool = randomInt(...MARK_TOOLS);
    await this.#sender.query(`T${tool}`);
    const { trusted, reported, fixedZ } = machine;
    return trusted && reported ? { position: reported.map((value) => rounded(value, 4)), tool, fixedZ } : undefined;
  }

  async restore({ position, tool, fixedZ }: HomingMark): Promise<void> {
    const machine = this.#machine;
    if (!machine.settings.canHome || !(await readModalWords(this.#sender)).includes(`T${tool}`)) return;
    if (machine.state === "Idle" && machine.isAt(position)) Object.assign(machine, { trusted: true, fixedZ });
  }
}
