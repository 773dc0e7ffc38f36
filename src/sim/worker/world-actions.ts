import { isCommand, returnsJoints } from "../../robot/commands.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { Steps } from "../../robot/robot.ts";
import { ACTIONS, type WorldAction } from "../actions.ts";
import type { WorldSources } from "../model/compose.ts";
import { playTrajectory } from "../skills/play-trajectory.ts";
import { runCommand } from "../skills/run-command.ts";
import { endStream } from "../skills/stream.ts";
import { jointValues } from "../world/describe.ts";
import { withoutRobot, withPhysics, withRobot } from "../world/edits.ts";
import { drag, grab, release } from "../world/grab-actions.ts";
import { setControls, setJoints } from "../world/joints.ts";
import type { RunningWorld } from "./running-world.ts";

/** The host carries out `load` and `describe` itself. */
export type WorkerAction = Exclude<WorldAction, { name: "load" | "describe" }>;
type QueuedAction = Exclude<WorkerAction, { name: "pause" | "speed" | "stop" }>;

/** Carries out one of `act`'s actions. `pause`, `speed` and `stop` act at once, and the others are queued. */
export async function performAction(
  running: RunningWorld,
  action: WorkerAction,
  sources: WorldSources,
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
  running.world.observer?.command(name, payload);
  return statusOf(running);
}

/** The robot that a command is for: the one that it names, or else the first. */
export function robotOf({ world }: RunningWorld, payload: { robotId?: string }): string | undefined {
  return payload.robotId ?? world.compiled.robots[0]?.id;
}

function statusOf({ world, clock }: RunningWorld): object {
  return { simTime: rounded(world.data.time), clock: clock.running ? "running" : "paused", speed: clock.speed };
}

function* stepsOf(running: RunningWorld, action: QueuedAction, sources: WorldSources): Steps<object> {
  const { world } = running;
  world.observer?.command(action.name, action.payload);
  if (isCommand(action)) {
    const result = (yield* runCommand(world, action, sources.limits)) as object | undefined;
    if (returnsJoints(action)) return { ...statusOf(running), joints: result };
    // A result that gives the time needs no status.
    return result && "simTime" in result ? result : { ...result, ...statusOf(running) };
  }
  const { name, payload } = action;
  const withJoints = (robotId: string | undefined): object => ({
    ...statusOf(running),
    joints: jointValues(world, world.robot(robotId)),
  });
  // These set the controls themselves.
  if (name === "trajectory" || name === "pose" || name === "ctrl" || name === "actuator")
    yield* endStream(world, world.robot(payload.robotId));
  switch (name) {
    case "trajectory":
      yield* playTrajectory(world, payload, sources.limits.trajectorySeconds);
      return withJoints(payload.robotId);
    case "pose":
      setJoints(world.model, world.data, world.robot(payload.robotId), payload.joints);
      return withJoints(payload.robotId);
    case "run":
      running.setClock({ running: true });
      break;
    case "reset":
      world.reset();
      break;
    case "ctrl":
      setControls(world.data, world.robot(payload.robotId), payload.targets);
      break;
    case "actuator":
      setControls(world.data, world.robot(payload.robotId), { [payload.name]: payload.value });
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
    case "remove_robot": {
      const known = new Set(world.compiled.notes);
      running.replace(
        name === "add_robot" ? withRobot(world, payload, sources) : withoutRobot(world, payload, sources),
      );
      const { robots, notes } = running.world.compiled;
      const added = notes.filter((note) => !known.has(note));
      return { ...statusOf(running), robots: robots.map(({ id }) => id), ...(added.length ? { notes: added } : {}) };
    }
    default:
      name satisfies never;
  }
  return statusOf(running);
}
