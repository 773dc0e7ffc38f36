import { memoize } from "../../platform/memoize.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { addScaled, subtract, vec3At } from "../../robot/geometry/vector.ts";
import type { Geometry, Mapping, Mesh, Poses, Shape, Texture } from "./description.ts";
import { type Arena, heap } from "./heap.ts";
import { type Address, SHAPE_BYTES, SURFACE_BLOCK_BITS } from "./kernel.ts";
import { storeTexture } from "./mipmaps.ts";

// These follow `Kind` and `Mapping` in assembly/shape.ts.
const KINDS = ["endless plane", "plane", "box", "mesh", "ellipsoid", "capsule", "cylinder"] as const;
const MAPPINGS: Mapping[] = ["planar", "wrapped", "cube", "corners"];

/** The half-size of a plane along an axis on which it has no end. */
const INFINITE_PLANE_M = 1000;

/** Shapes that lie next to each other in the table. */
export interface ShapeRun {
  address: Address;
  count: number;
}

interface StoredMesh {
  arrays: [vertices: Address, corners: Address, normals: Address, uvs: Address];
  center: Vec3;
  half: Vec3;
}

const toByte = (share: number): number => Math.round(255 * Math.min(Math.max(share, 0), 1));

function packed(...shares: number[]): number {
  return shares.reduce((word, share, index) => word | (toByte(share) << (8 * index)), 0);
}

/** In this order, the still shapes are contiguous, and so are the moving ones and the opaque ones. */
const Group = { stillTranslucent: 0, stillOpaque: 1, movingOpaque: 2, movingTranslucent: 3 } as const;

function groupOf({ moves, material }: Shape): number {
  if (toByte(material.alpha) === 255) return moves ? Group.movingOpaque : Group.stillOpaque;
  return moves ? Group.movingTranslucent : Group.stillTranslucent;
}

function kindOf(geometry: Geometry): number {
  const endless = geometry.kind === "plane" && geometry.half[0] === 0 && geometry.half[1] === 0;
  return KINDS.indexOf(endless ? "endless plane" : geometry.kind);
}

function storeMesh({ vertices, corners, normals, uvs }: Mesh, arena: Arena): StoredMesh {
  const low = vec3At(vertices, 0);
  const high = vec3At(vertices, 0);
  for (let at = 0; at < vertices.length; at++) {
    low[at % 3] = Math.min(low[at % 3], vertices[at]);
    high[at % 3] = Math.max(high[at % 3], vertices[at]);
  }
  const size = subtract(high, low);
  return {
    arrays: [arena.store(vertices), arena.store(corners), arena.store(normals), uvs ? arena.store(uvs) : 0],
    center: addScaled(low, size, 0.5),
    half: addScaled([0, 0, 0], size, 0.5),
  };
}

/** A scene's shapes, meshes and textures in the kernel's memory. */
export class ShapeTable {
  readonly still: ShapeRun;
  readonly moving: ShapeRun;
  readonly stillOpaque: ShapeRun;
  readonly movingOpaque: ShapeRun;
  readonly translucent: { address: Address; geom: number }[] = [];
  /** The shape of each block of surface numbers. */
  readonly owners: Address;
  readonly firstMovingSurface: number;
  /** Room for the projected vertices of any one mesh. */
  readonly projected: Address;
  readonly #geomCount: number;
  readonly #positions: Address;
  readonly #rotations: Address;

