import { basename, dirname, join, posix, sep } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { ArmatureError, listed, quoted } from "../../../platform/errors.ts";
import { inProject, projectPath } from "../../../platform/project/project.ts";
import type { ModelFiles } from "../files.ts";
import { folded, indexProject, type ProjectIndex } from "./project-index.ts";

/** Starts a path at the project. It is what xacro's `$(dirname)` gives, so that no model learns where the project is. */
export const PROJECT_SCHEME = "project://";

/** The second form is what ROS's xacro makes of `$(find NAME)`: a path on the computer where it ran. */
const IN_PACKAGE = /^(?:(?:package|model):\/\/+|\/.*\/share\/)([^/]+)\/(.*)$/s;
const ABSOLUTE = /^(\/|[a-z]:\/)/i;

const indexes = new WeakMap<ModelFiles, ProjectIndex>();

/** Finds the files that a URDF or xacro names, without ROS. */
export class RosPaths {
  readonly #files: ModelFiles;
  /** The model's folder, and each one above it in the project. */
  readonly #folders: string[];
  readonly #meshdir: string | undefined;

  /** `meshdir` is from the URDF's <mujoco> block. */
  constructor(path: string, files: ModelFiles, meshdir?: string) {
    this.#files = files;
    this.#meshdir = meshdir;
    this.#folders = [dirname(path)];
    for (let up = dirname(dirname(path)); inProject(files.project, up) && !this.#folders.includes(up); up = dirname(up))
      this.#folders.push(up);
  }

  /** `what` goes into the error. A relative path starts at one of `from`. */
  find(what: string, written: string, from = [this.#folders[0], dirname(this.#folders[0])]): string {
    const path = written
      .trim()
      .replaceAll("\\", "/")
      .replace(/^file:\/\//, "");
    const spellings = [...new Set([path, percentDecoded(path)])];
    const tried: string[] = [];
    let failure: ArmatureError | undefined;
    const among = (places: (spelling: string) => string[]): string | undefined => {
      const more = spellings.flatMap(places);
      if (!more.length) return undefined;
      tried.push(...more);
      try {
        return this.#files.find(what, written, tried);
      } catch (error) {
        const isElsewhere = ABSOLUTE.test(path) && !inProject(this.#files.project, path);
        if (!(error instanceof ArmatureError) || (error.code !== "not_found" && !isElsewhere)) throw error;
        failure = error;
        return undefined;
      }
    };
    const name = IN_PACKAGE.exec(path)?.[1];
    const under = (roots: string[]): string | undefined =>
      among((spelling) => roots.map((root) => join(root, IN_PACKAGE.exec(spelling)?.[2] ?? "")));
    // The package's own folder comes first: another package may hold another file at the same path.
    const exact = name
      ? (among((one) => (ABSOLUTE.test(one) && inProject(this.#files.project, one) ? [one] : [])) ??
        under(this.#folders.map((folder) => join(folder, name))) ??
        under(this.#declared(name)))
      : among((spelling) => this.#plainPlaces(spelling, from));
    if (exact) return exact;
    const renamed = name && under(this.#folders);
    const inMeshdir = renamed ? undefined : among((spelling) => this.#inMeshdir(spelling));
    if (inMeshdir) return inMeshdir;
    const guess = renamed || this.#byEnd(what, written, spellings[spellings.length - 1], name);
    if (!guess) throw failure;
    this.#noteGuess(spellings[spellings.length - 1], guess);
    return guess;
  }

  get #index(): ProjectIndex {
    const index = indexes.get(this.#files) ?? indexProject(this.#files.project);
    indexes.set(this.#files, index);
    return index;
  }

  /** The folders whose package.xml has this name, the nearest to the model first. */
  #declared(name: string): string[] {
    const distance = (folder: string): number => this.#folders.findIndex((above) => isUnder(above, folder));
    const folders = [...this.#index.packages].filter(([, declared]) => declared === name).map(([folder]) => folder);
    return folders.sort((a, b) => distance(a) - distance(b));
  }

  #plainPlaces(path: string, from: string[]): string[] {
    if (path.startsWith(PROJECT_SCHEME)) return [join(this.#files.project.root, path.slice(PROJECT_SCHEME.length))];
    return path.startsWith("/") ? [path] : from.map((folder) => join(folder, path));
  }

  #inMeshdir(path: string): string[] {
    const meshdir = this.#meshdir;
    if (meshdir === undefined) return [];
    return [basename(path), ...(path.includes("://") ? [] : [path])].map((rest) =>
      join(this.#folders[0], meshdir, rest),
    );
  }

  /** The one file whose path has the longest end in common with `path`. `name` is that of its package. */
  #byEnd(what: string, written: string, path: string, name: string | undefined): string | undefined {
    if (!name && !ABSOLUTE.test(path)) return undefined;
    const wanted = partsOf(path);
    const fits = (this.#index.files.get(wanted[wanted.length - 1]) ?? []).flatMap((file) => {
      const parts = partsOf(projectPath(this.#files.project, file));
      const length = commonEnd(wanted, parts);
      const home = this.#homeOf(file);
      const isOwn = this.#folders.includes(home) || wanted.includes(folded(this.#index.packages.get(home) ?? "/"));
      // Another robot's file of the same name is no match, unless its whole path in there is the one wanted.
      const isRenamed = !(name && this.#declared(name).length) && length >= partsOf(file.slice(home.length)).length;
      return (isOwn || isRenamed) && !isVariant(wanted, parts, length) ? [{ file, length, isOwn }] : [];
    });
    const near = fits.some(({ isOwn }) => isOwn) ? fits.filter(({ isOwn }) => isOwn) : fits;
    const longest = near.reduce((most, { length }) => Math.max(most, length), 0);
    const best = near.filter(({ length }) => length === longest).map(({ file }) => file);
    if (best.length <= 1) return best[0];
    const places = best.map((file) => projectPath(this.#files.project, file));
    throw new ArmatureError(
      "invalid_argument",
      `${what} ${quoted(written)} is not at that path, and ${best.length} files fit its end: ${listed(places)}. Correct the path, or remove the others.`,
      { fits: places },
    );
  }

  /** The nearest folder above a file that has a model in it or under it. */
  #homeOf(file: string): string {
    let folder = dirname(file);
    while (!this.#index.withModels.has(folder)) folder = dirname(folder);
    return folder;
  }

  /** One note covers all the files that moved together. */
  #noteGuess(path: string, found: string): void {
    const place = projectPath(this.#files.project, found);
    const length = commonEnd(partsOf(path), partsOf(place));
    const [from, to] = [path, place].map((one) =>
      one
        .split(/(?<![:/])\/+/)
        .slice(0, -length)
        .join("/"),
    );
    if (from)
      this.#files.notes.add(
        `Files under ${from} were taken from ${to || "the project's top folder"}, by the ends of their paths.`,
      );
  }
}

function isUnder(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder + sep);
}

function partsOf(path: string): string[] {
  return posix
    .normalize(
      folded(path)
        .replaceAll(sep, "/")
        .replace(/^\w+:\/\//, ""),
    )
    .split("/")
    .filter(Boolean);
}

function commonEnd(a: string[], b: string[]): number {
  let length = 0;
  while (length < a.length && a.at(-1 - length) === b.at(-1 - length)) length++;
  return length;
}

/** Whether the paths part and meet again, as meshes/large/base.stl and meshes/small/base.stl do. That is another file. */
function isVariant(wanted: string[], found: string[], length: number): boolean {
  const [a, b] = [wanted, found].map((parts) => parts.slice(0, -length));
  if (!a.length || !b.length || a.includes(b[b.length - 1]) || b.includes(a[a.length - 1])) return false;
  // A folder just under the package may be renamed, as from meshes to assets.
  return a.slice(1, -1).some((folder) => b.slice(0, -1).includes(folder));
}
