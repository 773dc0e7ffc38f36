import type { Sharp } from "sharp";

const JPEG_QUALITY = 85;
const TIME_BYTES = 8;

export interface Size {
  width: number;
  height: number;
}

/** One picture from a camera. */
export interface Frame extends Size {
  /** In seconds, on the monotonic clock: when a snapshot was asked for, or when a stream's frame arrived. */
  time: number;
  jpeg: Uint8Array;
}

/** By default a picture is stretched to the size. `inside` keeps its shape. */
type Resize = Size & { fit?: "inside" };

async function decoded(picture: Uint8Array, size?: Resize): Promise<Sharp> {
  const { default: sharp } = await import("sharp");
  // Webcams' JPEGs often have harmless flaws, such as padding between markers.
  const image = sharp(picture, { failOn: "truncated" }).removeAlpha().toColourspace("srgb");
  return size ? image.resize(size.width, size.height, { fit: size.fit ?? "fill" }) : image;
}

/** Encodes a picture of any format anew, which also drops its metadata. The work is done off this thread. */
export async function encodeFrame({ time, jpeg }: Pick<Frame, "time" | "jpeg">, size?: Resize): Promise<Frame> {
  const image = (await decoded(jpeg, size)).jpeg({ quality: JPEG_QUALITY, optimiseCoding: false });
  const { data, info } = await image.toBuffer({ resolveWithObject: true });
  return { time, width: info.width, height: info.height, jpeg: data };
}

/** The frame itself, if it already has this size. */
export async function resizeFrame(frame: Frame, size: Size): Promise<Frame> {
  return frame.width === size.width && frame.height === size.height ? frame : encodeFrame(frame, size);
}

/** Rows run from the top, and a pixel's red, green and blue lie together. */
export async function rgbOf(frame: Frame, { width, height }: Size = frame): Promise<Uint8Array> {
  return new Uint8Array(await (await decoded(frame.jpeg, { width, height })).raw().toBuffer());
}

/** As the camera socket sends a frame: its time as a little-endian float64, and then the JPEG. */
export function packFrame({ time, jpeg }: Frame): Buffer {
  const header = Buffer.alloc(TIME_BYTES);
  header.writeDoubleLE(time);
  return Buffer.concat([header, jpeg]);
}

export function unpackFrame(message: Buffer): Pick<Frame, "time" | "jpeg"> {
  return { time: message.readDoubleLE(), jpeg: message.subarray(TIME_BYTES) };
}
