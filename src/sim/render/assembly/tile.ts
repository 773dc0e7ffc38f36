/** Pixels along a tile's side. A tile is shaded in stages, each of which runs over all of its quads. */
export const TILE_PX: i32 = 16;

/** What the stages know of four pixels in a row. Vectors are along the world's axes. */
@unmanaged
export class Quad {
  /** The point seen, from the camera. */
  x: v128;
  y: v128;
  z: v128;
  normalX: v128;
  normalY: v128;
  normalZ: v128;
  /** Packed as in `Shape`. */
  color: v128;
  finish: v128;
  /** The share of the first light that arrives. */
  lit: v128;
  /** Set where a pixel shows a shape and not the sky. */
  covered: v128;
  /** The finished RGBA. */
  shaded: v128;
}

export const QUADS_PER_TILE: i32 = (TILE_PX * TILE_PX) / 4;

const quads = memory.data(QUADS_PER_TILE * offsetof<Quad>(), 16);

export function quadAt(index: i32): Quad {
  return changetype<Quad>(quads + index * offsetof<Quad>());
}

/** The offset in bytes from a tile's first pixel to one of its quads, in a plane of four bytes per pixel. */
export function quadOffset(index: i32, stride: i32): usize {
  return (((index >> 2) * stride) << 2) + ((index & 3) << 4);
}
