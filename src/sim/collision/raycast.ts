import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, scale, vec3At } from "../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";

const ALL_GROUPS = [1, 1, 1, 1, 1, 1];

export interface RayHit {
  geom: number;
  distance: number;
  normal: Vec3;
}

/** The first shape along a ray that `stops` it. `groups` has a 1 for each geom group to look at. */
export function castRay(
  model: MjModel,
  posed: MjData,
  from: Vec3,
  direction: Vec3,
  stops: (geom: number) => boolean,
  groups = ALL_GROUPS,
): RayHit | undefined {
  const [geomOut, normalOut] = [new mujoco.IntBuffer(1), new mujoco.DoubleBuffer(3)];
  try {
    for (let distance = 0; ; distance += 1e-6) {
      const start = add(from, scale(direction, distance));
      const further = mujoco.mj_ray(model, posed, start, direction, groups, true, -1, geomOut, normalOut);
      if (further < 0) return undefined;
      distance += further;
      const [geom] = geomOut.GetView();
      if (stops(geom)) return { geom, distance, normal: vec3At(normalOut.GetView(), 0) };
    }
  } finally {
    geomOut.delete();
    normalOut.delete();
  }
}
