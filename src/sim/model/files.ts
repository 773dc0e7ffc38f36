import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, extname, resolve } from "node:path";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { overLimit } from "../../platform/limits.ts";
import { checkDecoded, decodeLoosely, decodeText } from "../../platform/parse.ts";
import {
  fileIn,
  inProject,
  outsideProject,
  type Project,
  projectPath,
  realPathIn,
} from "../../platform/project/project.ts";
import { readableAsset } from "./meshes.ts";
import { descendants, parseXml, type XmlNode } from "./xml.ts";

/** As on Linux. */
const MAX_PATH_CHARS = 4096;

/**
 * A model's only access to the disk. MuJoCo sees none of the real file system: it gets copies of what was read here,
 * under new names.
 */
export class ModelFiles {
  /** By the name that MuJoCo knows. */
  readonly assets = new Map<string, Uint8Array>();
  readonly documents = new Map<string, XmlNode>();
  /** Each asset's path in the project, by the name that MuJoCo knows. */
  readonly sources = new Map<string, string>();
  /** What was changed or left out in loading, for the caller to know. */
  readonly notes = new Set<string>();
  /** The SHA-256 of each file that was read, by its path in the project. */
  readonly digests = new Map<string, string>();
  readonly project: Project;
  readonly #staged = new Map<string, string>();
  readonly #maxBytes: number;
  readonly #launchedFrom: Map<string, string>;
  #bytes = 0;
  #stagedBytes = 0;

  constructor(project: Project, maxBytes: number, launchedFrom: Record<string, string> = {}) {
    this.project = project;
    this.#maxBytes = maxBytes;
    this.#launchedFrom = new Map(Object.entries(launchedFrom));
  }

  /** The first of `candidates` that is a file in the project. `what` and `written` go into the error if none is. */
  find(what: string, written: string, candidates: string[]): string {
    const paths = [...new Set(candidates.map((path) => resolve(this.project.root, path.replaceAll("\\", "/"))))];
    if (paths.some((path) => path.length > MAX_PATH_CHARS))
      throw new ArmatureError("invalid_argument", `${what} ${quoted(written)} has too long a path. Correct it.`);
    const tried = paths.filter((path) => inProject(this.project, path));
    for (const path of tried.length ? tried : paths) {
      const found = fileIn(this.project, tried.length ? path : written);
      if (found) return found;
    }
    for (const path of tried) {
      const found = this.#inOtherSpelling(path);
      if (found && fileIn(this.project, found)) return found;
    }
    if (!tried.includes(paths[0])) throw outsideProject(written);
    const places = tried.map((path) => projectPath(this.project, path));
    throw new ArmatureError(
      "not_found",
      `${what} ${quoted(written)} is not in the project. Tried: ${places.join(", ")}. Put it there, or correct the path.`,
      { tried: places },
    );
  }

  /** Models made on Windows or macOS often differ from their files' names in letter case, or in how accents are composed. */
  #inOtherSpelling(path: string): string | undefined {
    const exact = realPathIn(this.project, path);
    if (exact || path === this.project.root) return exact;
    const folder = this.#inOtherSpelling(dirname(path));
    if (!folder || !statSync(folder).isDirectory()) return undefined;
    const folded = (name: string): string => name.normalize().toLowerCase();
    const matches = readdirSync(folder).filter((name) => folded(name) === folded(basename(path)));
    return matches.length === 1 ? realPathIn(this.project, resolve(folder, matches[0])) : undefined;
  }

  readXml(path: string, roots: string[]): XmlNode {
    const bytes = this.read(path);
    const root = parseXml(decodeLoosely(bytes), projectPath(this.project, path), roots);
    // Only attributes are used, so an author's name in a comment may be in any encoding.
    for (const { attributes, origin = path } of [root, ...descendants(root)])
      checkDecoded(bytes, Object.values(attributes).join(), () => origin);
    return root;
  }

  readText(path: string): string {
    return decodeText(this.read(path), projectPath(this.project, path));
  }

  /** Copies a mesh, texture or height field for MuJoCo, and returns its name there. */
  stageAsset(path: string): string {
    const known = this.#staged.get(path);
    if (known) return known;
    const extension = extname(path).toLowerCase();
    const source = projectPath(this.project, path);
    const asset = readableAsset(this.read(path), /^\.\w+$/.test(extension) ? extension : "", source);
    const name = this.stageBytes(asset.bytes, asset.extension, source);
    this.#staged.set(path, name);
    return name;
  }

  /** As `stageAsset`, for what was made from the file `source`. */
  stageBytes(bytes: Uint8Array, extension: string, source: string): string {
    // A small file with many instances, or one that is used at many scales, gives far more than was read.
    this.#stagedBytes += bytes.length;
    if (this.#stagedBytes > this.#maxBytes) {
      const problem = `With ${source} the model's meshes and textures come to ${this.#stagedBytes} bytes`;
      throw overLimit("modelBytes", this.#maxBytes, problem, "Simplify its meshes");
    }
    // MuJoCo caches each name that it has ever seen, so the same few names are used again.
    const name = `asset_${this.assets.size}${extension}`;
    this.assets.set(name, bytes);
    this.sources.set(name, source);
    return name;
  }

  stageDocument(document: XmlNode): string {
    const name = `model${this.documents.size}.xml`;
    this.documents.set(name, document);
    return name;
  }

  /** `path` is one that `find` gave. */
  read(path: string): Buffer {
    // Each read counts as at least a disk block, so that files that include each other many times soon hit the limit.
    this.#bytes += Math.max(4096, statSync(path).size);
    if (this.#bytes > this.#maxBytes) {
      const problem = `With ${projectPath(this.project, path)} the model's files come to ${this.#bytes} bytes`;
      throw overLimit("modelBytes", this.#maxBytes, problem, "Simplify its meshes");
    }
    const bytes = readFileSync(path);
    const [source, digest] = [projectPath(this.project, path), createHash("sha256").update(bytes).digest("hex")];
    if ((this.#launchedFrom.get(source) ?? digest) !== digest)
      throw new ArmatureError(
        "wrong_state",
        `${source} has changed since this world was launched from it. Undo that change to go on with this world, or launch the file again.`,
      );
    this.digests.set(source, digest);
    return bytes;
  }
}
