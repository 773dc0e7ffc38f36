import { invalid } from "../../../platform/errors.ts";
import { changesSettings, needsButton } from "../gcode/refusals.ts";
import { formatWord, type Word } from "../gcode/words.ts";

/** The commands that are modelled, by modal group. A line may hold one of each group. */
const GROUPS = {
  motion: "G0 G1 G2 G3 G80",
  action: "G4 G28 G30 G53 G92 G92.1",
  plane: "G17 G18 G19",
  units: "G20 G21",
  distance: "G90 G91",
  arcDistance: "G91.1",
  feedMode: "G94",
  compensation: "G40",
  toolLength: "G43.1 G49",
  system: "G54 G55 G56 G57 G58 G59",
  pathMode: "G61",
  end: "M2 M30",
  spindle: "M3 M4 M5",
  coolant: "M7 M8 M9",
};

type Group = keyof typeof GROUPS;

const GROUP_OF = new Map(
  Object.entries(GROUPS).flatMap(([group, codes]) => codes.split(" ").map((code) => [code, group as Group] as const)),
);

export interface Block {
  codes: Partial<Record<Group, string>>;
  values: Partial<Record<string, number>>;
}

/** Groups a line's words. It refuses what GRBL would refuse, and what is not modelled. */
export function parseBlock(words: Word[]): Block {
  const { codes, values }: Block = { codes: {}, values: {} };
  for (const word of words) {
    const { letter, value } = word;
    if (value === undefined) throw invalid(`${letter} has no number. Give it one, or put the text in a comment.`);
    if (letter === "G" || letter === "M") {
      const code = formatWord(word);
      const group = GROUP_OF.get(code);
      if (!group) throw unsupported(code);
      if (codes[group]) throw invalid(`${codes[group]} and ${code} cannot share a line. Give each its own.`);
      codes[group] = code;
    } else {
      if (!"XYZIJKRFSPT".includes(letter)) throw invalid(`${letter} words are not supported on GRBL. Remove it.`);
      if (letter in values) throw invalid(`${letter} is given twice. Keep one.`);
      if (value < 0 && "FSPT".includes(letter)) throw invalid(`${letter} cannot be negative. Correct it.`);
      if (letter === "T" && value > 255) throw invalid("GRBL numbers its tools up to 255. Correct T.");
      values[letter] = value;
    }
  }
  return { codes, values };
}

function unsupported(code: string): Error {
  if (["G10", "G28.1", "G30.1"].includes(code)) return changesSettings(code);
  if (["M0", "M1", "M6"].includes(code)) return needsButton(code);
  if (code === "G93") return invalid("Inverse-time feed (G93) is not supported. Post the program with G94.");
  if (code.startsWith("G38")) return invalid(`Probing (${code}) ends at a place that cannot be checked. Remove it.`);
  return invalid(`${code} is not supported on GRBL. Remove it, or post the program for GRBL 1.1.`);
}
