// The one vocabulary of commands. Tools, `act`, programs and `send_command` each spell these in their own way.
import { z } from "zod";
import { ArmatureError } from "../platform/errors.ts";
import { OVER_LIMIT, positive, quantity } from "../platform/schemas.ts";
import { direction, quat, vec3 } from "./geometry/schemas.ts";

export const robotId = z.string().optional().describe("Default: the world's first arm.");
const speed = z.number().min(0.01).max(1).optional().describe("A share of the top speed. Default: as fast as allowed.");
const force = positive.optional().describe("Newtons at each finger. Default: what the load needs.");
export const valuesByName = z.record(z.string(), quantity);
const joints = z.union([valuesByName, z.array(quantity)]);

const ik = z.strictObject({
  target: vec3.describe("[x, y, z] in metres, in the world's frame. Z is up."),
  quat: quat.optional().describe("The whole orientation, [w, x, y, z]. It takes six joints to meet most."),
  axis: direction.optional().describe("A direction in the tool's frame. Default: the way that the gripper points."),
  along: direction.optional().describe("The direction in the world that axis should take. Default [0, 0, -1], down."),
  frame: z.string().optional().describe("Another site or body to place, from list_controls. Default: the tool."),
  tolerance: z.number().min(1e-6).max(10).optional().describe("In metres. Default 0.001."),
  move: z.boolean().optional().describe("false only solves, and moves nothing. Default true."),
  speed,
  robotId,
});

export const COMMANDS = {
  ik,
  move_line: ik.omit({ move: true }),
  move_joints: z.strictObject({ joints, speed, robotId }),
  plan: ik.omit({ move: true }).extend({ target: ik.shape.target.optional(), joints: joints.optional() }),
  home: z.strictObject({ speed, robotId }),
  grip: z.strictObject({
    robotId,
    close: z.boolean(),
    opening: z.number().min(0).max(1).optional().describe("How far to open, from 0 to 1. Default 1."),
    force,
  }),
  pick: z.strictObject({
    object: z.string().optional().describe("An id from describe_world."),
    at: vec3.optional().describe("In place of object: a point on its surface, as locate gives."),
    along: direction.optional().describe("The way that the gripper must point. Default: down, or what suits."),
    to: z
      .union([vec3, z.string()])
      .optional()
      .describe("Where you will place it, as place's at. The grasp is chosen to suit. It is not placed."),
    force,
    speed,
    robotId,
  }),
  place: z.strictObject({
    at: z
      .union([vec3, z.string()])
      .describe("An object's id, to put it in or on that; or [x, y, z], to set it on the surface there."),
    yaw: quantity
      .optional()
      .describe("The object's rotation about Z once it is set down, in radians. Default: whichever suits."),
    speed,
    robotId,
  }),
  stream: z.strictObject({
    joints: valuesByName.describe("The newest targets. Joints that are left out keep theirs."),
    speed,
    robotId,
  }),
  step: z.strictObject({ n: z.int().min(0).max(100_000, OVER_LIMIT).optional().describe("Default 1.") }),
  sleep: z.strictObject({ seconds: z.number().min(0) }),
};

/** A name from a table of schemas, with its checked payload. */
export type CallOf<Schemas extends Record<string, z.ZodType>> = {
  [Name in keyof Schemas]: { name: Name; payload: z.infer<Schemas[Name]> };
}[keyof Schemas];

export type Command = CallOf<typeof COMMANDS>;
export type Payload<Name extends Command["name"]> = z.infer<(typeof COMMANDS)[Name]>;

export function isCommand<Call extends { name: string }>(call: Call): call is Extract<Call, { name: Command["name"] }> {
  return Object.hasOwn(COMMANDS, call.name);
}

/** Whether it sets a robot moving, and does not only solve, plan or let time pass. */
export function isMotion({ name, payload }: Command): boolean {
  return name === "ik" ? payload.move !== false : name !== "plan" && name !== "step" && name !== "sleep";
}

/** Whether its result is the robot's joints by name. */
export function returnsJoints({ name }: Command): boolean {
  return name === "move_joints" || name === "home";
}

/** From 0, closed, to 1, open. */
export function gripOpening({ close, opening = 1 }: Payload<"grip">): number {
  return close ? 0 : opening;
}

export function realForceError(): ArmatureError {
  return new ArmatureError(
    "invalid_argument",
    "A real gripper presses with its profile's maxTorque, and takes no force. Nothing moved. Leave force out.",
  );
}
