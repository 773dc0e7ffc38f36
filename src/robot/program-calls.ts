import { z } from "zod";
import { ArmatureError, quoted } from "../platform/errors.ts";
import { type Limits, overLimit } from "../platform/limits.ts";
import { validate } from "../platform/parse.ts";
import { quantity } from "../platform/schemas.ts";
import { type CallOf, COMMANDS, type Command, isCommand, robotId } from "./commands.ts";

/** How programs spell each command. They cannot pose, reset or grab: nothing that a real arm could not do. */
const PROGRAM_NAMES: Record<Command["name"], string> = {
  ik: "robot.moveTo",
  move_line: "robot.moveLine",
  move_joints: "robot.moveJoints",
  plan: "robot.plan",
  home: "robot.home",
  grip: "robot.grip",
  pick: "robot.pick",
  place: "robot.place",
  stream: "robot.stream",
  step: "world.step",
  sleep: "sleep",
};

const nothing = z.strictObject({});
const side = z.int().min(16);

const QUERIES = {
  "robot.joints": z.strictObject({ robotId }),
  "robot.tool": z.strictObject({ robotId }),
  "world.object": z.strictObject({ id: z.string() }),
  "world.objects": nothing,
  "world.inside": z.strictObject({ a: z.string(), b: z.string() }),
  "world.contacts": nothing,
  "world.time": nothing,
  "world.seed": nothing,
  "world.observe": z.strictObject({
    camera: z.string().optional(),
    width: side.default(640),
    height: side.default(480),
    depth: z.boolean().optional(),
    segmentation: z.boolean().optional(),
  }),
  "world.locate": z.strictObject({
    pixel: z.tuple([quantity, quantity]),
    above: quantity.min(0).optional(),
    camera: z.string().optional(),
    width: side.default(640),
    height: side.default(480),
  }),
};

export type Query = CallOf<typeof QUERIES>;
export type ProgramCall = Command | Query;

const BY_PROGRAM_NAME = new Map<string, { name: string; schema: z.ZodType }>([
  ...Object.entries(COMMANDS).map(
    ([name, schema]) => [PROGRAM_NAMES[name as Command["name"]], { name, schema }] as const,
  ),
  ...Object.entries(QUERIES).map(([name, schema]) => [name, { name, schema }] as const),
]);

/** Checks what a program has asked for, and gives the command or query that it means. */
export function programCall(programName: string, payload: unknown): ProgramCall {
  const known = BY_PROGRAM_NAME.get(programName);
  if (!known) throw new ArmatureError("invalid_argument", `A program cannot call ${quoted(programName)}.`);
  return { name: known.name, payload: validate(known.schema, payload, programName) } as ProgramCall;
}

/** The name that a program's author knows, for errors, the journal and recordings. */
export function programNameOf(call: ProgramCall): string {
  return isCommand(call) ? PROGRAM_NAMES[call.name] : call.name;
}

export function checkSleep(seconds: number, { trajectorySeconds }: Limits): void {
  if (seconds > trajectorySeconds)
    throw overLimit(
      "trajectorySeconds",
      trajectorySeconds,
      `sleep was given ${seconds} s`,
      "Check that it is in seconds, not milliseconds",
    );
}
