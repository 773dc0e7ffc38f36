import { realpathSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { ArmatureError, quoted } from "../errors.ts";

/** The folder that agents' paths start from. Both paths are absolute and free of symbolic links. */
export interface Project {
  root: string;
  /** Never accessible, even when it is inside the project. */
  home?: string;
}

export function openProject(folder: string, home?: string): Project {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new ArmatureError(
      "not_found",
      `The project ${folder} is not a folder. Make it, or name another with --project.`,
    );
  const project = { root: realpathSync.native(folder), home: home && realpathSync.native(home) };
  if (project.root === project.home)
    throw new ArmatureError("invalid_argument", "The project cannot be the home. Name another folder with --project.");
  return project;
}

function isWithin(folder: string, path: string): boolean {
  const rest = relative(folder, path);
  return rest !== ".." && !rest.startsWith(`..${sep}`) && !isAbsolute(rest);
}

/** Whether an absolute path, taken as written, belongs to the project. */
export function inProject({ root, home }: Project, path: string): boolean {
  return isWithin(root, path) && !(home && isWithin(root, home) && isWithin(home, path));
}

export function outsideProject(path: string): ArmatureError {
  return new ArmatureError(
    "forbidden",
    `${quoted(path)} leads outside the project. Paths start at the project folder; ask the owner to copy the file into it.`,
  );
}

/** Resolves symbolic links. Returns undefined if nothing is there, and throws if the path leads outside the project. */
export function realPathIn(project: Project, path: string): string | undefined {
  const absolute = resolve(project.root, path);
  let real: string | undefined;
  try {
    real = realpathSync.native(absolute);
  } catch {
    // Callers must not learn whether a file exists outside the project, so both cases get the same error.
  }
  if (!inProject(project, real ?? absolute)) throw outsideProject(path);
  return real;
}

/** As `realPathIn`, for a regular file. A pipe or a device would block its reader. */
export function fileIn(project: Project, path: string): string | undefined {
  const real = realPathIn(project, path);
  return real && statSync(real).isFile() ? real : undefined;
}

/** The path relative to the project, with forward slashes. */
export function projectPath(project: Project, absolute: string): string {
  return relative(project.root, absolute).split(sep).join("/");
}
