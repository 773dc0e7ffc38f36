import { ArmatureError } from "../../platform/errors.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import { type SimulatedDevice, simulatedDevice } from "../../sim/devices.ts";
import { targetOf } from "../../sim/model/gripper/force-control.ts";
import type { RobotModel } from "../../sim/model/robots.ts";
import type { World } from "../../sim/world/world.ts";
import { qualifiedName } from "../worker/playback.ts";

/** `lerobot` uses LeRobot's names and units for the robots that LeRobot knows, and SI for any other. */
export type Units = "lerobot" | "si";

/** The devices that LeRobot's `so_follower` drives. */
const SO_ARMS = ["so101", "so100"];
/** If a joint's range is further than this from the SO-101's, the model has another zero pose. */
const RANGE_TOLERANCE_RAD = 0.15;

/** One number of a dataset's vector. */
export interface Component {
  name: string;
  read(world: World): number;
}

export interface Vectors {
  state: Component[];
  action: Component[];
  robotType: string;
}

/** What `observation.state` and `action` hold for a world's robots. */
export function vectorsOf(world: World, units: Units): Vectors {
  const { robots } = world.compiled;
  const devices = new Map(robots.map((robot) => [robot, units === "si" ? undefined : soArmOf(robot)]));
  const sides = robots.filter((robot) => devices.get(robot)).map(({ id }) => id);
  const bimanual = robots.length === 2 && sides.includes("left") && sides.includes("right");
  const parts = (bimanual ? [world.robot("left"), world.robot("right")] : robots).map((robot) => {
    const device = devices.get(robot);
    return device ? asSoFollower(robot, device, sides.length > 1 ? `${robot.id}_` : "") : asModelled(world, robot);
  });
  return {
    state: parts.flatMap(({ state }) => state),
    action: parts.flatMap(({ action }) => action),
    robotType: bimanual ? "bi_so_follower" : parts.map(({ robotType }) => robotType).join("+"),
  };
}

function asModelled(world: World, { id, profile, joints, actuators, jaws }: RobotModel): Vectors {
  return {
    state: joints.map(({ name, qpos }) => ({
      name: qualifiedName(world, id, name),
      read: ({ data }) => data.qpos[qpos],
    })),
    action: actuators.map(({ name, control }) => ({
      name: qualifiedName(world, id, name),
      read: ({ controls }) => targetOf({ jaws }, controls, control),
    })),
    robotType: profile?.id ?? id,
  };
}

/** The device that a robot is, if it is an SO arm: a built-in, or a user's model with the same joints. */
function soArmOf({ id, profile, joints }: RobotModel): SimulatedDevice | undefined {
  if (profile) return SO_ARMS.includes(profile.id) ? profile : undefined;
  const device = simulatedDevice(SO_ARMS[0]);
  const sameNames =
    joints.length === Object.keys(device.joints).length &&
    joints.every(({ name }) => Object.hasOwn(device.joints, name));
  if (!sameNames) return undefined;
  const odd = joints.find(({ name, lower, upper, servo }) => {
    const [low, high] = device.joints[name].range;
    return !servo || !(Math.max(Math.abs(lower - low), Math.abs(upper - high)) < RANGE_TOLERANCE_RAD);
  });
  if (!odd) return device;
  throw new ArmatureError(
    "invalid_argument",
    `${id} has the joint names of LeRobot's arms, but its ${odd.name} is not a position servo with the SO-101's zero and range, so its angles would mean something else to LeRobot. Use the device so101 or so100, or pass --units si to export radians.`,
  );
}

/** As LeRobot reads and writes them: degrees from the middle of a joint's travel, and the gripper from 0 to 100. */
function asSoFollower({ joints }: RobotModel, device: SimulatedDevice, prefix: string): Vectors {
  const order = Object.keys(device.joints);
  const motors = joints
    .toSorted((a, b) => order.indexOf(a.name) - order.indexOf(b.name))
    .map(({ name, qpos, servo: actuator }): [Component, Component] => {
      const {
        range: [low, high],
        middle = 0,
      } = device.joints[name];
      const normalized = (radians: number): number =>
        name === device.gripper?.joint
          ? clamp((100 * (radians - low)) / (high - low), 0, 100)
          : ((radians - middle) * 180) / Math.PI;
      const { control = 0, servo: { offset = 0, scale = 1 } = {}, drives: [{ gear }] = [{ gear: 1 }] } = actuator ?? {};
      const key = `${prefix}${name}.pos`;
      return [
        { name: key, read: ({ data }) => normalized(data.qpos[qpos]) },
        { name: key, read: ({ controls }) => normalized((controls[control] - offset) / (scale * gear)) },
      ];
    });
  return {
    state: motors.map(([state]) => state),
    action: motors.map(([, action]) => action),
    robotType: "so_follower",
  };
}
