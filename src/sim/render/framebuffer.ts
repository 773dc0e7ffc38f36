import type { Frame, View } from "./description.ts";
import { Arena, heap, roundUp } from "./heap.ts";
import { type Address, RASTER_BYTES, RECEIVER_BYTES, TILE_PX } from "./kernel.ts";

/** The most texels along a shadow map's side. Three such maps fit one entry of the cache. */
export const MAX_SHADOW_MAP_TEXELS = 1012;

const arena = new Arena();

/** Frees the last framebuffer. Its frame stays readable only if the heap then moves to a new kernel. */
export function releaseFramebuffer(): void {
  arena.free();
}

/** The memory that one frame is drawn in. There is only one at a time: making a new one frees the last. */
export class Framebuffer {
  readonly camera: Address;
  /** The same camera with planes of its own, for one translucent shape at a time. */
  readonly layer: Address;
  /** Three planes in a row: nearness, surfaces and colours. They are all that a cached view holds. */
  readonly planes: Address;
  readonly colors: Address;
  /** One for each tile, then one for each translucent shape. */
  readonly receivers: Address;
  readonly tileCount: number;
  /** A raster, then its texels. */
  readonly movingMap: Address;
  readonly #view: View;
  readonly #stride: number;
  readonly #rows: number;
  readonly #surfaces: Address;
  readonly #rgb: Address;
  readonly #marks: Address;

  /** Planes are padded to whole tiles. */
  static bytesOfPlanes({ width, height }: View): number {
    return 3 * 4 * roundUp(width, TILE_PX) * roundUp(height, TILE_PX);
  }

  constructor(view: View, translucentCount: number) {
    this.#view = view;
    this.#stride = roundUp(view.width, TILE_PX);
    this.#rows = roundUp(view.height, TILE_PX);
    const plane = 4 * this.#stride * this.#rows;
    this.tileCount = (this.#stride * this.#rows) / TILE_PX ** 2;

    releaseFramebuffer();
    this.camera = arena.allocate(2 * RASTER_BYTES);
    this.layer = this.camera + RASTER_BYTES;
    this.receivers = arena.allocate((this.tileCount + translucentCount) * RECEIVER_BYTES);
    this.movingMap = arena.allocate(RASTER_BYTES + 4 * MAX_SHADOW_MAP_TEXELS ** 2);
    this.planes = arena.allocate(3 * plane);
    this.#surfaces = this.planes + plane;
    this.colors = this.#surfaces + plane;
    // The translucent layer is finished before edges are smoothed, so the two share this memory.
    this.#rgb = arena.allocate(plane);
    this.#marks = arena.allocate(translucentCount > 0 ? plane : plane / 4);
    this.#aim(this.camera, this.planes, this.#surfaces);
    this.#aim(this.layer, this.#rgb, this.#marks);
  }

  clear(): void {
    heap.kernel.clearRaster(this.camera, 0, 0, this.#stride, this.#rows);
  }

  /** Each output overwrites a plane that is no longer needed. */
  finish(owners: Address): Frame {
    const { kernel } = heap;
    const { camera, colors } = this;
    const { width, height } = this.#view;
    const rgb = this.#rgb;
    const depth = this.#surfaces;
    let [hasShapes, hasDepth] = [false, false];
    // Done on demand, so that it overlaps with the JPEG's encoding on another thread.
    const writeShapes = (): void => {
      if (!hasShapes) kernel.writeGeoms(camera, owners, colors);
      hasShapes = true;
    };
    kernel.smoothEdges(camera, colors, this.#marks, rgb);
    // Views are made on demand, since building a scene may grow the memory and so detach them.
    return {
      width,
      height,
      get rgb(): Uint8Array {
        return new Uint8Array(kernel.memory.buffer, rgb, 3 * width * height);
      },
      get shapes(): Int32Array {
        writeShapes();
        return new Int32Array(kernel.memory.buffer, colors, width * height);
      },
      get depth(): Float32Array {
        writeShapes();
        if (!hasDepth) kernel.writeDepths(camera, depth);
        hasDepth = true;
        return new Float32Array(kernel.memory.buffer, depth, width * height);
      },
    };
  }

  #aim(raster: Address, nearness: Address, surfaces: Address): void {
    const { kernel } = heap;
    const { width, height, position, rotation, fx, fy, cx, cy } = this.#view;
    kernel.setRasterOrigin(raster, ...position, 0, 1);
    // Right, down and forward are the camera's x, -y and -z.
    for (const [axis, sign] of [1, -1, -1].entries()) {
      kernel.setRasterAxis(raster, axis, sign * rotation[axis], sign * rotation[3 + axis], sign * rotation[6 + axis]);
    }
    kernel.setRasterIntrinsics(raster, fx, fy, cx, cy);
    kernel.setRasterBuffers(raster, width, height, this.#stride, nearness, surfaces);
  }
}
