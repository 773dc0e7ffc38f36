import { z } from "zod";
import type { Call } from "../platform/access/tool.ts";
import { ArmatureError } from "../platform/errors.ts";
import { type Limits, overLimit } from "../platform/limits.ts";

export const LAUNCH = { on: "sim:*", verb: "launch" } as const;
export const READ = { on: "sim:*", verb: "read" } as const;
export const COMMAND = { on: "sim:*", verb: "command" } as const;

export const worldName = z
  .string()
  .max(1024)
  .describe("A name from list_worlds, or the path of an MJCF (.xml), URDF or xacro file in the project.");

export const seed = z
  .int()
  .optional()
  .describe(
    "Seeds the world's randomisation: the same seed gives the same start. With none, objects start as laid out.",
  );

export const address = {
  embodimentId: z.string().optional().describe("From launch. Not needed if you launched one."),
  threadId: z.string().optional(),
};

export function checkUnitAlone(
  { endpoint }: Call,
  { embodimentId, threadId }: { embodimentId?: string; threadId?: string },
): void {
  if (endpoint !== "host" || embodimentId !== undefined || threadId !== undefined)
    throw new ArmatureError(
      "invalid_argument",
      "unit is for the host endpoint, and takes the place of embodimentId and threadId.",
    );
}

export function checkPictureSize({ width, height }: { width: number; height: number }, { pictureSide }: Limits): void {
  if (Math.max(width, height) > pictureSide)
    throw overLimit("pictureSide", pictureSide, `The picture would be ${width}×${height}`, "Ask for a smaller one");
}

export function checkPixel([u, v]: number[], { width, height }: { width: number; height: number }): void {
  if (u >= -0.5 && v >= -0.5 && u <= width - 0.5 && v <= height - 0.5) return;
  const wayOut = "Give the width and height of the picture that it came from.";
  throw new ArmatureError("invalid_argument", `Pixel [${u}, ${v}] is outside a ${width}×${height} picture. ${wayOut}`);
}
