import { TableHomography } from "../../../hardware/cameras/table-homography.ts";
import type { UnitCamera, UnitRecord } from "../../../hardware/units/unit.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { angleBetween, cross, subtract, UP } from "../../../robot/geometry/vector.ts";
import { degrees } from "./limp-arm.ts";

/** Any four marks fit exactly, so it takes more to reveal a mistake. */
export const MIN_MARKS = 6;
const MAX_ERROR_M = 0.01;
/** Of the largest triangle of marks: half of a 7 cm square. */
const MIN_AREA_M2 = 0.0025;
const MAX_TILT_RAD = (10 * Math.PI) / 180;

type Point = UnitCamera["points"][number];

export function millimetres(metres: number): string {
  return `${(1000 * metres).toFixed(1)} mm`;
}

/** Positive if the corners go anticlockwise, with the second coordinate up. */
function area([a, b, c]: number[][]): number {
  return ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2;
}

/** The fit's error, in metres. It throws for a fit that would send the arm to the wrong place. */
export function checkFit(camera: UnitCamera): number {
  const refuse = (problem: string): ArmatureError =>
    new ArmatureError("invalid_argument", `${problem} Nothing was changed.`);
  const { points } = camera;
  const onTable = (corners: Point[]): number => area(corners.map(({ position }) => position));
  const widest = points
    .flatMap((a) => points.flatMap((b) => points.map((c) => [a, b, c])))
    .reduce((best, corners) => (onTable(corners) > onTable(best) ? corners : best));
  if (onTable(widest) < MIN_AREA_M2)
    throw refuse("The marks lie on a line, or too close together. Spread them over all that the arm reaches.");
  const { error } = new TableHomography(camera);
  if (!(error <= MAX_ERROR_M))
    throw refuse(
      `The fit is off by ${millimetres(error)}, and the limit is ${millimetres(MAX_ERROR_M)}. Check each mark's pixel, touch it with the fingertip, and see that the arm passes \`armature unit verify\`.`,
    );
  // Rows count downwards, so a camera over the table sees the corners go the other way.
  if (area(widest.map(({ pixel }) => pixel)) > 0)
    throw refuse(
      "The marks fit only a mirrored picture. Give each pixel's column first and its row from the top, and turn off the camera's mirroring.",
    );
  const [a, b, c] = widest.map(({ position }) => position);
  const tilt = angleBetween(cross(subtract(b, a), subtract(c, a)), UP);
  if (tilt > MAX_TILT_RAD)
    throw refuse(
      `The marks lie on a slope of ${degrees(tilt)}. If the table is level, a joint's zero is wrong: run \`armature unit verify\`.`,
    );
  return error;
}

export function hasMarks({ cameras = [] }: UnitRecord): boolean {
  return cameras.some(({ points }) => points.length);
}

export function withoutMarks({ cameras }: UnitRecord): UnitCamera[] | undefined {
  return cameras?.map((camera) => ({ ...camera, points: [] }));
}
