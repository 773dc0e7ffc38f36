import { memoize } from "../../platform/memoize.ts";
import { rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, addScaled, normalized, scale, subtract, vec3At } from "../../robot/geometry/vector.ts";
import type { Variation } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import type { Color, Geometry, Light, Material, Shape, Sky, Texture } from "../render/description.ts";
import { heightFieldTriangles } from "../render/heightfield.ts";
import { DEFAULT_LIGHT } from "../render/lighting.ts";
import { gather, type IndexedTriangles, prepareMesh } from "../render/mesh.ts";
import { Scene } from "../render/scene.ts";
import { allocated } from "./memory.ts";
import { colorTextureOf } from "./object-color.ts";
import { LAST_DRAWN_GROUP, rgbaOf } from "./tree.ts";
import { rotationBy } from "./variation.ts";

// Every array of the model is read afresh after an await, since a view dies when MuJoCo's memory grows.

const { mjtGeom, mjtLightType, mjtTexture } = mujoco;
/** What MuJoCo gives a geom without a material. */
const DEFAULT_MATERIAL = { specular: 0.5, shininess: 0.5, emission: 0 };

/** The bytes of a texture, and the size of one face. */
function pixelsOf(model: MjModel, id: number): Omit<Texture, "texels"> & { data: Uint8Array; channels: number } {
  const cube = model.tex_type[id] !== mjtTexture.mjTEXTURE_2D.value;
  const [width, height, channels] = [model.tex_width[id], model.tex_height[id], model.tex_nchannel[id]];
  const faces = cube && height === 6 * width ? 6 : 1;
  const start = Number(model.tex_adr[id]);
  const data = model.tex_data.subarray(start, start + width * height * channels);
  return { data, channels, width, height: height / faces, faces, cube };
}

function textureOf(model: MjModel, id: number): Texture {
  const { data, channels, ...shape } = pixelsOf(model, id);
  const texels = new Uint8Array((data.length / channels) * 4).fill(255);
  const step = channels < 3 ? 0 : 1;
  for (let from = 0, to = 0; from < data.length; from += channels, to += 4) {
    texels[to] = data[from];
    texels[to + 1] = data[from + step];
    texels[to + 2] = data[from + 2 * step];
  }
  return { texels, ...shape };
}

function skyOf(model: MjModel): Sky | undefined {
  const id = model.tex_type.indexOf(mjtTexture.mjTEXTURE_SKYBOX.value);
  if (id < 0) return undefined;
  const { data, channels, width, height, faces } = pixelsOf(model, id);
  const middleRowOf = (face: number): Color => {
    const start = ((face % faces) * height + (height >> 1)) * width * channels;
    const sum: Color = [0, 0, 0];
    for (let at = start; at < start + width * channels; at += channels) {
      for (const channel of [0, 1, 2]) sum[channel] += data[at + (channels < 3 ? 0 : channel)];
    }
    return scale(sum, 1 / (255 * width));
  };
  return { zenith: middleRowOf(2), horizon: middleRowOf(0), nadir: middleRowOf(3) };
}

function meshTriangles(model: MjModel, id: number, withUvs: boolean): IndexedTriangles {
  const part = <T extends Float32Array | Int32Array>(values: T, size: number, start: number, count: number): T =>
    values.subarray(size * start, size * (start + count)) as T;
  const vertices: Float32Array = part(model.mesh_vert, 3, model.mesh_vertadr[id], model.mesh_vertnum[id]);
  const faces: Int32Array = part(model.mesh_face, 3, model.mesh_faceadr[id], model.mesh_facenum[id]);
  if (!withUvs) return { vertices: vertices.slice(), corners: new Uint32Array(faces) };

  // MuJoCo indexes positions and texture coordinates separately. Each pair in use becomes a vertex.
  const uvCount: number = model.mesh_texcoordnum[id];
  const uvs: Float32Array = part(model.mesh_texcoord, 2, model.mesh_texcoordadr[id], uvCount);
  const faceUvs: Int32Array = part(model.mesh_facetexcoord, 3, model.mesh_faceadr[id], model.mesh_facenum[id]);
  const pairs: number[] = [];
  const vertexOfPair = memoize((pair: number) => pairs.push(pair) - 1);
  const corners = Uint32Array.from(faces, (vertex, corner) => vertexOfPair(vertex * uvCount + faceUvs[corner]));
  const positionOfVertex = pairs.map((pair) => Math.floor(pair / uvCount));
  const uvOfVertex = pairs.map((pair) => pair % uvCount);
  return { vertices: gather(vertices, 3, positionOfVertex), corners, uvs: gather(uvs, 2, uvOfVertex) };
}

