import { PAIR } from "../../robot/collision/collision-model.ts";
import { type MjModel, mujoco } from "../engine.ts";
import type { CompiledWorld } from "../model/compiled-world.ts";
import type { RobotModel } from "../model/robots.ts";

/** Geoms of one body that MuJoCo's filters treat alike. */
export interface GeomSet {
  geoms: number[];
  body: number;
  /** The body that it is fixed to, which is 0 for the world, and the one that carries that. */
  weld: number;
  parentWeld: number;
  type: number;
  affinity: number;
  /** The geoms that the model pairs it with, whatever the filters say. Such a geom is a set by itself. */
  listed?: Set<number>;
}

/** A set of geoms in a collision model. */
export interface Group {
  set: GeomSet;
  link: number;
  held: boolean;
}

const cache = new WeakMap<CompiledWorld, GeomSet[]>();

/** All the geoms that can collide. */
export function geomSetsOf(compiled: CompiledWorld): GeomSet[] {
  const sets = cache.get(compiled) ?? findSets(compiled.model);
  cache.set(compiled, sets);
  return sets;
}

function findSets(model: MjModel): GeomSet[] {
  const [bodyOf, weldOf, parentOf]: Int32Array[] = [model.geom_bodyid, model.body_weldid, model.body_parentid];
  const [types, affinities]: Int32Array[] = [model.geom_contype, model.geom_conaffinity];
  const partners = explicitPairs(model);
  const sets: GeomSet[] = [];
  let last: GeomSet | undefined;
  for (let geom = 0; geom < bodyOf.length; geom++) {
    const body = bodyOf[geom];
    const type = types[geom];
    const affinity = affinities[geom];
    const listed = partners.get(geom);
    if (!type && !affinity && !listed) continue;
    if (listed || last?.body !== body || last.listed || last.type !== type || last.affinity !== affinity) {
      const weld = weldOf[body];
      last = { geoms: [], body, weld, parentWeld: weldOf[parentOf[weld]], type, affinity, listed };
      sets.push(last);
    }
    last.geoms.push(geom);
  }
  return sets;
}

function explicitPairs(model: MjModel): Map<number, Set<number>> {
  const partners = new Map<number, Set<number>>();
  const link = (a: number, b: number): unknown => partners.set(a, (partners.get(a) ?? new Set<number>()).add(b));
  for (let pair = 0; pair < model.npair; pair++) {
    link(model.pair_geom1[pair], model.pair_geom2[pair]);
    link(model.pair_geom2[pair], model.pair_geom1[pair]);
  }
  return partners;
}

/** The table of pairs for groups of which the first `moving` move with the arm. */
export function pairsOf({ model }: CompiledWorld, robot: RobotModel, groups: Group[], moving: number): Uint8Array {
  const mayCollide = collisionRule(model);
  const grips = (gripper: Group, load: Group): boolean => load.held && robot.gripperBodies.has(gripper.set.body);
  const kindOf = (a: Group, b: Group): number => {
    if (a.link === b.link || !mayCollide(a.set, b.set) || grips(a, b) || grips(b, a)) return PAIR.unchecked;
    if (b.link > 0) return PAIR.links;
    if (a.held) return PAIR.held;
    return b.set.weld === 0 && !robot.bodies.has(b.set.body) ? PAIR.fixed : PAIR.loose;
  };
  const pairs = new Uint8Array(moving * groups.length);
  for (let row = 0; row < moving; row++)
    for (let column = 0; column < groups.length; column++)
      pairs[row * groups.length + column] = kindOf(groups[row], groups[column]);
  return pairs;
}

/** The filters of MuJoCo's own collision pass, so that the plan and the physics agree on what can touch. */
function collisionRule(model: MjModel): (a: GeomSet, b: GeomSet) => boolean {
  const excluded = new Set<number>(model.exclude_signature);
  const sparesParents = !(model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT.value);
  return (a, b) => {
    if (a.listed?.has(b.geoms[0])) return true;
    if ((!(a.type & b.affinity) && !(b.type & a.affinity)) || a.weld === b.weld) return false;
    if (excluded.has((Math.min(a.body, b.body) << 16) + Math.max(a.body, b.body))) return false;
    const related = a.parentWeld === b.weld || b.parentWeld === a.weld;
    return !(sparesParents && related && a.weld !== 0 && b.weld !== 0);
  };
}
