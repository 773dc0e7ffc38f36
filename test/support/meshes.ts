import sharp from "sharp";

/** The corners of a box from the origin to `size`, and its six faces, anticlockwise from outside. */
const cornersOf = (size) => Array.from({ length: 8 }, (_, at) => size.map((side, axis) => ((at >> axis) & 1) * side));
export const QUADS = [
  [0, 2, 3, 1],
  [4, 5, 7, 6],
  [0, 1, 5, 4],
  [2, 6, 7, 3],
  [0, 4, 6, 2],
  [1, 3, 7, 5],
];
const TRIANGLES = QUADS.flatMap(([a, b, c, d]) => [a, b, c, a, c, d]);
/** For each corner, with v running up the picture: seen from above, the picture lies upright on the box. */
const UVS = cornersOf([1, 1, 1]).map(([u, v]) => [u, v]);

export function objOf(points, faces) {
  const lines = [
    ...points.map((point) => `v ${point.join(" ")}`),
    ...faces.map((face) => `f ${face.map((corner) => corner + 1).join(" ")}`),
  ];
  return `${lines.join("\n")}\n`;
}

export function quadBoxObj(size, faces = QUADS) {
  return objOf(cornersOf(size), faces);
}

/** Its top has the material `top`, and the rest `side`. */
export function paintedBoxObj(size, library) {
  const face = (quad) => `f ${quad.map((corner) => `${corner + 1}/${corner + 1}`).join(" ")}`;
  const [top, sides] = [QUADS[1], QUADS.toSpliced(1, 1)];
  const uvs = UVS.map((uv) => `vt ${uv.join(" ")}`);
  const faces = ["usemtl top", face(top), "usemtl side", ...sides.map(face)];
  return `mtllib ${library}\n${objOf(cornersOf(size), [])}${[...uvs, ...faces].join("\n")}\n`;
}

/** An outline in X and Z, which may be concave, drawn out along Y. It runs anticlockwise as seen from -Y. */
export function prismObj(outline, depth) {
  const count = outline.length;
  const ring = [...outline.keys()];
  const sides = ring.map((at) => [at, at + count, ((at + 1) % count) + count, (at + 1) % count]);
  const points = [0, depth].flatMap((y) => outline.map(([x, z]) => [x, y, z]));
  return objOf(points, [ring, ring.map((at) => at + count).toReversed(), ...sides]);
}

/** A hemispherical bowl with a flat foot and a wall of 4 mm, of more faces than are cut exactly. */
export function bowlObj(radius) {
  const [around, steps] = [72, 18];
  const arc = (r) =>
    Array.from({ length: steps + 1 }, (_, at) => 0.5 + ((Math.PI / 2 - 0.5) * at) / steps).map((angle) => [
      r * Math.sin(angle),
      -r * Math.cos(angle),
    ]);
  const profile = [...arc(radius), ...arc(radius - 0.004).toReversed()];
  const ring = Array.from({ length: around }, (_, at) => at);
  const points = profile.flatMap(([r, z]) =>
    ring.map((at) => [r * Math.cos((2 * Math.PI * at) / around), r * Math.sin((2 * Math.PI * at) / around), z]),
  );
  const next = (at) => (at + 1) % around;
  const walls = profile
    .slice(1)
    .flatMap((_, row) =>
      ring.map((at) => [at, next(at), next(at) + around, at + around].map((one) => one + row * around)),
    );
  return objOf(points, [ring.toReversed(), ...walls, ring.map((at) => at + (profile.length - 1) * around)]);
}

/** Red and green above, blue and yellow below. */
export function quarteredPicture(format = "png") {
  const pixels = Buffer.from([255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 0]);
  const picture = sharp(pixels, { raw: { width: 2, height: 2, channels: 3 } });
  return picture.resize(64, 64, { kernel: "nearest" }).toFormat(format).toBuffer();
}

export const BOX_INSTANCE = `<instance_geometry url="#box"><bind_material><technique_common>
  <instance_material symbol="paint" target="#paint"/></technique_common></bind_material></instance_geometry>`;
const INPUTS = `<input semantic="VERTEX" source="#corners" offset="0"/>
  <input semantic="TEXCOORD" source="#uvs" offset="0" set="1"/>`;
export const COLLADA_FACES = {
  triangles: `<triangles material="paint" count="12">${INPUTS}<p>${TRIANGLES.join(" ")}</p></triangles>`,
  polylist: `<polylist material="paint" count="6">${INPUTS}<vcount>4 4 4 4 4 4</vcount><p>${QUADS.flat().join(" ")}</p></polylist>`,
  ...Object.fromEntries(
    ["polygons", "trifans", "tristrips"].map((tag) => {
      const runs = QUADS.map(
        ([a, b, c, d]) => `<p>${(tag === "tristrips" ? [a, b, d, c] : [a, b, c, d]).join(" ")}</p>`,
      );
      return [tag, `<${tag} material="paint" count="6">${INPUTS}${runs.join("")}</${tag}>`];
    }),
  ),
};

