import { ArmatureError } from "../../platform/errors.ts";
import { overLimit } from "../../platform/limits.ts";
import { openingAtPosition } from "../../robot/description.ts";
import type { Steps } from "../../robot/robot.ts";
import type { ActionPayload } from "../actions.ts";
import { type Actuator, restingControl } from "../model/actuators.ts";
import { targetOf } from "../model/gripper/force-control.ts";
import type { RobotModel } from "../model/robots.ts";
import { JOINT } from "../model/tree.ts";
import { checkedControls } from "../world/joints.ts";
import type { World } from "../world/world.ts";
import { checkJaws, waitForJaws } from "./gripper.ts";
import { keepingLoad } from "./outcome.ts";
import { stoppedShortError } from "./servo-control.ts";

/** How far from its last target a servo may stop. For a slide, each of these figures is divided by ten, in metres. */
const TOLERANCE_RAD = 0.05;
/** How far a servo that is still closing on its target may trail it. */
const MAX_LAG_RAD = 0.15;
const MIN_CLOSING_RAD_PER_S = 0.02;
const STALL_TIMEOUT_S = 0.2;
const CATCH_UP_TIMEOUT_S = 10;

/** Each actuator is interpolated between the waypoints that name it, starting from its present target. */
type Tracks = Map<Actuator, { knots: [at: number, value: number][]; next: number }>;

/** The `trajectory` command. */
export function* playTrajectory(
  world: World,
  { robotId, waypoints }: ActionPayload<"trajectory">,
  maxSeconds: number,
): Steps<void> {
  const robot = world.robot(robotId);
  const duration = waypoints[waypoints.length - 1].at;
  const early = waypoints.findIndex(({ at }, index) => index > 0 && at <= waypoints[index - 1].at);
  if (early >= 0)
    throw new ArmatureError(
      "invalid_argument",
      `waypoints.${early}.at must be later than the one before it. Nothing moved.`,
    );
  if (duration > maxSeconds)
    throw overLimit(
      "trajectorySeconds",
      maxSeconds,
      `The trajectory lasts ${duration} s`,
      "Check that `at` is in seconds, send it in parts",
    );

  const tracks: Tracks = new Map();
  for (const { at, targets } of waypoints) {
    for (const [actuator, value] of checkedControls(robot, targets)) {
      const track = tracks.get(actuator) ?? {
        knots: [[0, targetOf(robot, world.controls, actuator.control)]],
        next: 1,
      };
      track.knots.push([at, value]);
      tracks.set(actuator, track);
    }
  }
  const jaw = robot.jaws.find(({ actuator }) => tracks.has(actuator));
  if (!jaw) return yield* keepingLoad(world, robot, play(world, robot, tracks, duration));
  yield* play(world, robot, tracks, duration);
  const opening = openingAtPosition(jaw, world.controls[jaw.actuator.control]);
  yield* waitForJaws(world, robot, opening);
  checkJaws(world, robot, opening);
}

function* play(world: World, robot: RobotModel, tracks: Tracks, duration: number): Steps<void> {
  const steps = Math.max(1, Math.ceil(duration / world.timestep - 1e-6));
  for (let step = 1; step <= steps; step++) {
    const time = step === steps ? duration : step * world.timestep;
    for (const [{ control }, track] of tracks) {
      while (track.next < track.knots.length - 1 && track.knots[track.next][0] < time) track.next++;
      const [[start, from], [end, to]] = [track.knots[track.next - 1], track.knots[track.next]];
      world.data.ctrl[control] = time >= end ? to : from + ((to - from) * (time - start)) / (end - start);
    }
    yield;
  }
  const servos = [...tracks.keys()].filter(({ servo, drives }) => servo && !robot.fingerJoints.has(drives[0].joint));
  yield* catchUp(world, robot, servos);
}

/** Takes no time if the servos have kept up. It waits for one that is far behind, and throws if one has stalled. */
function* catchUp(world: World, robot: RobotModel, servos: Actuator[]): Steps<void> {
  for (let waited = 0, stalled = 0; ; waited += world.timestep) {
    const behind = servos
      .map((actuator) => lagOf(world, actuator))
      .filter(({ gap, closing, share }) => gap > share * (closing ? MAX_LAG_RAD : TOLERANCE_RAD));
    if (!behind.length) return;
    stalled = behind.some(({ closing }) => closing) ? 0 : stalled + world.timestep;
    if (stalled > STALL_TIMEOUT_S || waited > CATCH_UP_TIMEOUT_S)
      throw stoppedShortError(
        world,
        robot,
        `with ${behind.map(({ name, gap }) => `${name} ${gap.toFixed(4)}`).join(", ")}`,
      );
    yield;
  }
}

/** `gap` is in radians or metres. `share` scales this file's tolerances: 1 for a hinge, and 0.1 for a slide. */
function lagOf(
  { model, data, controls, speeds }: World,
  actuator: Actuator,
): { name: string; gap: number; closing: boolean; share: number } {
  const { name, control, drives, servo } = actuator;
  const unclamped = { ...actuator, range: [-Infinity, Infinity] as Actuator["range"] };
  const [{ joint, gear }] = drives;
  const present = restingControl(unclamped, (id) => data.qpos[model.jnt_qposadr[id]]);
  const ahead = (controls[control] - present) / ((servo?.scale ?? 1) * gear);
  const speed = drives.reduce((sum, drive) => sum + drive.gear * speeds[model.jnt_dofadr[drive.joint]], 0) / gear;
  const share = model.jnt_type[joint] === JOINT.slide ? 0.1 : 1;
  return { name, gap: Math.abs(ahead), closing: Math.sign(ahead) * speed > share * MIN_CLOSING_RAD_PER_S, share };
}
