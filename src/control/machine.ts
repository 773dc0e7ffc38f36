import { z } from "zod";
import type { Grant } from "../access/grants.ts";
import { ArmatureError } from "../core/errors.ts";
import { quantity, type Vec3 } from "../core/shapes.ts";
import { ikArguments } from "../sim/actions.ts";
import type { Command } from "../robot/program-calls.ts";

const KINDS = ["joints", "target", "gripper", "home", "relax", "gcode", "pick", "place"] as const;

export const unitCommand = ikArguments
  .omit({ robotId: true, move: true })
  .partial()
  .extend({
    joints: z.record(z.string(), quantity).optional().describe("Radians by name. The others stay."),
    straight: z.boolean().optional().describe("With target: go in a straight line."),
    gripper: z.number().min(0).max(1).optional().describe("0 closes, and 1 opens fully."),
    home: z.literal(true).optional(),
    pick: z.string().optional().describe("An object of the twin's."),
    place: z.union([ikArguments.shape.target, z.string()]).optional(),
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
    (command) => KINDS.filter((kind) => command[kind] !== undefined).length === 1,
    `give exactly one of ${KINDS.join(", ")}`,
  )
  .refine(
    ({ target, quat, axis, along, frame, tolerance, straight }) =>
      target || [quat, axis, along, frame, tolerance, straight].every((option) => option === undefined),
    "quat, axis, along, frame, tolerance and straight go with target",
  );

export type UnitCommand = z.infer<typeof unitCommand>;

/** A command to an arm, as a program would give it. */
export function asProgramCommand({
  joints,
  target,
  straight,
  gripper,
  home,
  pick,
  place,
  gcode,
  relax: _,
  speed,
  ...reach
}: UnitCommand): Command {
  if (joints) return { name: "robot.moveJoints", payload: { joints, speed } };
  if (target) return { name: straight ? "robot.moveLine" : "robot.moveTo", payload: { ...reach, target, speed } };
  if (gripper !== undefined) return { name: "robot.grip", payload: { close: gripper === 0, opening: gripper } };
  if (pick !== undefined) return { name: "robot.pick", payload: { object: pick, speed } };
  if (place !== undefined) return { name: "robot.place", payload: { at: place, speed } };
  if (gcode === undefined) return { name: "robot.home", payload: { speed } };
  throw new ArmatureError(
    "invalid_argument",
    "This unit is an arm, and takes no G-code. Give joints, target, gripper, home or relax.",
  );
}

/** One request's authority to move a machine. */
export interface Order {
  /** When it reached the host, on the monotonic clock. */
  askedAt: number;
  /** Aborts, with the cause, at a stop. */
  signal: AbortSignal;
  /** The grant that it runs under, with the tightest limits of all the holder's grants on the unit. */
  grant: Grant;
  /** Takes one motion of a program through the gate. */
  pass<Result>(what: string, details: object, send: () => Promise<Result>): Promise<Result>;
}

/** `path` is the project file that it came from. */
export type ProgramSource = { params: object; path?: string } & (
  | { code: string }
  | { gcode: string }
  | { file: string }
);

export interface RehearsalReport {
  /** false for an arm with no model, whose program is checked against its limits alone. */
  rehearsed: boolean;
  /** In seconds. */
  duration: number;
  /** false if it ran longer than a rehearsal may. Each motion is still checked as it comes. */
  complete: boolean;
  /** The least gap to anything but what it grasps, in metres, up to 0.05. */
  clearance?: number;
  [detail: string]: unknown;
}

/** A program that has been read once, and rehearsed. */
export interface Prepared {
  /** The SHA-256 of its text. */
  program: string;
  rehearsal: RehearsalReport;
  /** Where an arm's tool went in it. */
  path?: Vec3[];
  picture(): Promise<Uint8Array | undefined>;
  run(order: Order): Promise<{ value: unknown; logs?: string[] }>;
  /** From 0 to 1. */
  progress(): number;
  dispose(): void;
}

export interface Reading {
  joints: Record<string, number | null>;
  tool: { position: (number | null)[]; quat?: number[] } | null;
  [detail: string]: unknown;
}

/** What a channel drives: a real arm, a G-code machine, or a robot in a running world. */
export interface Machine {
  /** It only reads. */
  open(): Promise<void>;
  read(): Promise<Reading>;
  /** `maxSpeed` is the largest share of its top speed that it will be asked for. */
  arm(order: Order, maxSpeed: number): Promise<void>;
  /** `onStart` is called once it has been checked, and before anything is sent. */
  command(command: UnitCommand, order: Order, onStart: () => void): Promise<object>;
  prepare(source: ProgramSource, order: Order): Promise<Prepared>;
  /** Sends the stop before it returns its promise. */
  halt(cause: ArmatureError): Promise<void>;
  close(): Promise<void>;
}
