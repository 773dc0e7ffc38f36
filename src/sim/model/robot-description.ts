import { type Gripper, type RobotDescription, singleArm } from "../../robot/description.ts";
import type { SimulatedDevice } from "../devices.ts";
import { type MjModel, mujoco } from "../engine.ts";
import type { EndEffector } from "./end-effector.ts";
import type { Linkage } from "./linkage.ts";
import { jointsCarrying, type RobotJoint } from "./robot-joint.ts";
import { nameOf, range } from "./tree.ts";

interface Parts extends Linkage, EndEffector {
  id: string;
  profile?: SimulatedDevice;
  joints: RobotJoint[];
  /** By joint id. */
  home: Map<number, number>;
}

/** A robot of a MuJoCo model, in the terms that it shares with real ones. */
export function describeRobot(
  model: MjModel,
  parts: Parts,
): { description: RobotDescription; sensorAddresses: number[] } {
  const { id, profile, joints, home, prefix, bodies, tool, approachAxis } = parts;
  const arm = jointsCarrying(model, parts, joints, tool.body).map(({ index }) => index);
  const sensors = range(model.nsensor).filter((sensor) => bodies.has(bodyOfSensor(model, sensor)));
  const cameras = range(model.ncam).filter((camera) => bodies.has(model.cam_bodyid[camera]));
  const ownName = (kind: "sensor" | "camera" | "body", part: number): string =>
    nameOf(model, kind, part).replace(prefix, "");
  const description = {
    name: id,
    joints: joints.map((joint) => {
      const { name, lower, upper, maxSpeed, maxAcceleration } = joint;
      const poses = { home: home.get(joint.id) ?? 0, rest: profile?.joints[name]?.rest };
      return { name, lower, upper, maxSpeed, maxAcceleration, maxEffort: maxEffortOf(model, joint), ...poses };
    }),
    ...singleArm(arm, { frame: tool.name, approachAxis, gripper: findGripper(parts) }),
    cameras: cameras.map((camera) => ({
      name: ownName("camera", camera),
      link: ownName("body", model.cam_bodyid[camera]),
    })),
    sensors: sensors.map((sensor) => ({ name: ownName("sensor", sensor), size: model.sensor_dim[sensor] })),
  };
  return { description, sensorAddresses: sensors.map((sensor) => model.sensor_adr[sensor]) };
}

/** Undefined also for a gripper whose servo pulls a tendon, and no one joint. */
function findGripper({ jaws: [jaw], joints }: Parts): Gripper | undefined {
  const joint = jaw && joints.find(({ servo }) => servo === jaw.actuator);
  if (!joint || !jaw.actuator.servo) return undefined;
  const { offset, scale } = jaw.actuator.servo;
  const positionAt = (control: number): number => (control - offset) / (scale * jaw.actuator.drives[0].gear);
  return { joint: joint.index, open: positionAt(jaw.open), closed: positionAt(jaw.closed) };
}

/** MJCF limits the force on the joint, on its actuator, or on both. */
function maxEffortOf(model: MjModel, { id, servo }: RobotJoint): number | undefined {
  const onJoint = model.jnt_actfrclimited[id] ? model.jnt_actfrcrange[2 * id + 1] : Infinity;
  const effort = Math.min(onJoint, servo ? servo.maxForce * Math.abs(servo.drives[0].gear) : Infinity);
  return Number.isFinite(effort) ? effort : undefined;
}

/** The world's body, for a sensor that is on no one link. */
function bodyOfSensor(model: MjModel, sensor: number): number {
  const part = model.sensor_objid[sensor];
  const { mjOBJ_BODY, mjOBJ_XBODY, mjOBJ_SITE, mjOBJ_JOINT, mjOBJ_GEOM } = mujoco.mjtObj;
  switch (model.sensor_objtype[sensor]) {
    case mjOBJ_BODY.value:
    case mjOBJ_XBODY.value:
      return part;
    case mjOBJ_SITE.value:
      return model.site_bodyid[part];
    case mjOBJ_JOINT.value:
      return model.jnt_bodyid[part];
    case mjOBJ_GEOM.value:
      return model.geom_bodyid[part];
    default:
      return 0;
  }
}
