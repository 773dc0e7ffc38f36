import { ArmatureError, invalid } from "../../../platform/errors.ts";
import { DEFAULT_LIMITS, MIB } from "../../../platform/limits.ts";
import { decodeLoosely, parseJson, validate } from "../../../platform/parse.ts";
import { cached } from "./cache.ts";
import { convert } from "./convert.ts";
import { checkExpansion } from "./expansion.ts";
import { type Gltf, gltfSchema, TRIANGLES_MODE } from "./gltf-schema.ts";
import { type Image, MAX_TRIANGLES, type MeshFile, tooManyTriangles } from "./mesh-file.ts";

const GLB = { magic: "glTF", headerBytes: 12, chunkHeaderBytes: 8 };
const MAX_UNPACKED_BYTES = 512 * MIB;
const DRACO = "KHR_draco_mesh_compression";

/** Reads a .gltf or .glb file. `readBeside` reads a file that it names. */
export function readGltf(file: Buffer, name: string, readBeside: (uri: string) => Buffer): MeshFile<Image> {
  const { text, binary } = chunksOf(file, name);
  const gltf = validate(gltfSchema, parseJson(text, name, DEFAULT_LIMITS.jsonDepth), name);
  if (gltf.extensionsRequired.includes(DRACO))
    throw invalid(`${name} has Draco compression, which is not read. Export it without.`);
  checkSize(gltf, name);
  const bytesAt = (uri: string): Buffer =>
    uri.startsWith("data:") ? Buffer.from(uri.slice(uri.indexOf(",") + 1), "base64") : readBeside(uri);
  const buffers = gltf.buffers.map(({ uri }, at) => (uri ? bytesAt(uri) : at === 0 ? binary : Buffer.alloc(0)));
  const mesh = cached(["gltf", text, ...buffers], () => convert("gltf", { gltf, buffers }, name));

  const imageOf = (number: string): Image | undefined => {
    const { uri, bufferView = -1 } = gltf.images[Number(number)] ?? {};
    if (uri) return { name: uri.startsWith("data:") ? `image ${number}` : uri, read: () => bytesAt(uri) };
    const view = gltf.bufferViews[bufferView];
    const bytes = view && buffers[view.buffer]?.subarray(view.byteOffset, view.byteOffset + view.byteLength);
    return bytes && { name: `image ${number}`, read: () => bytes };
  };
  const pieces = mesh.pieces.map((piece) => ({
    ...piece,
    texture: piece.texture ? imageOf(piece.texture) : undefined,
  }));
  return { ...mesh, pieces, up: "Y" };
}

function chunksOf(file: Buffer, name: string): { text: string; binary: Buffer } {
  const broken = (): ArmatureError =>
    invalid(
      `${name} is not a whole glTF mesh. It may be cut short, or be a Git LFS pointer. Export or fetch it again.`,
    );
  if (file.toString("latin1", 0, 4) !== GLB.magic) {
    const text = decodeLoosely(file);
    if (!/^\s*\{/.test(text)) throw broken();
    return { text, binary: Buffer.alloc(0) };
  }
  const chunks: Buffer[] = [];
  for (let at = GLB.headerBytes; at + GLB.chunkHeaderBytes <= file.length && chunks.length < 2; ) {
    const start = at + GLB.chunkHeaderBytes;
    at = start + file.readUInt32LE(at);
    if (at > file.length) throw broken();
    chunks.push(file.subarray(start, at));
  }
  if (!chunks.length) throw broken();
  return { text: decodeLoosely(chunks[0]).replaceAll("\0", ""), binary: chunks[1] ?? Buffer.alloc(0) };
}

/** A few bytes can declare any number of vertices or instances. */
function checkSize({ accessors, bufferViews, meshes, nodes, scenes }: Gltf, name: string): void {
  if (accessors.some(({ count }) => count > 3 * MAX_TRIANGLES)) throw tooManyTriangles(name);
  const packed = bufferViews.flatMap(({ extensions = {} }) => Object.values(extensions));
  const unpacked =
    packed.reduce((sum, { count = 0, byteStride = 0 }) => sum + count * byteStride, 0) +
    accessors.reduce((sum, { count }) => sum + 12 * count, 0);
  if (unpacked > MAX_UNPACKED_BYTES)
    throw new ArmatureError("limit", `${name} unpacks to over ${MAX_UNPACKED_BYTES / MIB} MiB. Simplify it.`);
  const countOf = (accessor: number): number => accessors[accessor]?.count ?? 0;
  const triangles = meshes.map(({ primitives }) =>
    primitives.reduce(
      (sum, { attributes, indices, mode }) =>
        sum + Math.max(1, countOf(indices ?? attributes.POSITION) / (mode > TRIANGLES_MODE ? 1 : 3)),
      0,
    ),
  );
  const describe = (at: number): { triangles: number; children: number[] } => {
    const { mesh = -1, children = [], extensions } = nodes[at] ?? {};
    const counts = Object.values(extensions?.EXT_mesh_gpu_instancing?.attributes ?? {}).map(countOf);
    return { triangles: (triangles[mesh] ?? 0) * counts.reduce((most, count) => Math.max(most, count), 1), children };
  };
  checkExpansion(scenes.length ? scenes.flatMap((scene) => scene.nodes) : [...nodes.keys()], describe, name);
}
