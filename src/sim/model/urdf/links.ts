import type { ModelFiles } from "../files.ts";
import type { Look } from "../mesh/assets.ts";
import { isUnreadable } from "../mesh/load.ts";
import { GEOM_GROUP } from "../tree.ts";
import { childNamed, childrenNamed, descendants, element, type XmlNode } from "../xml.ts";
import { numbersOf, originOf, requiredNumbers } from "./attributes.ts";
import { meshOf, primitiveOf } from "./geometry.ts";
import { inertialOf, type LinkBody } from "./inertia.ts";
import { type LinkMaterial, LinkMeshes } from "./link-meshes.ts";

/** A <numeric> named after a link, with this suffix, marks a link whose only shape is a mesh that could not be read. */
export const UNREAD_SUFFIX = ":unreadShape";

const DEFAULT_RGBA = [0.7, 0.7, 0.72, 1];
/** A package that is missing as a whole would otherwise give a note for each link. */
const MAX_UNREAD_NOTES = 5;

/** An object has no servos, and collides by its meshes' real shapes instead of their hulls. */
export type UrdfRole = "robot" | "object";

/** Converts the mass and shapes of a URDF's links, and gathers the meshes that they use. */
export class LinkShapes {
  readonly role: UrdfRole;
  readonly assets: XmlNode;
  readonly marks: XmlNode = element("custom");
  readonly #meshes: LinkMeshes;
  readonly #files: ModelFiles;
  readonly #materials = new Map<string, LinkMaterial>();
  #unread = 0;

  constructor(robot: XmlNode, path: string, files: ModelFiles, role: UrdfRole) {
    this.role = role;
    this.#meshes = new LinkMeshes(robot, path, files);
    this.assets = this.#meshes.assets.node;
    this.#files = files;
    // A material may be defined in any link, and then used by name in the others.
    for (const node of descendants(robot))
      if (node.tag === "material") this.#materials.set(node.attributes.name, this.#materialOf(node));
  }

  convert(link: XmlNode): LinkBody {
    const visuals = this.#shapesOf(link, "visual");
    const drawn = visuals.map((visual) => this.#visualGeoms(visual));
    const unread = drawn.some((geoms) => !geoms.length);
    const group = unread || !visuals.length ? GEOM_GROUP.drawn : GEOM_GROUP.hidden;
    const { rgba = DEFAULT_RGBA } = this.#materialOf(childNamed(visuals[0], "material"));
    const collisions = this.#shapesOf(link, "collision").flatMap((shape) => {
      const form = meshOf(shape);
      const solids =
        form && this.#meshes.solidsOf(form, this.role === "object").map((mesh) => ({ type: "mesh", mesh }));
      return (solids ?? [primitiveOf(shape)]).map((solid) => geomOf(shape, { ...solid, rgba, group }));
    });
    if (unread && !collisions.length)
      this.marks.children.push(element("numeric", { name: link.attributes.name + UNREAD_SUFFIX, data: 1 }));
    const geoms = [...drawn.flat(), ...collisions];
    const inertial = inertialOf(link, geoms.length > 0);
    return { ...inertial, nodes: [...inertial.nodes, ...geoms] };
  }

  /** Leaves out shapes of zero size. Authors use them to mark a frame, and MuJoCo refuses them. */
  #shapesOf(link: XmlNode, tag: "visual" | "collision"): XmlNode[] {
    return childrenNamed(link, tag).filter((shape) => {
      const mesh = meshOf(shape);
      if (!(mesh ? numbersOf(mesh, "scale", [1, 1, 1]) : primitiveOf(shape).size).every((extent) => extent === 0))
        return true;
      this.#files.notes.add("Shapes of no size were left out.");
      return false;
    });
  }

  #materialOf(node: XmlNode | undefined): LinkMaterial {
    const named = this.#materials.get(node?.attributes.name ?? "");
    const [color, texture] = [childNamed(node, "color"), childNamed(node, "texture")];
    return {
      rgba: color?.attributes.rgba ? requiredNumbers(color, "rgba", 4) : named?.rgba,
      texture: texture?.attributes.filename ? texture : named?.texture,
    };
  }

  /** None if its mesh cannot be read. */
  #visualGeoms(visual: XmlNode): XmlNode[] {
    const role = { group: GEOM_GROUP.drawn, contype: 0, conaffinity: 0 };
    const own = this.#materialOf(childNamed(visual, "material"));
    const colored = ({ material, rgba }: Partial<Look>): Partial<Look> => ({
      material,
      rgba: rgba ?? (material ? undefined : (own.rgba ?? DEFAULT_RGBA)),
    });
    const mesh = meshOf(visual);
    if (!mesh) {
      const material = own.texture && this.#meshes.materialOf(own.texture);
      return [geomOf(visual, { ...primitiveOf(visual), ...colored({ material, rgba: own.rgba }), ...role })];
    }
    try {
      const looks = this.#meshes.looksOf(mesh, own);
      return looks.map((look) => geomOf(visual, { type: "mesh", mesh: look.mesh, ...colored(look), ...role }));
    } catch (error) {
      if (!isUnreadable(error)) throw error;
      this.#files.notes.add(
        ++this.#unread > MAX_UNREAD_NOTES
          ? "More visual meshes cannot be read, and their links show their collision shapes too."
          : `A visual mesh was left out, and its link shows its collision shapes. ${error.message}`,
      );
      return [];
    }
  }
}

function geomOf(shape: XmlNode, attributes: Parameters<typeof element>[1]): XmlNode {
  const { position, quat } = originOf(shape);
  return { ...element("geom", { ...attributes, pos: position, quat }), origin: shape.origin };
}
