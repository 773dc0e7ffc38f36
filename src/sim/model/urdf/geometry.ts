import { childNamed, faultAt, type XmlNode } from "../xml.ts";
import { requiredNumbers } from "./attributes.ts";

/** As MJCF has it: its sizes are halves. */
interface Primitive {
  type: string;
  size: number[];
}

/** The <mesh> of a <visual> or a <collision>, if it has one. */
export function meshOf(shape: XmlNode): XmlNode | undefined {
  const form = childNamed(shape, "geometry")?.children[0];
  return form?.tag === "mesh" ? form : undefined;
}

export function primitiveOf(shape: XmlNode): Primitive {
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
    default:
      throw faultAt(shape, `<${shape.tag}> needs a <geometry> with a box, cylinder, capsule, sphere or mesh.`);
  }
}

/** The eight corners of the box around a primitive. */
export function cornersOf({ type, size: [x, y = x, z = x] }: Primitive): Float32Array {
  const half = type === "cylinder" ? [x, x, y] : type === "capsule" ? [x, x, x + y] : [x, y, z];
  return new Float32Array(24).map((_, at) => (Math.floor(at / 3) & (1 << (at % 3)) ? 1 : -1) * half[at % 3]);
}
