// The sizes, colours, lights and cameras that randomisation draws. They are compiled into a model of their own, so that
// physics, planning, pictures and replays all see the same world.
import { invalid, unknownName } from "../../platform/errors.ts";
import { fromAxisAngle, IDENTITY, multiply, type Quat, quatAt } from "../../robot/geometry/rotation.ts";
import { AXES, add, clamp, ORIGIN, scale, type Vec3, vec3At } from "../../robot/geometry/vector.ts";
import { between, seededRandom } from "../../robot/random.ts";
import type { ObjectDefinition, Randomization, Variation } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { boundsIn } from "./bounds.ts";
import type { Camera } from "./cameras.ts";
import type { InitialState } from "./initial-state.ts";
import { DEFAULT_WALL_M } from "./layout.ts";
import { collides, geomsOf, JOINT, jointsOf, nameOf, rgbaOf, treesOf } from "./tree.ts";

/** Poses and materials are drawn from the seed itself. This stream is another, so neither changes the other's draws. */
const SEED_OFFSET = 2 ** 48;
const FOV_RAD = { min: 0.02, max: 3 };

/** Undefined if `ranges` vary none of these things. What they leave alone is as in `saved`. */
export function drawVariation(
  ranges: Randomization | undefined,
  seed: number,
  saved?: Variation,
): Variation | undefined {
  const random = seededRandom(seed + SEED_OFFSET);
  const spread = (half: number): number => between(random, -half, half);
  const one = (half: number | undefined, centre = 0): number | undefined => (half ? centre + spread(half) : undefined);
  const three = (half: number | Vec3 | undefined, centre = 0): Vec3 | undefined =>
    half
      ? ((typeof half === "number" ? [half, half, half] : half).map((each) => centre + spread(each)) as Vec3)
      : undefined;
  /** Without the fields that were not drawn, and undefined if that leaves none. */
  const over = <Fields extends object>(before: Fields | undefined, drawn: Fields): Fields | undefined => {
    const entries = Object.entries(drawn).filter(([, value]) => value !== undefined);
    return entries.length ? ({ ...before, ...Object.fromEntries(entries) } as Fields) : before;
  };
  const byId = <Half, Drawn extends object>(
    halves: Record<string, Half> = {},
    before: Record<string, Drawn> | undefined,
    draw: (half: Half) => Drawn,
  ): Record<string, Drawn> | undefined =>
    over(
      before,
      Object.fromEntries(Object.entries(halves).map(([id, half]) => [id, over(before?.[id], draw(half)) as Drawn])),
    );
  const { objects, cameras, lights = {} } = ranges ?? {};
  return over(saved, {
    objects: byId(objects, saved?.objects, (half) => ({ scale: one(half.scale, 1), color: three(half.color) })),
    cameras: byId(cameras, saved?.cameras, (half) => ({
      position: three(half.position),
      rotation: three(half.rotation),
      fov: one(half.fov),
    })),
    lights: over(saved?.lights, {
      intensity: one(lights.intensity, 1),
      color: three(lights.color, 1),
      direction: three(lights.direction ? [lights.direction, lights.direction, 0] : undefined),
    }),
  });
}

export function scalesOf(variation: Variation | undefined): [id: string, scale: number][] {
  return Object.entries(variation?.objects ?? {}).flatMap(([id, { scale }]) => (scale ? [[id, scale]] : []));
}

export function scaleOf(variation: Variation | undefined, id: string): number {
  return variation?.objects?.[id]?.scale ?? 1;
}

/** Turns about X, then about the turned Y, then about the turned Z. */
export function rotationBy(angles: Vec3 = ORIGIN): Quat {
  return AXES.reduce((quat, axis, at) => multiply(quat, fromAxisAngle(axis, angles[at])), IDENTITY);
}

