import { ArmatureError } from "../core/errors.ts";
import type { Limits } from "../core/limits.ts";
import { checkPictureSize, checkPixel } from "../sim/arguments.ts";
import type { LocateResult } from "../sim/results.ts";
import { rounded } from "../sim/world/rounding.ts";
import type { ObserveOptions, Shot } from "../sim/world/sight.ts";
import { photograph } from "./camera.ts";
import { TableView } from "./table-view.ts";
import type { Unit, UnitCamera } from "./units.ts";

function cameraOf({ name, camera }: Unit): UnitCamera {
  if (camera) return camera;
  throw new ArmatureError(
    "not_found",
    `${name} has no camera. Use camera: "twin" to see what its twin believes, or ask the owner to run \`armature unit camera\`.`,
  );
}

function refuseExtras({ depth, segmentation, labels }: ObserveOptions): void {
  if (depth || segmentation || labels)
    throw new ArmatureError(
      "invalid_argument",
      'A real camera gives colour alone. For depth, segmentation or labels, use camera: "twin".',
    );
}

/** A unit has one camera, which answers to any name but "twin", so that a program from a world runs unchanged. */
export async function observeUnit(unit: Unit, options: ObserveOptions): Promise<object> {
  refuseExtras(options);
  const { source } = cameraOf(unit);
  for (
    let size: { width: number; height: number } = options;
    ;
    size = { width: size.width >> 1, height: size.height >> 1 }
  ) {
    const { jpeg, width, height } = await photograph(source, size);
    if (jpeg.length <= (options.maxBytes ?? Infinity))
      return { camera: "real", unit: unit.name, width, height, at: Date.now(), objects: [], jpeg };
  }
}

export async function pixelsFrom(unit: Unit, options: ObserveOptions, limits: Limits): Promise<object> {
  refuseExtras(options);
  checkPictureSize(options, limits);
  const { rgb, width, height } = await photograph(cameraOf(unit).source, options);
  return { camera: "real", width, height, objects: [], rgb: new Uint8Array(await rgb()) };
}

export function locateOnTable(
  unit: Unit,
  { pixel, above = 0, ...shot }: Shot & { pixel: [number, number]; above?: number },
): LocateResult {
  checkPixel(pixel, shot);
  const position = rounded(new TableView(cameraOf(unit)).locate(pixel, shot, above), 5);
  return { position, objectId: null, surface: above ? `${above} m above the table` : "table", normal: [0, 0, 1] };
}
