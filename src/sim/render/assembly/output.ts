// These write rows without padding, and up to three pixels past the last.

import { div, splat } from "../../../platform/assembly/simd";
import { CAMERA_EMPTY, Raster } from "./raster";
import { ownerOf } from "./shape";

function geomOf(owners: usize, surface: u32): i32 {
  return surface ? ownerOf(owners, surface).geom : -1;
}

function writeGeomRow(owners: usize, surfaces: usize, output: usize, bytes: usize): void {
  let known = i32x4.splat(0);
  let geoms = i32x4.splat(-1);
  for (let at: usize = 0; at < bytes; at += 16) {
    const quad = v128.load(surfaces + at);
    if (v128.any_true(v128.xor(quad, known))) {
      known = quad;
      geoms = i32x4(
        geomOf(owners, i32x4.extract_lane(quad, 0)),
        geomOf(owners, i32x4.extract_lane(quad, 1)),
        geomOf(owners, i32x4.extract_lane(quad, 2)),
        geomOf(owners, i32x4.extract_lane(quad, 3)),
      );
    }
    v128.store(output + at, geoms);
  }
}

export function writeGeoms(camera: Raster, owners: usize, output: usize): void {
  const bytes = camera.width << 2;
  for (let y = 0; y < camera.height; y++) {
    writeGeomRow(owners, camera.surfaces + ((y * camera.stride) << 2), output + y * bytes, bytes);
  }
}

export function writeDepths(camera: Raster, output: usize): void {
  for (let y = 0; y < camera.height; y++) {
    for (let x = 0; x < camera.width; x += 4) {
      const nearness = v128.load(camera.nearness + ((y * camera.stride + x) << 2));
      const depth = v128.and(div(splat(1), nearness), f32x4.gt(nearness, splat(CAMERA_EMPTY)));
      v128.store(output + ((y * camera.width + x) << 2), depth);
    }
  }
}
