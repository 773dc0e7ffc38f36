import type { Frame } from "./description.ts";
import type { PictureOptions } from "./encode.ts";
import { type Segment, visibleSegments } from "./segments.ts";

interface RawPicture {
  rgb: Uint8Array;
  depth?: Float32Array;
  /** The segment at each pixel, or -1. */
  segmentation?: Int32Array;
  segments: Segment[];
}

function rawPicture(frame: Frame, { segmentOfShape, depth, segmentation }: PictureOptions): RawPicture {
  return {
    segments: visibleSegments(frame, segmentOfShape),
    rgb: frame.rgb.slice(),
    depth: depth ? frame.depth.slice() : undefined,
    segmentation: segmentation ? frame.shapes.map((shape) => segmentOfShape[shape] ?? -1) : undefined,
  };
}

function rgbPicture({ rgb }: Frame, { into = new Uint8Array(rgb.length) }: PictureOptions): { rgb: Uint8Array } {
  into.set(rgb);
  return { rgb: into };
}

/**
 * Each loads a function that turns a frame into a result. That copies all that it needs before it returns, so another
 * render may follow at once.
 */
export const OUTPUTS = {
  encoded: async () => (await import("./encode.ts")).encodePicture,
  raw: async () => rawPicture,
  rgb: async () => rgbPicture,
};

export type Output = keyof typeof OUTPUTS;
