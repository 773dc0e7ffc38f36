// What `unit add` needs for each kind of machine.
import type { Unit } from "../../../hardware/units/registry.ts";
import { invalid } from "../../../platform/errors.ts";
import type { Range } from "../../../platform/schemas.ts";
import type { Home } from "../../../platform/store/home.ts";
import type { CommonOptions } from "../options.ts";

export interface AddOptions extends CommonOptions {
  device: string;
  port: string;
  calibration?: string;
  skipVerify?: boolean;
  reverse?: string[];
  world?: string;
  project?: string;
  baud?: number;
  acceptLateStop?: boolean;
  unrehearsed?: boolean;
  travel?: Record<string, Range>;
  maxFeed?: number;
  maxSpindle?: number;
  maxHotend?: number;
  maxBed?: number;
}

export type PlanRow = [label: string, text: string];

export interface Registration {
  fields: Pick<Unit, "profile" | "calibration" | "twin">;
  /** What the owner reads before confirming. */
  plan: PlanRow[];
  /** Has the owner check the machine by hand. Returns what is wrong with it. */
  verify?(unit: Unit): Promise<string[]>;
  /** What would keep an agent from using it now. */
  warnings(unit: Unit, others: Unit[], home: Home): Promise<string[]>;
}

/** The options that only some machines take, with what each is for. */
const PURPOSES: [(keyof AddOptions)[], string][] = [
  [["calibration", "reverse"], "arms"],
  [["world"], "arms with a model"],
  [["unrehearsed"], "arms with no model"],
  [["travel", "maxFeed", "maxSpindle", "maxHotend", "maxBed"], "G-code machines"],
  [["acceptLateStop"], "marlin"],
];

export function refuseOtherOptions(options: AddOptions, accepted: (keyof AddOptions)[]): void {
  for (const [keys, purpose] of PURPOSES) {
    const given = keys.find((key) => options[key] !== undefined && !accepted.includes(key));
    if (given) throw invalid(`--${given.replace(/[A-Z]/g, "-$&").toLowerCase()} is for ${purpose}. Leave it out.`);
  }
}
