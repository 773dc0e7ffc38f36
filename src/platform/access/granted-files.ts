import type { Stats } from "node:fs";
import { ArmatureError, quoted } from "../errors.ts";
import type { Project } from "../project/project.ts";
import { needsNoGrant, type ResolvedPath, resolvePath } from "../project/resolve-path.ts";
import type { Permission } from "./grants.ts";

/** Throws if the caller lacks the permission. */
export type PermissionCheck = (permission: Permission) => unknown;

/** The file that a `path` argument names, if the caller may read it. */
export function grantedFile(project: Project, given: string, check: PermissionCheck): ResolvedPath & { stats: Stats } {
  const { stats, ...place } = resolvePath(
    project,
    given,
    (path) => needsNoGrant(path) || check({ on: `file:${path}`, verb: "read" }),
  );
  // A pipe or a device would block its reader.
  if (stats?.isFile()) return { ...place, stats };
  throw new ArmatureError(
    "not_found",
    `There is no file ${quoted(given)}. Paths start at the project folder, as in programs/sort.ts.`,
  );
}

/** Where a `path` argument leads, if the caller may write there. */
export function grantedTarget(project: Project, given: string, check: PermissionCheck): ResolvedPath {
  const place = resolvePath(project, given, (path) => check({ on: `file:${path}`, verb: "write" }));
  if (!place.stats || place.stats.isFile()) return place;
  throw new ArmatureError("invalid_argument", `${quoted(given)} is a folder or a device. Name a file.`);
}