function terrainTriangles(model: MjModel, id: number): IndexedTriangles {
  const [halfX, halfY, top, base] = model.hfield_size.subarray(4 * id);
  return heightFieldTriangles({
    heights: model.hfield_data.subarray(model.hfield_adr[id]),
    rows: model.hfield_nrow[id],
    columns: model.hfield_ncol[id],
    size: [halfX, halfY, top, base],
  });
}

export function primitiveOf(type: number, [x, y, z]: Vec3): Geometry | undefined {
  switch (type) {
    case mjtGeom.mjGEOM_PLANE.value:
      return { kind: "plane", half: [x, y, 0] };
    case mjtGeom.mjGEOM_BOX.value:
      return { kind: "box", half: [x, y, z] };
    case mjtGeom.mjGEOM_SPHERE.value:
      return { kind: "ellipsoid", half: [x, x, x] };
    case mjtGeom.mjGEOM_ELLIPSOID.value:
      return { kind: "ellipsoid", half: [x, y, z] };
    case mjtGeom.mjGEOM_CAPSULE.value:
      return { kind: "capsule", half: [x, x, x + y] };
    case mjtGeom.mjGEOM_CYLINDER.value:
      return { kind: "cylinder", half: [x, x, y] };
    default:
      return undefined;
  }
}

/** MuJoCo's `texrepeat` counts copies across the shape, or with `texuniform` across two metres. */
function textureMappingOf(model: MjModel, geom: number, image: Texture, primitive?: Geometry): Material["texture"] {
  const material = model.geom_matid[geom];
  const uniform = Boolean(model.mat_texuniform[material]);
  const [across, down] = model.mat_texrepeat.subarray(2 * material);
  const half = primitive && "half" in primitive ? primitive.half : undefined;
  const [x, y, z] = half ?? vec3At(model.geom_size, geom);
  if (image.cube) {
    return { image, mapping: "cube", scale: uniform || !half ? [1, 1, 1] : [1 / (x || 1), 1 / (y || 1), 1 / (z || 1)] };
  }
  if (half && x > 0 && y > 0) {
    return { image, mapping: "wrapped", scale: uniform ? [across * x, down * y, 0] : [across, down, 0] };
  }
  const isMesh = !primitive && model.geom_type[geom] !== mjtGeom.mjGEOM_HFIELD.value;
  if (isMesh && model.mesh_texcoordadr[model.geom_dataid[geom]] >= 0) {
    return { image, mapping: "corners", scale: [1, 1, 0] };
  }
  const [spanX, spanY] = uniform ? [2, 2] : [2 * (x || 1), 2 * (y || 1)];
  return { image, mapping: "planar", scale: [across / spanX, -down / spanY, 0] };
}

function materialOf(model: MjModel, geom: number, textures: (id: number) => Texture, primitive?: Geometry): Material {
  const id: number = model.geom_matid[geom];
  const [red, green, blue, alpha] = rgbaOf(model, geom);
  const color: Color = [red, green, blue];
  if (id < 0) return { color, alpha, ...DEFAULT_MATERIAL };
  const texture = colorTextureOf(model, id);
  return {
    color,
    alpha,
    specular: model.mat_specular[id],
    shininess: model.mat_shininess[id],
    emission: model.mat_emission[id],
    texture: texture === undefined ? undefined : textureMappingOf(model, geom, textures(texture), primitive),
  };
}

function moves(model: MjModel, geom: number): boolean {
  const body = model.geom_bodyid[geom];
  return model.body_weldid[body] !== 0 || model.body_mocapid[model.body_rootid[body]] >= 0;
}

