import { choose, clamp, mul, splat } from "../../../platform/assembly/simd";
import { boxMayShow, boxRectangle, projectBox } from "./bounds";
import { mixColors, weightOf } from "./colors";
import { drawShape } from "./draw";
import { blendCorners, corners, findFlatFace } from "./flat";
import { applyLight, hasLamp, Lighting } from "./light";
import { clearRaster, Raster } from "./raster";
import { Cover, castShadows, coverOfFace } from "./shadow";
import { receiverAt } from "./shadow-culling";
import { Kind, Shape } from "./shape";
import { findSurfaces } from "./surface";
import { QUADS_PER_TILE, quadAt, quadOffset, TILE_PX } from "./tile";

/** The widest angle of view across which a tile's colours may be blended from its corners. */
const MAX_BLEND_RAD: f32 = 0.08;

let owners: usize = 0;
let lighting: usize = 0;
let lightCount = 0;
let stillMaps: usize = 0;
let stillMapCount = 0;
let movingMap: usize = 0;

/** Sets what the calls that follow shade with. There is no moving shadow until `useMovingShadow`. */
export function useScene(ownerTable: usize, lightingRecord: usize, lights: i32, maps: usize, mapCount: i32): void {
  owners = ownerTable;
  lighting = lightingRecord;
  lightCount = lights;
  stillMaps = maps;
  stillMapCount = mapCount;
  movingMap = 0;
}

export function useMovingShadow(map: usize): void {
  movingMap = map;
}

/** Parallel light changes little across a face that is seen under a small angle. */
function isEvenlyLit(camera: Raster): bool {
  const narrow = <f32>TILE_PX < MAX_BLEND_RAD * min(camera.scaleX, camera.scaleY);
  return narrow && !hasLamp(changetype<Lighting>(lighting), lightCount);
}

/** With `unlessUnchanged`, it leaves a tile alone and returns false if it finds that no moving shadow falls there. */
function shadeTile(camera: Raster, left: i32, top: i32, underMoving: bool, unlessUnchanged: bool): bool {
  const lights = changetype<Lighting>(lighting);
  const flat = findFlatFace(camera, owners, left, top);
  let moving = underMoving && movingMap ? Cover.Partial : Cover.None;
  if (flat && moving) moving = coverOfFace(camera, movingMap, 1, corners);
  if (unlessUnchanged && !moving) return false;
  let still = stillMapCount ? Cover.Partial : Cover.None;
  if (flat && still) still = coverOfFace(camera, stillMaps, stillMapCount, corners);
  const dark = still === Cover.Full || moving === Cover.Full;
  const lit: f32 = dark ? 0 : 1;
  if (flat && !flat.texture && (dark || !(still || moving)) && isEvenlyLit(camera)) {
    corners.lit = splat(lit);
    applyLight(camera, lights, lightCount, corners);
    blendCorners();
    return true;
  }
  findSurfaces(camera, owners, left, top, lit);
  if (still && !dark) castShadows(camera, stillMaps, stillMapCount);
  if (moving && !dark) castShadows(camera, movingMap, 1);
  for (let index = 0; index < QUADS_PER_TILE; index++)
    inline.always(applyLight(camera, lights, lightCount, quadAt(index)));
  return true;
}

function storeTile(colors: usize, stride: i32): void {
  for (let index = 0; index < QUADS_PER_TILE; index++)
    v128.store(colors + quadOffset(index, stride), quadAt(index).shaded);
}

/** Shades every tile, or only those that a moving shape or its shadow touches. */
export function shadeTiles(camera: Raster, colors: usize, receivers: usize, everyTile: bool): void {
  let tile = 0;
  for (let top = 0; top < camera.height; top += TILE_PX) {
    for (let left = 0; left < camera.width; left += TILE_PX) {
      const receiver = receiverAt(receivers, tile++);
      const showsOnlyStill = !(everyTile || receiver.showsMoving);
      if (showsOnlyStill && !receiver.underMoving) continue;
      if (!shadeTile(camera, left, top, receiver.underMoving, showsOnlyStill)) continue;
      storeTile(colors + ((top * camera.stride + left) << 2), camera.stride);
    }
  }
}

/** Empties the layer's pixels that lie behind the picture's. True if any are left. */
function keepWhatShows(camera: Raster, layer: Raster, start: usize): bool {
  let left = i32x4.splat(0);
  for (let index = 0; index < QUADS_PER_TILE; index++) {
    const at = start + quadOffset(index, camera.stride);
    const inFront = f32x4.gt(v128.load(layer.nearness + at), v128.load(camera.nearness + at));
    v128.store(layer.surfaces + at, v128.and(v128.load(layer.surfaces + at), inFront));
    left = v128.or(left, inFront);
  }
  return v128.any_true(left);
}

function blendTile(camera: Raster, layer: Raster, colors: usize, start: usize, alpha: u32): void {
  const weight = weightOf(splat(<f32>alpha / 255));
  for (let index = 0; index < QUADS_PER_TILE; index++) {
    const quad = quadAt(index);
    const at = start + quadOffset(index, camera.stride);
    const covered = quad.covered;
    v128.store(colors + at, mixColors(v128.load(colors + at), quad.shaded, v128.and(weight, covered)));
    if (alpha < 128) continue;
    v128.store(camera.nearness + at, choose(covered, v128.load(layer.nearness + at), v128.load(camera.nearness + at)));
    v128.store(camera.surfaces + at, choose(covered, v128.load(layer.surfaces + at), v128.load(camera.surfaces + at)));
  }
}

/** Blends a translucent shape over the shaded picture, by way of `layer`: the same camera with planes of its own. */
export function blendShape(camera: Raster, layer: Raster, colors: usize, shape: Shape, projected: usize): void {
  const size = f32x4(<f32>camera.width, <f32>camera.height, <f32>camera.width, <f32>camera.height);
  let pixels = mul(size, f32x4(0, 0, 1, 1));
  if (shape.kind !== Kind.EndlessPlane) {
    projectBox(camera, shape);
    if (!boxMayShow(camera)) return;
    pixels = f32x4.ceil(clamp(mul(boxRectangle(), f32x4(1, 1, -1, -1)), splat(0), size));
  }
  const firstLeft = <i32>f32x4.extract_lane(pixels, 0) & -TILE_PX;
  const firstTop = <i32>f32x4.extract_lane(pixels, 1) & -TILE_PX;
  const right = (<i32>f32x4.extract_lane(pixels, 2) + TILE_PX - 1) & -TILE_PX;
  const bottom = (<i32>f32x4.extract_lane(pixels, 3) + TILE_PX - 1) & -TILE_PX;
  if (right <= firstLeft) return;
  clearRaster(layer, firstLeft, firstTop, right, bottom);
  drawShape(layer, shape, projected);
  for (let top = firstTop; top < bottom; top += TILE_PX) {
    for (let left = firstLeft; left < right; left += TILE_PX) {
      const start: usize = (top * camera.stride + left) << 2;
      if (!keepWhatShows(camera, layer, start)) continue;
      shadeTile(layer, left, top, true, false);
      blendTile(camera, layer, colors, start, shape.color >> 24);
    }
  }
}
