import { MeshoptSimplifier } from "meshoptimizer/simplifier";
import { ArmatureError } from "../../../../platform/errors.ts";
import { addScaled, cross, length, scale, subtract } from "../../../../robot/geometry/vector.ts";
import type { Triangles } from "../triangles.ts";
import {
  boundsOf,
  facesOf,
  flatnessOf,
  insideOut,
  isClosed,
  joined,
  scaling,
  soupOf,
  transformed,
  volumeOf,
  welded,
} from "../triangles.ts";
import { Cutter } from "./cuts.ts";
import { hugs } from "./hulls.ts";
import { type MassShape, massShapeOf } from "./mass.ts";
import { merged } from "./merge.ts";
import { finePartsOf, hullOf, Surface } from "./rapier.ts";
import { simplified } from "./simplify.ts";

/** A mesh as physics needs it, in the mesh's own frame. */
export interface ConvexSolid extends MassShape {
  /** Convex hulls that together have its shape. They may overlap. */
  parts: Triangles[];
  /** About how far a part may stand clear of the mesh, in metres. */
  tolerance: number;
}

interface Decomposition {
  hulls: Triangles[];
  tolerance: number;
}

/** A small mesh is followed more closely and a large one less, as shares of its longest side. */
const TOLERANCE = { metres: 0.0015, least: 0.006, most: 0.025 };
/**
 * One hull is much faster and stands steadier, so it may cover shallow dents, such as the ends of a can. Their depth is at
 * most this many tolerances, and this share of the mesh's thickness. A dent is kept if this few parts give it exactly.
 */
const DENT = { tolerances: 6, share: 0.4, parts: 12 };
const MAX_PARTS = 96;
/** The most that a mesh may have, and come to, to be cut exactly. */
const EXACT = { triangles: 5000, parts: 64 };
/** A part from V-HACD that is farther off than this many tolerances is cut again. */
const RECUT_TOLERANCES = 1.5;
const MAX_HULL_VERTICES = 64;
/** In tolerances: what a hull may lose along with its vertices, and how thick a surface with no inside is made. */
const SIMPLIFY = { single: 0.05, part: 0.15 };
const SHEET_THICKNESS = 0.5;
/** A mesh with more triangles is thinned towards this many, but by no more than this many tolerances. */
const DECIMATE = { triangles: 30_000, tolerances: 0.1 };

await MeshoptSimplifier.ready;

export function solidOf(mesh: Triangles): ConvexSolid {
  const { centre, size } = boundsOf(mesh.vertices);
  const unit = Math.max(...size);
  // Rapier works in single precision, with thresholds that suit sizes near 1.
  const shrunk = welded(transformed(mesh, scaling([1 / unit, 1 / unit, 1 / unit]), scale(centre, -1 / unit)));
  const wanted = Math.min(TOLERANCE.most, Math.max(TOLERANCE.least, TOLERANCE.metres / unit));
  const normal = outwards(decimated(shrunk, DECIMATE.tolerances * wanted));
  const shells = shellsOf(normal);
  const { hulls, tolerance } = decomposed(normal, shells, wanted);
  if (!hulls.length) throw new ArmatureError("invalid_argument", "has no area, so nothing can collide with it.");
  const mass = massShapeOf(shells, hulls);
  const loss = wanted * (hulls.length === 1 ? SIMPLIFY.single : SIMPLIFY.part);
  return {
    parts: hulls.map((hull) =>
      transformed(simplified(hull, MAX_HULL_VERTICES, loss), scaling([unit, unit, unit]), centre),
    ),
    tolerance: tolerance * unit,
    volume: mass.volume * unit ** 3,
    centre: addScaled(centre, mass.centre, unit),
    inertia: mass.inertia.map((moment) => moment * unit ** 2),
  };
}

