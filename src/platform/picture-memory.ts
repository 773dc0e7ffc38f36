/** A picture with more pixels than this takes long enough, and enough memory, to hold up other work. */
const MAX_SMALL_PIXELS = 1920 * 1080;
/** The renderer's four planes, and the copies that go to the encoders. */
const BYTES_PER_PIXEL = 24;

interface Size {
  width: number;
  height: number;
}

export function isLargePicture({ width, height }: Size): boolean {
  return width * height > MAX_SMALL_PIXELS;
}

/** How much of limits.pictureMemoryBytes a picture uses while it is drawn. */
export function bytesToDraw({ width, height }: Size): number {
  return BYTES_PER_PIXEL * width * height;
}
