import { basename, extname } from "node:path";
import { quoted } from "../../../platform/errors.ts";
import type { ModelFiles } from "../files.ts";
import { childNamed, childrenNamed, descendants, element, faultAt, type XmlNode } from "../xml.ts";
import { numbersOf, originOf, requiredNumbers, requiredText } from "./attributes.ts";
import { inertialOf, type LinkBody } from "./inertia.ts";
import { RosPaths } from "./ros-paths.ts";

/** A <numeric> named after a link, with this suffix, marks a link whose only shape is a mesh that could not be read. */
export const UNREAD_SUFFIX = ":unreadShape";

const READABLE_MESH = /\.(stl|obj)$/i;
const DEFAULT_RGBA = [0.7, 0.7, 0.72, 1];
/** By MuJoCo's convention, group 2 is drawn and group 3 is not. */
const GROUP = { drawn: 2, hidden: 3 };

/** Converts the mass and shapes of a URDF's links, and gathers the meshes that they use. */
export class LinkShapes {
  readonly assets: XmlNode = element("asset");
  readonly marks: XmlNode = element("custom");
  readonly #meshPaths: RosPaths;
  readonly #files: ModelFiles;
  readonly #colors = new Map<string, number[]>();
  readonly #meshes = new Map<string, string>();

  constructor(robot: XmlNode, path: string, files: ModelFiles) {
    this.#meshPaths = new RosPaths(
      path,
      files,
      childNamed(childNamed(robot, "mujoco"), "compiler")?.attributes.meshdir,
    );
    this.#files = files;
    // A material may be defined in any link, and then used by name in the others.
    for (const node of descendants(robot)) {
      const color = node.tag === "material" ? childNamed(node, "color") : undefined;
      if (color?.attributes.rgba) this.#colors.set(node.attributes.name, requiredNumbers(color, "rgba", 4));
    }
  }

  convert(link: XmlNode): LinkBody {
    const visuals = this.#shapesOf(link, "visual");
    const drawn = visuals.filter((visual) => this.#canDraw(visual));
    const collisions = this.#shapesOf(link, "collision");
    const standIn = drawn.length === 0 || drawn.length < visuals.length;
    const geoms = [
      ...drawn.map((visual) => this.#geom(visual, visual, { group: GROUP.drawn, contype: 0, conaffinity: 0 })),
      ...collisions.map((shape) => this.#geom(shape, visuals[0], { group: standIn ? GROUP.drawn : GROUP.hidden })),
    ];
    if (drawn.length < visuals.length && !collisions.length)
      this.marks.children.push(element("numeric", { name: link.attributes.name + UNREAD_SUFFIX, data: 1 }));
    const inertial = inertialOf(link, geoms.length > 0, this.#files);
    return { ...inertial, nodes: [...inertial.nodes, ...geoms] };
  }

  /** Leaves out shapes of zero size. Authors use them to mark a frame, and MuJoCo refuses them. */
  #shapesOf(link: XmlNode, tag: "visual" | "collision"): XmlNode[] {
    return childrenNamed(link, tag).filter((shape) => {
      const isMesh = childNamed(childNamed(shape, "geometry"), "mesh");
      if (isMesh || !this.#form(shape).size?.every((extent) => extent === 0)) return true;
      this.#files.notes.add("Shapes of no size were left out.");
      return false;
    });
  }

  #canDraw(visual: XmlNode): boolean {
    const filename = childNamed(childNamed(visual, "geometry"), "mesh")?.attributes.filename;
    if (!filename || READABLE_MESH.test(filename)) return true;
    this.#files.notes.add(
      `Only STL and OBJ meshes are read: links with ${extname(filename)} visuals show their collision shapes.`,
    );
    return false;
  }

  #geom(shape: XmlNode, visual: XmlNode | undefined, role: Record<string, number>): XmlNode {
    const { position, quat } = originOf(shape);
    const material = childNamed(visual, "material");
    const named = this.#colors.get(material?.attributes.name ?? "") ?? DEFAULT_RGBA;
    const rgba = numbersOf(childNamed(material, "color"), "rgba", named);
    return { ...element("geom", { ...this.#form(shape), pos: position, quat, rgba, ...role }), origin: shape.origin };
  }

  #form(shape: XmlNode): { type: string; size?: number[]; mesh?: string } {
    const form = childNamed(shape, "geometry")?.children[0];
    switch (form?.tag) {
      case "box":
        return { type: "box", size: requiredNumbers(form, "size", 3).map((side) => side / 2) };
      case "sphere":
        return { type: "sphere", size: requiredNumbers(form, "radius", 1) };
      case "cylinder":
      case "capsule":
        return {
          type: form.tag,
          size: [...requiredNumbers(form, "radius", 1), requiredNumbers(form, "length", 1)[0] / 2],
        };
      case "mesh":
        return { type: "mesh", mesh: this.#mesh(form) };
      default:
        throw faultAt(shape, `<${shape.tag}> needs a <geometry> with a box, cylinder, capsule, sphere or mesh.`);
    }
  }

  #mesh(form: XmlNode): string {
    const written = requiredText(form, "filename");
    if (!READABLE_MESH.test(written))
      throw faultAt(form, `${quoted(written)} is not an STL or OBJ mesh. Convert it to one.`);
    const path = this.#meshPaths.find(`${form.origin}: the mesh`, written);
    const scale = numbersOf(form, "scale", [1, 1, 1]);
    const key = `${scale} ${path}`;
    let name = this.#meshes.get(key);
    if (!name) {
      name = `${basename(path)}#${this.#meshes.size}`;
      this.#meshes.set(key, name);
      // The mass comes from <inertial>. With shell inertia, MuJoCo also accepts a flat or open mesh.
      const mesh = element("mesh", { name, file: this.#files.stageAsset(path), scale, inertia: "shell" });
      this.assets.children.push({ ...mesh, origin: form.origin });
    }
    return name;
  }
}
