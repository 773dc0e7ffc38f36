import { ArmatureError } from "../../platform/errors.ts";
import { DEEP_OVERLAP_M } from "../../robot/collision/collision-model.ts";
import type { ActionPayload } from "../actions.ts";
import type { WorldDefinition } from "../definition.ts";
import { mujoco } from "../engine.ts";
import type { WorldSources } from "../model/compose.ts";
import { collides, range } from "../model/tree.ts";
import { World } from "./world.ts";

// A compiled model is fixed, so each edit makes a new world in the old one's state. The caller disposes of the old.

function edited(world: World, change: WorldDefinition, sources: WorldSources): World {
  const same = { ...sources, launchedFrom: world.compiled.digests };
  return new World({ ...world.definition, ...change }, world.seed, same, world.save());
}

export function withPhysics(world: World, { values }: ActionPayload<"params">, sources: WorldSources): World {
  return edited(world, { physics: { ...world.definition.physics, ...values } }, sources);
}

export function withRobot(world: World, device: ActionPayload<"add_robot">, sources: WorldSources): World {
  const next = edited(world, { devices: [...(world.definition.devices ?? []), device] }, sources);
  const overlap = firstOverlap(next, device.id);
  if (!overlap) return next;
  next.dispose();
  throw new ArmatureError(
    "would_collide",
    `There, ${overlap.join(" would be inside ")}. Nothing was added. Choose another place.`,
    { between: overlap },
  );
}

export function withoutRobot(world: World, { robotId }: ActionPayload<"remove_robot">, sources: WorldSources): World {
  const { id, prefix } = world.robot(robotId);
  if (!prefix)
    throw new ArmatureError(
      "wrong_state",
      `${id} is part of the world's own model. Only robots under \`devices\`, or from add_robot, can be removed.`,
    );
  const devices = world.definition.devices?.filter((device) => device.id !== id);
  const cameras = world.definition.cameras?.filter(({ on }) => !on?.startsWith(`${id}/`));
  return edited(world, { devices, ...(cameras && { cameras }) }, sources);
}

/** Measured shape by shape, since MuJoCo finds no contact between a fixed base and other fixed things. */
function firstOverlap(world: World, robotId: string): string[] | undefined {
  const { model, compiled } = world;
  const posed = world.posed();
  const { bodies } = world.robot(robotId);
  const solids = range(model.ngeom).filter((geom) => collides(model, geom));
  const others = solids.filter((geom) => !bodies.has(model.geom_bodyid[geom]));
  for (const own of solids.filter((geom) => bodies.has(model.geom_bodyid[geom]))) {
    // A base is often modelled a few millimetres into what it is bolted to.
    const allowed = model.body_weldid[model.geom_bodyid[own]] === 0 ? 5 * DEEP_OVERLAP_M : DEEP_OVERLAP_M;
    const hit = others.find(
      (other) => mujoco.mj_geomDistance(model, posed, own, other, DEEP_OVERLAP_M, null) < -allowed,
    );
    if (hit !== undefined) return [compiled.labelOf(own), compiled.labelOf(hit)];
  }
  return undefined;
}
