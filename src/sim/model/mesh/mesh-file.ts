import { ArmatureError, messageOf } from "../../../platform/errors.ts";
import type { Triangles } from "./triangles.ts";

/** With every instance counted. MuJoCo takes about 1 KiB for each. */
export const MAX_TRIANGLES = 2_000_000;

export const VERTEX_COLORS = "has a colour for each vertex, and is drawn in their mean.";

/** A picture that a mesh uses, which is read only if it is drawn. */
export interface Image {
  /** For notes. */
  name: string;
  read(): Uint8Array;
}

/** The triangles of one material. */
export interface Piece<Texture = string> {
  triangles: Triangles;
  /** In sRGB, from 0 to 1. It multiplies the texture. */
  rgba?: number[];
  /** A reader gives the name by which its file refers to the picture. */
  texture?: Texture;
  twoSided?: boolean;
}

/** What a reader gives: the file's own axes, with its units and node transforms applied. */
export interface MeshFile<Texture = string> {
  pieces: Piece<Texture>[];
  /** The axis that the file says is up, if that is not Z. */
  up?: "X" | "Y";
  /** What was left out or guessed. Each follows the file's name in a sentence. */
  remarks: string[];
}

export function tooManyTriangles(name: string): ArmatureError {
  return new ArmatureError(
    "limit",
    `${name} has more than ${MAX_TRIANGLES} triangles, with every instance counted. Simplify it.`,
  );
}

/** What follows a file's name when a library fails on it. */
export function cannotBeRead(error: unknown): string {
  const isBlind = error instanceof TypeError || error instanceof RangeError;
  const cause = isBlind ? "it refers to a part that is missing or out of range" : messageOf(error).slice(0, 200);
  return `cannot be read: ${cause.replace(/\.$/, "")}. Export it again.`;
}
