import { ArmatureError } from "../../../platform/errors.ts";
import { MAX_TRIANGLES, tooManyTriangles } from "./mesh-file.ts";

const MAX_NODES = 100_000;
const MAX_DEPTH = 200;

interface Size {
  triangles: number;
  nodes: number;
  depth: number;
}

/** Refuses a graph of nodes that would be too large with each instance copied out, before anything is copied. */
export function checkExpansion<Node>(
  roots: Node[],
  describe: (node: Node) => { triangles: number; children: Node[] },
  name: string,
): void {
  const sizes = new Map<Node, Size>();
  const tooDeep = (): ArmatureError =>
    new ArmatureError("limit", `${name} has a node that contains itself, or nests over ${MAX_DEPTH} deep. Flatten it.`);
  const total = (own: number, children: Node[], level: number): Size => {
    if (level > MAX_DEPTH) throw tooDeep();
    const size = { triangles: own, nodes: 1, depth: 1 };
    for (const child of children) {
      if (!sizes.has(child)) {
        const { triangles, children } = describe(child);
        sizes.set(child, total(triangles, children, level + 1));
      }
      const { triangles, nodes, depth } = sizes.get(child) as Size;
      size.triangles += triangles;
      size.nodes += nodes;
      size.depth = Math.max(size.depth, depth + 1);
    }
    if (size.depth > MAX_DEPTH) throw tooDeep();
    if (!(size.triangles <= MAX_TRIANGLES)) throw tooManyTriangles(name);
    if (size.nodes > MAX_NODES)
      throw new ArmatureError(
        "limit",
        `${name} has over ${MAX_NODES} nodes, with every instance counted. Simplify it.`,
      );
    return size;
  };
  total(0, roots, 0);
}
