import { ArmatureError, invalid } from "../../platform/errors.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, cross, distance, dot, length, scale, subtract } from "../../robot/geometry/vector.ts";
import type { UnitCamera } from "../units/unit.ts";

/** The vertical field of view of a typical webcam, and the range of common ones. */
const WEBCAM_FOV_RAD = { typical: 0.75, min: 0.6, max: 1 };
/** The largest error that an unknown field of view may cause in a located point. */
const MAX_UNCERTAINTY_M = 0.003;

type Size = Pick<UnitCamera, "width" | "height">;

/** Least squares, by the normal equations. Each row ends with its right-hand side. */
function solveLeastSquares(rows: number[][]): number[] {
  const size = rows[0].length - 1;
  const matrix = Array.from({ length: size }, (_, i) =>
    rows[0].map((_, j) => rows.reduce((sum, row) => sum + row[i] * row[j], 0)),
  );
  for (let column = 0; column < size; column++) {
    const pivot = matrix[column];
    if (!(pivot[column] > 1e-12))
      throw new ArmatureError(
        "invalid_argument",
        "The camera's points lie on a line, or too close together. Spread four or more over the table.",
      );
    for (const [index, row] of matrix.entries())
      if (index !== column) matrix[index] = row.map((value, at) => value - (row[column] / pivot[column]) * pivot[at]);
  }
  return matrix.map((row, index) => row[size] / row[index]);
}

/** How a camera sees the table: a homography fitted to the points that the owner touched. */
export class TableHomography {
  /** The farthest that a touched point is from where the fit puts it, in metres. */
  readonly error: number;
  readonly #camera: UnitCamera;
  /** The homography's columns. It maps [x, y, 1] on the table to a ray in the camera's frame. */
  readonly #columns: Vec3[];
  /** z = a x + b y + c */
  readonly #plane: Vec3;
  /** Where the lens is, with its height above the table as Z. */
  readonly #lens: Vec3;

  constructor(camera: UnitCamera) {
    const { points } = camera;
    if (points.length < 4)
      throw new ArmatureError(
        "wrong_state",
        "The camera does not know where the table is. Ask the owner to run `armature unit camera`.",
      );
    this.#camera = camera;
    this.#plane = solveLeastSquares(points.map(({ position: [x, y, z] }) => [x, y, 1, z])) as Vec3;
    const [a, b, c, d, e, f, g, h] = solveLeastSquares(
      points.flatMap(({ pixel, position: [x, y] }) => {
        const [u, v] = this.#rayOf(pixel, camera);
        return [
          [x, y, 1, 0, 0, 0, -u * x, -u * y, u],
          [0, 0, 0, x, y, 1, -v * x, -v * y, v],
        ];
      }),
    );
    const [alongX, alongY, origin]: Vec3[] = [
      [a, d, g],
      [b, e, h],
      [c, f, 1],
    ];
    this.#columns = [alongX, alongY, origin];
    // Up to a common scale, the first two columns are the world's X and Y axes in the camera's frame.
    const size = (length(alongX) + length(alongY)) / 2;
    const up = scale(cross(alongX, alongY), 1 / size ** 2);
    this.#lens = [-dot(alongX, origin) / size ** 2, -dot(alongY, origin) / size ** 2, Math.abs(dot(up, origin)) / size];
    this.error = Math.max(...points.map(({ pixel, position }) => distance(this.#pointAt(pixel, camera, 0), position)));
  }

  /** The point that a pixel shows, if that is `above` metres over the table. */
  locate(pixel: [number, number], size: Size, above: number): Vec3 {
    const camera = this.#camera;
    // Above the horizon, a pixel's ray meets the table behind the lens, and its w has the opposite sign to the marks'.
    const looksDown = this.#traced(pixel, size)[2] * this.#traced(camera.points[0].pixel, camera)[2] > 0;
    if (looksDown === above < this.#lens[2]) return this.#pointAt(pixel, size, above);
    throw invalid(
      `That pixel shows nothing that is ${above} m above the table. Check the pixel, and give above in metres.`,
    );
  }

  /** Where a pixel's ray meets the table, as [x w, y w, w]. */
  #traced(pixel: [number, number], size: Size): number[] {
    const ray = this.#rayOf(pixel, size);
    const [first, second, third] = this.#columns;
    return [cross(second, third), cross(third, first), cross(first, second)].map((row) => dot(row, ray));
  }

  #pointAt(pixel: [number, number], size: Size, above: number): Vec3 {
    const [x, y, w] = this.#traced(pixel, size);
    const onTable: Vec3 = [x / w, y / w, 0];
    const [px, py] = add(onTable, scale(subtract(this.#lens, onTable), above / this.#lens[2]));
    return [px, py, dot(this.#plane, [px, py, 1]) + above];
  }

  #rayOf([u, v]: [number, number], { width, height }: Size): Vec3 {
    const { fov = WEBCAM_FOV_RAD.typical, width: ownWidth, height: ownHeight } = this.#camera;
    const span = 2 * Math.tan(fov / 2);
    return [(((u + 0.5) / width - 0.5) * span * ownWidth) / ownHeight, ((v + 0.5) / height - 0.5) * span, 1];
  }
}

/** A point above the table depends on the field of view. If that is unknown and would matter, the point is refused. */
export function locateWith(camera: UnitCamera, pixel: [number, number], size: Size, above: number): Vec3 {
  const point = new TableHomography(camera).locate(pixel, size, above);
  if (camera.fov !== undefined) return point;
  const uncertainty = Math.max(
    ...[WEBCAM_FOV_RAD.min, WEBCAM_FOV_RAD.max].map((fov) =>
      distance(point, new TableHomography({ ...camera, fov }).locate(pixel, size, above)),
    ),
  );
  if (uncertainty <= MAX_UNCERTAINTY_M) return point;
  throw new ArmatureError(
    "wrong_state",
    `The camera's field of view is not known, so that point could be ${Math.round(1000 * uncertainty)} mm off. Locate a point on the table beside it, or ask the owner to run \`armature unit camera\` with --fov.`,
  );
}
