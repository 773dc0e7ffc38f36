import { CollisionChecker } from "../../robot/collision/collision-checker.ts";
import type { CollisionModel, Link, Shape } from "../../robot/collision/collision-model.ts";
import { type Ball, distance, ORIGIN } from "../../robot/geometry/vector.ts";
import type { JointLimits } from "../../robot/joint-space.ts";
import type { WorldObject } from "../model/objects.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { Arm } from "../world/arm.ts";
import { heldObjects } from "../world/held-objects.ts";
import type { World } from "../world/world.ts";
import { type GeomSet, type Group, geomSetsOf, pairsOf } from "./collision-pairs.ts";
import { GeomShapes } from "./geom-shapes.ts";

/** How far a slide with no limits is checked for. */
const UNLIMITED_SLIDE_M = 1000;
/** Shapes farther than this from all that the arm can reach are left out. It is more than twice any path's margin. */
const SPARE_REACH_M = 0.1;

/** The joints that a collision model moves. */
type MovingJoints = Pick<Arm, "robot" | "present" | "screwOf"> & { joints: readonly JointLimits[] };

/** A checker for the world as it is now, which later changes to the world do not affect. */
export function collisionCheckerOf(world: World, arm: Arm): CollisionChecker {
  return new CollisionChecker(collisionModelOf(world, arm), arm, world.envelope);
}

export function collisionModelOf(world: World, arm: Arm): CollisionModel {
  return collisionModelWith(world, arm, arm.assumedLoad ? [arm.assumedLoad] : undefined);
}

/** `load` is by default what the gripper holds. Geoms that `includes` refuses are left out. */
export function collisionModelWith(
  world: World,
  arm: MovingJoints,
  load?: WorldObject[],
  includes?: (set: GeomSet) => boolean,
): CollisionModel {
  const { compiled } = world;
  const posed = world.posed();
  const held = load ?? heldObjects(world, posed, arm.robot);
  const { links, linkOfBody } = linksOf(world, arm);
  const toolLink = linkOfBody.get(arm.robot.tool.body) ?? 0;
  const heldBodies = new Set(held.flatMap(({ bodies }) => bodies));
  for (const body of heldBodies) linkOfBody.set(body, toolLink);

  const source = new GeomShapes(compiled.model, posed);
  const sets = includes ? geomSetsOf(compiled).filter(includes) : geomSetsOf(compiled);
  const shapes: Shape[] = [];
  const groups: Group[] = [];
  const add = (set: GeomSet, link: number, reach?: Ball): void => {
    const before = shapes.length;
    for (const geom of set.geoms) source.add(shapes, geom, link, groups.length, reach);
    if (shapes.length > before) groups.push({ set, link, held: heldBodies.has(set.body) });
  };
  for (const set of sets) {
    const link = linkOfBody.get(set.body);
    if (link) add(set, link);
  }
  const movingGroups = groups.length;
  const reach = reachOf(arm, links, shapes, source, SPARE_REACH_M + 2 * (world.envelope.margin ?? 0));
  for (const set of sets) if (!linkOfBody.get(set.body)) add(set, 0, reach);
  return {
    reference: arm.present,
    links,
    shapes,
    pairs: pairsOf(compiled, arm.robot, groups, movingGroups),
    groupCount: groups.length,
    tool: { link: toolLink, position: poseOfFrame(posed, arm.robot.tool).position },
  };
}

/** A link for each joint that the arm moves, and the link that each of the robot's bodies is part of. */
function linksOf({ model }: World, arm: MovingJoints): { links: Link[]; linkOfBody: Map<number, number> } {
  const [parents, counts, firsts]: Int32Array[] = [model.body_parentid, model.body_jntnum, model.body_jntadr];
  const links: Link[] = [];
  const linkOfBody = new Map<number, number>();
  // MuJoCo numbers a body after its parent.
  for (const body of arm.robot.bodies) {
    let parent = linkOfBody.get(parents[body]) ?? 0;
    for (let id = firsts[body]; id < firsts[body] + counts[body]; id++) {
      const screw = arm.screwOf(id);
      if (screw) parent = links.push({ screw, parent });
    }
    linkOfBody.set(body, parent);
  }
  return { links, linkOfBody };
}

/** A ball that holds the moving shapes wherever the joints' limits let them go. */
function reachOf(arm: MovingJoints, links: Link[], moving: Shape[], source: GeomShapes, spare: number): Ball {
  const centre = links[0]?.screw.anchor ?? ORIGIN;
  const toAnchor = [0];
  for (const { parent, screw } of links) {
    const { anchor, slides, joint, ratio } = screw;
    const { lower, upper } = arm.joints[joint];
    const travel = Math.max(upper - arm.present[joint], arm.present[joint] - lower);
    const stroke = slides ? Math.abs(ratio) * Math.min(travel, UNLIMITED_SLIDE_M) : 0;
    toAnchor.push(toAnchor[parent] + distance(anchor, links[parent - 1]?.screw.anchor ?? centre) + stroke);
  }
  let radius = 0;
  for (const { id, link, position } of moving)
    radius = Math.max(radius, toAnchor[link] + distance(position, links[link - 1].screw.anchor) + source.radiusOf(id));
  return { centre, radius: radius + spare };
}