/** A blue box, or one with the texture `picture`. */
export function boxCollada(size, options = {}) {
  const { unit = 1, up = "Z_UP", picture, faces = COLLADA_FACES.triangles, library = "" } = options;
  const { nodes = `<node id="only">${BOX_INSTANCE}</node>` } = options;
  const source = (id, rows) => `<source id="${id}">
    <float_array id="${id}-array" count="${rows.flat().length}">${rows.flat().join(" ")}</float_array>
    <technique_common><accessor source="#${id}-array" count="8" stride="${rows[0].length}"/></technique_common></source>`;
  const diffuse = picture ? '<texture texture="sampler" texcoord="uv"/>' : "<color>0 0 1 1</color>";
  return `<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="${unit}"/><up_axis>${up}</up_axis></asset>
<library_images><image id="picture"><init_from>${picture ?? ""}</init_from></image></library_images>
<library_effects><effect id="effect"><profile_COMMON>
  <newparam sid="surface"><surface type="2D"><init_from>picture</init_from></surface></newparam>
  <newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
  <technique sid="common"><phong><diffuse>${diffuse}</diffuse></phong></technique>
</profile_COMMON></effect></library_effects>
<library_materials><material id="paint"><instance_effect url="#effect"/></material></library_materials>
<library_geometries><geometry id="box"><mesh>${source("points", cornersOf(size))}${source("uvs", UVS)}
  <vertices id="corners"><input semantic="POSITION" source="#points"/></vertices>${faces}
</mesh></geometry></library_geometries>
<library_nodes>${library}</library_nodes>
<library_visual_scenes><visual_scene id="scene">${nodes}</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#scene"/></scene>
</COLLADA>
`;
}

/** A box that has `size` once it is turned from Y up to Z up. It is green, or has `picture` inside the buffer. */
export function boxGltf(size, picture = undefined) {
  const arrays = [
    Float32Array.from(cornersOf(size).flatMap(([x, y, z]) => [x, z, -y])),
    Float32Array.from(UVS.flatMap(([u, v]) => [u, 1 - v])),
    Uint16Array.from(TRIANGLES),
  ];
  const parts = [...arrays.map(({ buffer }) => Buffer.from(buffer)), ...(picture ? [picture] : [])];
  const binary = Buffer.concat(parts);
  const paint = picture ? { baseColorTexture: { index: 0 } } : { baseColorFactor: [0, 0.2, 0, 1] };
  const json = {
    asset: { version: "2.0" },
    scenes: [{ nodes: [0] }],
    nodes: [{ mesh: 0 }],
    meshes: [{ primitives: [{ attributes: { POSITION: 0, TEXCOORD_0: 1 }, indices: 2, material: 0 }] }],
    materials: [{ pbrMetallicRoughness: paint }],
    ...(picture && { textures: [{ source: 0 }], images: [{ bufferView: 3, mimeType: "image/jpeg" }] }),
    accessors: [
      { bufferView: 0, componentType: 5126, count: 8, type: "VEC3" },
      { bufferView: 1, componentType: 5126, count: 8, type: "VEC2" },
      { bufferView: 2, componentType: 5123, count: 36, type: "SCALAR" },
    ],
    bufferViews: parts.map(({ length }, at) => ({
      buffer: 0,
      byteOffset: Buffer.concat(parts.slice(0, at)).length,
      byteLength: length,
    })),
    buffers: [{ byteLength: binary.length }],
  };
  return { json, binary };
}

/** As a .gltf file, with its buffer at `uri` or else inside it. */
export function asGltf({ json, binary }, uri = `data:application/octet-stream;base64,${binary.toString("base64")}`) {
  return JSON.stringify({ ...json, buffers: [{ ...json.buffers[0], uri }] }, null, 1);
}

export function asGlb({ json, binary }) {
  const numbers = (...values) => Buffer.from(Uint32Array.from(values).buffer);
  const chunk = (type, bytes, pad) => {
    const padded = Buffer.concat([bytes, Buffer.alloc(-bytes.length & 3, pad)]);
    return Buffer.concat([numbers(padded.length), Buffer.from(type), padded]);
  };
  const chunks = Buffer.concat([chunk("JSON", Buffer.from(JSON.stringify(json)), " "), chunk("BIN\0", binary, 0)]);
  return Buffer.concat([Buffer.from("glTF"), numbers(2, 12 + chunks.length), chunks]);
}

/** A cabinet 0.4 m wide, with a drawer that slides out along -X and a lid that is hinged at the back. */
export const CABINET_URDF = `<robot name="cabinet">
  ${[
    ["body", "0.4 0.4 0.1", "0 0 0.05", 4],
    ["drawer", "0.4 0.3 0.08", "0 0 0.06", 0.5],
    ["lid", "0.4 0.4 0.02", "-0.2 0 0.01", 0.5],
  ]
    .map(
      ([name, size, xyz, mass]) => `<link name="${name}">
    <inertial><origin xyz="${xyz}"/><mass value="${mass}"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="${xyz}"/><geometry><box size="${size}"/></geometry></collision></link>`,
    )
    .join("")}
  <joint name="slide" type="prismatic"><parent link="body"/><child link="drawer"/><origin xyz="0 0 0.1"/>
    <axis xyz="-1 0 0"/><limit lower="0" upper="0.25" effort="10" velocity="1"/><dynamics damping="2"/></joint>
  <joint name="hinge" type="revolute"><parent link="body"/><child link="lid"/><origin xyz="0.2 0 0.22"/>
    <axis xyz="0 1 0"/><limit lower="0" upper="1.5" effort="10" velocity="1"/></joint>
</robot>`;