async function shapesOf(model: MjModel): Promise<Shape[]> {
  const textures = memoize((id: number) => textureOf(model, id));
  const terrains = memoize((id: number) => prepareMesh(terrainTriangles(model, id)));
  const plainMeshes = memoize((id: number) => prepareMesh(meshTriangles(model, id, false)));
  const mappedMeshes = memoize((id: number) => prepareMesh(meshTriangles(model, id, true)));
  const shapes: Shape[] = [];
  for (let geom = 0; geom < model.ngeom; geom++) {
    if (model.geom_group[geom] > LAST_DRAWN_GROUP) continue;
    const type: number = model.geom_type[geom];
    const asset: number = model.geom_dataid[geom];
    const primitive = primitiveOf(type, vec3At(model.geom_size, geom));
    if (!primitive && asset < 0) continue;
    const material = materialOf(model, geom, textures, primitive);
    if (material.alpha <= 0) continue;
    const meshes = material.texture?.mapping === "corners" ? mappedMeshes : plainMeshes;
    const assets = type === mjtGeom.mjGEOM_HFIELD.value ? terrains : meshes;
    const geometry = primitive ?? { kind: "mesh", mesh: await assets(asset) };
    const castsShadow = Boolean(model.geom_castshadow[geom]);
    shapes.push({ geom, geometry, material, moves: moves(model, geom), castsShadow });
  }
  return shapes;
}

function lightOf(model: MjModel, data: MjData, id: number): Light {
  const type = model.light_type[id];
  const isSpot = type === mjtLightType.mjLIGHT_SPOT.value;
  const lamp = {
    position: vec3At(data.light_xpos, id),
    cutoff: isSpot ? (model.light_cutoff[id] * Math.PI) / 180 : Math.PI,
    exponent: isSpot ? model.light_exponent[id] : 0,
    attenuation: vec3At(model.light_attenuation, id),
  };
  return {
    color: vec3At(model.light_diffuse, id),
    specular: Math.max(...vec3At(model.light_specular, id)),
    direction: normalized(vec3At(data.light_xdir, id)),
    castsShadow: Boolean(model.light_castshadow[id]),
    lamp: type === mjtLightType.mjLIGHT_DIRECTIONAL.value ? undefined : lamp,
  };
}

/** The median position of the moving shapes. Unlike the mean, one stray shape cannot pull it away from the robot. */
function focusOf(data: MjData, shapes: Shape[]): Vec3 {
  const moving = shapes.filter((shape) => shape.moves);
  const positions: Float64Array = data.geom_xpos;
  const median = (axis: number): number => {
    const values = (moving.length > 0 ? moving : shapes).map(({ geom }) => positions[3 * geom + axis]);
    return values.sort((a, b) => a - b)[values.length >> 1] ?? 0;
  };
  return [median(0), median(1), median(2)];
}

/** Swings the lights around the focus, so that a lamp still shines on it. */
function swung(lights: Light[], focus: Vec3, angles: Vec3): Light[] {
  const quat = rotationBy(angles);
  return (lights.length ? lights : [DEFAULT_LIGHT]).map(({ direction, lamp, ...light }) => ({
    ...light,
    direction: rotate(quat, direction),
    lamp: lamp && { ...lamp, position: add(focus, rotate(quat, subtract(lamp.position, focus))) },
  }));
}

/** Copies what a compiled model looks like. Its lights stay where they are in `qpos0`. */
export async function visualsOf(model: MjModel, drawn?: Variation["lights"]): Promise<Scene> {
  const shapes = await shapesOf(model);
  const data = allocated(() => new mujoco.MjData(model));
  try {
    mujoco.mj_kinematics(model, data);
    mujoco.mj_comPos(model, data);
    mujoco.mj_camlight(model, data);
    const active = Array.from({ length: model.nlight }, (_, id) => id).filter(
      (id) => model.light_active[id] && model.light_type[id] !== mjtLightType.mjLIGHT_IMAGE.value,
    );
    const { headlight } = model.vis;
    const fromHeadlight = (color: Float32Array): Color => scale(vec3At(color, 0), headlight.active ? 1 : 0);
    const focus = focusOf(data, shapes);
    const lights = active.map((id) => lightOf(model, data, id));
    return new Scene({
      shapes,
      lights: drawn?.direction ? swung(lights, focus, drawn.direction) : lights,
      gain: drawn && scale(drawn.color ?? [1, 1, 1], drawn.intensity ?? 1),
      ambient: active.reduce(
        (sum, id) => addScaled(sum, vec3At(model.light_ambient, id), 1),
        fromHeadlight(headlight.ambient),
      ),
      headlight: fromHeadlight(headlight.diffuse),
      sky: skyOf(model),
      focus,
    });
  } finally {
    data.delete();
  }
}
