import { ArmatureError } from "../../core/errors.ts";
import type { Limits } from "../../core/limits.ts";
import { checkPictureSize } from "../arguments.ts";
import type { WorldObject } from "../model/objects.ts";
import { poseOfFrame } from "../model/tree.ts";
import { checkSleep, type Command, type Query } from "../../robot/program-calls.ts";
import { Arm } from "./arm.ts";
import { wait } from "./spring-actions.ts";
import { describeObject, holdersOf, jointValues, touchingPairs } from "./describe.ts";
import { grip, openingOf } from "./gripper.ts";
import { goHome, moveJoints } from "./joint-move.ts";
import { pick } from "./pick.ts";
import { place } from "./place.ts";
import { reach, reachInLine } from "./reach.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { locate, pixelsOf } from "./sight.ts";
import { isInside, objectNamed, solidOf } from "./solids.ts";
import { isAtRest, velocityAt, withVelocities } from "./velocity.ts";
import type { Steps, World } from "./world.ts";

/** What a program's command does to a simulated world. */
export function* programSteps(world: World, { name, payload }: Command, limits: Limits): Steps<unknown> {
  world.witness?.command(name, payload);
  switch (name) {
    case "robot.moveTo":
      return yield* reach(world, payload);
    case "robot.moveLine":
      return yield* reachInLine(world, payload);
    case "robot.moveJoints":
      yield* moveJoints(world, { ...payload, joints: byName(world, payload) });
      return jointValues(world, world.robot(payload.robotId));
    case "robot.home":
      yield* goHome(world, payload);
      return jointValues(world, world.robot(payload.robotId));
    case "robot.grip":
      return yield* grip(world, world.robot(payload.robotId), payload.close ? 0 : (payload.opening ?? 1));
    case "robot.pick":
      return yield* pick(world, payload);
    case "robot.place":
      return yield* place(world, payload);
    case "world.step":
      return yield* wait(payload.n ?? 1);
    case "sleep":
      checkSleep(payload.seconds, limits);
      return yield* wait(Math.ceil(payload.seconds / world.timestep - 1e-6));
  }
}

function byName(
  world: World,
  { robotId, joints }: Extract<Command, { name: "robot.moveJoints" }>["payload"],
): Record<string, number> {
  if (!Array.isArray(joints)) return joints;
  const robot = world.robot(robotId);
  const lists = [new Arm(world, robot, robot.tool).joints, robot.joints];
  const named = lists.find((list) => list.length === joints.length);
  if (named) return Object.fromEntries(named.map(({ name }, index) => [name, joints[index]]));
  throw new ArmatureError(
    "invalid_argument",
    `robot.moveJoints got ${joints.length} values. Give one for each of ${lists[0].map(({ name }) => name).join(", ")}, or name them.`,
  );
}

/** What a program reads of a simulated world. */
export function answerQuery(world: World, { name, payload }: Query, limits: Limits): unknown {
  switch (name) {
    case "robot.joints":
      return jointValues(world, world.robot(payload.robotId));
    case "robot.tool": {
      const robot = world.robot(payload.robotId);
      const { position, quat } = poseOfFrame(world.posed(), robot.tool);
      const holding = [...holdersOf(world)].find(([, holder]) => holder === robot.id)?.[0] ?? null;
      return { position: rounded(position), quat: rounded(quat), gripper: openingOf(world, robot), holding };
    }
    case "world.object":
      return inMotion(world, [objectNamed(world, payload.id)])[0];
    case "world.objects":
      return inMotion(world, world.compiled.objects);
    case "world.inside": {
      const posed = world.posed();
      return isInside(solidOf(posed, objectNamed(world, payload.a)), solidOf(posed, objectNamed(world, payload.b)));
    }
    case "world.contacts":
      return touchingPairs(world);
    case "world.time":
      return rounded<number>(world.data.time);
    case "world.seed":
      return world.seed ?? 0;
    case "world.observe":
      checkPictureSize(payload, limits);
      return pixelsOf(world, payload);
    case "world.locate":
      return locate(world, payload, payload.pixel);
  }
}

function inMotion(world: World, objects: WorldObject[]): object[] {
  const { model, data } = world;
  const holders = holdersOf(world);
  const moving = withVelocities(model, data, world.posed());
  return objects.map((object) => {
    const described = describeObject(world, moving, object, holders);
    const { linear } = velocityAt(model, moving, object.bodies[0], described.position);
    return { ...described, velocity: rounded(linear, 6), atRest: isAtRest(model, moving, object) };
  });
}
