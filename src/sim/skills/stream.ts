import type { Payload } from "../../robot/commands.ts";
import type { Joints } from "../../robot/joint-space.ts";
import type { Steps } from "../../robot/robot.ts";
import { STREAM_PERIOD_S } from "../../robot/streaming/limits.ts";
import type { StreamReading, StreamRequest } from "../../robot/streaming/messages.ts";
import { StreamTracker } from "../../robot/streaming/tracker.ts";
import { guardModelOf } from "../collision/guard-model.ts";
import { targetOf } from "../model/gripper/force-control.ts";
import type { RobotModel } from "../model/robots.ts";
import { jointValues } from "../world/describe.ts";
import { SimulatedRobot } from "../world/simulated-robot.ts";
import { measureAxes, positionAtControl, type StreamAxis, streamAxesOf } from "../world/stream-axes.ts";
import type { World, WorldStream } from "../world/world.ts";

/** A goal that is this near to its joint is holding it up against gravity, and a stream goes on from it. */
const MAX_LEAD_RAD = 0.06;

class SimulatedStream implements WorldStream {
  readonly tracker: StreamTracker;
  readonly #world: World;
  readonly #robot: SimulatedRobot;
  readonly #axes: StreamAxis[];
  /** The axes that have had a target. The others keep their controls, and so a jaw keeps its grip. */
  readonly #driven = new Set<number>();
  readonly #stepsPerTick: number;
  #steps = 0;

  constructor(world: World, robot: RobotModel) {
    this.#world = world;
    this.#robot = new SimulatedRobot(world, robot);
    this.#axes = streamAxesOf(world, robot);
    this.#stepsPerTick = Math.max(1, Math.round(STREAM_PERIOD_S / world.timestep));
    const measured = measureAxes(world, this.#axes);
    const start = goalsOf(world, robot, this.#axes).map((goal, at) =>
      Math.abs(goal - measured[at]) < MAX_LEAD_RAD && !this.#axes[at].jaw ? goal : measured[at],
    );
    this.tracker = new StreamTracker(this.#axes, world.envelope, start, guardModelOf(world, robot, this.#axes));
  }

  setTargets(request: StreamRequest): void {
    this.tracker.setTargets(request, this.#steps * this.#world.timestep);
    for (const at of this.#axes.keys()) if (this.tracker.hasTarget(at)) this.#driven.add(at);
  }

  beforeStep(): boolean {
    const { tracker } = this;
    const { timestep, controls } = this.#world;
    const intoTick = this.#steps % this.#stepsPerTick;
    if (intoTick === 0)
      tracker.step(
        (this.#steps + this.#stepsPerTick) * timestep,
        this.#stepsPerTick * timestep,
        measureAxes(this.#world, this.#axes),
      );
    this.#steps++;
    const leftS = (this.#stepsPerTick - 1 - intoTick) * timestep;
    for (const at of this.#driven) {
      const { joint, jaw } = this.#axes[at];
      const [speed, position] = [tracker.velocities[at], tracker.positions[at] - leftS * tracker.velocities[at]];
      if (joint)
        this.#robot.sendAction({
          joints: [joint.index],
          positions: Float64Array.of(position),
          velocities: Float64Array.of(speed),
        });
      else controls[jaw.actuator.control] = position;
    }
    return !tracker.isHolding;
  }
}

/** What the servos are told now, with no stream. */
function goalsOf({ controls }: World, robot: RobotModel, axes: StreamAxis[]): Joints {
  return Float64Array.from(axes, (axis) =>
    positionAtControl(axis, targetOf(robot, controls, (axis.joint?.servo ?? axis.jaw?.actuator)?.control ?? 0)),
  );
}

/** The `stream` command. It takes no time: the world's later steps follow the targets. */
export function stream(world: World, { robotId, ...request }: Payload<"stream">): Omit<StreamReading, "goals"> {
  const robot = world.robot(robotId);
  const running = world.streams.get(robot.id) ?? new SimulatedStream(world, robot);
  running.setTargets(request);
  world.streams.set(robot.id, running);
  return { joints: jointValues(world, robot), limited: running.tracker.limited };
}

export function readStream(world: World, robot: RobotModel): StreamReading {
  const axes = streamAxesOf(world, robot);
  const tracker = world.streams.get(robot.id)?.tracker;
  const [measured, held] = [measureAxes(world, axes), goalsOf(world, robot, axes)];
  const byName = (read: (at: number) => number): Record<string, number> =>
    Object.fromEntries(axes.map(({ name }, at) => [name, +read(at).toFixed(6)]));
  return {
    joints: { ...jointValues(world, robot), ...byName((at) => measured[at]) },
    goals: byName((at) => (tracker?.hasTarget(at) ? tracker.positions[at] : held[at])),
    limited: tracker?.limited,
  };
}

/** Brakes a robot's stream, if it has one, so that another command can start from rest. */
export function* endStream(world: World, { id }: RobotModel): Steps<void> {
  world.streams.get(id)?.tracker.release();
  while (world.streams.has(id)) yield;
}
