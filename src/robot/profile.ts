import { z } from "zod";
import { fixedArray, identifier, modelArgs, positive, quantity, type Range } from "../platform/schemas.ts";
import { direction } from "./geometry/schemas.ts";

/** In machine coordinates, in millimetres. */
export type Travel = Record<"x" | "y" | "z", Range>;

const range = fixedArray<Range>(2).refine(([lower, upper]) => lower < upper, "the first must be below the second");
const share = z.number().min(0.05).max(1);

const common = {
  id: identifier,
  description: z.string().default(""),
  baud: z.int().positive().optional().describe("Default: the protocol's usual rate."),
};

const armProfile = z.strictObject({
  ...common,
  protocol: z.enum(["none", "feetech", "dynamixel"]).describe("`none` if it exists only in simulation."),
  model: z
    .string()
    .optional()
    .describe(
      "Its twin: a built-in device's id, or an MJCF, URDF or xacro file beside the profile. With none, it takes joint commands only.",
    ),
  args: modelArgs.optional().describe("The xacro arguments of `model`."),
  tool: z.string().optional().describe("The site that ik places."),
  approachAxis: direction.optional().describe("The way that the gripper points, in the tool's frame."),
  tip: quantity
    .min(0)
    .optional()
    .describe("How far the fingertip lies beyond the tool along that axis, in metres. Default 0."),
  joints: z.record(
    identifier,
    z.strictObject({
      range,
      maxSpeed: positive,
      maxAcceleration: positive,
      stream: z
        .strictObject({ maxSpeed: positive, maxAcceleration: positive })
        .optional()
        .describe("For streamed targets under a grant of full speed. Default: the same as for planned motions."),
      home: quantity,
      rest: quantity.optional().describe("Where it lies when the arm is folded and limp."),
      middle: quantity.optional().describe("Its angle at the middle of its calibrated range. Default 0."),
      endless: z
        .boolean()
        .optional()
        .describe("true if it has no stops to be calibrated by. Default: true for wrist_roll, as in LeRobot."),
      servo: z.int().min(0).max(252).optional().describe("Its id on the bus. Default: its place in this list, from 1."),
      servoModel: z.int().optional().describe("The model number that the servo must report."),
      reversed: z.boolean().optional().describe("true if the servo counts against the joint's direction."),
      driveMode: z.literal([0, 1]).optional().describe("The Drive Mode that calibration gives a Dynamixel servo."),
    }),
  ),
  gripper: z
    .strictObject({
      joint: z.string(),
      open: z.number(),
      closed: z.number(),
      ready: z.number().optional().describe("How far it opens to pick, where its gap is maxWidth. Default: open."),
      maxWidth: positive.describe("The widest object that it can hold, in metres."),
      maxTorque: share.optional().describe("A share of its servo's. Default 0.5."),
    })
    .optional(),
  leader: z
    .strictObject({
      followers: z.array(z.string()).min(1).describe("The ids or models of the devices that it can lead."),
      mapping: z
        .enum(["angle", "range"])
        .describe("A follower's joint takes the same angle from its middle, or the same share of its travel."),
    })
    .optional()
    .describe("Makes it a leader arm, which a person moves by hand. It is only ever read."),
  maxTemperature: positive.optional().describe("Of a servo, in °C. Default 60."),
});

const machineProfile = z.strictObject({
  ...common,
  protocol: z.enum(["grbl", "marlin"]),
  travel: z
    .strictObject({ x: range, y: range, z: range })
    .partial()
    .default({})
    .describe("In machine coordinates, in millimetres, as G-code has them. Default for each axis: the firmware's own."),
  maxFeed: positive.describe("In mm/min."),
  maxSpindle: quantity.min(0).describe("The largest S. 0 allows no spindle or laser."),
  maxHotend: quantity.min(0).describe("In °C. 0 allows no heat."),
  maxBed: quantity.min(0),
});

export const deviceProfile = z.discriminatedUnion("protocol", [armProfile, machineProfile]);

export type ArmProfile = z.infer<typeof armProfile>;
export type MachineProfile = z.infer<typeof machineProfile> & {
  /** Set on a stored unit whose travel may be just an example's. That travel counts only if the firmware confirms it. */
  exampleTravel?: boolean;
};
export type DeviceProfile = ArmProfile | MachineProfile;

export function isArm(profile: DeviceProfile): profile is ArmProfile {
  return "joints" in profile;
}

export function isLeader(profile: DeviceProfile): boolean {
  return isArm(profile) && !!profile.leader;
}

/** Each joint's name, by its servo's id, in the profile's order. */
export function servoNames({ joints }: ArmProfile): Map<number, string> {
  return new Map(Object.entries(joints).map(([name, { servo }], at) => [servo ?? at + 1, name]));
}
