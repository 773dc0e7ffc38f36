import { PAIR } from "../../robot/collision/collision-model.ts";
import type { MjModel } from "../engine.ts";
import { collisionRule } from "../model/collision-rule.ts";
import type { CompiledWorld } from "../model/compiled-world.ts";
import type { RobotModel } from "../model/robots.ts";

/** Geoms of one body that MuJoCo's filters treat alike. */
export interface GeomSet {
  geoms: number[];
  body: number;
  /** Whether it is fixed to the world. */
  fixed: boolean;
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
  const [bodyOf, weldOf]: Int32Array[] = [model.geom_bodyid, model.body_weldid];
  const [types, affinities]: Int32Array[] = [model.geom_contype, model.geom_conaffinity];
  const partners = explicitPairs(model);
  const sets: GeomSet[] = [];
  const isAlike = (geom: number, { body, listed, geoms: [first] }: GeomSet): boolean =>
    !listed && bodyOf[geom] === body && types[geom] === types[first] && affinities[geom] === affinities[first];
  for (let geom = 0; geom < bodyOf.length; geom++) {
    const listed = partners.get(geom);
    if (!types[geom] && !affinities[geom] && !listed) continue;
    const last = sets.at(-1);
    if (last && !listed && isAlike(geom, last)) last.geoms.push(geom);
    else sets.push({ geoms: [geom], body: bodyOf[geom], fixed: weldOf[bodyOf[geom]] === 0, listed });
  }
  return sets;
}

function explicitPairs(model: MjModel): Map<number, Set<number>> {
  const partners = new Map<number, Set<number>>();
  const link = (a: number, b: number): unknown => partners.getOrInsert(a, new Set()).add(b);
  for (let pair = 0; pair < model.npair; pair++) {
    link(model.pair_geom1[pair], model.pair_geom2[pair]);
    link(model.pair_geom2[pair], model.pair_geom1[pair]);
  }
  return partners;
}

/** The table of pairs for groups of which the first `moving` move with the arm. */
export function pairsOf({ model }: CompiledWorld, robot: RobotModel, groups: Group[], moving: number): Uint8Array {
  const passesFilters = collisionRule(model);
  const mayCollide = (a: GeomSet, b: GeomSet): boolean =>
    passesFilters(a.geoms[0], b.geoms[0]) || a.listed?.has(b.geoms[0]) === true;
  const grips = (gripper: Group, load: Group): boolean => load.held && robot.gripperBodies.has(gripper.set.body);
  const kindOf = (a: Group, b: Group): number => {
    if (a.link === b.link || !mayCollide(a.set, b.set) || grips(a, b) || grips(b, a)) return PAIR.unchecked;
    if (b.link > 0) return PAIR.links;
    if (a.held) return PAIR.held;
    return b.set.fixed && !robot.bodies.has(b.set.body) ? PAIR.fixed : PAIR.loose;
  };
  const pairs = new Uint8Array(moving * groups.length);
  for (let row = 0; row < moving; row++)
    for (let column = 0; column < groups.length; column++)
      pairs[row * groups.length + column] = kindOf(groups[row], groups[column]);
  return pairs;
}
