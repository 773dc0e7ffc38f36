import { z } from "zod";
import { fixedArray } from "../platform/schemas.ts";
import type { Quat } from "../robot/geometry/rotation.ts";
import type { Vec3 } from "../robot/geometry/vector.ts";

const point = fixedArray<Vec3>(3, z.number());
const orientation = fixedArray<Quat>(4, z.number());
const pose = z.object({ position: point, quat: orientation });
const valuesByName = z.record(z.string(), z.number());
const rangesByName = z.record(z.string(), z.array(z.number()).nullable());

export const worldDescription = z.object({
  simTime: z.number(),
  clock: z.enum(["paused", "running"]),
  digest: z.string().describe("Equal for two states only if they are equal bit for bit."),
  robots: z.array(
    z.object({
      id: z.string(),
      unit: z.string(),
      device: z.string().optional(),
      joints: valuesByName,
      tool: pose.extend({ frame: z.string(), approachAxis: point }),
      gripper: z.number().optional().describe("0 is closed and 1 is open."),
      frames: z.record(z.string(), pose).optional(),
    }),
  ),
  objects: z.array(
    z.object({
      id: z.string(),
      kind: z.string(),
      color: z.string(),
      position: point,
      quat: orientation,
      size: point,
      heldBy: z.string().nullable(),
      fixed: z.boolean().optional(),
      joints: valuesByName.optional(),
    }),
  ),
  cameras: z.array(z.string()),
  contacts: z.array(z.array(z.string())).describe("Pairs of things that touch."),
  moreContacts: z.number().optional(),
});

export const launchResult = z.object({
  threadId: z.string(),
  embodimentId: z.string(),
  recordingId: z.string().optional(),
  about: z.string().optional(),
  ...worldDescription.shape,
  notes: z.array(z.string()).optional(),
});

export const ikResult = z.object({
  position: point,
  quat: orientation,
  error: z.number().describe("Metres from the target."),
  angleError: z.number().optional(),
  joints: valuesByName,
  simTime: z.number(),
});

export const handlingResult = z.object({
  object: z.string(),
  position: point.describe("Where the object now is."),
  simTime: z.number(),
});

export const locateResult = z.object({
  position: point,
  objectId: z.string().nullable().describe("null for scenery and robots."),
  surface: z.string().describe("What was hit."),
  normal: point,
  depth: z.number().optional(),
});

export const robotControls = z.object({
  id: z.string(),
  device: z.string().optional(),
  joints: rangesByName,
  actuators: rangesByName,
  frames: z.array(z.string()),
});

export type WorldDescription = z.infer<typeof worldDescription>;
export type IkResult = z.infer<typeof ikResult>;
export type HandlingResult = z.infer<typeof handlingResult>;
export type LocateResult = z.infer<typeof locateResult>;
export type RobotControls = z.infer<typeof robotControls>;

export interface PlanResult {
  /** The arm's joints by name, from where it is to the goal. The straight lines between them are clear. */
  waypoints: Record<string, number>[];
  /** In seconds. */
  duration: number;
}

interface Detection {
  id: string;
  box: [left: number, top: number, right: number, bottom: number];
  /** Its colour in the segmentation. */
  segment?: string;
}

export interface CameraView {
  camera: string;
  width: number;
  height: number;
  simTime: number;
  intrinsics: { fx: number; fy: number; cx: number; cy: number };
  /** Of the optical frame: X right, Y down, Z forward. */
  pose: z.infer<typeof pose>;
  objects: Detection[];
  robots: Detection[];
  note?: string;
  jpeg: Uint8Array;
  /** 16-bit grey, in millimetres along the optical axis. 0 is nothing. */
  depthPng?: Uint8Array;
  segmentationPng?: Uint8Array;
}
