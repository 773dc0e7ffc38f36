import { createHash } from "node:crypto";
import { basename } from "node:path";
import { quoted } from "../../../platform/errors.ts";
import type { ModelFiles } from "../files.ts";
import { element, type XmlNode } from "../xml.ts";
import { cached } from "./cache.ts";
import { convert } from "./convert.ts";
import { isUnreadable } from "./load.ts";
import type { Image, Piece } from "./mesh-file.ts";
import { mshOf } from "./msh.ts";
import { surfaceOf, type Triangles } from "./triangles.ts";

/** The attributes of a <geom> that draws one piece. It has neither colour nor material if the piece has none. */
export interface Look {
  mesh: string;
  rgba?: number[];
  material?: string;
}

type Placing = Record<string, string | undefined>;

/** Overrides any default that the document gives its meshes. */
const UNSCALED: Placing = { scale: "1 1 1" };

/** Gathers the meshes, textures and materials of one MJCF document. Each is named after its content, and added once. */
export class MeshAssets {
  readonly node: XmlNode = element("asset");
  readonly #files: ModelFiles;
  readonly #prefix: string;
  readonly #names = new Set<string>();
  readonly #materials = new Map<string, string | undefined>();

  /** `prefix` keeps its names apart from those of a document that it is merged with. */
  constructor(files: ModelFiles, prefix = "") {
    this.#prefix = prefix;
    this.#files = files;
  }

  /** Returns the mesh's name. `source` is the file that it came from, and `placing` any attributes that move or scale it. */
  addMesh(triangles: Triangles, source: string, placing: Placing = UNSCALED): string {
    const bytes = mshOf(triangles);
    // With shell inertia, MuJoCo also accepts an open mesh. No mass is taken from it.
    return this.#add(source, [bytes, JSON.stringify(placing)], (name) => [
      element("mesh", { name, file: this.#files.stageBytes(bytes, ".msh", source), ...placing, inertia: "shell" }),
    ]);
  }

  addLooks(pieces: Piece<Image>[], source: string, placing?: Placing): Look[] {
    return pieces.map(({ triangles, rgba, texture }) => {
      const material = texture && this.addTexture(texture, source);
      const mesh = this.addMesh(material || !triangles.uvs ? triangles : surfaceOf([triangles]), source, placing);
      // Without its texture, the colour that multiplied it means nothing.
      return { mesh, material, rgba: texture && !material ? undefined : rgba?.map(inUnitRange) };
    });
  }

  /** Returns the name of a material that shows the picture. One that cannot be read is left out, with a note. */
  addTexture(image: Image, source: string): string | undefined {
    const key = `${source}\n${image.name}`;
    return this.#materials.getOrInsertComputed(key, () => this.#materialOf(image, source));
  }

  #materialOf(image: Image, source: string): string | undefined {
    const png = pngOf(image);
    if (typeof png === "string") {
      this.#files.notes.add(`${source} is drawn without its texture ${quoted(image.name)}, which ${png}.`);
      return undefined;
    }
    return this.#add(source, [png], (name) => [
      element("texture", { name, type: "2d", file: this.#files.stageBytes(png, ".png", source) }),
      element("material", { name, texture: name, rgba: [1, 1, 1, 1], specular: 0.1 }),
    ]);
  }

  #add(source: string, content: (Uint8Array | string)[], nodes: (name: string) => XmlNode[]): string {
    const hash = content.reduce((sum, part) => sum.update(part), createHash("sha256"));
    const name = `${this.#prefix}${basename(source)}#${hash.digest("hex").slice(0, 12)}`;
    if (!this.#names.has(name)) this.node.children.push(...nodes(name).map((node) => ({ ...node, origin: source })));
    this.#names.add(name);
    return name;
  }
}

function inUnitRange(value: number): number {
  return Math.min(1, Math.max(0, value || 0));
}

/** Or else why there is none. */
function pngOf({ name, read }: Image): Uint8Array | string {
  try {
    const bytes = read();
    return cached(["texture", bytes], () => convert("texture", bytes, name));
  } catch (error) {
    if (!isUnreadable(error)) throw error;
    return error.code === "limit" ? "is too large to read" : "is not in the project";
  }
}
