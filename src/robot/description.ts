import { ArmatureError } from "../platform/errors.ts";
import type { Vec3 } from "./geometry/vector.ts";
import type { JointLimits } from "./joint-space.ts";

/**
 * What a robot is made of, as plain data. A simulated robot's comes from its model, and a real one's from its profile.
 * Observations and actions name a joint by its index in `joints`.
 */
export interface RobotDescription {
  name: string;
  /** Those that can be commanded, a gripper's included. */
  joints: JointDescription[];
  /** Two arms are two groups. Commands go to the first. */
  groups: JointGroup[];
  endEffectors: EndEffector[];
  cameras: CameraDescription[];
  sensors: SensorDescription[];
}

export interface JointDescription extends JointLimits {
  name: string;
  home: number;
  /** Where it lies when the arm is folded and limp, if that is known. */
  rest?: number;
  /** The most that its actuator exerts, in N·m or N, if that is known. */
  maxEffort?: number;
}

/** Joints that are planned for together, such as an arm's. */
export interface JointGroup {
  name: string;
  joints: number[];
}

export interface EndEffector {
  name: string;
  /** The name of the group that carries it. */
  group: string;
  /** The frame that `ik` places, and the way that the tool points in it. A robot with no model has neither. */
  frame?: string;
  approachAxis?: Vec3;
  gripper?: Gripper;
}

/** The joint that works a gripper, and its position at each end. */
export interface Gripper {
  joint: number;
  open: number;
  closed: number;
}

export interface CameraDescription {
  name: string;
  /** The link that it rides on. A fixed camera has none. */
  link?: string;
}

export interface SensorDescription {
  name: string;
  /** How many values it gives. */
  size: number;
}

/** The groups and end effectors of a robot that is one arm with one tool. */
export function singleArm(
  joints: number[],
  tool: Omit<EndEffector, "name" | "group">,
): Pick<RobotDescription, "groups" | "endEffectors"> {
  return { groups: [{ name: "arm", joints }], endEffectors: [{ name: "tool", group: "arm", ...tool }] };
}

/** The joints of the group that commands go to. */
export function armJointsOf({ joints, groups }: RobotDescription): JointDescription[] {
  return groups[0].joints.map((index) => joints[index]);
}

/** The gripper that commands go to. */
export function gripperOf({ endEffectors }: RobotDescription): Gripper | undefined {
  return endEffectors[0]?.gripper;
}

/** A gripper's two ends, as positions of its joint or as controls of its servo. */
type Stroke = Pick<Gripper, "open" | "closed">;

/** `opening` runs from 0, closed, to 1, open. */
export function positionAtOpening({ open, closed }: Stroke, opening: number): number {
  return closed + opening * (open - closed);
}

export function openingAtPosition({ open, closed }: Stroke, position: number): number {
  return (position - closed) / (open - closed);
}

export function homePoseOf(description: RobotDescription): Record<string, number> {
  return Object.fromEntries(armJointsOf(description).map(({ name, home }) => [name, home]));
}

/** A list of values is for the arm's joints, or for all joints, whichever it has the length of. */
export function jointsByName(
  description: RobotDescription,
  values: Record<string, number> | number[],
): Record<string, number> {
  if (!Array.isArray(values)) return values;
  const arm = armJointsOf(description);
  const joints = [arm, description.joints].find(({ length }) => length === values.length);
  if (joints) return Object.fromEntries(joints.map(({ name }, index) => [name, values[index]]));
  throw new ArmatureError(
    "invalid_argument",
    `The list of joints has ${values.length} values. Give one for each of ${arm.map(({ name }) => name).join(", ")}, or name them.`,
  );
}