  constructor(unsorted: Shape[], arena: Arena) {
    const shapes = unsorted.toSorted((a, b) => groupOf(a) - groupOf(b));
    const table = arena.allocate(shapes.length * SHAPE_BYTES);
    const before = (group: number): number => shapes.filter((shape) => groupOf(shape) < group).length;
    const run = (first: number, last: number): ShapeRun => ({
      address: table + before(first) * SHAPE_BYTES,
      count: before(last + 1) - before(first),
    });
    this.still = run(Group.stillTranslucent, Group.stillOpaque);
    this.moving = run(Group.movingOpaque, Group.movingTranslucent);
    this.stillOpaque = run(Group.stillOpaque, Group.stillOpaque);
    this.movingOpaque = run(Group.movingOpaque, Group.movingOpaque);

    const storedMesh = memoize((mesh: Mesh) => storeMesh(mesh, arena));
    const storedTexture = memoize((texture: Texture) => storeTexture(texture, arena));
    // The first block holds surface 0, which stands for none.
    const owners = [0];
    let stillBlocks = 1;
    let maxVertices = 0;
    for (const [index, shape] of shapes.entries()) {
      const address = table + index * SHAPE_BYTES;
      define(address, shape, owners.length << SURFACE_BLOCK_BITS, storedMesh, storedTexture);
      const mesh = shape.geometry.kind === "mesh" ? shape.geometry.mesh : undefined;
      const blocks = mesh ? Math.ceil(mesh.corners.length / 3 / 2 ** SURFACE_BLOCK_BITS) : 1;
      for (let block = 0; block < blocks; block++) owners.push(address);
      if (!shape.moves) stillBlocks = owners.length;
      if (toByte(shape.material.alpha) < 255) this.translucent.push({ address, geom: shape.geom });
      maxVertices = Math.max(maxVertices, (mesh?.vertices.length ?? 0) / 3);
    }
    this.owners = arena.store(Uint32Array.from(owners));
    this.firstMovingSurface = stillBlocks << SURFACE_BLOCK_BITS;
    this.projected = arena.allocate(16 * maxVertices);
    this.#geomCount = shapes.reduce((count, { geom }) => Math.max(count, geom + 1), 0);
    this.#positions = arena.allocate(8 * 3 * this.#geomCount);
    this.#rotations = arena.allocate(8 * 9 * this.#geomCount);
  }

  /** Sets the shapes' poses. Returns true if a still shape has moved. */
  place({ positions, rotations }: Poses): boolean {
    if (positions.length < 3 * this.#geomCount || rotations.length < 9 * this.#geomCount) {
      throw new Error(`The poses must cover ${this.#geomCount} geoms. A view of memory that has grown is empty.`);
    }
    heap.write(this.#positions, positions.subarray(0, 3 * this.#geomCount));
    heap.write(this.#rotations, rotations.subarray(0, 9 * this.#geomCount));
    heap.kernel.placeShapes(this.moving.address, this.moving.count, this.#positions, this.#rotations);
    return Boolean(heap.kernel.placeShapes(this.still.address, this.still.count, this.#positions, this.#rotations));
  }

  draw(raster: Address, { address, count }: ShapeRun): void {
    heap.kernel.drawShapes(raster, address, count, this.projected);
  }
}

function define(
  address: Address,
  { geom, geometry, material, castsShadow }: Shape,
  firstSurface: number,
  storedMesh: (mesh: Mesh) => StoredMesh,
  storedTexture: (texture: Texture) => Address,
): void {
  const { kernel } = heap;
  // A floor casts no shadow: it would stretch the shadow maps over its whole area, and shade nothing.
  const casts = castsShadow && material.alpha >= 0.5 && geometry.kind !== "plane";
  kernel.defineShape(address, kindOf(geometry), geom, firstSurface, casts);
  if (geometry.kind === "mesh") {
    const { arrays, center, half } = storedMesh(geometry.mesh);
    kernel.defineBounds(address, ...center, ...half);
    kernel.defineMesh(address, geometry.mesh.vertices.length / 3, geometry.mesh.corners.length / 3, ...arrays);
  } else if (geometry.kind === "plane") {
    kernel.defineBounds(
      address,
      0,
      0,
      0,
      geometry.half[0] || INFINITE_PLANE_M,
      geometry.half[1] || INFINITE_PLANE_M,
      0,
    );
  } else {
    kernel.defineBounds(address, 0, 0, 0, ...geometry.half);
  }
  const { color, alpha, specular, shininess, emission, texture } = material;
  kernel.defineMaterial(address, packed(...color, alpha), packed(specular, shininess, emission));
  if (texture) {
    kernel.defineMapping(address, storedTexture(texture.image), MAPPINGS.indexOf(texture.mapping), ...texture.scale);
  }
}
