import { ArmatureError, listed, unknownName } from "../../platform/errors.ts";
import { DEEP_OVERLAP_M } from "../../robot/collision/collision-model.ts";
import { fromAxisAngle, multiply, quatAt, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { AXES, add, ORIGIN, subtract, UP, vec3At } from "../../robot/geometry/vector.ts";
import { between, seededRandom } from "../../robot/random.ts";
import type { Randomization, Variation, WorldState } from "../definition.ts";
import { type MjData, mujoco } from "../engine.ts";
import type { CompiledWorld } from "../model/compiled-world.ts";
import type { WorldObject } from "../model/objects.ts";
import { collides, findContacts, geomsOf } from "../model/tree.ts";
import { scaleOf, scalesOf, shiftToRest } from "../model/variation.ts";
import { type Drawn, drawnValues, type ObjectDraw } from "./drawn.ts";

export type Materials = NonNullable<WorldState["materials"]>;
type HalfRanges = NonNullable<Randomization["objects"]>[string];

const MAX_DRAWS = 200;

export function checkRandomization(
  { objects, model, variation }: CompiledWorld,
  ranges: Randomization,
): [WorldObject, HalfRanges][] {
  const byId = new Map(objects.map((object) => [object.id, object]));
  return Object.entries(ranges.objects ?? {}).map(([id, half]) => {
    const object = byId.get(id);
    if (!object) throw unknownName("object to randomize", id, byId.keys());
    const refuse = (problem: string): ArmatureError =>
      new ArmatureError("invalid_argument", `randomize.objects.${id}: ${problem}`);
    if (object.qpos === undefined && (half.position || half.yaw || half.mass))
      throw refuse("only a free object's pose and mass can be drawn. Remove its `fixed`, or this entry.");
    const shrinking = half.scale ? (1 - half.scale) / scaleOf(variation, id) : 1;
    const mass = model.body_subtreemass[object.bodies[0]] * shrinking ** 3;
    if (half.mass && half.mass >= mass)
      throw refuse(
        `±${half.mass} kg could leave nothing of its ${+mass.toPrecision(3)} kg${half.scale ? " at its smallest" : ""}. Use less.`,
      );
    return [object, half];
  });
}

/** Moves objects in `data`, drawing again for any that lands inside something. `materials` has the masses and frictions. */
export function randomize(
  compiled: CompiledWorld,
  data: MjData,
  ranges: Randomization,
  seed: number,
): { materials?: Materials; drawn: Drawn } {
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

  const draws = new Map<string, ObjectDraw>(materials);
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
      const turn = spread(yaw);
      const after = multiply(fromAxisAngle(UP, turn), before);
      // It rotates about its centre, which need not be its body's origin.
      const centre = centres.get(object) ?? ORIGIN;
      data.qpos.set([...add(shifted, subtract(rotate(before, centre), rotate(after, centre))), ...after], qpos);
      const [east, north] = rotate(before, AXES[0]);
      const pose = { position: add(shifted, rotate(before, centre)), yaw: Math.atan2(north, east) + turn };
      draws.set(object.id, { ...draws.get(object.id), ...pose });
    }
    scratch.qpos.set(data.qpos);
    mujoco.mj_kinematics(model, scratch);
    const overlaps = findContacts(model, scratch).filter(({ distance }) => distance < -DEEP_OVERLAP_M);
    const stuck = new Set(overlaps.flatMap(({ bodies }) => bodies));
    pending = movable.filter(([{ bodies }]) => bodies.some((body) => stuck.has(body)));
  }
  checkRoomToGrow(compiled, chosen);
  return {
    materials: materials.length ? Object.fromEntries(materials) : undefined,
    drawn: drawnValues(ranges, draws, compiled.variation),
  };
}

/** An object that keeps its place cannot be drawn again. The scratch data has the world's kinematics. */
function checkRoomToGrow(compiled: CompiledWorld, chosen: [WorldObject, HalfRanges][]): void {
  const { model, scratch, owners, variation } = compiled;
  const grown = new Set<unknown>(
    chosen.flatMap(([object, { scale }]) => (scale && scaleOf(variation, object.id) > 1 ? object : [])),
  );
  const overlap = (grown.size ? findContacts(model, scratch) : []).find(
    ({ distance, bodies }) => distance < -DEEP_OVERLAP_M && bodies.some((body) => grown.has(owners.get(body))),
  );
  if (!overlap) return;
  const pair = overlap.geoms.map((geom) => compiled.labelOf(geom)).join(" and ");
  throw new ArmatureError(
    "invalid_argument",
    `At a size that randomize drew, ${pair} start inside each other. Leave more room between them, or use a smaller scale.`,
  );
}

/** After a state has been restored that was saved at other sizes: stands each loose object where it stood. */
export function restScaledObjects(compiled: CompiledWorld, data: MjData, saved: Variation | undefined): void {
  const { model, scratch, objects, variation } = compiled;
  for (const [id, scale] of scalesOf(variation)) {
    const { qpos, bodies = [] } = objects.find((object) => object.id === id) ?? {};
    if (qpos === undefined) continue;
    scratch.qpos.set(data.qpos);
    mujoco.mj_kinematics(model, scratch);
    const shift = shiftToRest(model, scratch, bodies, scale / scaleOf(saved, id));
    data.qpos.set(add(vec3At(data.qpos.subarray(qpos), 0), shift), qpos);
  }
}
