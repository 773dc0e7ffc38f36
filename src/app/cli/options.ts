import { InvalidArgumentError } from "commander";
import type { Vec3 } from "../../robot/geometry/vector.ts";

/** What every command may get. */
export interface CommonOptions {
  home?: string;
  json?: boolean;
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && +text >= min && +text <= max) return +text;
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

export function wordList(text: string): string[] {
  return addNames(text.toLowerCase());
}

export function numberFrom(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^-?(\d+\.?\d*|\.\d+)$/.test(text) && +text >= min && +text <= max) return +text;
    throw new InvalidArgumentError(`Give a number from ${min} to ${max}, with a point for decimals.`);
  };
}

/** Decimal numbers between commas, colons, spaces or two dots, in brackets or not. */
export function numbersIn(text: string): number[] {
  const words = text
    .replace(/[[\]()]/g, " ")
    .trim()
    .split(/\s*(?:\.\.|[,:;\s])\s*/);
  return words.map((word) => (/^[-+]?(\d{1,15}(\.\d*)?|\.\d+)$/.test(word) ? Number(word) : Number.NaN));
}

export function boxFrom(text: string): { min: Vec3; max: Vec3 } {
  const numbers = numbersIn(text);
  const [min, max] = [numbers.slice(0, 3), numbers.slice(3)] as Vec3[];
  if (numbers.length === 6 && min.every((lower, axis) => lower < max[axis])) return { min, max };
  throw new InvalidArgumentError("Give the low corner and then the high one, in metres, as X,Y,Z,X,Y,Z.");
}

/** For an option that may be given many times, as NAME=LOW:HIGH. */
export function addRange(
  text: string,
  ranges: Record<string, [number, number]> = {},
): Record<string, [number, number]> {
  const [, name, bounds = ""] = /^([^=:]+)[=:](.*)$/.exec(text) ?? [];
  const [lower, upper, ...more] = numbersIn(bounds);
  if (!(lower < upper) || more.length) throw new InvalidArgumentError("Give NAME=LOW:HIGH, with LOW below HIGH.");
  if (Object.hasOwn(ranges, name.trim())) throw new InvalidArgumentError(`${name} has a range already.`);
  return { ...ranges, [name.trim()]: [lower, upper] };
}

/** As x=LOW:HIGH, for one axis or for several between commas. It may be given many times. */
export function addTravel(text: string, ranges: Record<string, [number, number]> = {}): typeof ranges {
  const axes = text.toLowerCase().split(/[,\s]+(?=[a-z])/);
  if (!axes.every((axis) => /^[xyz][=:]/.test(axis)))
    throw new InvalidArgumentError("Give millimetres for x, y or z, such as x=-300:0,y=-180:0,z=-45:0.");
  return axes.reduce((known, axis) => addRange(axis, known), ranges);
}

/** For an option that may be given many times, each with names between commas. */
export function addNames(text: string, names: string[] = []): string[] {
  return [...new Set([...names, ...text.split(/[\s,]+/).filter(Boolean)])];
}

/** In radians, from radians or from degrees with their unit. */
export function fieldOfView(text: string): number {
  const [, number, inDegrees] = /^(\d+\.?\d*|\.\d+) ?(deg|°)?$/.exec(text) ?? [];
  const radians = Number(number) * (inDegrees ? Math.PI / 180 : 1);
  if (radians >= 0.1 && radians <= 2.5) return radians;
  throw new InvalidArgumentError("Give radians from 0.1 to 2.5, or degrees with their unit, such as 43deg.");
}
