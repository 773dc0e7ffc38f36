// Morphological antialiasing (Reshetov, 2009): a run of border between two surfaces is read as one step of a slanted
// line, and the pixels that this line cuts take on some of their neighbour's colour.

import { mixColors } from "./colors";
import { Raster } from "./raster";

/** The bits of a pixel's mark: it has a border on its right, or below it. */
const RIGHT: u8 = 1;
const BELOW: u8 = 2;
/** The smallest difference in a channel that makes a border worth smoothing. */
const MIN_CONTRAST: i8 = 10;

function borders(surfaces: usize, colors: usize, step: usize, mark: u8): v128 {
  const here = v128.load(colors);
  const there = v128.load(colors + step);
  const difference = v128.or(i8x16.sub_sat_u(here, there), i8x16.sub_sat_u(there, here));
  const alike = i32x4.eq(i8x16.sub_sat_u(difference, i8x16.splat(MIN_CONTRAST)), i32x4.splat(0));
  return v128.andnot(i32x4.splat(mark), v128.or(alike, i32x4.eq(v128.load(surfaces), v128.load(surfaces + step))));
}

function markRow(camera: Raster, colors: usize, marks: usize, y: i32): void {
  const start: usize = y * camera.stride;
  const below: usize = y + 1 < camera.height ? camera.stride << 2 : 0;
  const surfaces = camera.surfaces;
  for (let at = start; at < start + camera.width; at += 4) {
    const right = inline.always(borders(surfaces + (at << 2), colors + (at << 2), 4, RIGHT));
    const both = v128.or(right, inline.always(borders(surfaces + (at << 2), colors + (at << 2), below, BELOW)));
    const words = i16x8.narrow_i32x4_u(both, both);
    v128.store32_lane(marks + at, i8x16.narrow_i16x8_u(words, words), 0);
  }
  const last = marks + start + camera.width - 1;
  store<u8>(last, load<u8>(last) & BELOW);
  memory.fill(last + 1, 0, camera.stride - camera.width);
}

function mixPixel(output: usize, color: usize, weight: i32): void {
  const mixed = inline.always(mixColors(v128.load32_zero(output), v128.load32_zero(color), i16x8.splat(<i16>weight)));
  v128.store16_lane(output, mixed, 0);
  v128.store8_lane(output + 2, mixed, 2);
}

function copyWithoutAlpha(colors: usize, output: usize, count: i32): void {
  for (let at: usize = 0; at < <usize>count; at += 4) {
    const quad = v128.load(colors + (at << 2));
    v128.store(output + 3 * at, i8x16.shuffle(quad, quad, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0));
  }
}

/** Which side of a run the line leaves by, at the border after this pixel: 1 for its own, -1 for the other, or 0. */
function sideOfStep(mark: usize, across: usize, crossing: u8): i32 {
  return <i32>((load<u8>(mark) & crossing) !== 0) - <i32>((load<u8>(mark + across) & crossing) !== 0);
}

/** Smooths the run of borders of one kind that starts at a pixel. */
function smoothRun(camera: Raster, colors: usize, marks: usize, output: usize, x: i32, y: i32, kind: u8): void {
  const level = kind === BELOW;
  const forward: usize = level ? 1 : camera.stride;
  const across: usize = level ? camera.stride : 1;
  const outputForward: usize = 3 * (level ? 1 : camera.width);
  const outputAcross: usize = 3 * (level ? camera.width : 1);
  const room = level ? camera.width - x : camera.height - y;
  const start: usize = y * camera.stride + x;
  const outputStart = output + 3 * (y * camera.width + x);
  let length = 1;
  while (length < room && load<u8>(marks + start + length * forward) & kind) length++;

  const crossing = kind ^ (RIGHT | BELOW);
  const opening = (level ? x : y) > 0 ? sideOfStep(marks + start - forward, across, crossing) : 0;
  const closing = sideOfStep(marks + start + (length - 1) * forward, across, crossing);
  // The line is half a pixel off the border at each end, and meets it in the middle.
  const fall: f32 = 256 / <f32>length;
  for (let step = 0; 2 * step < length; step++) {
    const weight = <i32>(2 * step + 1 === length ? fall / 8 : <f32>128 - fall * (<f32>step + 0.5));
    for (let end = 0; end < 2; end++) {
      const side = end ? closing : opening;
      if (side === 0) continue;
      const index = end ? length - 1 - step : step;
      const color = colors + ((start + index * forward) << 2);
      const target = outputStart + index * outputForward;
      inline.always(
        mixPixel(side > 0 ? target : target + outputAcross, side > 0 ? color + (across << 2) : color, weight),
      );
    }
  }
}

function marked(marks: usize, bit: i32): i32 {
  return i8x16.bitmask(i8x16.shl(v128.load(marks), 7 - bit));
}

function smoothRunsFromRow(camera: Raster, colors: usize, marks: usize, output: usize, y: i32): void {
  const row = marks + y * camera.stride;
  let carried = 0;
  for (let x = 0; x < camera.width; x += 16) {
    const below = marked(row + x, 1);
    for (let starts = below & ~((below << 1) | carried); starts; starts &= starts - 1) {
      smoothRun(camera, colors, marks, output, x + ctz(starts), y, BELOW);
    }
    carried = below >> 15;
    const continued = y > 0 ? marked(row + x - camera.stride, 0) : 0;
    for (let starts = marked(row + x, 0) & ~continued; starts; starts &= starts - 1) {
      smoothRun(camera, colors, marks, output, x + ctz(starts), y, RIGHT);
    }
  }
}

/**
 * Writes the smoothed picture to `output`, as RGB rows without padding. `marks` is scratch memory, a byte per pixel.
 */
export function smoothEdges(camera: Raster, colors: usize, marks: usize, output: usize): void {
  for (let y = 0; y < camera.height; y++) {
    markRow(camera, colors, marks, y);
    copyWithoutAlpha(colors + ((y * camera.stride) << 2), output + 3 * y * camera.width, camera.width);
  }
  for (let y = 0; y < camera.height; y++) smoothRunsFromRow(camera, colors, marks, output, y);
}
