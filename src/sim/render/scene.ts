import { ArmatureError } from "../../platform/errors.ts";
import { subtract, vec3At } from "../../robot/geometry/vector.ts";
import { cache, MAX_ENTRY_BYTES } from "./cache.ts";
import type { Frame, Poses, SceneDescription, View } from "./description.ts";
import { Framebuffer, releaseFramebuffer } from "./framebuffer.ts";
import { Arena, heap } from "./heap.ts";
import { MAX_SIDE_PX } from "./kernel.ts";
import { type Lighting, storeLighting } from "./lighting.ts";
import { Shadows } from "./shadows.ts";
import { ShapeTable } from "./shapes.ts";

export type { Frame, Poses, View };

const SIDE_PX = { min: 16, max: MAX_SIDE_PX };
/** A view is cached when it is requested again within this many others. A moving camera's view never is. */
const MAX_RECENT_VIEWS = 16;
/** The memory of a frame with more pixels is given back as soon as the frame is dropped. */
const MAX_KEPT_PIXELS = 1920 * 1080;

function checkView({ width, height, position, rotation, fx, fy, cx, cy }: View): void {
  if (![width, height].every((side) => Number.isInteger(side) && side >= SIDE_PX.min && side <= SIDE_PX.max)) {
    const message = `A picture has ${SIDE_PX.min} to ${SIDE_PX.max} whole pixels each way, not ${width}×${height}.`;
    throw new ArmatureError(Math.max(width, height) > SIDE_PX.max ? "limit" : "invalid_argument", message);
  }
  const numbers = [...position, ...Array.from(rotation), fx, fy, cx, cy];
  if (rotation.length !== 9 || !numbers.every(Number.isFinite) || fx <= 0 || fy <= 0) {
    throw new ArmatureError("invalid_argument", "A camera needs a finite pose and centre, and positive focal lengths.");
  }
}

function keyOf({ width, height, position, rotation, fx, fy, cx, cy }: View): string {
  return [width, height, ...position, ...Array.from(rotation), fx, fy, cx, cy].join();
}

/** What a model looks like. A picture depends only on the arguments of `render`, so many worlds can share one scene. */
export class Scene {
  readonly description: SceneDescription;
  readonly #arena = new Arena();
  readonly #shapes: ShapeTable;
  readonly #lighting: Lighting;
  readonly #shadows: Shadows | undefined;
  #recentViews: string[] = [];
  #disposed = false;

  constructor(description: SceneDescription) {
    this.description = description;
    try {
      this.#shapes = new ShapeTable(description.shapes, this.#arena);
      this.#lighting = storeLighting(description, this.#arena);
      const { shadowing } = this.#lighting;
      this.#shadows = shadowing && new Shadows(shadowing, description.focus, this.#shapes, this.#arena);
    } catch (error) {
      this.#arena.free();
      throw error;
    }
  }

  render(poses: Poses, view: View): Frame {
    if (this.#disposed) throw new Error("This scene has been disposed of.");
    checkView(view);
    const shapes = this.#shapes;
    if (shapes.place(poses)) cache.forget(this);

    // Allocate what outlives the frame first, so that the framebuffer lies on top, where the heap can be trimmed.
    releaseFramebuffer();
    const maps = this.#shadows?.stillMaps(this) ?? { address: 0, count: 0 };
    const key = keyOf(view);
    const bytes = Framebuffer.bytesOfPlanes(view);
    const cached = cache.find(this, key);
    const toCache = !cached && this.#seenRecently(key) && bytes <= MAX_ENTRY_BYTES ? cache.add(this, key, bytes) : 0;
    const framebuffer = this.#framebufferFor(view);

    const { kernel } = heap;
    const { camera, colors, receivers } = framebuffer;
    kernel.useScene(shapes.owners, this.#lighting.address, this.#lighting.count, maps.address, maps.count);
    if (cached) {
      heap.copy(cached, framebuffer.planes, bytes);
    } else {
      framebuffer.clear();
      shapes.draw(camera, shapes.stillOpaque);
    }
    if (toCache) {
      kernel.shadeTiles(camera, colors, receivers, true);
      heap.copy(framebuffer.planes, toCache, bytes);
    }
    shapes.draw(camera, shapes.movingOpaque);
    kernel.classifyTiles(camera, receivers, shapes.firstMovingSurface);
    this.#shadows?.castMoving(framebuffer, view);
    kernel.shadeTiles(camera, colors, receivers, !cached && !toCache);
    this.#blendTranslucent(framebuffer, poses, view);

    const frame = framebuffer.finish(shapes.owners);
    if (view.width * view.height > MAX_KEPT_PIXELS) {
      releaseFramebuffer();
      heap.move();
    } else {
      heap.trim();
    }
    return frame;
  }

  dispose(): void {
    this.#disposed = true;
    cache.forget(this);
    this.#arena.free();
    heap.trim();
  }

  #framebufferFor(view: View): Framebuffer {
    try {
      return new Framebuffer(view, this.#shapes.translucent.length);
    } catch (error) {
      // A cache entry may have been added for this frame, and will now never be filled.
      cache.forget(this);
      throw error;
    }
  }

  #seenRecently(key: string): boolean {
    const others = this.#recentViews.filter((each) => each !== key);
    const seen = others.length < this.#recentViews.length;
    this.#recentViews = [key, ...others].slice(0, MAX_RECENT_VIEWS);
    return seen;
  }

  #blendTranslucent({ camera, layer, colors }: Framebuffer, { positions }: Poses, { position }: View): void {
    const farthestFirst = this.#shapes.translucent
      .map(({ address, geom }) => ({
        address,
        distance: Math.hypot(...subtract(vec3At(positions, geom), position)),
      }))
      .sort((a, b) => b.distance - a.distance);
    for (const { address } of farthestFirst) {
      heap.kernel.blendShape(camera, layer, colors, address, this.#shapes.projected);
    }
  }
}
