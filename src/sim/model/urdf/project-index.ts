import { type Dirent, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { decodeLoosely } from "../../../platform/parse.ts";
import { inProject, type Project } from "../../../platform/project/project.ts";
import { isModelPath } from "../../devices.ts";

const MAX_FOLDERS_SEARCHED = 20_000;

/** The project's files and ROS packages. */
export interface ProjectIndex {
  /** Paths, by the file's folded name. */
  files: Map<string, string[]>;
  /** The name in each package.xml, by its folder, the shallowest first. */
  packages: Map<string, string>;
  /** The project's folder, and each that has a model or a package in it or under it. */
  withModels: Set<string>;
}

export function folded(name: string): string {
  return name.normalize().toLowerCase();
}

/** The search is breadth first, skips hidden folders, and follows no symlink. */
export function indexProject(project: Project): ProjectIndex {
  const index: ProjectIndex = { files: new Map(), packages: new Map(), withModels: new Set([project.root]) };
  const folders = [project.root];
  for (let next = 0; next < Math.min(folders.length, MAX_FOLDERS_SEARCHED); next++) {
    for (const entry of entriesOf(folders[next])) {
      const path = join(folders[next], entry.name);
      if (entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name) && inProject(project, path))
        folders.push(path);
      if (!entry.isFile()) continue;
      if (isModelPath(entry.name))
        for (let up = folders[next]; !index.withModels.has(up); up = dirname(up)) index.withModels.add(up);
      const namesakes = index.files.get(folded(entry.name));
      if (namesakes) namesakes.push(path);
      else index.files.set(folded(entry.name), [path]);
      const name = entry.name === "package.xml" && /<name>\s*([\w-]+)/.exec(decodeLoosely(readFileSync(path)))?.[1];
      if (name) index.packages.set(folders[next], name);
    }
  }
  return index;
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch {
    // Skip a folder that cannot be read.
    return [];
  }
}
