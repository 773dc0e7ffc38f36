import { rotate } from "../../../robot/geometry/rotation.ts";
import { AXES, distance } from "../../../robot/geometry/vector.ts";
import type { Bounds } from "../bounds.ts";
import { type Axes, boundsOf, joined, type Triangles, transformed } from "../mesh/triangles.ts";
import { childrenNamed, type XmlNode } from "../xml.ts";
import { originOf } from "./attributes.ts";
import { meshOf } from "./geometry.ts";

const isGltf = (shape: XmlNode): boolean => /\.(gltf|glb)$/i.test(meshOf(shape)?.attributes.filename ?? "");

/**
 * glTF has Y up, but many URDFs come with files that were saved with Z up, for simulators that do not turn them. This is
 * true if the glTF visuals fit the links' collision shapes far better unturned. `verticesOf` gives a <visual> or a
 * <collision> in its own frame, or nothing if it cannot be read.
 */
export function fitsBetterUnturned(
  robot: XmlNode,
  verticesOf: (shape: XmlNode, turned: boolean) => Float32Array | undefined,
): boolean {
  const boxAround = (shapes: XmlNode[], turned: boolean): Bounds | undefined => {
    const placed = shapes.flatMap((shape): Triangles[] => {
      const [vertices, { position, quat }] = [verticesOf(shape, turned), originOf(shape)];
      const axes = AXES.map((axis) => rotate(quat, axis)) as Axes;
      return vertices ? [transformed({ vertices, corners: new Uint32Array() }, axes, position)] : [];
    });
    return placed.length ? boundsOf(joined(placed).vertices) : undefined;
  };
  const misfits = { turned: 0, unturned: 0 };
  for (const link of childrenNamed(robot, "link")) {
    const [visuals, collisions] = [childrenNamed(link, "visual"), childrenNamed(link, "collision")];
    const solid = visuals.some(isGltf) && !collisions.some(isGltf) && boxAround(collisions, true);
    if (!solid) continue;
    for (const way of ["turned", "unturned"] as const) {
      const { centre, size } = boxAround(visuals, way === "turned") ?? solid;
      misfits[way] += distance(centre, solid.centre) + distance(size, solid.size) / 2;
    }
  }
  return misfits.unturned < misfits.turned / 2;
}
