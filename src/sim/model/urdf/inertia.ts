import { listed } from "../../../platform/errors.ts";
import { inverse, rotate } from "../../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../../robot/geometry/vector.ts";
import { cross, dot, length } from "../../../robot/geometry/vector.ts";
import { childNamed, element, type XmlNode } from "../xml.ts";
import { numbersOf, originOf } from "./attributes.ts";

/** For a link that gives no inertia: a light part a few centimetres across. */
const DEFAULT_INERTIAL = { mass: 0.1, inertia: 1e-4 };
/** In kg·m². A point mass has a tensor of zeros, which MuJoCo refuses. */
const POINT_INERTIA = 1e-9;
/** As a share of the tensor's trace. */
const ROUNDING = 1e-3;
/** A link this light only marks a frame. */
const MAX_FRAME_KG = 0.001;
const REPAIRS = {
  massless: `Links with no mass were given ${DEFAULT_INERTIAL.mass} kg`,
  impossible:
    "These links have an inertia that no body can have, and were given the mean of its diagonal about every axis",
  point: "These links have a mass and no inertia, and are point masses",
};

/** The MJCF of one link. `inertia` is an upper bound about any axis through its origin. */
export interface LinkBody {
  nodes: XmlNode[];
  mass: number;
  inertia: number;
  repair?: keyof typeof REPAIRS;
}

/** A link's mass and inertia. */
export function inertialOf(link: XmlNode, hasShape: boolean): LinkBody {
  const inertial = childNamed(link, "inertial");
  const [mass] = numbersOf(childNamed(inertial, "mass"), "value", [0]);
  if (!inertial || mass <= 0) {
    const { mass, inertia } = hasShape ? DEFAULT_INERTIAL : { mass: 0, inertia: 0 };
    return {
      nodes: [element("inertial", { pos: [0, 0, 0], mass, diaginertia: [inertia, inertia, inertia] })],
      mass,
      inertia,
      repair: hasShape ? "massless" : undefined,
    };
  }
  const { position, quat } = originOf(inertial);
  const { tensor, repair } = repairedTensorOf(inertial, mass);
  const [xx, yy, zz, xy, xz, yz] = tensor;
  // MJCF wants a full tensor in the link's axes, and URDF gives it in the inertial frame's.
  const [x, y, z] = [0, 1, 2].map((k) => rotate(inverse(quat), [+(k === 0), +(k === 1), +(k === 2)]));
  const entry = (a: Vec3, b: Vec3): number =>
    dot(a, [dot([xx, xy, xz], b), dot([xy, yy, yz], b), dot([xz, yz, zz], b)]);
  const fullinertia = [
    entry(x, x) + POINT_INERTIA,
    entry(y, y) + POINT_INERTIA,
    entry(z, z) + POINT_INERTIA,
    entry(x, y),
    entry(x, z),
    entry(y, z),
  ];
  const node = { ...element("inertial", { pos: position, mass, fullinertia }), origin: inertial.origin };
  return { nodes: [node], mass, inertia: Math.max(xx, yy, zz) + mass * length(position) ** 2, repair };
}

/** `repair` says why it is not as written. The order is xx, yy, zz, xy, xz, yz. */
function repairedTensorOf(inertial: XmlNode, mass: number): { tensor: number[]; repair?: keyof typeof REPAIRS } {
  const tensor: number[] = ["ixx", "iyy", "izz", "ixy", "ixz", "iyz"].map(
    (name) => numbersOf(childNamed(inertial, "inertia"), name, [0])[0],
  );
  const trace = tensor.slice(0, 3).reduce((sum, moment) => sum + Math.abs(moment), 0);
  if (!trace) return { tensor: [0, 0, 0, 0, 0, 0], repair: mass > MAX_FRAME_KG ? "point" : undefined };
  const padded = (by: number): number[] => tensor.map((entry, at) => (at < 3 ? entry + by : entry));
  if (isPossible(padded(POINT_INERTIA))) return { tensor };
  // A thin plate or rod is on the edge of the possible, and the rounding of its numbers may put it over.
  if (isPossible(padded(ROUNDING * trace))) return { tensor: padded(2 * ROUNDING * trace) };
  return { tensor: [trace / 3, trace / 3, trace / 3, 0, 0, 0], repair: "impossible" };
}

/** Whether some body has this tensor: the covariance of its mass must be positive definite. */
function isPossible([xx, yy, zz, xy, xz, yz]: number[]): boolean {
  const half = (xx + yy + zz) / 2;
  const rows: Vec3[] = [
    [half - xx, -xy, -xz],
    [-xy, half - yy, -yz],
    [-xz, -yz, half - zz],
  ];
  return rows[0][0] > 0 && cross(rows[0], rows[1])[2] > 0 && dot(cross(rows[0], rows[1]), rows[2]) > 0;
}

/** One note for each kind of repair. `links` are by name. */
export function noteRepairedInertias(links: Map<string, LinkBody>, notes: Set<string>): void {
  for (const [kind, text] of Object.entries(REPAIRS)) {
    const names = [...links].filter(([, { repair }]) => repair === kind).map(([name]) => name);
    if (names.length) notes.add(`${text}: ${listed(names)}.`);
  }
}
