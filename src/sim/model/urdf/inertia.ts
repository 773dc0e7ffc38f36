import { inverse, rotate } from "../../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../../robot/geometry/vector.ts";
import { dot, length } from "../../../robot/geometry/vector.ts";
import type { ModelFiles } from "../files.ts";
import { childNamed, element, type XmlNode } from "../xml.ts";
import { numbersOf, originOf } from "./attributes.ts";

/** For a link that gives no inertia: a light part a few centimetres across. */
const DEFAULT_INERTIAL = { mass: 0.1, inertia: 1e-4 };

/** The MJCF of one link. `inertia` is an upper bound about any axis through its origin. */
export interface LinkBody {
  nodes: XmlNode[];
  mass: number;
  inertia: number;
}

/** A link's mass and inertia. */
export function inertialOf(link: XmlNode, hasShape: boolean, files: ModelFiles): LinkBody {
  const inertial = childNamed(link, "inertial");
  const [mass] = numbersOf(childNamed(inertial, "mass"), "value", [0]);
  if (!inertial || mass <= 0) {
    const { mass, inertia } = hasShape ? DEFAULT_INERTIAL : { mass: 0, inertia: 0 };
    if (hasShape) files.notes.add(`Links with no mass were given ${DEFAULT_INERTIAL.mass} kg.`);
    return {
      nodes: [element("inertial", { pos: [0, 0, 0], mass, diaginertia: [inertia, inertia, inertia] })],
      mass,
      inertia,
    };
  }
  const { position, quat } = originOf(inertial);
  const tensor = childNamed(inertial, "inertia");
  const [xx, yy, zz, xy, xz, yz] = ["ixx", "iyy", "izz", "ixy", "ixz", "iyz"].map(
    (name) => numbersOf(tensor, name, [0])[0],
  );
  // MJCF wants a full tensor in the link's axes, and URDF gives it in the inertial frame's.
  const [x, y, z] = [0, 1, 2].map((k) => rotate(inverse(quat), [+(k === 0), +(k === 1), +(k === 2)]));
  const entry = (a: Vec3, b: Vec3): number =>
    dot(a, [dot([xx, xy, xz], b), dot([xy, yy, yz], b), dot([xz, yz, zz], b)]);
  // A point mass has a tensor of zeros, which MuJoCo refuses.
  const floor = 1e-9;
  const fullinertia = [
    entry(x, x) + floor,
    entry(y, y) + floor,
    entry(z, z) + floor,
    entry(x, y),
    entry(x, z),
    entry(y, z),
  ];
  const node = { ...element("inertial", { pos: position, mass, fullinertia }), origin: inertial.origin };
  return { nodes: [node], mass, inertia: Math.max(xx, yy, zz) + mass * length(position) ** 2 };
}
