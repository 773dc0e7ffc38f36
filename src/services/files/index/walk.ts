import { statSync } from "node:fs";
import { resolve } from "node:path";
import picomatch from "picomatch";
import type { Project } from "../../../platform/project/project.ts";
import { needsNoGrant, PUBLIC_PATTERNS, statsOf } from "../../../platform/project/resolve-path.ts";
import type { Stamp } from "../versions.ts";
import { folderAt } from "./folders.ts";

export interface FoundFile {
  path: string;
  absolute: string;
  stats: Stamp;
}

/** `patterns` are those of the caller's grants to read. */
export function readerOf(patterns: string[]): (path: string) => boolean {
  const granted = picomatch(patterns);
  return (path) => needsNoGrant(path) || granted(path);
}

/** Whether a pattern may match something under a folder. node_modules is entered only if the pattern names it. */
function mayLieUnder(pattern: string): (folder: string) => boolean {
  const { base } = picomatch.scan(pattern, { unescape: true });
  const namesDots = /(^|[/{,(|[])\\?\./.test(pattern);
  return (folder) =>
    (!base || `${base}/`.startsWith(`${folder}/`) || folder.startsWith(`${base}/`)) &&
    (namesDots || !/(^|\/)\./.test(folder)) &&
    (pattern.includes("node_modules") || !/(^|\/)node_modules$/.test(folder));
}

/** The files that the patterns' holder may read. No link is followed, so each is found under its own path alone. */
export function* readableFiles(
  { root, home }: Project,
  patterns: string[],
  wanted: (path: string) => boolean = () => true,
): Generator<FoundFile> {
  const mayRead = readerOf(patterns);
  const entrances = [...PUBLIC_PATTERNS, ...patterns].map(mayLieUnder);
  const homeStats = home === undefined ? undefined : statSync(home);
  const prefixes = [""];
  for (const prefix of prefixes) {
    const place = resolve(root, prefix);
    const own = statsOf(place);
    if (!own?.isDirectory() || (own.ino === homeStats?.ino && own.dev === homeStats.dev)) continue;
    const folder = folderAt(place, own);
    for (const entry of folder.entries) {
      const path = prefix + entry.name;
      if (entry.isDirectory()) {
        if (entrances.some((enters) => enters(path))) prefixes.push(`${path}/`);
      } else if (mayRead(path) && wanted(path)) {
        const stats = folder.stampOf(entry.name);
        if (stats) yield { path, absolute: `${root}/${path}`, stats };
      }
    }
  }
}
