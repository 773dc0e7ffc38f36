import { memoize } from "../../../platform/memoize.ts";
import { projectPath } from "../../../platform/project/project.ts";
import type { ModelFiles } from "../files.ts";
import { type Look, MeshAssets } from "../mesh/assets.ts";
import { decompose } from "../mesh/decompose.ts";
import { isUnreadable, type LoadedMesh, loadMesh, mapped, noteRemarks, shapeOf, uprightAsInRos } from "../mesh/load.ts";
import { facingOutwards } from "../mesh/looks.ts";
import type { Image } from "../mesh/mesh-file.ts";
import { isPlainlyConvex, joined, scaling } from "../mesh/triangles.ts";
import { childNamed, faultAt, type XmlNode } from "../xml.ts";
import { numbersOf, requiredText } from "./attributes.ts";
import { cornersOf, meshOf, primitiveOf } from "./geometry.ts";
import { fitsBetterUnturned } from "./gltf-up.ts";
import { RosPaths } from "./ros-paths.ts";

/** What a <visual> says of its own appearance. */
export interface LinkMaterial {
  rgba?: number[];
  /** Its <texture> element. */
  texture?: XmlNode;
}

/** The meshes and textures that a URDF names, as MJCF assets. */
export class LinkMeshes {
  readonly assets: MeshAssets;
  readonly #paths: RosPaths;
  readonly #files: ModelFiles;
  readonly #source: string;
  readonly #turnsGltf: boolean;
  readonly #load = memoize((path: string) => loadMesh(path, this.#files));
  readonly #solids = new Map<string, string[]>();
  readonly #looks = new Map<string, Look[]>();

  constructor(robot: XmlNode, path: string, files: ModelFiles) {
    this.assets = new MeshAssets(files);
    this.#paths = new RosPaths(path, files, childNamed(childNamed(robot, "mujoco"), "compiler")?.attributes.meshdir);
    this.#files = files;
    this.#source = projectPath(files.project, path);
    this.#turnsGltf = !fitsBetterUnturned(robot, (shape, turned) => this.#verticesOf(shape, turned));
    if (!this.#turnsGltf)
      files.notes.add(
        `The glTF meshes of ${this.#source} were taken to have Z up, since that fits its collision shapes.`,
      );
  }

  /** The names of the meshes by which a <mesh> collides: itself, or its convex parts. */
  solidsOf(form: XmlNode, inParts: boolean): string[] {
    const key = keyOf(form);
    if (!this.#solids.has(key)) {
      const mesh = this.#meshOf(form);
      const shape = shapeOf(mesh);
      const parts = inParts && !isPlainlyConvex(shape) ? decompose(shape, mesh.name).parts : [shape];
      this.#solids.set(
        key,
        parts.map((part) => this.assets.addMesh(part, mesh.name)),
      );
    }
    return this.#solids.get(key) as string[];
  }

  /** As in RViz, a mesh's own materials come before the visual's. As in PyBullet, the plain colours of an OBJ do not. */
  looksOf(form: XmlNode, { rgba, texture }: LinkMaterial): Look[] {
    const key = `${keyOf(form)} ${rgba} ${texture?.attributes.filename}`;
    if (!this.#looks.has(key)) {
      const mesh = this.#meshOf(form);
      noteRemarks(mesh, this.#files);
      const isObj = /\.obj$/i.test(mesh.name);
      const pieces = mesh.pieces.map((piece) => {
        if (piece.texture || (piece.rgba && !(isObj && (rgba || texture)))) return piece;
        return { ...piece, rgba, texture: texture && this.#imageOf(texture) };
      });
      this.#looks.set(key, this.assets.addLooks(facingOutwards(pieces), mesh.name));
    }
    return this.#looks.get(key) as Look[];
  }

  /** The name of a material that shows a <texture>, unless that cannot be read. */
  materialOf(texture: XmlNode): string | undefined {
    return this.assets.addTexture(this.#imageOf(texture), this.#source);
  }

  #imageOf({ attributes: { filename } }: XmlNode): Image {
    return { name: filename, read: () => this.#files.read(this.#paths.find("The texture", filename)) };
  }

  #verticesOf(shape: XmlNode, turned: boolean): Float32Array | undefined {
    const form = meshOf(shape);
    try {
      return form
        ? joined(this.#meshOf(form, turned).pieces.map(({ triangles }) => triangles)).vertices
        : cornersOf(primitiveOf(shape));
    } catch (error) {
      // The conversion meets the same fault, and reports it.
      if (isUnreadable(error)) return undefined;
      throw error;
    }
  }

  #meshOf(form: XmlNode, turned = this.#turnsGltf): LoadedMesh {
    const path = this.#paths.find(`${form.origin}: the mesh`, requiredText(form, "filename"));
    const mesh = this.#load(path);
    const scaled = mapped(turned ? uprightAsInRos(mesh) : mesh, scaling(numbersOf(form, "scale", [1, 1, 1])));
    if (!scaled.pieces.every(({ triangles }) => triangles.vertices.every(Number.isFinite)))
      throw faultAt(form, "this mesh's scale is far out of range. Correct it.");
    return scaled;
  }
}

function keyOf({ attributes: { scale, filename } }: XmlNode): string {
  return `${scale} ${filename}`;
}
