import { TableView } from "../../control/table-view.ts";
import type { UnitCamera } from "../../control/units.ts";
import { ArmatureError } from "../../core/errors.ts";
import { angleBetween, cross, subtract, UP } from "../../robot/geometry/vector.ts";
import { degrees } from "./limp-arm.ts";

/** Four fit any view exactly, so it takes more to show a mistake. */
export const LEAST_MARKS = 6;
/** In metres. */
const LARGEST_ERROR = 0.01;
/** In square metres, of the largest triangle of marks: half a square of 7 cm. */
const LEAST_AREA = 0.0025;
/** In radians. */
const STEEPEST_TABLE = (10 * Math.PI) / 180;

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
  if (onTable(widest) < LEAST_AREA)
    throw refuse("The marks lie on a line, or too close together. Spread them over all that the arm reaches.");
  const { error } = new TableView(camera);
  if (!(error <= LARGEST_ERROR))
    throw refuse(
      `The fit is off by ${millimetres(error)}, and may be by ${millimetres(LARGEST_ERROR)} at most. Check each mark's pixel, touch it with the fingertip, and see that the arm passes \`armature unit verify\`.`,
    );
  // Rows count downwards, so a camera over the table sees the corners go the other way.
  if (area(widest.map(({ pixel }) => pixel)) > 0)
    throw refuse(
      "The marks fit only a mirrored picture. Give each pixel's column first and its row from the top, and turn off the camera's mirroring.",
    );
  const [a, b, c] = widest.map(({ position }) => position);
  const tilt = angleBetween(cross(subtract(b, a), subtract(c, a)), UP);
  if (tilt > STEEPEST_TABLE)
    throw refuse(
      `The marks lie on a slope of ${degrees(tilt)}. If the table is level, a joint's zero is wrong: run \`armature unit verify\`.`,
    );
  return error;
}