function decomposed(mesh: Triangles, shells: Triangles[], wanted: number): Decomposition {
  const surface = new Surface(mesh);
  const hullAround = ({ vertices }: Triangles): Triangles | undefined =>
    thickHullOf(vertices, SHEET_THICKNESS * wanted);
  const whole = hullAround(mesh);
  const thickness = Math.min(...boundsOf(mesh.vertices).size, 2 * flatnessOf(mesh.vertices).thickness);
  const dent = Math.min(DENT.tolerances * wanted, DENT.share * thickness);
  const single = whole && hugs(whole, surface, wanted, dent) ? { hulls: [whole], tolerance: wanted } : undefined;
  if (single && hugs(single.hulls[0], surface, wanted)) return single;

  // A mesh that is put together from convex pieces needs no cutting, and keeps its exact shape.
  const pieces =
    shells.length > 1 && shells.length <= (single ? DENT.parts : MAX_PARTS) ? shells.map(hullAround) : [undefined];
  const allHug = (hulls: (Triangles | undefined)[]): boolean =>
    hulls.every((hull) => hull && hugs(hull, surface, wanted));
  if (allHug(pieces)) return { hulls: pieces as Triangles[], tolerance: 0 };

  const thick = isClosed(mesh) ? mesh : withBacking(mesh, SHEET_THICKNESS * wanted);
  const cutter = new Cutter(thick, surface, SHEET_THICKNESS * wanted);
  // So does a simple one, such as a tray or a shelf from CAD, whose flat faces V-HACD's voxels would tilt.
  const exact =
    whole && mesh.corners.length <= 3 * EXACT.triangles && cutter.exactParts(whole, single ? DENT.parts : EXACT.parts);
  if (exact && exact.length > 0 && allHug(exact)) return { hulls: exact, tolerance: 0 };
  if (single) return single;

  const coarse = fewEnough(finePartsOf(thick, wanted), surface, wanted);
  const recut = coarse.hulls.flatMap((part) => cutter.recut(part, RECUT_TOLERANCES * coarse.tolerance));
  return recut.length === coarse.hulls.length
    ? { ...coarse, hulls: recut }
    : fewEnough(recut, surface, coarse.tolerance);
}

/** Joins parts, with more tolerance each time until few enough are left. */
function fewEnough(parts: Triangles[], surface: Surface, tolerance: number): Decomposition {
  const hulls = merged(parts, surface, tolerance);
  if (hulls.length <= MAX_PARTS || tolerance > 1) return { hulls, tolerance };
  return fewEnough(hulls, surface, tolerance * Math.max(1.2, hulls.length / MAX_PARTS));
}

function decimated(mesh: Triangles, error: number): Triangles {
  const { vertices, corners } = mesh;
  if (corners.length <= 3 * DECIMATE.triangles) return mesh;
  const [fewer] = MeshoptSimplifier.simplify(corners, vertices, 3, 3 * DECIMATE.triangles, error, ["ErrorAbsolute"]);
  return welded({ vertices, corners: fewer });
}

function outwards(mesh: Triangles): Triangles {
  return isClosed(mesh) && volumeOf(mesh) < 0 ? insideOut(mesh) : mesh;
}

function thickHullOf(vertices: Float32Array, least: number): Triangles | undefined {
  const { normal, thickness } = flatnessOf(vertices);
  if (thickness > least / 10) return hullOf(vertices);
  const side = (sign: number): number[] =>
    [...vertices].map((value, at) => value + (sign * least * normal[at % 3]) / 2);
  return hullOf(Float32Array.from([...side(1), ...side(-1)]));
}

/** Gives each face a back, just behind it. V-HACD drops a part that is flat, as that of an open sheet would be. */
function withBacking(mesh: Triangles, depth: number): Triangles {
  const copies = [...facesOf(mesh)].flatMap(([a, b, c]) => {
    const normal = cross(subtract(b, a), subtract(c, a));
    return length(normal) > 0 ? [c, b, a].flatMap((corner) => addScaled(corner, normal, -depth / length(normal))) : [];
  });
  return joined([mesh, soupOf(Float32Array.from(copies))]);
}

/** The pieces of a welded mesh that share no vertex. Past `MAX_PARTS` of them, the last holds all the rest. */
function shellsOf({ vertices, corners }: Triangles): Triangles[] {
  const parents = Uint32Array.from({ length: vertices.length / 3 }, (_, vertex) => vertex);
  const rootOf = (vertex: number): number => {
    let at = vertex;
    while (parents[at] !== at) {
      parents[at] = parents[parents[at]];
      at = parents[at];
    }
    return at;
  };
  for (const [at, vertex] of corners.entries()) parents[rootOf(vertex)] = rootOf(corners[at - (at % 3)]);
  const shells = new Map<number, number[]>();
  for (const vertex of corners) {
    const root = rootOf(vertex);
    const key = shells.has(root) || shells.size < MAX_PARTS ? root : -1;
    shells.getOrInsert(key, []).push(vertex);
  }
  return [...shells.values()].map((own) => welded({ vertices, corners: Uint32Array.from(own) }));
}
