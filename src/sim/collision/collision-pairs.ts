import type { CollisionModel, MovingShape, Shapes } from "../../robot/collision/collision-model.ts";
import { distance, length, vec3At } from "../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import type { CompiledWorld } from "../model/compiled-world.ts";
import type { WorldObject } from "../model/objects.ts";
import { ancestorsOf, collides, geomsOf, JOINT, jointsAbove, jointsOf, PLANE, range } from "../model/tree.ts";
import type { Arm } from "../world/arm.ts";

type PairTable = Pick<CollisionModel, "movers" | "pairs">;

/** The travel that is assumed for a slide with no limits. */
const UNLIMITED_SLIDE_M = 10;
const MAX_CACHED_TABLES = 64;

const cache = new WeakMap<CompiledWorld, { shapes: Shapes; tables: Map<string, PairTable> }>();

/** Cached, since it depends only on the model and on what is held, not on the pose. */
export function collisionModelOf(
  compiled: CompiledWorld,
  posed: MjData,
  arm: Arm,
  held: WorldObject[],
): CollisionModel {
  const known = cache.get(compiled) ?? { shapes: shapesOf(compiled.model), tables: new Map<string, PairTable>() };
  const { shapes, tables } = known;
  const key = `${arm.robot.tool.body} ${arm.joints.map(({ id }) => id)} ${held.map(({ bodies }) => bodies[0])}`;
  const table = tables.get(key) ?? findPairs(compiled.model, posed, arm, held);
  if (tables.size === MAX_CACHED_TABLES) tables.clear();
  tables.set(key, table);
  cache.set(compiled, known);
  return { shapes, ...table };
}

function shapesOf(model: MjModel): Shapes {
  return {
    bodies: model.geom_bodyid.slice(),
    radii: model.geom_rbound.slice(),
    boxes: model.geom_aabb.slice(),
    planes: Uint8Array.from(model.geom_type, (type) => +(type === PLANE)),
  };
}

function findPairs(model: MjModel, posed: MjData, arm: Arm, held: WorldObject[]): PairTable {
  const { robot } = arm;
  const listed = explicitPairs(model);
  const listedGeoms = new Set([...model.pair_geom1, ...model.pair_geom2]);
  const matters = (geom: number): boolean => collides(model, geom) || listedGeoms.has(geom);
  const moversOf = (body: number, carrier: number): MovingShape[] => {
    const axes = axesAbove(model, arm, carrier);
    const geoms = axes.length ? geomsOf(model, body).filter(matters) : [];
    return geoms.map((geom) => ({ shape: geom, carrier, held: body !== carrier, axes }));
  };
  const movers = [
    ...[...robot.bodies].flatMap((body) => moversOf(body, body)),
    ...held.flatMap(({ bodies }) => bodies).flatMap((body) => moversOf(body, robot.tool.body)),
  ];
  const indices = new Map(movers.map(({ shape }, index) => [shape, index]));
  const solids = range(model.ngeom).filter(matters);
  const mayCollide = collisionRule(model);
  const [bodyOf, weldOf]: Int32Array[] = [model.geom_bodyid, model.body_weldid];

  const pairs = movers.flatMap(({ shape: a, axes, held }, mover) => {
    const isBeyond = beyondReach(model, posed, movers[mover]);
    return solids.flatMap((b) => {
      const other = indices.get(b) ?? -1;
      if (other >= 0 ? other <= mover : isBeyond(b)) return [];
      if (!mayCollide(a, b) && !listed.has(`${a} ${b}`)) return [];
      const otherAxes = movers[other]?.axes ?? [];
      const shared = axes.filter(({ id }, index) => otherAxes[index]?.id === id).length;
      if (shared === axes.length && shared === otherAxes.length) return [];
      const gripping = held ? b : movers[other]?.held ? a : undefined;
      if (gripping !== undefined && robot.gripperBodies.has(bodyOf[gripping])) return [];
      return {
        a,
        b,
        mover,
        other,
        shared,
        held: gripping !== undefined,
        fixed: weldOf[bodyOf[b]] === 0 && !robot.bodies.has(bodyOf[b]),
      };
    });
  });
  return { movers, pairs };
}

function axesAbove(model: MjModel, arm: Arm, carrier: number): MovingShape["axes"] {
  const axes: MovingShape["axes"] = [];
  let reach = 0;
  for (const body of ancestorsOf(model, carrier).reverse()) {
    for (const id of jointsOf(model, body).reverse()) {
      const offset = length(vec3At(model.jnt_pos, id));
      const slides = model.jnt_type[id] === JOINT.slide;
      const screw = arm.screwOf(id);
      if (slides) reach += strokeOf(model, arm, id);
      if (screw) axes.unshift({ id, joint: screw.joint, ratio: Math.abs(screw.ratio), slides, reach: reach + offset });
      if (!slides) reach += 2 * offset;
    }
    reach += length(vec3At(model.body_pos, body));
  }
  return axes;
}

/** The farthest that a slide can take its body from where the model draws it. */
function strokeOf(model: MjModel, { robot }: Arm, joint: number): number {
  const { leader = joint, offset = 0, ratio = 1 } = robot.couplings.get(joint) ?? {};
  if (!model.jnt_limited[leader]) return UNLIMITED_SLIDE_M;
  const from = (end: number): number =>
    offset + ratio * model.jnt_range[2 * leader + end] - model.qpos0[model.jnt_qposadr[joint]];
  return Math.max(Math.abs(from(0)), Math.abs(from(1)));
}

/** Returns a test for the fixed shapes that this link of a fixed-base arm can never come near. */
function beyondReach(
  model: MjModel,
  posed: MjData,
  { shape: geom, carrier, held, axes: [first] }: MovingShape,
): (other: number) => boolean {
  if (held || first.slides || jointsAbove(model, carrier)[0] !== first.id) return () => false;
  const [bodyOf, weldOf, types, radii] = [model.geom_bodyid, model.body_weldid, model.geom_type, model.geom_rbound];
  const [anchor, centres] = [vec3At(posed.xanchor, first.id), posed.geom_xpos];
  const reach = first.reach + length(vec3At(model.geom_pos, geom)) + radii[geom] + 0.1;
  return (other) =>
    weldOf[bodyOf[other]] === 0 &&
    types[other] !== PLANE &&
    distance(vec3At(centres, other), anchor) > reach + radii[other];
}

function explicitPairs(model: MjModel): Set<string> {
  const geoms = range(model.npair).map((pair) => [model.pair_geom1[pair], model.pair_geom2[pair]]);
  return new Set(geoms.flatMap(([a, b]) => [`${a} ${b}`, `${b} ${a}`]));
}

/** The filters of MuJoCo's own collision pass, so that the plan and the physics agree on what can touch. */
function collisionRule(model: MjModel): (a: number, b: number) => boolean {
  const [bodyOf, weldOf, parentOf] = [model.geom_bodyid, model.body_weldid, model.body_parentid];
  const [type, affinity] = [model.geom_contype, model.geom_conaffinity];
  const excluded = new Set<number>(model.exclude_signature);
  const sparesParents = !(model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT.value);
  return (a, b) => {
    if (!(type[a] & affinity[b]) && !(type[b] & affinity[a])) return false;
    const [low, high] = [Math.min(bodyOf[a], bodyOf[b]), Math.max(bodyOf[a], bodyOf[b])];
    const [first, second] = [weldOf[low], weldOf[high]];
    if (first === second || excluded.has((low << 16) + high)) return false;
    const related = weldOf[parentOf[first]] === second || weldOf[parentOf[second]] === first;
    return !(sparesParents && related && first !== 0 && second !== 0);
  };
}
