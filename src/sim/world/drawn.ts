import type { Randomization, Variation } from "../definition.ts";

/** What randomisation gave a world, by names such as `cube.x`, `cube.mass` and `lights.intensity`. */
export type Drawn = Record<string, number>;

/** An object's pose and material, as they were drawn. */
export interface ObjectDraw {
  /** Of its centre. */
  position?: number[];
  yaw?: number;
  mass?: number;
  friction?: number;
}

const XYZ = ["x", "y", "z"];
const RGB = ["red", "green", "blue"];
/** About the camera's right, up and back. */
const CAMERA_ANGLES = ["tilt", "pan", "roll"];

/** It names only what has a half-range above zero. */
export function drawnValues(ranges: Randomization, draws: Map<string, ObjectDraw>, variation: Variation = {}): Drawn {
  const drawn: Drawn = {};
  const add = (owner: string, names: string[], halves?: number | number[], values?: number | number[]): void => {
    const at = (numbers: number | number[] | undefined, index: number): number =>
      (Array.isArray(numbers) ? numbers[index] : numbers) ?? 0;
    for (const [index, name] of names.entries()) if (at(halves, index)) drawn[`${owner}.${name}`] = at(values, index);
  };
  for (const [id, half] of Object.entries(ranges.objects ?? {})) {
    const values = { ...draws.get(id), ...variation.objects?.[id] };
    add(id, XYZ, half.position, values.position);
    for (const name of ["yaw", "mass", "friction", "scale"] as const) add(id, [name], half[name], values[name]);
    add(id, RGB, half.color, values.color);
  }
  for (const [id, half] of Object.entries(ranges.cameras ?? {})) {
    const values = variation.cameras?.[id];
    add(`cameras.${id}`, XYZ, half.position, values?.position);
    add(`cameras.${id}`, CAMERA_ANGLES, half.rotation, values?.rotation);
    add(`cameras.${id}`, ["fov"], half.fov, values?.fov);
  }
  add("lights", ["intensity"], ranges.lights?.intensity, variation.lights?.intensity);
  add("lights", ["tiltX", "tiltY"], ranges.lights?.direction, variation.lights?.direction);
  add("lights", RGB, ranges.lights?.color, variation.lights?.color);
  return drawn;
}
