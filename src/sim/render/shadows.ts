import type { Vec3 } from "../../robot/geometry/vector.ts";
import { addScaled, cross, dot, normalized, subtract } from "../../robot/geometry/vector.ts";
import { cache } from "./cache.ts";
import type { Light, View } from "./description.ts";
import { type Framebuffer, MAX_SHADOW_MAP_TEXELS } from "./framebuffer.ts";
import { type Arena, heap, roundUp } from "./heap.ts";
import { type Address, RASTER_BYTES, RECEIVER_BYTES, REPORTED_RECTANGLE } from "./kernel.ts";
import type { ShapeRun, ShapeTable } from "./shapes.ts";

/** Texels around a map's contents: as far as a look-up reaches. */
const BORDER_TEXELS = 5;
/** The most texels of contents along a map's side, with room left for rounding. */
const MAP_SIDE_TEXELS = MAX_SHADOW_MAP_TEXELS - 2 * BORDER_TEXELS - 2;
/** Finer texels would make shadows' edges unnaturally sharp. */
const MIN_TEXEL_M = 0.001;
/** The finest map of still shapes spans a quarter of the scene, within these bounds. */
const FINE_SPAN_M = { min: 1.5, max: 2.5 };
/** A lamp's shadows reach this far from its axis. */
const MAX_CONE_RAD = (70 * Math.PI) / 180;

/** In the plane across the light's axis at the focus, in metres. */
interface Rectangle {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

/** A map's texels: their size in metres, the number of the first along each axis, and how many there are. */
interface Grid {
  texel: number;
  column: number;
  row: number;
  width: number;
  height: number;
}

const spanOf = ({ left, top, right, bottom }: Rectangle): number => Math.max(right - left, bottom - top);
const bytesOf = ({ width, height }: Grid): number => 4 * width * height;

/** The part of a rectangle that lies within `reach` of a point, if any. */
function cropped(rectangle: Rectangle, [x, y]: [number, number], reach: number): Rectangle | undefined {
  const left = Math.max(rectangle.left, x - reach);
  const top = Math.max(rectangle.top, y - reach);
  const right = Math.min(rectangle.right, x + reach);
  const bottom = Math.min(rectangle.bottom, y + reach);
  return left <= right && top <= bottom ? { left, top, right, bottom } : undefined;
}

/** Texels lie on a fixed lattice, so that a shadow's edge does not crawl as the rectangle changes. */
function gridOver({ left, top, right, bottom }: Rectangle, texel: number): Grid {
  return {
    texel,
    column: Math.floor(left / texel) - BORDER_TEXELS,
    row: Math.floor(top / texel) - BORDER_TEXELS,
    width: roundUp(Math.ceil((right - left) / texel) + 2 * BORDER_TEXELS + 1, 4),
    height: Math.ceil((bottom - top) / texel) + 2 * BORDER_TEXELS + 1,
  };
}

/**
 * The shadow maps of one light. Still shapes have up to three, nested around the focus and drawn once.
 * Moving shapes have one, fitted in each frame to those whose shadows the camera may see.
 */
export class Shadows {
  readonly #shapes: ShapeTable;
  readonly #origin: Vec3;
  readonly #axes: [right: Vec3, down: Vec3, forward: Vec3];
  readonly #spread: number;
  /** How far from the axis shadows reach. */
  readonly #reach: number;
  readonly #focus: [number, number];
  /** A raster without pixels that projects onto the light's plane, in metres. */
  readonly #plane: Address;
  readonly #casters: Address;
  #stillMapCount = 0;

