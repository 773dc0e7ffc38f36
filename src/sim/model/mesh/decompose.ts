import { cached } from "./cache.ts";
import { convert } from "./convert.ts";
import type { ConvexSolid } from "./converter/solid.ts";
import type { Triangles } from "./triangles.ts";

/**
 * The convex parts and the spread of mass of a mesh in metres. A nearly convex mesh is one part. The first call for a
 * concave mesh takes seconds, and later ones read the cache. `name` is for errors.
 */
export function decompose({ vertices, corners }: Triangles, name: string): ConvexSolid {
  return cached(["solid", vertices, corners], () => convert("solid", { vertices, corners }, name));
}
