import type { Quat } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { maxWidthOf } from "../../robot/gripper-geometry.ts";
import { jointsCarrying } from "../model/robot-joint.ts";
import type { RobotModel } from "../model/robots.ts";
import { JOINT, nameOf, poseOfFrame } from "../model/tree.ts";
import { launchNotes } from "../world/describe.ts";
import type { World } from "../world/world.ts";

/** In radians or metres. A joint with no limits has no `range`. */
export interface JointReport {
  name: string;
  type: "revolute" | "prismatic";
  range: number[] | null;
  maxSpeed: number;
  start: number;
  /** Whether it has a position servo, which commands need. */
  servo: boolean;
}

export interface RobotReport {
  id: string;
  /** The joints that carry the tool. */
  arm: JointReport[];
  otherJoints: JointReport[];
  /** Each is at `offset + ratio × follows`. */
  coupledJoints: { name: string; follows: string; ratio: number; offset: number }[];
  passiveJoints: string[];
  /** The pose is in the world, at the start. The axes are in the tool's frame. */
  tool: { frame: string; link: string; position: Vec3; quat: Quat; approachAxis: Vec3; closingAxis?: Vec3 };
  /** In metres and newtons. Unless it is `measured`, no pads were seen to close, and the opening is assumed. */
  gripper: { actuators: string[]; pads: string[]; measured: boolean; opening: number; maxForce: number } | null;
}

/** What was worked out from a model. */
export interface ModelReport {
  robots: RobotReport[];
  objects: string[];
  cameras: string[];
  notes: string[];
}

export function reportOf(world: World): ModelReport {
  const { robots, objects, cameras } = world.compiled;
  return {
    robots: robots.map((robot) => robotReportOf(world, robot)),
    objects: objects.map(({ id }) => id),
    cameras: cameras.map(({ id }) => id),
    notes: launchNotes(world),
  };
}

function robotReportOf(world: World, robot: RobotModel): RobotReport {
  const { model, data } = world;
  const { joints, couplings, tool, gripperGeometry: geometry } = robot;
  const named = (kind: "joint" | "body", id: number): string => nameOf(model, kind, id).slice(robot.prefix.length);
  const reports = (some: RobotModel["joints"]): JointReport[] =>
    some.map(({ name, id, qpos, lower, upper, maxSpeed, servo }) => ({
      name,
      type: model.jnt_type[id] === JOINT.slide ? "prismatic" : "revolute",
      range: Number.isFinite(upper - lower) ? rounded([lower, upper], 4) : null,
      maxSpeed: rounded(maxSpeed, 4),
      start: rounded<number>(data.qpos[qpos], 4),
      servo: servo !== undefined,
    }));
  const driven = new Set(robot.actuators.flatMap(({ drives }) => drives.map(({ joint }) => joint)));
  const arm = jointsCarrying(model, robot, joints, tool.body);
  const { position, quat } = poseOfFrame(world.posed(), tool);
  return {
    id: robot.id,
    arm: reports(arm),
    otherJoints: reports(joints.filter((joint) => !arm.includes(joint))),
    coupledJoints: Array.from(couplings, ([follower, { leader, ratio, offset }]) => ({
      name: named("joint", follower),
      follows: named("joint", leader),
      ratio: rounded(ratio),
      offset: rounded(offset),
    })),
    passiveJoints: robot.movable
      .filter((id) => !couplings.has(id) && !driven.has(id) && !joints.some((joint) => joint.id === id))
      .map((id) => named("joint", id)),
    tool: {
      frame: tool.name,
      link: named("body", tool.body),
      position: rounded(position, 4),
      quat: rounded(quat),
      approachAxis: rounded(robot.approachAxis, 4),
      closingAxis: geometry && rounded(robot.closingAxis, 4),
    },
    gripper: geometry
      ? {
          actuators: robot.jaws.map(({ actuator }) => actuator.name),
          pads: robot.padBodies.map((body) => named("body", body)),
          measured: robot.padBodies.length > 0,
          opening: rounded(maxWidthOf(geometry), 4),
          maxForce: rounded(geometry.maxForce, 1),
        }
      : null,
  };
}
