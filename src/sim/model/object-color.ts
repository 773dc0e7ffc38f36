import { cross, length, subtract, vec3At } from "../../robot/geometry/vector.ts";
import { colorName, type Rgb } from "../colors.ts";
import { type MjModel, mujoco } from "../engine.ts";
import { rgbaOf } from "./tree.ts";

const { mjtTextureRole } = mujoco;
/** About how many faces of a mesh are looked at. */
const SAMPLES = 500;

/** The texture that gives a material its colour. */
export function colorTextureOf(model: MjModel, material: number): number | undefined {
  if (material < 0) return undefined;
  const roles: Int32Array = model.mat_texid.subarray(material * mjtTextureRole.mjNTEXROLE.value);
  return [mjtTextureRole.mjTEXROLE_RGB, mjtTextureRole.mjTEXROLE_RGBA]
    .map((role) => roles[role.value])
    .find((each) => each >= 0);
}

/** The name of the colour that covers most of some mesh geoms, their textures included. */
export function mainColorOf(model: MjModel, geoms: number[]): string {
  const areas = new Map<string, number>();
  const { mesh_vert, mesh_face, mesh_facetexcoord, mesh_texcoord } = model;
  for (const geom of geoms) {
    const mesh = model.geom_dataid[geom];
    const [first, count] = [model.mesh_faceadr[mesh], model.mesh_facenum[mesh]];
    const [firstVertex, firstUv] = [model.mesh_vertadr[mesh], model.mesh_texcoordadr[mesh]];
    const tint = vec3At(rgbaOf(model, geom), 0);
    const texture = firstUv < 0 ? undefined : colorTextureOf(model, model.geom_matid[geom]);
    const texelAt = texture === undefined ? undefined : samplerOf(model, texture);
    const step = Math.ceil(count / SAMPLES);
    for (let face = first; face < first + count; face += step) {
      const [a, b, c] = vec3At(mesh_face, face).map((vertex) => vec3At(mesh_vert, firstVertex + vertex));
      const middle = (axis: number): number =>
        vec3At(mesh_facetexcoord, face).reduce((sum, uv) => sum + mesh_texcoord[2 * (firstUv + uv) + axis], 0) / 3;
      const name = colorName((texelAt?.(middle(0), middle(1)).map((value, at) => value * tint[at]) as Rgb) ?? tint);
      areas.set(name, (areas.get(name) ?? 0) + step * length(cross(subtract(b, a), subtract(c, a))));
    }
  }
  return [...areas].reduce((most, each) => (each[1] > most[1] ? each : most))[0];
}

function samplerOf(model: MjModel, texture: number): (u: number, v: number) => number[] {
  const [width, height, channels] = [model.tex_width[texture], model.tex_height[texture], model.tex_nchannel[texture]];
  const data: Uint8Array = model.tex_data.subarray(Number(model.tex_adr[texture]));
  const wrapped = (share: number, size: number): number => ((Math.floor(share * size) % size) + size) % size;
  return (u, v) => {
    const at = channels * (wrapped(v, height) * width + wrapped(u, width));
    return [0, 1, 2].map((channel) => data[at + (channels < 3 ? 0 : channel)] / 255);
  };
}
