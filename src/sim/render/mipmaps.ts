import type { Texture } from "./description.ts";
import { type Arena, heap } from "./heap.ts";
import { type Address, LEVEL_BYTES } from "./kernel.ts";

/** Larger levels are left out, which keeps a texture under 8 MiB. */
const MAX_TEXELS = 1.5 * 2 ** 20;

interface Level {
  /** RGBA, face after face. */
  texels: Uint32Array;
  width: number;
  height: number;
}

/** Each new texel is the mean of the four old ones nearest its centre. */
function halved({ texels, width, height }: Level, faces: number): Level {
  const half = { width: Math.ceil(width / 2), height: Math.ceil(height / 2) };
  const result = new Uint32Array(half.width * half.height * faces);
  const firstOfPair = (index: number, size: number, halfSize: number): number =>
    Math.max(0, Math.round(((index + 0.5) * size) / halfSize) - 1);
  const columns = Int32Array.from({ length: half.width }, (_, x) => firstOfPair(x, width, half.width));
  const right = width > 1 ? 1 : 0;
  const below = height > 1 ? width : 0;
  for (let row = 0; row < half.height * faces; row++) {
    const face = Math.floor(row / half.height);
    const start = (face * height + firstOfPair(row % half.height, height, half.height)) * width;
    for (let x = 0; x < half.width; x++) {
      const at = start + columns[x];
      result[row * half.width + x] = meanColor(
        texels[at],
        texels[at + right],
        texels[at + below],
        texels[at + below + right],
      );
    }
  }
  return { texels: result, ...half };
}

function meanColor(a: number, b: number, c: number, d: number): number {
  const redAndBlue = (a & 0xff00ff) + (b & 0xff00ff) + (c & 0xff00ff) + (d & 0xff00ff) + 0x20002;
  const green = (a & 0xff00) + (b & 0xff00) + (c & 0xff00) + (d & 0xff00) + 0x200;
  return ((redAndBlue >> 2) & 0xff00ff) | ((green >> 2) & 0xff00) | 0xff000000;
}

/** A flat texture's border wraps around. A cube's repeats the face's edge. */
function storeWithBorder({ texels, width, height }: Level, { faces, cube }: Texture, arena: Arena): Address {
  const count = (width + 2) * (height + 2) * faces;
  const address = arena.allocate(4 * count);
  const bordered = new Uint32Array(heap.buffer, address, count);
  const inside = (index: number, size: number): number =>
    cube ? Math.min(Math.max(index, 0), size - 1) : (index + size) % size;
  for (let face = 0, at = 0; face < faces; face++) {
    for (let y = -1; y <= height; y++, at += width + 2) {
      const start = (face * height + inside(y, height)) * width;
      bordered[at] = texels[start + inside(-1, width)];
      bordered.set(texels.subarray(start, start + width), at + 1);
      bordered[at + width + 1] = texels[start + inside(width, width)];
    }
  }
  return address;
}

/** Stores a texture at every size down to one texel. */
export function storeTexture(texture: Texture, arena: Arena): Address {
  const { texels, width, height, faces } = texture;
  let level: Level = { texels: new Uint32Array(texels.buffer, texels.byteOffset, texels.length / 4), width, height };
  while (level.texels.length > MAX_TEXELS) level = halved(level, faces);
  const levels = [level];
  while (level.width * level.height > 1) {
    level = halved(level, faces);
    levels.push(level);
  }
  const table = arena.allocate(levels.length * LEVEL_BYTES);
  levels.forEach((each, index) => {
    const stored = storeWithBorder(each, texture, arena);
    const after = levels.length - 1 - index;
    heap.kernel.defineLevel(table + index * LEVEL_BYTES, stored, each.width, each.height, faces, after);
  });
  return table;
}
