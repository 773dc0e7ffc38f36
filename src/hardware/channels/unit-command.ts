// What `send_command` takes.
import { z } from "zod";
import { ArmatureError } from "../../platform/errors.ts";
import { COMMANDS, type Command, returnsJoints, valuesByName } from "../../robot/commands.ts";

const FIELDS = ["joints", "target", "gripper", "home", "relax", "gcode", "pick", "place", "stream"] as const;

export const unitCommand = COMMANDS.ik
  .omit({ robotId: true, move: true })
  .partial()
  .extend({
    joints: valuesByName.optional().describe("Radians by name. The others stay."),
    straight: z.boolean().optional().describe("With target: go in a straight line."),
    gripper: z.number().min(0).max(1).optional().describe("0 closes, and 1 opens fully."),
    home: z.literal(true).optional(),
    pick: z.string().optional().describe("An object of the twin's."),
    place: z.union([COMMANDS.ik.shape.target, z.string()]).optional(),
    stream: valuesByName
      .optional()
      .describe("The newest targets, in radians by name, the gripper's too. Send them at 10 to 100 Hz."),
    relax: z
      .union([z.literal(true), z.literal("now")])
      .optional()
      .describe('true parks the arm, and then turns its torque off. "now" lets it fall.'),
    gcode: z
      .string()
      .max(1000)
      .regex(/^[^\r\n]*[\r\n]*$/, "give one line, and use run_program for more")
      .optional(),
  })
  .refine(
    (command) => FIELDS.filter((field) => command[field] !== undefined).length === 1,
    `give exactly one of ${FIELDS.join(", ")}`,
  )
  .refine(
    ({ target, quat, axis, along, frame, tolerance, straight }) =>
      target || [quat, axis, along, frame, tolerance, straight].every((option) => option === undefined),
    "quat, axis, along, frame, tolerance and straight go with target",
  );

export type UnitCommand = z.infer<typeof unitCommand>;

/** Converts it to a robot command. `relax` becomes `home`, which is how a robot that cannot go limp parks. */
export function armCommandOf({
  joints,
  target,
  straight,
  gripper,
  home,
  pick,
  place,
  gcode,
  relax: _,
  stream: __,
  speed,
  ...reach
}: UnitCommand): Command {
  if (joints) return { name: "move_joints", payload: { joints, speed } };
  if (target) return { name: straight ? "move_line" : "ik", payload: { ...reach, target, speed } };
  if (gripper !== undefined) return { name: "grip", payload: { close: gripper === 0, opening: gripper } };
  if (pick !== undefined) return { name: "pick", payload: { object: pick, speed } };
  if (place !== undefined) return { name: "place", payload: { at: place, speed } };
  if (gcode === undefined) return { name: "home", payload: { speed } };
  throw new ArmatureError(
    "invalid_argument",
    "This unit is an arm, and takes no G-code. Give joints, target, gripper, home or relax.",
  );
}

/**
 * A command's part of `send_command`'s answer. The joints are left out, since the answer has them from a fresh reading.
 */
export function unitResultOf(command: Command, result: unknown): object {
  return returnsJoints(command) ? {} : (result as object);
}
