import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import { add, addScaled, cross, dot, scale } from "../../../../robot/geometry/vector.ts";
import { boundsOf, facesOf, isClosed, joined, type Triangles, volumeOf } from "../triangles.ts";
import { type Plane, planesOf } from "./hulls.ts";

/** Of a solid of even density. */
export interface MassShape {
  volume: number;
  centre: Vec3;
  /** About the centre, for a mass of 1: xx, yy, zz, xy, xz, yz. */
  inertia: number[];
}

const PRODUCTS = [
  [0, 0],
  [1, 1],
  [2, 2],
  [0, 1],
  [0, 2],
  [1, 2],
];
/** Lines along Z, in each of X and Y, by which the space that several hulls fill is measured. */
const COLUMNS = 96;

/** Integrals of 1, of position, and of the products of its coordinates. */
class Moments {
  #volume = 0;
  #first: Vec3 = [0, 0, 0];
  readonly #second = PRODUCTS.map(() => 0);

  add(volume: number, centre: Vec3, meanProduct: (i: number, j: number) => number): void {
    this.#volume += volume;
    this.#first = addScaled(this.#first, centre, volume);
    for (const [at, [i, j]] of PRODUCTS.entries()) this.#second[at] += volume * meanProduct(i, j);
  }

  shape(): MassShape {
    const centre = scale(this.#first, 1 / this.#volume);
    const [xx, yy, zz, xy, xz, yz] = PRODUCTS.map(
      ([i, j], at) => this.#second[at] / this.#volume - centre[i] * centre[j],
    );
    return { volume: Math.abs(this.#volume), centre, inertia: [yy + zz, xx + zz, xx + yy, -xy, -xz, -yz] };
  }
}

/** From the mesh itself, if it is one closed shell. Otherwise from the space that its hulls fill, counted once. */
export function massShapeOf(shells: Triangles[], hulls: Triangles[]): MassShape {
  if (shells.length === 1 && isClosed(shells[0])) {
    const shape = enclosedBy(shells[0]);
    // A sheet with a face on each side is closed too.
    if (shape.volume > 0.02 * hulls.reduce((sum, hull) => sum + volumeOf(hull), 0)) return shape;
  }
  return hulls.length === 1 ? enclosedBy(hulls[0]) : filledBy(hulls);
}

/** Sums the signed tetrahedra between the origin and each face. */
function enclosedBy(mesh: Triangles): MassShape {
  const moments = new Moments();
  for (const [a, b, c] of facesOf(mesh)) {
    const sum = add(add(a, b), c);
    const meanProduct = (i: number, j: number): number =>
      (a[i] * a[j] + b[i] * b[j] + c[i] * c[j] + sum[i] * sum[j]) / 20;
    moments.add(dot(a, cross(b, c)) / 6, scale(sum, 1 / 4), meanProduct);
  }
  return moments.shape();
}

function filledBy(hulls: Triangles[]): MassShape {
  const { centre, size } = boundsOf(joined(hulls).vertices);
  const solids = hulls.map(planesOf);
  const moments = new Moments();
  for (let column = 0; column < COLUMNS ** 2; column++) {
    const [x, y] = [column % COLUMNS, Math.floor(column / COLUMNS)].map(
      (at, axis) => centre[axis] + size[axis] * ((at + 0.5) / COLUMNS - 0.5),
    );
    const spans = solids.map((planes) => spanAt(planes, x, y)).filter(([low, high]) => low < high);
    let reached = -Infinity;
    for (const [low, high] of spans.sort((a, b) => a[0] - b[0])) {
      const height = high - Math.max(low, reached);
      if (height <= 0) continue;
      reached = high;
      const cell = [size[0] / COLUMNS, size[1] / COLUMNS, height];
      const at: Vec3 = [x, y, high - height / 2];
      moments.add(cell[0] * cell[1] * height, at, (i, j) => at[i] * at[j] + (i === j ? cell[i] ** 2 / 12 : 0));
    }
  }
  return moments.shape();
}

/** Where a vertical line enters and leaves a hull. It misses if the first is not the lower. */
function spanAt(planes: Plane[], x: number, y: number): [low: number, high: number] {
  let [low, high] = [-Infinity, Infinity];
  for (const [normal, offset] of planes) {
    const room = offset - normal[0] * x - normal[1] * y;
    if (normal[2] > 0) high = Math.min(high, room / normal[2]);
    else if (normal[2] < 0) low = Math.max(low, room / normal[2]);
    else if (room < 0) return [0, 0];
    if (low >= high) break;
  }
  return [low, high];
}
