import { lstatSync, realpathSync, type Stats, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { ArmatureError, quoted } from "../errors.ts";
import { inProject, outsideProject, type Project, projectPath } from "./project.ts";

/** Where a path leads. */
export interface ResolvedPath {
  /** Relative to the project, with symbolic links resolved. */
  path: string;
  absolute: string;
  /** Absent if nothing is there. */
  stats?: Stats;
}

/** Anyone may read these. */
export const PUBLIC_PATTERNS = ["programs/**", "worlds/**"];

/** Whether a path matches PUBLIC_PATTERNS. As with a grant's `**`, names that start with a dot do not match. */
export function needsNoGrant(path: string): boolean {
  return /^(programs|worlds)(\/[^./][^/]*)+$/.test(path);
}

/** Normalises a caller's path relative to the project, without looking at the disk. */
export function pathAsWritten(project: Project, given: string): string {
  if (/\p{Cc}|\p{Cs}/u.test(given))
    throw new ArmatureError("invalid_argument", `The path ${quoted(given)} has a control character. Leave it out.`);
  const absolute = resolve(project.root, given);
  if (!inProject(project, absolute)) throw outsideProject(given);
  if (absolute === project.root || given.endsWith("/"))
    throw new ArmatureError(
      "invalid_argument",
      `${quoted(given)} names a folder. Name a file, as in programs/sort.ts.`,
    );
  return projectPath(project, absolute);
}

/**
 * Resolves a path and checks access to it. `allow` throws for a forbidden path. It is called with the path as written,
 * before the disk is read, and again with the resolved path, whether or not a file exists there.
 */
export function resolvePath(project: Project, given: string, allow: (path: string) => unknown): ResolvedPath {
  const written = pathAsWritten(project, given);
  allow(written);
  const absolute = destinationOf(join(project.root, written));
  // One error for every case, so that it reveals nothing about a link's target.
  const notAllowed = (): ArmatureError =>
    new ArmatureError(
      "forbidden",
      `${quoted(given)} resolves, by a link or by its letter case, to nothing that you may reach. Use the file's own path, or ask the owner.`,
    );
  if (!absolute || absolute === project.root || !inProject(project, absolute) || isInHome(project, absolute))
    throw notAllowed();
  const path = projectPath(project, absolute);
  try {
    if (path !== written) allow(path);
  } catch {
    throw notAllowed();
  }
  const stats = statsOf(absolute);
  if (stats?.isFile() && stats.nlink > 1)
    throw new ArmatureError(
      "forbidden",
      `${quoted(given)} is a hard link, so it may be a file from anywhere. Ask the owner to replace it with a copy.`,
    );
  return { path, absolute, stats };
}

/** Undefined for any path that cannot be examined, such as one under a file. */
export function statsOf(absolute: string): Stats | undefined {
  try {
    return lstatSync(absolute);
  } catch {
    return undefined;
  }
}

/** Resolves the part of the path that exists, and appends the rest. Undefined if a link dangles or loops. */
function destinationOf(absolute: string): string | undefined {
  let existing = absolute;
  while (!statsOf(existing)) existing = dirname(existing);
  try {
    return join(realpathSync.native(existing), relative(existing, absolute));
  } catch {
    return undefined;
  }
}

/** Compares inodes, since on Linux a case-insensitive file system gives the home many real paths. */
function isInHome({ root, home }: Project, absolute: string): boolean {
  if (!home) return false;
  const { dev, ino } = statSync(home);
  for (let part = absolute; part !== root; part = dirname(part)) {
    const stats = statsOf(part);
    if (stats?.dev === dev && stats.ino === ino) return true;
  }
  return false;
}
