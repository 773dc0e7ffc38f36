// The rasteriser allocates nothing. Its caller lays out all memory from `HEAP_START` on; ../kernel.ts has the types.

export { REPORTED_RECTANGLE } from "./bounds";
export { drawShapes } from "./draw";
export { smoothEdges } from "./edges";
export { defineColor, defineLamp, defineLight, LIGHT_BYTES, LIGHTING_BYTES } from "./light";
export { writeDepths, writeGeoms } from "./output";
export {
  clearRaster,
  MAX_SIDE_PX,
  RASTER_BYTES,
  setRasterAxis,
  setRasterBuffers,
  setRasterIntrinsics,
  setRasterOrigin,
} from "./raster";
export { blendShape, shadeTiles, useMovingShadow, useScene } from "./shade";
export {
  boundCasters,
  boundShapes,
  boundTiles,
  classifyTiles,
  markShadowed,
  RECEIVER_BYTES,
} from "./shadow-culling";
export {
  defineBounds,
  defineMapping,
  defineMaterial,
  defineMesh,
  defineShape,
  placeShapes,
  SHAPE_BYTES,
  SURFACE_BLOCK_BITS,
} from "./shape";
export { defineLevel, LEVEL_BYTES } from "./texture";
export { TILE_PX } from "./tile";

export const HEAP_START = __heap_base;
