// GRBL 1.1's real-time bytes and its messages.

export const REALTIME = { status: "?", hold: "!", reset: "\x18", fullFeed: "\x90", fullSpindle: "\x99" };
export const RAPID_OVERRIDE = { 100: "\x95", 50: "\x96", 25: "\x97" };

/** Lengths are in the unit that $13 chooses. */
export interface Report {
  state: string;
  machine?: number[];
  work?: number[];
  workOffset?: number[];
  spindle?: number;
  /** Feed, rapid and spindle, in percent. */
  overrides?: number[];
}

const REPORT = /^<((?:Idle|Run|Jog|Alarm|Check|Home|Sleep)|(?:Hold|Door):\d)((?:\|[A-Za-z]+:[^|<>]*)+)>$/;

/** Undefined for any other line, and for a report that is garbled. */
export function parseReport(line: string): Report | undefined {
  const match = REPORT.exec(line);
  if (!match) return undefined;
  const fields = new Map(match[2].split("|").map((field) => [field.split(":")[0], field.split(":")[1]]));
  const [machine, work, workOffset, overrides] = ["MPos", "WPos", "WCO", "Ov"].map((name) =>
    parseNumbers(fields.get(name), 3),
  );
  const spindle = parseNumbers(fields.get("FS"), 2)?.[1];
  return machine || work ? { state: match[1], machine, work, workOffset, spindle, overrides } : undefined;
}

/** The first `count` of a list with commas. Some builds report more axes than three. */
export function parseNumbers(text: string | undefined, count: number): number[] | undefined {
  const parts = text?.split(",") ?? [];
  if (parts.length < count || !parts.every((part) => /^-?\d{1,9}(\.\d{1,9})?$/.test(part))) return undefined;
  return parts.slice(0, count).map(Number);
}

export function isBanner(line: string): boolean {
  return /Grbl\w* \d+\.\d/.test(line) && !line.startsWith("[");
}

const MEANINGS: Record<string, string> = {
  "ALARM:1": "a limit switch was hit",
  "ALARM:2": "a move is beyond its soft limits",
  "ALARM:3": "it was reset in motion",
  "ALARM:6": "it was reset while homing",
  "ALARM:7": "the door opened while homing",
  "ALARM:8": "a switch stayed pressed after homing",
  "ALARM:9": "homing found no switch",
  "error:1": "a word has no letter",
  "error:2": "a number is malformed",
  "error:5": "homing is turned off",
  "error:8": "it is not idle",
  "error:9": "it is locked by an alarm",
  "error:11": "the line is too long",
  "error:20": "it does not know a command",
  "error:22": "no feed is set",
  "error:33": "a move's end is not valid",
  "error:34": "an arc's radius is too small",
};

/** An alarm or an error, with its meaning where that is known. */
export function explain(line: string): string {
  return line in MEANINGS ? `${line} (${MEANINGS[line]})` : line;
}
