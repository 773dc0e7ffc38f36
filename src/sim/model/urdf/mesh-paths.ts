import { type Dirent, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { decodeLoosely } from "../../../platform/parse.ts";
import { inProject, type Project } from "../../../platform/project/project.ts";
import { childNamed, type XmlNode } from "../xml.ts";

/** The second form is what xacro makes of `$(find NAME)`: a path on the computer where it ran. */
const IN_PACKAGE = /^(?:(?:package|model):\/\/|(?:file:\/\/)?\/.*\/share\/)([^/]+)\/(.*)$/s;
const MAX_FOLDERS_SEARCHED = 5000;

/** Finds where a URDF's meshes may be, without ROS. */
export class MeshPaths {
  readonly #project: Project;
  /** The URDF's folder, and each one above it in the project. */
  readonly #folders: string[];
  readonly #meshdir: string | undefined;
  #packages?: Map<string, string>;

  constructor(robot: XmlNode, path: string, project: Project) {
    this.#project = project;
    this.#folders = [dirname(path)];
    for (let up = dirname(dirname(path)); inProject(project, up) && !this.#folders.includes(up); up = dirname(up))
      this.#folders.push(up);
    this.#meshdir = childNamed(childNamed(robot, "mujoco"), "compiler")?.attributes.meshdir;
  }

  /** The likeliest first. */
  candidates(written: string): string[] {
    const path = written.trim().replaceAll("\\", "/");
    const places = [...new Set([path, percentDecoded(path)])].flatMap((spelling) => this.#placesOf(spelling));
    const meshdir = this.#meshdir;
    if (meshdir === undefined) return places;
    const asMujocoWould = [basename(path), ...(path.includes("://") ? [] : [path])];
    return [...places, ...asMujocoWould.map((rest) => join(this.#folders[0], meshdir, rest))];
  }

  #placesOf(written: string): string[] {
    const path = written.replace(/^file:\/\//, "");
    const absolute = path.startsWith("/") ? [path] : [];
    const [, name, rest] = IN_PACKAGE.exec(written) ?? [];
    if (!name) return absolute.length ? absolute : ["", ".."].map((up) => join(this.#folders[0], up, path));
    this.#packages ??= packagesIn(this.#project);
    const declared = this.#packages.get(name);
    // The package's own folder comes first: another package may hold another mesh at the same path.
    const roots = [
      ...this.#folders.map((folder) => join(folder, name)),
      ...(declared ? [declared] : []),
      ...this.#folders,
    ];
    const places = roots.map((root) => join(root, rest));
    return [...absolute.filter((one) => inProject(this.#project, one)), ...places];
  }
}

/** Each ROS package's folder, by the name in its package.xml. The search is breadth first, and follows no symlink. */
function packagesIn(project: Project): Map<string, string> {
  const packages = new Map<string, string>();
  const folders = [project.root];
  for (let next = 0; next < Math.min(folders.length, MAX_FOLDERS_SEARCHED); next++) {
    for (const entry of entriesOf(folders[next])) {
      const path = join(folders[next], entry.name);
      if (entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name) && inProject(project, path))
        folders.push(path);
      if (!entry.isFile() || entry.name !== "package.xml") continue;
      const name = /<name>\s*([\w-]+)/.exec(decodeLoosely(readFileSync(path)))?.[1];
      if (name && !packages.has(name)) packages.set(name, folders[next]);
    }
  }
  return packages;
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    // Skip a folder that cannot be read.
    return [];
  }
}
