// Most tiles show a single flat face. Their shading can then be interpolated from their four corners.

import { add, mul, splat, splatW, splatX, splatY, splatZ } from "../../../platform/assembly/simd";
import { mixColors, weightOf } from "./colors";
import { patch } from "./patch";
import { Raster } from "./raster";
import { Kind, ownerOf, Shape } from "./shape";
import { findFaceNormal, findPoints } from "./surface";
import { QUADS_PER_TILE, Quad, quadAt, quadOffset, TILE_PX } from "./tile";

/** The top left, top right, bottom left and bottom right pixels of the tile of the last `findFlatFace`. */
export const corners = changetype<Quad>(memory.data(offsetof<Quad>(), 16));

/** If one flat face fills the tile, fills in `corners` and returns its shape. */
export function findFlatFace(camera: Raster, owners: usize, left: i32, top: i32): Shape | null {
  const start: usize = (top * camera.stride + left) << 2;
  const surface = load<u32>(camera.surfaces + start);
  if (!surface) return null;
  const shape = ownerOf(owners, surface);
  if (shape.kind > Kind.Box) return null;
  const expected = i32x4.splat(surface);
  let others = i32x4.splat(0);
  for (let index = 0; index < QUADS_PER_TILE; index++) {
    others = v128.or(others, v128.xor(expected, v128.load(camera.surfaces + start + quadOffset(index, camera.stride))));
  }
  if (v128.any_true(others)) return null;

  const upper = camera.nearness + start;
  const lower = upper + (((TILE_PX - 1) * camera.stride) << 2);
  const across: usize = (TILE_PX - 1) << 2;
  findPoints(
    camera,
    corners,
    add(splat(<f32>left), mul(f32x4(0, 1, 0, 1), splat(<f32>(TILE_PX - 1)))),
    add(splat(<f32>top), mul(f32x4(0, 0, 1, 1), splat(<f32>(TILE_PX - 1)))),
    f32x4(load<f32>(upper), load<f32>(upper + across), load<f32>(lower), load<f32>(lower + across)),
  );
  findFaceNormal(shape, surface - shape.firstSurface);
  corners.normalX = patch.normalX;
  corners.normalY = patch.normalY;
  corners.normalZ = patch.normalZ;
  corners.color = i32x4.splat(shape.color);
  corners.finish = i32x4.splat(shape.finish);
  corners.covered = i32x4.splat(-1);
  return shape;
}

/** Shades the tile by blending its shaded `corners`. */
export function blendCorners(): void {
  const shaded = corners.shaded;
  const step = splat(1 / <f32>(TILE_PX - 1));
  for (let column = 0; column < TILE_PX / 4; column++) {
    const across = weightOf(mul(add(splat(<f32>(column << 2)), f32x4(0, 1, 2, 3)), step));
    const upper = mixColors(splatX(shaded), splatY(shaded), across);
    const lower = mixColors(splatZ(shaded), splatW(shaded), across);
    for (let row = 0; row < TILE_PX; row++) {
      const quad = quadAt(row * (TILE_PX / 4) + column);
      quad.shaded = inline.always(mixColors(upper, lower, i16x8.splat(<i16>((row << 8) / (TILE_PX - 1)))));
      quad.covered = i32x4.splat(-1);
    }
  }
}
