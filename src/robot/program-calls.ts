import { z } from "zod";
import { ArmatureError, quoted } from "../core/errors.ts";
import { type Limits, overLimit } from "../core/limits.ts";
import { validate } from "../core/parse.ts";
import { quantity } from "../core/shapes.ts";
import { ACTIONS } from "../sim/actions.ts";

const robotId = z.string().optional();
const nothing = z.strictObject({});
const side = z.int().min(16);

/** What a program may do. It cannot pose, reset or grab: nothing that a real arm could not. */
const COMMANDS = {
  "robot.moveTo": ACTIONS.ik.payload,
  "robot.moveLine": ACTIONS.move_line.payload,
  "robot.moveJoints": ACTIONS.move_joints.payload.extend({
    joints: z.union([ACTIONS.move_joints.payload.shape.joints, z.array(quantity)]),
  }),
  "robot.home": ACTIONS.home.payload,
  "robot.grip": ACTIONS.grip.payload,
  "robot.pick": ACTIONS.pick.payload,
  "robot.place": ACTIONS.place.payload,
  "world.step": ACTIONS.step.payload,
  sleep: z.strictObject({ seconds: z.number().min(0) }),
};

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

type CallsOf<Schemas extends Record<string, z.ZodType>> = {
  [Name in keyof Schemas]: { name: Name; payload: z.infer<Schemas[Name]> };
}[keyof Schemas];

export type Command = CallsOf<typeof COMMANDS>;
export type Query = CallsOf<typeof QUERIES>;
export type ProgramCall = Command | Query;

const SCHEMAS = new Map<string, z.ZodType>(Object.entries({ ...COMMANDS, ...QUERIES }));

/** Checks what a program has asked for. */
export function programCall(name: string, payload: unknown): ProgramCall {
  const schema = SCHEMAS.get(name);
  if (!schema) throw new ArmatureError("invalid_argument", `A program cannot call ${quoted(name)}.`);
  return { name, payload: validate(schema, payload, name) } as ProgramCall;
}

export function isCommand(call: ProgramCall): call is Command {
  return Object.hasOwn(COMMANDS, call.name);
}

/** Whether it sets a robot moving, and does not only let time pass. */
export function isMotion(call: ProgramCall): boolean {
  return (
    isCommand(call) && call.name.startsWith("robot.") && !(call.name === "robot.moveTo" && call.payload.move === false)
  );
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
