import sharp from "sharp";
import type { Frame } from "./description.ts";
import { drawLabels } from "./labels.ts";
import { paintSegments, type Segment, visibleSegments } from "./segments.ts";

sharp.cache(false);
// Each further thread would get a malloc arena of its own, which glibc seldom gives back.
sharp.concurrency(1);

const JPEG_QUALITY = 85;
/** The fastest level: depth hardly shrinks at higher ones, and flat colours are small at any. */
const PNG_COMPRESSION = 1;
const MAX_SPARE_BYTES = 3 * 1920 * 1080;

export interface PictureOptions {
  /** Memory to use again for the colours. A new array for each frame of a video costs more in collection than to draw. */
  into?: Uint8Array;
  /** For each geom: an index into `names`, or -1. */
  segmentOfShape: Int32Array;
  names: string[];
  /** Draws each visible segment's box and name on the JPEG. */
  labels?: boolean;
  depth?: boolean;
  segmentation?: boolean;
}

export interface Picture {
  jpeg: Buffer;
  /** 16-bit grey, in millimetres; 0 where nothing is, or beyond 65.535 m. */
  depthPng?: Buffer;
  /** Each segment in its `color`, on black. */
  segmentationPng?: Buffer;
  segments: Segment[];
}

/** The last JPEG's input buffer, for reuse. A new one per frame would pile up between garbage collections. */
let spare: Uint8Array | undefined;

async function encodeJpeg({ width, height, rgb }: Frame, names: string[], labelled?: Segment[]): Promise<Buffer> {
  const copy = spare?.length === rgb.length ? spare : new Uint8Array(rgb.length);
  spare = undefined;
  copy.set(rgb);
  if (labelled) drawLabels({ rgb: copy, width, height }, labelled, names);
  const jpeg = await sharp(copy, { raw: { width, height, channels: 3 } })
    // Thin coloured lines need colour at full resolution.
    .jpeg({ quality: JPEG_QUALITY, optimiseCoding: false, chromaSubsampling: labelled ? "4:4:4" : "4:2:0" })
    .toBuffer();
  if (copy.length <= MAX_SPARE_BYTES) spare = copy;
  return jpeg;
}

function encodeDepth({ width, height, depth }: Frame): Promise<Buffer> {
  const millimetres = new Uint16Array(depth.length);
  for (let at = 0; at < depth.length; at++) {
    const rounded = Math.floor(1000 * depth[at] + 0.5);
    if (rounded <= 0xffff) millimetres[at] = rounded;
  }
  return sharp(millimetres, { raw: { width, height, channels: 1 } })
    .toColourspace("grey16")
    .png({ compressionLevel: PNG_COMPRESSION, adaptiveFiltering: true })
    .toBuffer();
}

function encodeSegmentation(frame: Frame, segmentOfShape: Int32Array): Promise<Buffer> {
  const { width, height } = frame;
  return sharp(paintSegments(frame, segmentOfShape), { raw: { width, height, channels: 3 } })
    .png({ compressionLevel: PNG_COMPRESSION })
    .toBuffer();
}

/** Copies all that it needs from `frame` before it returns, so another render may follow at once. */
export async function encodePicture(frame: Frame, options: PictureOptions): Promise<Picture> {
  const labelled = options.labels ? visibleSegments(frame, options.segmentOfShape) : undefined;
  // The JPEG starts first, so that its thread works while this one does the rest.
  const [jpeg, segments, depthPng, segmentationPng] = await Promise.all([
    encodeJpeg(frame, options.names, labelled),
    labelled ?? visibleSegments(frame, options.segmentOfShape),
    options.depth ? encodeDepth(frame) : undefined,
    options.segmentation ? encodeSegmentation(frame, options.segmentOfShape) : undefined,
  ]);
  return { jpeg, depthPng, segmentationPng, segments };
}
