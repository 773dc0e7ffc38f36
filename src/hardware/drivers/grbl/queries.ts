// Reads a controller's settings, modes and offsets. It changes nothing.
import { ArmatureError, quoted } from "../../../platform/errors.ts";
import { machineFault } from "../gcode/supervisor.ts";
import { MM_PER_INCH } from "../gcode/toolpath.ts";
import { parseNumbers } from "./codec.ts";
import { type HomedSpace, homedSpace } from "./homed-space.ts";
import type { ParserState } from "./interpreter.ts";
import type { GrblSender } from "./sender.ts";

const POINTS = ["G54", "G55", "G56", "G57", "G58", "G59", "G28", "G30", "G92"];
/** Words that only choose a mode, which $G then shows. */
const HARMLESS_STARTUP = /^(G0*(1[789]|2[01]|40|49|5[4-9]|61|80|9[014]|91\.1)(?![\d.])|M0*[59](?![\d.])|[FST][\d.]+)*$/;

export interface Settings {
  /** Millimetres in each unit of a report. */
  reportScale: number;
  canHome: boolean;
  space: HomedSpace;
  /** How far a report may be from the programmed position, in millimetres: a step, and its own rounding. */
  resolution: number[];
  rapidFeed: number;
  hasMist: boolean;
  laserMode: boolean;
}

export async function readSettings(sender: GrblSender): Promise<Settings> {
  // If another sender left half a line in the buffer, the first command is refused, which also clears the buffer.
  const build = await sender.query("$I").catch(() => sender.query("$I"));
  const lines = await sender.query("$$");
  const setting = (number: number): number => field(lines, `$${number}=`, "", 1)[0];
  const rate = (number: number): number => (setting(number) > 0 ? setting(number) : unreadable(`$${number}=`));
  const builtWith = (option: string): boolean =>
    build.some((line) => line.startsWith("[OPT:") && line.slice(5).split(",")[0].includes(option));
  for (const line of await sender.query("$N")) {
    const words = /^\$N\d=(.*)/.exec(line)?.[1].replaceAll(" ", "").toUpperCase();
    if (words === undefined || HARMLESS_STARTUP.test(words)) continue;
    throw new ArmatureError(
      "wrong_state",
      `GRBL's startup line ${quoted(line)} does more than set modes, and the reset that ends each stop would run it. Clear it by sending ${line.slice(0, 4)} from another sender.`,
    );
  }
  return {
    reportScale: setting(13) ? MM_PER_INCH : 1,
    canHome: setting(22) !== 0,
    space: homedSpace({
      lengths: [130, 131, 132].map(setting),
      directionMask: setting(23),
      pullOff: setting(27),
      forcedOrigin: builtWith("Z"),
    }),
    resolution: [100, 101, 102].map((number) => 1 / rate(number) + 0.003),
    rapidFeed: Math.max(...[110, 111, 112].map(rate)),
    hasMist: builtWith("M"),
    laserMode: setting(32) !== 0,
  };
}

/** The parser's state, as words such as G21, M5 and T0. */
export async function readModalWords(sender: GrblSender, signal?: AbortSignal): Promise<string[]> {
  const modal = (await sender.query("$G", signal)).find((line) => line.startsWith("[GC:")) ?? "";
  return modal.slice(4, -1).split(" ");
}

export async function readParser(sender: GrblSender, scale: number, signal?: AbortSignal): Promise<ParserState> {
  const words = await readModalWords(sender, signal);
  const word = (pattern: RegExp): string => words.find((each) => pattern.test(each)) ?? unreadable("$G");
  if (words.includes("G93")) {
    throw new ArmatureError("wrong_state", "GRBL was left in inverse-time mode (G93). Reset it, then try again.");
  }
  const offsets = await sender.query("$#", signal);
  return {
    modes: {
      // After a probe, a bare axis word would probe again. As G80, it is refused until a mode is given.
      motion: word(/^G([0-3]|80|38\.\d)$/).replace(/G38.*/, "G80"),
      plane: word(/^G1[789]$/),
      units: word(/^G2[01]$/),
      distance: word(/^G9[01]$/),
      system: word(/^G5[4-9]$/),
      spindle: word(/^M[345]$/),
      coolant: word(/^M[789]$/),
    },
    feed: scale * Number(word(/^F\d{1,9}(\.\d*)?$/).slice(1)),
    speed: Number(word(/^S\d{1,9}(\.\d*)?$/).slice(1)),
    points: Object.fromEntries(
      POINTS.map((name) => [name, field(offsets, `[${name}:`, "]", 3).map((value) => scale * value)]),
    ),
    toolLength: scale * field(offsets, "[TLO:", "]", 1)[0],
  };
}

function field(lines: string[], before: string, after: string, count: number): number[] {
  const line = lines.find((each) => each.startsWith(before) && each.endsWith(after));
  return parseNumbers(line?.slice(before.length, line.length - after.length), count) ?? unreadable(before + after);
}

function unreadable(what: string): never {
  throw machineFault("reply", `GRBL's report of ${what} cannot be read. Check its cable, and that it is version 1.1.`);
}
