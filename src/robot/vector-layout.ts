// How joints become the vectors that datasets store and policies exchange.
import { ArmatureError } from "../platform/errors.ts";
import type { Range } from "../platform/schemas.ts";
import { clamp } from "./geometry/vector.ts";
import type { ArmProfile } from "./profile.ts";

/** `lerobot` uses LeRobot's names and units for the robots that LeRobot knows, and SI for any other. */
export type Units = "lerobot" | "si";

/** The devices that LeRobot's `so_follower` drives. */
export const SO_ARMS = ["so101", "so100"];

/** One number of a vector: `scale` times a joint's position, plus `offset`, cut to `range`. */
export interface Component {
  name: string;
  robot: string;
  joint: string;
  scale: number;
  offset: number;
  range?: Range;
  /** The number is no position, but the control of the actuator that `joint` names: a torque, say, or a speed. */
  isControl?: boolean;
}

/** What `observation.state` and `action` hold. */
export interface VectorLayout {
  robotType: string;
  state: Component[];
  action: Component[];
}

/** Positions in radians or metres, by a robot's id and then by a joint's name. */
export type JointsByRobot = Record<string, Record<string, number>>;

export function encodeComponent({ scale, offset, range }: Component, position: number): number {
  const value = scale * position + offset;
  return range ? clamp(value, ...range) : value;
}

export function encodeVector(components: Component[], joints: JointsByRobot): number[] {
  return components.map((component) => encodeComponent(component, joints[component.robot][component.joint]));
}

export function decodeVector(components: Component[], values: ArrayLike<number>): JointsByRobot {
  const joints: JointsByRobot = {};
  for (const [at, { name, robot, joint, scale, offset, isControl }] of components.entries()) {
    if (isControl)
      throw new ArmatureError(
        "invalid_argument",
        `The action's ${name} is not a joint's position, so it cannot be streamed. Give that joint a position servo in the model.`,
      );
    joints[robot] ??= {};
    joints[robot][joint] = (values[at] - offset) / scale;
  }
  return joints;
}

/** As LeRobot reads and writes them: degrees from the middle of a joint's travel, and the gripper from 0 to 100. */
export function soFollowerComponents(
  robot: string,
  { joints, gripper }: Pick<ArmProfile, "joints" | "gripper">,
  prefix = "",
): Component[] {
  return Object.entries(joints).map(([joint, { range, middle = 0 }]): Component => {
    const named = { name: `${prefix}${joint}.pos`, robot, joint };
    if (joint !== gripper?.joint) return { ...named, scale: 180 / Math.PI, offset: (-middle * 180) / Math.PI };
    const scale = 100 / (range[1] - range[0]);
    return { ...named, scale, offset: -scale * range[0], range: [0, 100] };
  });
}

/** For one real arm, or for two with the ids `left` and `right`. */
export function layoutOfArms(arms: { id: string; profile: ArmProfile }[], units: Units): VectorLayout {
  const isSoArm = (profile: ArmProfile): boolean => units === "lerobot" && SO_ARMS.includes(profile.id);
  const components = arms.flatMap(({ id, profile }) => {
    if (isSoArm(profile)) return soFollowerComponents(id, profile, arms.length > 1 ? `${id}_` : "");
    const prefix = arms.length > 1 ? `${id}/` : "";
    return Object.keys(profile.joints).map((joint) => ({
      name: prefix + joint,
      robot: id,
      joint,
      scale: 1,
      offset: 0,
    }));
  });
  const types = arms.map(({ profile }) => (isSoArm(profile) ? "so_follower" : profile.id)).join("+");
  const robotType = types === "so_follower+so_follower" ? "bi_so_follower" : types;
  return { robotType, state: components, action: components };
}

/** What datasets and policies call a camera's pictures. LeRobot refuses a slash in a feature's name. */
export function imageKey(camera: string): string {
  return `observation.images.${camera.replaceAll("/", "_")}`;
}
