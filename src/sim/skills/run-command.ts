import type { Limits } from "../../platform/limits.ts";
import { type Command, gripOpening, isMotion } from "../../robot/commands.ts";
import { checkSleep, programNameOf } from "../../robot/program-calls.ts";
import type { Steps } from "../../robot/robot.ts";
import { jointValues } from "../world/describe.ts";
import type { World } from "../world/world.ts";
import { grip } from "./gripper.ts";
import { goHome, moveJoints } from "./move-joints.ts";
import { reach, reachInLine } from "./move-to.ts";
import { pick } from "./pick.ts";
import { place } from "./place.ts";
import { plan } from "./plan.ts";
import { endStream, stream } from "./stream.ts";

/** Carries out a command in a world. Every tool, action, program, trial and rehearsal comes through here. */
export function* runCommand(world: World, command: Command, limits: Limits): Steps<unknown> {
  const { name, payload } = command;
  if (world.streams.size && name !== "stream" && isMotion(command))
    yield* endStream(world, world.robot((payload as { robotId?: string }).robotId));
  switch (name) {
    case "stream":
      return stream(world, payload);
    case "ik":
      return yield* reach(world, payload);
    case "move_line":
      return yield* reachInLine(world, payload);
    case "move_joints":
      yield* moveJoints(world, payload);
      return jointValues(world, world.robot(payload.robotId));
    case "plan":
      return plan(world, payload);
    case "home":
      yield* goHome(world, payload);
      return jointValues(world, world.robot(payload.robotId));
    case "grip":
      return yield* grip(world, world.robot(payload.robotId), gripOpening(payload), payload.force);
    case "pick":
      return yield* pick(world, payload);
    case "place":
      return yield* place(world, payload);
    case "step":
      return yield* wait(payload.n ?? 1);
    case "sleep":
      checkSleep(payload.seconds, limits);
      return yield* wait(Math.ceil(payload.seconds / world.timestep - 1e-6));
  }
}

/** As `runCommand`, and a recording of the world lists it under the name that programs use. */
export function programSteps(world: World, command: Command, limits: Limits): Steps<unknown> {
  world.observer?.command(programNameOf(command), command.payload);
  return runCommand(world, command, limits);
}

function* wait(steps: number): Steps<void> {
  for (let step = 0; step < steps; step++) yield;
}
