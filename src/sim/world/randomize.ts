import { ArmatureError, listed, unknownName } from "../../platform/errors.ts";
import { DEEP_OVERLAP_M } from "../../robot/collision/collision-model.ts";
import { fromAxisAngle, multiply, quatAt, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, ORIGIN, subtract, UP } from "../../robot/geometry/vector.ts";
import { between, seededRandom } from "../../robot/random.ts";
import type { Randomization, WorldState } from "../definition.ts";
import { type MjData, mujoco } from "../engine.ts";
import type { CompiledWorld } from "../model/compiled-world.ts";
import type { WorldObject } from "../model/objects.ts";
import { collides, findContacts, geomsOf } from "../model/tree.ts";

export type Materials = NonNullable<WorldState["materials"]>;
type HalfRanges = Randomization["objects"][string];

const MAX_DRAWS = 200;

export function checkRandomization(
  { objects, model }: CompiledWorld,
  ranges: Randomization,
): [WorldObject, HalfRanges][] {
  const byId = new Map(objects.map((object) => [object.id, object]));
  return Object.entries(ranges.objects).map(([id, half]) => {
    const object = byId.get(id);
    if (!object) throw unknownName("object to randomize", id, byId.keys());
    const refuse = (problem: string): ArmatureError =>
      new ArmatureError("invalid_argument", `randomize.objects.${id}: ${problem}`);
    if (object.qpos === undefined && (half.position || half.yaw || half.mass))
      throw refuse("only a free object's pose and mass can be drawn. Remove its `fixed`, or this entry.");
    const mass = model.body_subtreemass[object.bodies[0]];
    if (half.mass && half.mass >= mass)
      throw refuse(`±${half.mass} kg could leave nothing of its ${+mass.toPrecision(3)} kg. Use less.`);
    return [object, half];
  });
}

/** Moves objects in `data`, drawing again for any that lands inside something. Returns the masses and frictions drawn. */
export function randomize(
  compiled: CompiledWorld,
  data: MjData,
  ranges: Randomization,
  seed: number,
): Materials | undefined {
  const { model, scratch } = compiled;
  const random = seededRandom(seed);
  const spread = (half: number): number => between(random, -half, half);
  const chosen = checkRandomization(compiled, ranges);

  const materials = chosen.flatMap(([{ id, bodies }, { mass, friction }]) => {
    const solid = bodies.flatMap((body) => geomsOf(model, body)).find((geom) => collides(model, geom));
    const nominalFriction = solid === undefined ? 1 : model.geom_friction[3 * solid];
    const drawn = {
      mass: mass ? model.body_subtreemass[bodies[0]] + spread(mass) : undefined,
      friction: friction ? Math.max(0, nominalFriction + spread(friction)) : undefined,
    };
    return mass || friction ? [[id, drawn] as const] : [];
  });

  const nominal: Float64Array = data.qpos.slice();
  const movable = chosen.filter(([, { position, yaw }]) => position || yaw);
  scratch.qpos.set(nominal);
  mujoco.mj_kinematics(model, scratch);
  const centres = new Map(movable.map(([object]) => [object, object.bounds(scratch).centre]));
  let pending = movable;
  for (let draw = 0; pending.length; draw++) {
    if (draw === MAX_DRAWS) {
      const ids = listed(pending.map(([{ id }]) => id));
      throw new ArmatureError(
        "invalid_argument",
        `randomize found no clear place for ${ids}. Spread them out, or use smaller ranges.`,
      );
    }
    for (const [object, { position = ORIGIN, yaw = 0 }] of pending) {
      const { qpos = 0 } = object;
      const shifted = position.map((half, axis) => nominal[qpos + axis] + spread(half)) as Vec3;
      const before = quatAt(nominal.subarray(qpos + 3), 0);
      const after = multiply(fromAxisAngle(UP, spread(yaw)), before);
      // It rotates about its centre, which need not be its body's origin.
      const centre = centres.get(object) ?? ORIGIN;
      data.qpos.set([...add(shifted, subtract(rotate(before, centre), rotate(after, centre))), ...after], qpos);
    }
    scratch.qpos.set(data.qpos);
    mujoco.mj_kinematics(model, scratch);
    const overlaps = findContacts(model, scratch).filter(({ distance }) => distance < -DEEP_OVERLAP_M);
    const stuck = new Set(overlaps.flatMap(({ bodies }) => bodies));
    pending = movable.filter(([{ bodies }]) => bodies.some((body) => stuck.has(body)));
  }
  return materials.length ? Object.fromEntries(materials) : undefined;
}
