import { basename, dirname, extname, resolve } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { ArmatureError, quoted } from "../../../platform/errors.ts";
import { decodeLoosely } from "../../../platform/parse.ts";
import { inProject, projectPath } from "../../../platform/project/project.ts";
import type { Vec3 } from "../../../robot/geometry/vector.ts";
import type { ModelFiles } from "../files.ts";
import { stlVertices } from "../meshes.ts";
import { cached } from "./cache.ts";
import { readCollada } from "./collada.ts";
import { readGltf } from "./gltf.ts";
import { type Image, MAX_TRIANGLES, type MeshFile, type Piece, tooManyTriangles, VERTEX_COLORS } from "./mesh-file.ts";
import { type ObjMaterial, readMtl } from "./mtl.ts";
import { readObj } from "./obj.ts";
import { type Axes, soupOf, surfaceOf, type Triangles, transformed, welded } from "./triangles.ts";

export interface LoadedMesh extends MeshFile<Image> {
  /** Its path in the project. */
  name: string;
}

const MAX_MATERIALS = 1000;
const MAX_TEXTURES = 64;

type Reader = (path: string, name: string, files: ModelFiles) => MeshFile<Image>;

const READERS: Record<string, Reader | undefined> = {
  ".stl": loadStl,
  ".obj": loadObj,
  ".dae": loadCollada,
  ".gltf": loadGltf,
  ".glb": loadGltf,
};

/** Reads a mesh file of any format, with the files that it names. */
export function loadMesh(path: string, files: ModelFiles): LoadedMesh {
  const name = projectPath(files.project, path);
  const reader = READERS[extname(path).toLowerCase()];
  if (!reader)
    throw new ArmatureError(
      "invalid_argument",
      `${name} is not an STL, OBJ, Collada or glTF mesh. Convert it to one of those.`,
    );
  const mesh = reader(path, name, files);
  const pieces = mesh.pieces.filter(({ triangles }) => triangles.corners.length > 0);
  if (!pieces.length) throw new ArmatureError("invalid_argument", `${name} has no faces. Export it as a surface mesh.`);
  if (!pieces.every(({ triangles }) => triangles.vertices.every(Number.isFinite)))
    throw new ArmatureError("invalid_argument", `${name} has a vertex that is not a finite number. Export it again.`);
  const textures = new Set(pieces.flatMap(({ texture }) => texture?.name ?? []));
  if (pieces.length > MAX_MATERIALS || textures.size > MAX_TEXTURES)
    throw new ArmatureError(
      "limit",
      `${name} has over ${MAX_MATERIALS} materials or ${MAX_TEXTURES} textures. Bake them into fewer.`,
    );
  return { ...mesh, pieces, name };
}

/** Exporters often write the path that a file had on their own machine, so its name alone is tried too. */
function findBeside(path: string, written: string, what: string, files: ModelFiles): string {
  const slashed = written.replaceAll("\\", "/");
  const folders = [".", "textures", "../textures", "../materials/textures"];
  const guesses = folders.map((folder) => resolve(dirname(path), folder, basename(slashed)));
  const stated = resolve(dirname(path), slashed);
  return files.find(what, written, [...(inProject(files.project, stated) ? [stated] : []), ...guesses]);
}

function imageBeside(path: string, written: string, files: ModelFiles): Image {
  return { name: written, read: () => files.read(findBeside(path, written, "The texture", files)) };
}

function loadStl(path: string, name: string, files: ModelFiles): MeshFile<Image> {
  const vertices = stlVertices(files.read(path), name);
  if (vertices.length > 9 * MAX_TRIANGLES) throw tooManyTriangles(name);
  return { pieces: [{ triangles: welded(soupOf(vertices)) }], remarks: [] };
}