  constructor({ direction, lamp }: Light, focus: Vec3, shapes: ShapeTable, arena: Arena) {
    const right = normalized(cross(Math.abs(direction[1]) < 0.9 ? [0, 1, 0] : [1, 0, 0], direction));
    const down = cross(direction, right);
    const distance = lamp ? Math.max(dot(subtract(focus, lamp.position), direction), 0.5) : Infinity;
    this.#shapes = shapes;
    this.#axes = [right, down, direction];
    this.#origin = lamp ? addScaled(lamp.position, direction, distance) : focus;
    this.#spread = 1 / distance;
    this.#reach = lamp ? distance * Math.tan(Math.min(lamp.cutoff + 0.1, MAX_CONE_RAD)) : 1e4;
    const aside = subtract(focus, this.#origin);
    this.#focus = [dot(aside, right), dot(aside, down)];
    this.#casters = arena.allocate(16 * Math.max(shapes.still.count, shapes.moving.count));
    this.#plane = arena.allocate(RASTER_BYTES);
    this.#aim(this.#plane);
    heap.kernel.setRasterIntrinsics(this.#plane, 1, 1, 0, 0);
  }

  /** A row of rasters from fine to coarse. They are cached under `owner`. */
  stillMaps(owner: object): { address: Address; count: number } {
    let address = cache.find(owner, "shadows");
    if (address === undefined) {
      const grids = this.#stillGrids();
      const rasterBytes = grids.length * RASTER_BYTES;
      address = cache.add(
        owner,
        "shadows",
        grids.reduce((bytes, grid) => bytes + bytesOf(grid), rasterBytes),
      );
      let texels = address + rasterBytes;
      for (const [index, grid] of grids.entries()) {
        this.#drawMap(address + index * RASTER_BYTES, texels, grid, this.#shapes.still);
        texels += bytesOf(grid);
      }
      this.#stillMapCount = grids.length;
    }
    return { address, count: this.#stillMapCount };
  }

  /** Draws the map of moving shapes, and marks the tiles that it may darken. */
  castMoving(framebuffer: Framebuffer, view: View): void {
    const { kernel } = heap;
    const { moving, translucent } = this.#shapes;
    if (!this.#outline(moving)) return;
    kernel.boundTiles(framebuffer.camera, this.#plane, framebuffer.receivers);
    for (const [index, { address }] of translucent.entries()) {
      kernel.boundShapes(
        this.#plane,
        address,
        1,
        framebuffer.receivers + (framebuffer.tileCount + index) * RECEIVER_BYTES,
      );
    }
    const mark = (margin: number): number =>
      kernel.markShadowed(
        framebuffer.receivers,
        framebuffer.tileCount + translucent.length,
        this.#casters,
        moving.count,
        margin,
      );
    const nearness = mark(0);
    const seen = this.#reported();
    if (!seen) return;
    // Texels much smaller than a pixel would leave a shadow's edge jagged.
    const pixel = nearness > 0 ? 1 / (nearness * Math.max(view.fx, view.fy)) : 0;
    const wanted = Math.max(spanOf(seen) / MAP_SIDE_TEXELS, pixel, MIN_TEXEL_M);
    let texel = MIN_TEXEL_M;
    while (texel < wanted) texel *= 1.25;
    mark(BORDER_TEXELS * texel);
    this.#drawMap(framebuffer.movingMap, framebuffer.movingMap + RASTER_BYTES, gridOver(seen, texel), moving);
    kernel.useMovingShadow(framebuffer.movingMap);
  }

  #stillGrids(): Grid[] {
    const whole = this.#outline(this.#shapes.still);
    if (!whole) return [];
    const span = spanOf(whole);
    const fine = Math.min(Math.max(span / 4, FINE_SPAN_M.min), FINE_SPAN_M.max);
    const innerSpans = span > 6 * fine ? [fine, Math.sqrt(fine * span)] : span > 1.5 * fine ? [fine] : [];
    const inner = innerSpans.flatMap((each) => {
      const part = cropped(whole, this.#focus, each / 2);
      return part ? [gridOver(part, each / MAP_SIDE_TEXELS)] : [];
    });
    return [...inner, gridOver(whole, Math.max(span / MAP_SIDE_TEXELS, MIN_TEXEL_M))];
  }

  #outline({ address, count }: ShapeRun): Rectangle | undefined {
    heap.kernel.boundCasters(this.#plane, address, count, this.#casters);
    return this.#reported();
  }

  #reported(): Rectangle | undefined {
    const [left, top, minusRight, minusBottom] = new Float32Array(heap.buffer, REPORTED_RECTANGLE, 4);
    return cropped({ left, top, right: -minusRight, bottom: -minusBottom }, [0, 0], this.#reach);
  }

  #aim(raster: Address): void {
    heap.kernel.setRasterOrigin(raster, ...this.#origin, 1, this.#spread);
    for (const [index, axis] of this.#axes.entries()) heap.kernel.setRasterAxis(raster, index, ...axis);
  }

  #drawMap(raster: Address, texels: Address, { texel, column, row, width, height }: Grid, shapes: ShapeRun): void {
    const { kernel } = heap;
    this.#aim(raster);
    kernel.setRasterIntrinsics(raster, 1 / texel, 1 / texel, -column, -row);
    kernel.setRasterBuffers(raster, width, height, width, texels, 0);
    kernel.clearRaster(raster, 0, 0, width, height);
    this.#shapes.draw(raster, shapes);
  }
}
