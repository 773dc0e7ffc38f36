import type { Limits } from "../../platform/limits.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { Query } from "../../robot/program-calls.ts";
import { checkPictureSize } from "../arguments.ts";
import type { WorldObject } from "../model/objects.ts";
import { poseOfFrame } from "../model/tree.ts";
import { openingOf } from "../skills/gripper.ts";
import { locate, pixelsOf } from "./camera.ts";
import { describeObject, holdersOf, jointValues, touchingPairs } from "./describe.ts";
import { isInside, objectNamed, solidOf } from "./solids.ts";
import { isAtRest, velocityAt, withVelocities } from "./velocity.ts";
import type { World } from "./world.ts";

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
