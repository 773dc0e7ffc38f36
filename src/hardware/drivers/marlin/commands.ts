import { invalid } from "../../../platform/errors.ts";
import { changesSettings, needsButton } from "../gcode/refusals.ts";
import { formatWord, type Word } from "../gcode/words.ts";

/** The commands that are modelled, each with the letters that it may take. */
const LETTERS: Record<string, string> = {
  G0: "XYZEF",
  G1: "XYZEF",
  G2: "XYZEFIJR",
  G3: "XYZEFIJR",
  G4: "PS",
  G17: "",
  G20: "",
  G21: "",
  G28: "XYZW",
  G90: "",
  G91: "",
  G92: "XYZE",
  M3: "S",
  M4: "S",
  M5: "",
  M17: "",
  M18: "XYZE",
  M73: "PRQSCD",
  M82: "",
  M83: "",
  M84: "XYZE",
  M104: "ST",
  M105: "",
  M106: "SP",
  M107: "P",
  M109: "SRT",
  M114: "",
  M115: "",
  M117: "",
  M140: "S",
  M190: "SR",
  M204: "PRST",
  M220: "S",
  M221: "S",
  M400: "",
  T0: "",
};
const NAMES_AXES = ["G28", "M18", "M84"];
const SETTINGS = /^M(85|92|20[0-9]|21[1178]|281|290|30[1-6]|42[0158]|50[0-4]|569|66[56]|851|90[067]|91[34]|99[79])$/;

export interface Command {
  code: string;
  /** A bare letter has the value 0. */
  values: Partial<Record<string, number>>;
}

/** Marlin takes one command a line, as its first word. Anything that is not modelled is refused. */
export function parseCommand([first, ...rest]: Word[]): Command {
  const code = formatWord(first);
  if (!"GMT".includes(first.letter)) throw invalid(`Marlin needs a command before ${code}. Start the line with one.`);
  if (!Object.hasOwn(LETTERS, code)) throw unsupported(code);
  const values: Command["values"] = {};
  for (const { letter, value } of rest) {
    if (letter === "G" || letter === "M") throw invalid("Marlin runs one command a line. Give each its own.");
    if (!LETTERS[code].includes(letter)) throw invalid(`${letter} is not supported with ${code}. Remove it.`);
    if (letter in values) throw invalid(`${letter} is given twice. Keep one.`);
    if (value === undefined && !NAMES_AXES.includes(code)) throw invalid(`${letter} has no number. Give it one.`);
    const signed = /^G([0-3]|92)$/.test(code) && letter !== "F";
    if (!signed && Number(value) < 0) throw invalid(`${letter} cannot be negative. Correct it.`);
    values[letter] = value ?? 0;
  }
  return { code, values };
}

function unsupported(code: string): Error {
  if (/^M20[135]$/.test(code)) {
    return invalid(
      `${code} changes the firmware's motion limits. Remove it, or tell the slicer not to emit machine limits.`,
    );
  }
  if (SETTINGS.test(code)) return changesSettings(code);
  if (/^M(0|1|25|125|226|600|601)$/.test(code)) return needsButton(code);
  if (/^M(2[0-9]|3[02-4]|524|928)$/.test(code)) return invalid(`${code} works on the SD card. Remove it.`);
  if (code[0] === "T") return invalid("Only the first tool, T0, is supported. Slice for one extruder.");
  if (code === "G29") return invalid("Probing (G29) makes moves that cannot be checked. Level the bed beforehand.");
  return invalid(
    `${code} is not supported on Marlin. Remove it from the program, or from the slicer's start and end code.`,
  );
}
