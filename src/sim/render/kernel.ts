import { compileWasm } from "../../platform/wasm.ts";

/** An offset in the kernel's memory. */
export type Address = number;
/** WebAssembly takes a boolean as a number, and gives one back so. */
type Flag = boolean | number;
type Triple = [number, number, number];

/** The exports of assembly/index.ts. Each is described where it is defined. */
export interface Kernel {
  memory: WebAssembly.Memory;
  defineShape(shape: Address, kind: number, geom: number, firstSurface: number, castsShadow: Flag): void;
  defineBounds(shape: Address, ...centerAndHalf: [...Triple, ...Triple]): void;
  defineMaterial(shape: Address, color: number, finish: number): void;
  defineMapping(shape: Address, texture: Address, mapping: number, ...scale: Triple): void;
  defineMesh(shape: Address, vertices: number, triangles: number, ...arrays: [...Triple, Address]): void;
  defineLevel(level: Address, texels: Address, width: number, height: number, faces: number, after: number): void;
  defineColor(lighting: Address, index: number, ...color: Triple): void;
  defineLight(light: Address, ...values: [...color: Triple, specular: number, ...direction: Triple]): void;
  defineLamp(light: Address, ...values: [...at: Triple, cosine: number, exponent: number, ...fading: Triple]): void;
  placeShapes(shapes: Address, count: number, positions: Address, rotations: Address): Flag;
  setRasterOrigin(raster: Address, ...values: [...origin: Triple, base: number, spread: number]): void;
  setRasterAxis(raster: Address, axis: number, ...direction: Triple): void;
  setRasterIntrinsics(raster: Address, scaleX: number, scaleY: number, centerX: number, centerY: number): void;
  setRasterBuffers(
    raster: Address,
    width: number,
    height: number,
    stride: number,
    near: Address,
    surfaces: Address,
  ): void;
  clearRaster(raster: Address, left: number, top: number, right: number, bottom: number): void;
  drawShapes(raster: Address, shapes: Address, count: number, projected: Address): void;
  classifyTiles(camera: Address, receivers: Address, firstMovingSurface: number): void;
  boundTiles(camera: Address, light: Address, receivers: Address): void;
  boundShapes(light: Address, shapes: Address, count: number, receivers: Address): void;
  boundCasters(light: Address, shapes: Address, count: number, casters: Address): void;
  markShadowed(receivers: Address, count: number, casters: Address, casterCount: number, margin: number): number;
  useScene(owners: Address, lighting: Address, lights: number, maps: Address, mapCount: number): void;
  useMovingShadow(map: Address): void;
  shadeTiles(camera: Address, colors: Address, receivers: Address, everyTile: Flag): void;
  blendShape(camera: Address, layer: Address, colors: Address, shape: Address, projected: Address): void;
  smoothEdges(camera: Address, colors: Address, marks: Address, output: Address): void;
  writeGeoms(camera: Address, owners: Address, output: Address): void;
  writeDepths(camera: Address, output: Address): void;
}

const compiled = compileWasm("sim/render/raster");

export function newKernel(): Kernel {
  return new WebAssembly.Instance(compiled).exports as unknown as Kernel;
}

const globals = new WebAssembly.Instance(compiled).exports;
const constant = (name: string): number => (globals[name] as WebAssembly.Global).value;

export const HEAP_START = constant("HEAP_START");
export const LEVEL_BYTES = constant("LEVEL_BYTES");
export const LIGHT_BYTES = constant("LIGHT_BYTES");
export const LIGHTING_BYTES = constant("LIGHTING_BYTES");
export const MAX_SIDE_PX = constant("MAX_SIDE_PX");
export const RASTER_BYTES = constant("RASTER_BYTES");
export const RECEIVER_BYTES = constant("RECEIVER_BYTES");
export const REPORTED_RECTANGLE = constant("REPORTED_RECTANGLE");
export const SHAPE_BYTES = constant("SHAPE_BYTES");
export const SURFACE_BLOCK_BITS = constant("SURFACE_BLOCK_BITS");
export const TILE_PX = constant("TILE_PX");
