import type { Project } from "../../../platform/project/project.ts";
import { readableFiles } from "./walk.ts";
import { fold, termsOf } from "./words.ts";

export interface Listing {
  query: string;
  limit: number;
  after?: string;
}

export function listFiles(project: Project, patterns: string[], { query, limit, after = "" }: Listing) {
  const terms = termsOf(query);
  const wanted = (path: string): boolean => path > after && terms.every((term) => fold(path).includes(term));
  const found = [...readableFiles(project, patterns, wanted)].sort((one, other) => (one.path < other.path ? -1 : 1));
  return {
    files: found
      .slice(0, limit)
      .map(({ path, stats }) => ({ path, bytes: stats.size, modifiedAt: new Date(stats.mtimeMs).toISOString() })),
    more: found.length > limit,
  };
}