/** Collada and glTF name files by URI. */
function pathOfUri(uri: string): string {
  return percentDecoded(uri.replace(/^file:\/\//i, ""));
}

function loadCollada(path: string, name: string, files: ModelFiles): MeshFile<Image> {
  const bytes = files.read(path);
  const mesh = cached(["collada", bytes], () => readCollada(bytes, name));
  const imageOf = (uri?: string): Image | undefined => (uri ? imageBeside(path, pathOfUri(uri), files) : undefined);
  return { ...mesh, pieces: mesh.pieces.map((piece) => ({ ...piece, texture: imageOf(piece.texture) })) };
}

function loadGltf(path: string, name: string, files: ModelFiles): MeshFile<Image> {
  return readGltf(files.read(path), name, (uri) =>
    files.read(findBeside(path, pathOfUri(uri), `${name}: the file`, files)),
  );
}

function loadObj(path: string, name: string, files: ModelFiles): MeshFile<Image> {
  const bytes = files.read(path);
  const { libraries, groups, vertexColor } = cached(["obj", bytes], () => readObj(bytes, name));
  const remarks: string[] = [];
  const materials = new Map<string, ObjMaterial & { library: string }>();
  // One line may name several libraries, or one whose name holds spaces.
  for (const written of new Set(libraries.flatMap((line) => line.split(/(?<=\.mtl)\s+/i)))) {
    try {
      const library = findBeside(path, written, "The material library", files);
      for (const [key, material] of readMtl(decodeLoosely(files.read(library))))
        materials.set(key, { ...material, library });
    } catch (error) {
      if (!isUnreadable(error)) throw error;
      remarks.push(`names the material library ${quoted(written)}, which is not in the project.`);
    }
  }
  // Some scanners name their one material in the library alone.
  const [only] = materials.size === 1 ? materials.values() : [];
  const pieces = [...groups].map(([key, triangles]): Piece<Image> => {
    const material = materials.get(key) ?? (groups.size === 1 ? only : undefined);
    if (!material && key && libraries.length && !remarks.length)
      remarks.push(`uses the material ${quoted(key)}, which its library lacks.`);
    if (!material?.texture || !triangles.uvs)
      return { triangles, rgba: vertexColor ? [...vertexColor, 1] : material?.rgba };
    // Exporters write a grey or black Kd beside a texture, and mean the texture as it is.
    const rgba = [1, 1, 1, material.rgba?.[3] ?? 1];
    return {
      triangles: tiled(triangles, material),
      rgba,
      texture: imageBeside(material.library, material.texture, files),
    };
  });
  if (vertexColor && pieces.some(({ texture }) => !texture)) remarks.push(VERTEX_COLORS);
  return { pieces, remarks };
}

function tiled(triangles: Triangles, { tiling }: ObjMaterial): Triangles {
  if (!tiling) return triangles;
  const { scale, offset } = tiling;
  // An MTL's v runs up the picture.
  const uvs = triangles.uvs?.map((value, at) =>
    at % 2 ? 1 - ((1 - value) * scale[1] + offset[1]) : value * scale[0] + offset[0],
  );
  return { ...triangles, uvs };
}

/** Whether an error is the fault of one file, so that a world can do without that file. */
export function isUnreadable(error: unknown): error is ArmatureError {
  return error instanceof ArmatureError && error.code !== "wrong_state" && error.details?.limit === undefined;
}

const Z_UP: Record<"X" | "Y", Axes> = {
  X: [
    [0, 0, 1],
    [0, 1, 0],
    [-1, 0, 0],
  ],
  Y: [
    [1, 0, 0],
    [0, 0, 1],
    [0, -1, 0],
  ],
};

/** Turns a mesh so that the axis that its file calls up is Z. */
export function upright(mesh: LoadedMesh): LoadedMesh {
  return mesh.up ? { ...mapped(mesh, Z_UP[mesh.up]), up: undefined } : mesh;
}

/** RViz and Gazebo ignore a Collada file's up axis, so robots' models are written to suit that. */
export function uprightAsInRos(mesh: LoadedMesh): LoadedMesh {
  return /\.dae$/i.test(mesh.name) ? mesh : upright(mesh);
}

export function mapped(mesh: LoadedMesh, axes: Axes, offset?: Vec3): LoadedMesh {
  const pieces = mesh.pieces.map((piece) => ({ ...piece, triangles: transformed(piece.triangles, axes, offset) }));
  return { ...mesh, pieces };
}

export function shapeOf({ pieces }: LoadedMesh): Triangles {
  return surfaceOf(pieces.map(({ triangles }) => triangles));
}

/** Tells the caller what the reader left out or guessed. */
export function noteRemarks({ name, remarks }: LoadedMesh, files: ModelFiles): void {
  for (const remark of remarks) files.notes.add(`${name} ${remark}`);
}
