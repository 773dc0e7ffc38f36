import { ArmatureError, unknownName } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { checkPictureSize, checkPixel } from "../../sim/arguments.ts";
import type { LocateResult } from "../../sim/results.ts";
import type { CameraRequest, ObserveOptions } from "../../sim/world/camera.ts";
import { REAL_CAMERA } from "../units/description.ts";
import type { Unit } from "../units/registry.ts";
import type { UnitCamera } from "../units/unit.ts";
import { capturePicture } from "./capture.ts";
import { locateWith } from "./table-homography.ts";

/** Refuses any other camera's name, since a picture from the wrong camera would mislead. */
function cameraOf({ name, camera, twin }: Unit, asked: string | undefined): UnitCamera {
  if (!camera)
    throw new ArmatureError(
      "not_found",
      `${name} has no camera. Use camera: "twin" to see what its twin believes, or ask the owner to run \`armature unit camera\`.`,
    );
  if (asked === undefined || asked === REAL_CAMERA || asked === camera.name) return camera;
  throw unknownName("camera", asked, [camera.name ?? REAL_CAMERA, ...(twin ? ["twin"] : [])]);
}

function heightOf(above: number | undefined): number {
  if (above !== undefined) return above;
  throw new ArmatureError(
    "invalid_argument",
    "A real camera cannot tell how far away a point is. Give above: its height over the table in metres, or 0 for the table itself.",
  );
}

/** Throws for a request that the unit's camera could not answer, so that a program already fails in rehearsal. */
export function checkCameraRequest(unit: Unit, asked: ObserveOptions & { pixel?: unknown; above?: number }): void {
  cameraOf(unit, asked.camera);
  refuseExtras(asked);
  if (asked.pixel) heightOf(asked.above);
}

function refuseExtras({ depth, segmentation, labels }: ObserveOptions): void {
  if (depth || segmentation || labels)
    throw new ArmatureError(
      "invalid_argument",
      'A real camera gives colour alone. For depth, segmentation or labels, use camera: "twin".',
    );
}

export async function observeUnit(unit: Unit, options: ObserveOptions): Promise<object> {
  refuseExtras(options);
  const { source } = cameraOf(unit, options.camera);
  for (
    let size: { width: number; height: number } = options;
    ;
    size = { width: size.width >> 1, height: size.height >> 1 }
  ) {
    const { jpeg, width, height } = await capturePicture(source, size);
    if (jpeg.length <= (options.maxBytes ?? Infinity))
      return { camera: REAL_CAMERA, unit: unit.name, width, height, at: Date.now(), objects: [], jpeg };
  }
}

export async function capturePixels(unit: Unit, options: ObserveOptions, limits: Limits): Promise<object> {
  refuseExtras(options);
  checkPictureSize(options, limits);
  const { rgb, width, height } = await capturePicture(cameraOf(unit, options.camera).source, options);
  return { camera: REAL_CAMERA, width, height, objects: [], rgb: new Uint8Array(await rgb()) };
}

export function locateOnTable(
  unit: Unit,
  { pixel, above, ...shot }: CameraRequest & { pixel: [number, number]; above?: number },
): LocateResult {
  checkPixel(pixel, shot);
  const position = rounded(locateWith(cameraOf(unit, shot.camera), pixel, shot, heightOf(above)), 5);
  return { position, objectId: null, surface: above ? `${above} m above the table` : "table", normal: [0, 0, 1] };
}
