import { ArmatureError, invalid, unknownName } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { checkPictureSize, checkPixel } from "../../sim/arguments.ts";
import type { LocateResult } from "../../sim/results.ts";
import type { CameraRequest, ObserveOptions } from "../../sim/world/camera.ts";
import { REAL_CAMERA } from "../units/description.ts";
import type { Unit } from "../units/registry.ts";
import type { UnitCamera } from "../units/unit.ts";
import { type Cameras, damagedFrom } from "./cameras.ts";
import { encodeFrame, rgbOf } from "./frame.ts";
import { locateWith } from "./table-homography.ts";

/** Refuses any other camera's name, since a picture from the wrong camera would mislead. */
export function cameraOf({ name, cameras = [], twin }: Unit, asked: string | undefined): UnitCamera {
  if (!cameras.length)
    throw new ArmatureError(
      "not_found",
      `${name} has no camera. Use camera: "twin" to see what its twin believes, or ask the owner to run \`armature unit camera\`.`,
    );
  const named = cameras.find((camera) => camera.name === asked);
  if (named || asked === undefined || asked === REAL_CAMERA) return named ?? cameras[0];
  throw unknownName("camera", asked, [...cameras.map((camera) => camera.name), ...(twin ? ["twin"] : [])]);
}

function fixedCameraOf(unit: Unit, asked: string | undefined): UnitCamera {
  const camera = cameraOf(unit, asked);
  if (camera.on === undefined) return camera;
  throw invalid(`The camera ${camera.name} rides on ${camera.on}, and so cannot locate. Use a fixed camera.`);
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
  (asked.pixel ? fixedCameraOf : cameraOf)(unit, asked.camera);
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

export async function observeUnit(cameras: Cameras, unit: Unit, options: ObserveOptions): Promise<object> {
  refuseExtras(options);
  const camera = cameraOf(unit, options.camera);
  const frame = await cameras.frame(camera);
  for (let { width, height } = options; ; width >>= 1, height >>= 1) {
    const { jpeg } = await encodeFrame(frame, { width, height }).catch(damagedFrom(camera));
    if (jpeg.length <= (options.maxBytes ?? Infinity))
      return {
        camera: REAL_CAMERA,
        name: camera.name,
        unit: unit.name,
        width,
        height,
        at: Date.now(),
        objects: [],
        jpeg,
      };
  }
}

export async function capturePixels(
  { cameras, limits }: { cameras: Cameras; limits: Limits },
  unit: Unit,
  options: ObserveOptions,
): Promise<object> {
  refuseExtras(options);
  checkPictureSize(options, limits);
  const camera = cameraOf(unit, options.camera);
  const rgb = await rgbOf(await cameras.frame(camera), options).catch(damagedFrom(camera));
  return { camera: REAL_CAMERA, width: options.width, height: options.height, objects: [], rgb };
}

export function locateOnTable(
  unit: Unit,
  { pixel, above, ...shot }: CameraRequest & { pixel: [number, number]; above?: number },
): LocateResult {
  checkPixel(pixel, shot);
  const position = rounded(locateWith(fixedCameraOf(unit, shot.camera), pixel, shot, heightOf(above)), 5);
  return { position, objectId: null, surface: above ? `${above} m above the table` : "table", normal: [0, 0, 1] };
}
