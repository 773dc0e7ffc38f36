import { ACTIONS, type WorldAction } from "../actions.ts";
import type { Sources } from "../model/compose.ts";
import { drag, grab, release, setControls, wait } from "../world/spring-actions.ts";
import { jointValues } from "../world/describe.ts";
import { withoutRobot, withPhysics, withRobot } from "../world/edits.ts";
import { grip } from "../world/gripper.ts";
import { goHome, moveJoints } from "../world/joint-move.ts";
import { setJoints } from "../world/joints.ts";
import { pick } from "../world/pick.ts";
import { place } from "../world/place.ts";
import { reach, reachInLine } from "../world/reach.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { playTrajectory } from "../world/trajectory.ts";
import type { Steps } from "../world/world.ts";
import type { RunningWorld } from "./running-world.ts";

/** The host carries out the other two itself. */
export type WorkerAction = Exclude<WorldAction, { name: "load" | "describe" }>;
type QueuedAction = Exclude<WorkerAction, { name: "pause" | "speed" | "stop" }>;

/** Carries out one of `act`'s actions. Those that stop or slow the world do not wait their turn. */
export async function performAction(
  running: RunningWorld,
  action: WorkerAction,
  sources: Sources,
  signal: AbortSignal,
): Promise<object> {
  const { name, payload } = action;
  if (name === "pause") running.setClock({ running: false });
  else if (name === "speed") running.setClock({ speed: payload.x });
  else if (name === "stop")
    running.stop(payload.robotId === undefined ? undefined : running.world.robot(payload.robotId));
  else {
    const forOne = "robotId" in ACTIONS[name].payload.shape && name !== "remove_robot";
    return running.command(
      stepsOf(running, action, sources),
      signal,
      forOne ? robotOf(running, payload as object) : undefined,
    );
  }
  running.world.witness?.command(name, payload);
  return statusOf(running);
}

/** The one robot that a command moves, if it is for one. */
export function robotOf({ world }: RunningWorld, payload: { robotId?: string }): string | undefined {
  return payload.robotId ?? world.compiled.robots[0]?.id;
}

function statusOf({ world, clock }: RunningWorld): object {
  return { simTime: rounded(world.data.time), clock: clock.running ? "running" : "paused", speed: clock.speed };
}

function* stepsOf(running: RunningWorld, { name, payload }: QueuedAction, sources: Sources): Steps<object> {
  const { world } = running;
  world.witness?.command(name, payload);
  const withJoints = (robotId: string | undefined): object => ({
    ...statusOf(running),
    joints: jointValues(world, world.robot(robotId)),
  });
  switch (name) {
    case "ik":
      return yield* reach(world, payload);
    case "move_line":
      return yield* reachInLine(world, payload);
    case "pick":
      return yield* pick(world, payload);
    case "place":
      return yield* place(world, payload);
    case "move_joints":
      yield* moveJoints(world, payload);
      return withJoints(payload.robotId);
    case "home":
      yield* goHome(world, payload);
      return withJoints(payload.robotId);
    case "grip":
      return {
        ...(yield* grip(world, world.robot(payload.robotId), payload.close ? 0 : (payload.opening ?? 1))),
        ...statusOf(running),
      };
    case "trajectory":
      yield* playTrajectory(world, payload, sources.limits.trajectorySeconds);
      return withJoints(payload.robotId);
    case "pose":
      setJoints(world.model, world.data, world.robot(payload.robotId), payload.joints);
      return withJoints(payload.robotId);
    case "step":
      yield* wait(payload.n ?? 1);
      break;
    case "run":
      running.setClock({ running: true });
      break;
    case "reset":
      world.reset();
      break;
    case "ctrl":
      setControls(world, payload);
      break;
    case "actuator":
      setControls(world, { robotId: payload.robotId, targets: { [payload.name]: payload.value } });
      break;
    case "grab":
      return { ...statusOf(running), ...grab(world, payload) };
    case "drag":
      return { ...statusOf(running), ...drag(world, payload) };
    case "release":
      return { ...statusOf(running), ...release(world) };
    case "params":
      running.replace(withPhysics(world, payload, sources));
      break;
    case "add_robot":
    case "remove_robot":
      running.replace(
        name === "add_robot" ? withRobot(world, payload, sources) : withoutRobot(world, payload, sources),
      );
      return { ...statusOf(running), robots: running.world.compiled.robots.map(({ id }) => id) };
    default:
      name satisfies never;
  }
  return statusOf(running);
}
