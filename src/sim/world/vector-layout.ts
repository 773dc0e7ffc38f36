// A world's robots as the vectors that datasets store and policies exchange.
import { ArmatureError } from "../../platform/errors.ts";
import {
  type Component,
  encodeComponent,
  SO_ARMS,
  soFollowerComponents,
  type Units,
  type VectorLayout,
} from "../../robot/vector-layout.ts";
import { type SimulatedDevice, simulatedDevice } from "../devices.ts";
import type { Actuator } from "../model/actuators.ts";
import { targetOf } from "../model/gripper/force-control.ts";
import type { RobotModel } from "../model/robots.ts";
import type { World } from "./world.ts";

/** If a joint's range is further than this from the SO-101's, the model has another zero pose. */
const RANGE_TOLERANCE_RAD = 0.15;

export interface WorldVectors {
  layout: VectorLayout;
  /** Where the joints are. */
  state(world: World): number[];
  /** What the actuators were last told. */
  action(world: World): number[];
}

type Reader = [Component, read: (world: World) => number];

interface RobotVectors {
  robotType: string;
  state: Reader[];
  action: Reader[];
}

/** In a world of several robots, each name has its robot's id before it. */
export function qualifiedName({ compiled: { robots } }: World, robotId: string, name: string): string {
  return robots.length > 1 ? `${robotId}/${name}` : name;
}

/** What `observation.state` and `action` hold for a world's robots, and how to read them from any copy of it. */
export function vectorsOf(world: World, units: Units, robots = world.compiled.robots): WorldVectors {
  const devices = new Map(robots.map((robot) => [robot, units === "si" ? undefined : soArmOf(robot)]));
  const sides = robots.filter((robot) => devices.get(robot)).map(({ id }) => id);
  const bimanual = robots.length === 2 && sides.includes("left") && sides.includes("right");
  const parts = (bimanual ? [world.robot("left"), world.robot("right")] : robots).map((robot) => {
    const device = devices.get(robot);
    return device ? asSoFollower(robot, device, sides.length > 1 ? `${robot.id}_` : "") : asModelled(world, robot);
  });
  const state = parts.flatMap((part) => part.state);
  const action = parts.flatMap((part) => part.action);
  return {
    layout: {
      robotType: bimanual ? "bi_so_follower" : parts.map(({ robotType }) => robotType).join("+"),
      state: state.map(([component]) => component),
      action: action.map(([component]) => component),
    },
    state: (copy) => state.map(([, read]) => read(copy)),
    action: (copy) => action.map(([, read]) => read(copy)),
  };
}

/** How a servo's control follows from its joint's position. */
function controlPerPosition({ servo, drives }: Actuator): Pick<Component, "scale" | "offset"> {
  return { scale: (servo?.scale ?? 1) * drives[0].gear, offset: servo?.offset ?? 0 };
}

/** A gripper that has no joint of its own is streamed by its actuator's name, with its servo's control as the position. */
function meaningOf(actuator: Actuator, joint: string | undefined): Partial<Component> {
  const { name, motor, range } = actuator;
  const { scale, offset } = joint === undefined ? { scale: 1, offset: 0 } : controlPerPosition(actuator);
  if (!motor) return { joint: joint ?? name, scale, offset };
  // A gripper's motor is run fully one way or the other, and that stands for the two ends of its stroke.
  const [shorten, lengthen] = motor.fullControls;
  const slope = (lengthen - shorten) / (range[1] - range[0]);
  return { joint: joint ?? name, scale: slope * scale, offset: shorten + slope * (offset - range[0]) };
}

/** The state is in radians and metres, and the action is the actuators' own controls. */
function asModelled(world: World, { id, profile, joints, actuators, jaws }: RobotModel): RobotVectors {
  const plain = (name: string): Component => ({
    name: qualifiedName(world, id, name),
    robot: id,
    joint: name,
    scale: 1,
    offset: 0,
  });
  return {
    robotType: profile?.id ?? id,
    state: joints.map(({ name, qpos }) => [plain(name), ({ data }) => data.qpos[qpos]]),
    action: actuators.map((actuator) => {
      const joint = joints.find(({ servo }) => servo?.control === actuator.control);
      const jaw = jaws.find((one) => one.actuator.control === actuator.control);
      const meaning = joint || jaw ? meaningOf(jaw?.actuator ?? actuator, joint?.name) : { isControl: true };
      return [
        { ...plain(actuator.name), ...meaning },
        ({ controls }) => targetOf({ jaws }, controls, actuator.control),
      ];
    }),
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
    `${id} has the joint names of LeRobot's arms, but its ${odd.name} is not a position servo with the SO-101's zero and range, so its angles would mean something else to LeRobot. Use the device so101 or so100, or ask for radians with the units si (--units si).`,
  );
}

function asSoFollower({ id, joints }: RobotModel, device: SimulatedDevice, prefix: string): RobotVectors {
  const motors = soFollowerComponents(id, device, prefix).flatMap((component) => {
    const joint = joints.find(({ name }) => name === component.joint);
    return joint?.servo ? [{ component, qpos: joint.qpos, servo: joint.servo }] : [];
  });
  return {
    robotType: "so_follower",
    state: motors.map(({ component, qpos }) => [component, ({ data }) => encodeComponent(component, data.qpos[qpos])]),
    action: motors.map(({ component, servo }) => {
      const { scale, offset } = controlPerPosition(servo);
      return [component, ({ controls }) => encodeComponent(component, (controls[servo.control] - offset) / scale)];
    }),
  };
}
