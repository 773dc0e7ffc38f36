import { unknownName } from "../../platform/errors.ts";
import type { Joints } from "../../robot/joint-space.ts";
import { Chain, type Screw } from "../../robot/kinematics/forward-kinematics.ts";
import type { MjModel } from "../engine.ts";
import { framesIn } from "../model/linkage.ts";
import type { WorldObject } from "../model/objects.ts";
import { jointsCarrying, type RobotJoint, screwsOf } from "../model/robot-joint.ts";
import type { RobotModel } from "../model/robots.ts";
import { type Frame, jointsAbove, poseOfFrame } from "../model/tree.ts";
import type { World } from "./world.ts";

/** Limits are soft: a joint that is driven against one may pass it by this much. */
const LIMIT_TOLERANCE_RAD = 2e-4;

/** A robot's sites and bodies, under the names that callers use. A site hides a body of the same name. */
export function framesOf(model: MjModel, robot: RobotModel): Map<string, Frame> {
  return new Map([...framesIn(model, robot), robot.tool].map((frame) => [frame.name, frame]));
}

export function frameNamed(model: MjModel, robot: RobotModel, name: string | undefined): Frame {
  if (name === undefined) return robot.tool;
  const frames = framesOf(model, robot);
  const frame = frames.get(name);
  if (!frame) throw unknownName("frame", name, frames.keys());
  return frame;
}

/** The joints that move one of a robot's frames, with their positions at one moment. The gripper's are left out. */
export class Arm {
  readonly robot: RobotModel;
  readonly frame: Frame;
  readonly joints: RobotJoint[];
  readonly present: Joints;
  readonly chain: Chain;
  /** The same as `chain`, unless another frame is being placed. */
  readonly toolChain: Chain;
  /** Something to plan for as if the gripper held it. Without this, what it holds is found from its contacts. */
  readonly assumedLoad?: WorldObject;
  readonly #model: MjModel;
  /** By joint id, for the arm's joints and those that follow them. */
  readonly #screws: Map<number, Screw>;

  /** `speed` is a share of the robot's top speed. */
  constructor(world: World, robot: RobotModel, frame: Frame, speed?: number, assumedLoad?: WorldObject) {
    const { model, data } = world;
    const posed = world.posed();
    const positions: Float64Array = data.qpos;
    const candidates = jointsCarrying(model, robot, world.jointsOf(robot, speed), frame.body)
      // A joint that lies past a limit may stay there or come back, and may not go further out.
      .map((joint) => {
        const [position, { lower, upper }] = [positions[joint.qpos], joint];
        return position < lower - LIMIT_TOLERANCE_RAD || position > upper + LIMIT_TOLERANCE_RAD
          ? { ...joint, lower: Math.min(lower, position), upper: Math.max(upper, position) }
          : joint;
      });
    this.robot = robot;
    this.frame = frame;
    this.assumedLoad = assumedLoad;
    this.joints = candidates;
    this.present = new Float64Array(candidates.map(({ qpos }) => positions[qpos]));
    this.#model = model;
    this.#screws = screwsOf(model, posed, robot, candidates);
    this.chain = new Chain(this.screwsAbove(frame.body), this.present, poseOfFrame(posed, frame));
    this.toolChain =
      frame === robot.tool
        ? this.chain
        : new Chain(this.screwsAbove(robot.tool.body), this.present, poseOfFrame(posed, robot.tool));
  }

  /** The axis of one of the model's joints, if the arm moves it. */
  screwOf(joint: number): Screw | undefined {
    return this.#screws.get(joint);
  }

  /** The arm's axes that carry a body, from the base outwards. */
  screwsAbove(body: number): Screw[] {
    return jointsAbove(this.#model, body)
      .map((joint) => this.#screws.get(joint))
      .filter((screw) => screw !== undefined);
  }
}
