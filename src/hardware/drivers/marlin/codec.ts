// Marlin's framing and its messages.

import type { Travel } from "../../../robot/profile.ts";
import type { MachineStatus } from "../driver.ts";
import { travelOf } from "../gcode/travel.ts";

export type Heaters = NonNullable<MachineStatus["heaters"]>;

const LENGTH = String.raw`-?\d{1,9}\.\d+`;

export function frame(number: number, command: string): string {
  const text = `N${number} ${command}`;
  let checksum = 0;
  for (let index = 0; index < text.length; index++) checksum ^= text.charCodeAt(index);
  return `${text}*${checksum}\n`;
}

export function isOk(line: string): boolean {
  return /^ok( |$)/.test(line);
}

/** The answer to M105, which cannot be confused with any other command's. */
export function isTemperatureOk(line: string): boolean {
  return /^ok .*\b[TB]\d?:/.test(line);
}

/** The number of the line that the firmware asks for. */
export function parseResend(line: string): number | undefined {
  const digits = /^(?:Resend|rs)[: ]*N?(\d{1,10})\s*$/i.exec(line)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function parseHeaters(line: string): Heaters | undefined {
  const heaters: Heaters = {};
  for (const [, letter, celsius, target] of line.matchAll(
    /(?:^| )([TB]):(-?\d{1,9}(?:\.\d*)?) ?\/(\d{1,9}(?:\.\d*)?)(?= |$)/g,
  )) {
    heaters[letter === "T" ? "hotend" : "bed"] = { celsius: Number(celsius), target: Number(target) };
  }
  return Object.keys(heaters).length ? heaters : undefined;
}

export function parsePosition(line: string): number[] | undefined {
  return /^X:(-?\d{1,9}\.\d+) ?Y:(-?\d{1,9}\.\d+) ?Z:(-?\d{1,9}\.\d+)/.exec(line)?.slice(1).map(Number);
}

/** M211's report. Marlin 1.1 to 2.1 differ in what comes before it, and in its spaces. */
export function parseSoftEndstops(line: string): Travel | undefined {
  const [min, max] = ["Min", "Max"].map((name) =>
    new RegExp(`${name}: *X(${LENGTH}) +Y(${LENGTH}) +Z(${LENGTH})`).exec(line)?.slice(1).map(Number),
  );
  return min && max && travelOf((axis) => [min[axis], max[axis]]);
}

/** Whether the firmware has shut itself down. Checksum and line-number errors do not count. */
export function isHalt(line: string): boolean {
  return /^(!!|Error:.*(halted|kill|stopped|runaway|m(in|ax)temp|heating failed|homing failed|probing failed))/i.test(
    line,
  );
}

/** M27's answer while a print from the SD card is under way or paused. */
export function isCardPrinting(line: string): boolean {
  return /^(echo:)?(SD|TF) printing byte/.test(line);
}

/** Marlin's first line after a reset, which may follow noise from the bootloader. */
export function isStart(line: string): boolean {
  return /^[^ -~]*start$/.test(line);
}

export function isUnknown(line: string, command: string): boolean {
  return line.startsWith(`echo:Unknown command: "${command}`);
}
