import { DEEP_OVERLAP_M } from "../../robot/collision/collision-model.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { MjData } from "../engine.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { findContacts, poseOfFrame, TOUCH_GAP_M } from "../model/tree.ts";
import type { RobotControls, WorldDescription } from "../results.ts";
import { openingOf } from "../skills/gripper.ts";
import { frameNamed, framesOf } from "./arm.ts";
import { heldObjects } from "./held-objects.ts";
import { solidOf } from "./solids.ts";
import { digestOf } from "./state.ts";
import type { World } from "./world.ts";

const MAX_CONTACTS_LISTED = 100;
const MAX_OVERLAP_NOTES = 5;
/** A micrometre. */
const OBJECT_DECIMALS = 6;

/** `frames` are sites or bodies to report as well, for each robot that has them. */
export function describeWorld(
  world: World,
  embodimentId: string,
  frames: string[] = [],
): Omit<WorldDescription, "clock"> {
  const { model, data, compiled } = world;
  const posed = world.posed();
  const poseOf = (frame: Parameters<typeof poseOfFrame>[1]): ReturnType<typeof poseOfFrame> => {
    const { position, quat } = poseOfFrame(posed, frame);
    return { position: rounded(position), quat: rounded(quat) };
  };
  const [holders, touching] = [holdersOf(world), touchingPairs(world)];
  // A name that no robot has gets the first robot's error, which lists its frames.
  for (const name of frames)
    if (!compiled.robots.some((robot) => framesOf(model, robot).has(name)))
      frameNamed(model, world.robot(undefined), name);
  const framesAsked = (robot: RobotModel): Record<string, ReturnType<typeof poseOf>> =>
    Object.fromEntries(
      [...framesOf(model, robot)].flatMap(([name, frame]) => (frames.includes(name) ? [[name, poseOf(frame)]] : [])),
    );

  return {
    simTime: rounded(data.time),
    digest: digestOf(data),
    robots: compiled.robots.map((robot) => ({
      id: robot.id,
      unit: `${embodimentId}/${robot.id}`,
      device: robot.profile?.id,
      joints: jointValues(world, robot),
      tool: { ...poseOf(robot.tool), frame: robot.tool.name, approachAxis: robot.approachAxis },
      gripper: openingOf(world, robot),
      frames: frames.length ? framesAsked(robot) : undefined,
    })),
    objects: compiled.objects.map((object) => describeObject(world, posed, object, holders)),
    cameras: compiled.cameras.map(({ id }) => id),
    contacts: touching.slice(0, MAX_CONTACTS_LISTED),
    moreContacts: Math.max(0, touching.length - MAX_CONTACTS_LISTED) || undefined,
  };
}

export function jointValues({ data }: World, robot: RobotModel): Record<string, number> {
  return Object.fromEntries(robot.joints.map(({ name, qpos }) => [name, rounded<number>(data.qpos[qpos])]));
}

/** The robot that holds each object that is held. */
export function holdersOf(world: World): Map<string, string> {
  const posed = world.posed();
  return new Map(
    world.compiled.robots.flatMap((robot) => heldObjects(world, posed, robot).map(({ id }) => [id, robot.id] as const)),
  );
}

export function touchingPairs(world: World): string[][] {
  const labelled = findContacts(world.model, world.posed(), TOUCH_GAP_M).map(({ geoms }) =>
    geoms.map((geom) => world.compiled.labelOf(geom)).sort(),
  );
  return [...new Map(labelled.map((pair) => [pair.join("\n"), pair])).values()];
}

export function describeObject(
  { model }: World,
  posed: MjData,
  object: WorldObject,
  holders: Map<string, string>,
): WorldDescription["objects"][number] {
  const { id, kind, color, bodies, joints } = object;
  const { position, quat, size } = solidOf(posed, object);
  return {
    id,
    kind,
    color,
    position: rounded(position, OBJECT_DECIMALS),
    quat: rounded(quat, OBJECT_DECIMALS),
    size: rounded(size, OBJECT_DECIMALS),
    heldBy: holders.get(id) ?? null,
    fixed: model.body_jntnum[bodies[0]] === 0 || undefined,
    joints: joints.size
      ? Object.fromEntries([...joints].map(([name, at]) => [name, rounded<number>(posed.qpos[at], OBJECT_DECIMALS)]))
      : undefined,
  };
}

export function describeControls({ model, compiled }: World): RobotControls[] {
  const bounds = (range: number[]): number[] | null => (range.every(Number.isFinite) ? rounded(range, 6) : null);
  return compiled.robots.map((robot) => ({
    id: robot.id,
    device: robot.profile?.id,
    joints: Object.fromEntries(robot.joints.map(({ name, lower, upper }) => [name, bounds([lower, upper])])),
    actuators: Object.fromEntries(robot.actuators.map(({ name, range }) => [name, bounds(range)])),
    frames: [...framesOf(model, robot).keys()],
  }));
}

/** Warnings for whoever launches the world. */
export function launchNotes(world: World): string[] {
  const { compiled, definition, seed } = world;
  const overlaps = new Map<string, string>();
  for (const { geoms, distance } of definition.state ? [] : findContacts(world.model, world.posed())) {
    const pair = geoms.map((geom) => compiled.labelOf(geom)).join(" and ");
    if (distance < -DEEP_OVERLAP_M)
      overlaps.set(pair, `${pair} start ${Math.round(-1000 * distance)} mm inside each other, and will spring apart.`);
  }
  const unused = definition.state
    ? "starts from its saved state"
    : definition.randomize
      ? undefined
      : "has no `randomize`";
  const seedNote = seed !== undefined && unused ? [`The seed changes nothing: this world ${unused}.`] : [];
  return [...compiled.notes, ...[...overlaps.values()].slice(0, MAX_OVERLAP_NOTES), ...seedNote];
}
