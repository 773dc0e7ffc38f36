import type { Frame } from "./description.ts";

/** Inclusive bounds, in pixels. */
export type Box = [left: number, top: number, right: number, bottom: number];
export type Rgb = [red: number, green: number, blue: number];

export interface Segment {
  index: number;
  box: Box;
  /** As `#rrggbb`: its colour in the segmentation picture. */
  color: string;
}

/** Bright colours, far apart, for the first segments. */
const PALETTE = [
  0xff3b30, 0x34d158, 0x2f8cff, 0xffd60a, 0xe040fb, 0x22e0e0, 0xff9500, 0xa2845e, 0xb4f000, 0xff7fb8, 0x9d7cff,
  0x00a884,
];

/** Never black, and different for each of the first two million segments. */
export function colorOfSegment(index: number): Rgb {
  // An odd multiplier permutes 21 bits. With each channel's top bit set, no colour is dark or in the palette.
  const mixed = Math.imul(index, 0x9e377) & 0x1fffff;
  const spread = 0x808080 | ((mixed >> 14) << 16) | (((mixed >> 7) & 127) << 8) | (mixed & 127);
  const color = PALETTE[index] ?? spread;
  return [color >> 16, (color >> 8) & 255, color & 255];
}

/** Calls `visit` for each run of pixels in a row that show one geom of a segment. `end` is past its last pixel. */
function forEachRun(
  { width, height, shapes }: Frame,
  segmentOfShape: Int32Array,
  visit: (segment: number, y: number, start: number, end: number) => void,
): void {
  for (let y = 0; y < height; y++) {
    const row = y * width;
    for (let start = 0, end = 0; start < width; start = end) {
      const shape = shapes[row + start];
      for (end = start + 1; end < width && shapes[row + end] === shape; ) end++;
      if (shape >= 0 && segmentOfShape[shape] >= 0) visit(segmentOfShape[shape], y, start, end);
    }
  }
}

/** The segments that show, in order of index. */
export function visibleSegments(frame: Frame, segmentOfShape: Int32Array): Segment[] {
  const boxes: Box[] = [];
  forEachRun(frame, segmentOfShape, (segment, y, start, end) => {
    boxes[segment] ??= [start, y, end - 1, y];
    const box = boxes[segment];
    box[0] = Math.min(box[0], start);
    box[2] = Math.max(box[2], end - 1);
    box[3] = y;
  });
  return boxes.flatMap((box, index) => [
    { index, box, color: `#${Buffer.from(colorOfSegment(index)).toString("hex")}` },
  ]);
}

/** RGB: each segment in its colour, on black. */
export function paintSegments(frame: Frame, segmentOfShape: Int32Array): Uint8Array {
  const { width, height } = frame;
  const rgb = new Uint8Array(3 * width * height);
  forEachRun(frame, segmentOfShape, (segment, y, start, end) => {
    const [red, green, blue] = colorOfSegment(segment);
    for (let at = 3 * (y * width + start); at < 3 * (y * width + end); at += 3) {
      rgb[at] = red;
      rgb[at + 1] = green;
      rgb[at + 2] = blue;
    }
  });
  return rgb;
}