/** As the model now has it, for what is read from the definition and not from the model. */
export function variedObject(object: ObjectDefinition, variation: Variation | undefined): ObjectDefinition {
  const drawn = variation?.objects?.[object.id];
  if (!drawn) return object;
  const { size, wall = DEFAULT_WALL_M, color } = object;
  const by = drawn.scale ?? 1;
  return { ...object, size: size && scale(size, by), wall: wall * by, color: drawn.color ? undefined : color };
}

/**
 * For bodies that have grown by `ratio` about their origin: the move that puts the middle of their underside back where
 * it was. `posed` has up-to-date kinematics.
 */
export function shiftToRest(model: MjModel, posed: MjData, bodies: number[], ratio: number): Vec3 {
  const geoms = bodies.flatMap((body) => geomsOf(model, body));
  const solid = geoms.filter((geom) => collides(model, geom));
  const frame = { position: vec3At(posed.xpos, bodies[0]), quat: IDENTITY };
  const { centre, size } = boundsIn(model, posed, solid.length ? solid : geoms, frame);
  return scale([centre[0], centre[1], centre[2] - size[2] / 2], 1 / ratio - 1);
}

/** Recolours objects, and stands the scaled ones where they stood. It leaves the scratch data at the start. */
export function varyObjects(model: MjModel, scratch: MjData, start: InitialState, { objects = {} }: Variation): void {
  const trees = new Map(treesOf(model).map((bodies) => [nameOf(model, "body", bodies[0]), bodies]));
  for (const [id, drawn] of Object.entries(objects)) {
    const bodies = trees.get(id);
    if (!bodies) continue;
    for (const geom of drawn.color ? bodies.flatMap((body) => geomsOf(model, body)) : []) {
      const shifted = rgbaOf(model, geom).map((share, at) => clamp(share + (drawn.color?.[at] ?? 0), 0, 1));
      model.geom_rgba.set(shifted, 4 * geom);
    }
    if (!drawn.scale) continue;
    const shift = shiftToRest(model, scratch, bodies, drawn.scale);
    const free = jointsOf(model, bodies[0]).find((joint) => model.jnt_type[joint] === JOINT.free);
    const position: Float64Array =
      free === undefined ? model.body_pos.subarray(3 * bodies[0]) : start.qpos.subarray(model.jnt_qposadr[free]);
    position.set(add(vec3At(position, 0), shift));
  }
  // MuJoCo places the fixed bodies only at a reset.
  mujoco.mj_resetData(model, scratch);
  scratch.qpos.set(start.qpos);
  mujoco.mj_kinematics(model, scratch);
}

export function checkCamerasToVary(
  { model, cameras }: { model: MjModel; cameras: Camera[] },
  ranges?: Randomization,
): void {
  for (const id of Object.keys(ranges?.cameras ?? {})) {
    const source = cameras.find((camera) => camera.id === id)?.source;
    if (source === undefined)
      throw unknownName(
        "camera to randomize",
        id,
        cameras.map((camera) => camera.id),
      );
    if (typeof source === "number" && model.cam_mode[source] !== mujoco.mjtCamLight.mjCAMLIGHT_FIXED.value)
      throw invalid(
        `randomize.cameras.${id}: the model makes it follow a body. Give it the mode fixed, or remove this.`,
      );
  }
}

export function variedCamera(model: MjModel, camera: Camera, variation: Variation | undefined): Camera {
  const drawn = variation?.cameras?.[camera.id];
  if (!drawn) return camera;
  const { source } = camera;
  const { body, position, quat } =
    typeof source === "number"
      ? {
          body: model.cam_bodyid[source],
          position: vec3At(model.cam_pos, source),
          quat: quatAt(model.cam_quat, source),
        }
      : source;
  return {
    id: camera.id,
    fov: clamp(camera.fov + (drawn.fov ?? 0), FOV_RAD.min, FOV_RAD.max),
    source: {
      body,
      position: add(position, drawn.position ?? ORIGIN),
      quat: multiply(quat, rotationBy(drawn.rotation)),
    },
  };
}
