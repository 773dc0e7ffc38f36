import { readFileSync, statSync } from "node:fs";
import { z } from "zod";
import { ArmatureError } from "../errors.ts";
import { type Limits, overLimit } from "../limits.ts";
import { decodeText } from "../parse.ts";

export const programText = z.string().describe("TypeScript or JavaScript, with top-level await.");
export const programPath = z
  .string()
  .max(1024)
  .describe("In place of code: a file in the project, such as programs/sort.ts.");
export const programParams = z.record(z.string(), z.unknown()).default({}).describe("The program's global `params`.");

export function checkProgramSize(bytes: number, { programBytes }: Limits): void {
  if (bytes > programBytes)
    throw overLimit("programBytes", programBytes, `The program has ${bytes} bytes`, "Pass its data in params");
}

/** Returns a program's text: `code` itself, or the file that `locate` finds for `path`. */
export function readProgram(
  { code, path }: { code?: string; path?: string },
  limits: Limits,
  locate: (path: string) => string,
): string {
  if ((code === undefined) === (path === undefined))
    throw new ArmatureError("invalid_argument", "Give the program as code or as path, and not both.");
  if (code !== undefined) {
    checkProgramSize(Buffer.byteLength(code), limits);
    return code;
  }
  const file = locate(path as string);
  checkProgramSize(statSync(file).size, limits);
  const text = decodeText(readFileSync(file), path as string);
  if (text.includes("\0")) throw new ArmatureError("invalid_argument", `${path} is not UTF-8 text. Save it as UTF-8.`);
  return text;
}
