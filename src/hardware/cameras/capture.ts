import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { ArmatureError, messageOf, systemCodeOf } from "../../platform/errors.ts";
import { Mutex } from "../../platform/mutex.ts";

const CAPTURE_TIMEOUT_MS = 10_000;
const MAX_IMAGE_BYTES = 32 * 2 ** 20;
/** A webcam's first frames are dark, until its exposure settles. */
const FRAMES_SKIPPED = 10;

/** Any other source is read by ffmpeg. */
export function isSnapshotUrl(source: string): boolean {
  return /^https?:\/\//i.test(source);
}

export function isVideoFile(source: string): boolean {
  return !isSnapshotUrl(source) && /\.\w{2,4}$/.test(source);
}

async function download(url: URL): Promise<Buffer> {
  const { username, password } = url;
  const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64");
  const response = await fetch(Object.assign(new URL(url), { username: "", password: "" }), {
    headers: username ? { authorization: `Basic ${login}` } : {},
    // Only the owner may choose the address.
    redirect: "error",
    signal: AbortSignal.timeout(CAPTURE_TIMEOUT_MS),
  });
  if (!response.ok || !response.body) throw new Error(`it answered ${response.status}`);
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body) {
    bytes += chunk.length;
    if (bytes > MAX_IMAGE_BYTES) throw new Error("it sent a stream, and not one picture");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** By device. */
const captureQueues = new Map<string, Mutex>();

/** A webcam takes one reader at a time. The queue keeps a recording's captures from making a program's fail. */
function captureQueued(device: string): Promise<Buffer> {
  const queue = captureQueues.get(device) ?? new Mutex();
  captureQueues.set(device, queue);
  return queue.run(() => captureWithFfmpeg(device));
}

async function captureWithFfmpeg(device: string): Promise<Buffer> {
  const format = { linux: ["-f", "v4l2"], darwin: ["-f", "avfoundation", "-framerate", "30"], win32: ["-f", "dshow"] }[
    process.platform as string
  ];
  const args = [
    "-v",
    "error",
    "-nostdin",
    ...(isVideoFile(device) ? [] : (format ?? [])),
    "-i",
    device,
    "-vf",
    `select=gte(n\\,${FRAMES_SKIPPED})`,
    "-frames:v",
    "1",
    "-f",
    "image2pipe",
    "-c:v",
    "png",
    "-",
  ];
  const options = {
    encoding: "buffer",
    timeout: CAPTURE_TIMEOUT_MS,
    killSignal: "SIGKILL",
    maxBuffer: MAX_IMAGE_BYTES,
  } as const;
  try {
    return (await promisify(execFile)("ffmpeg", args, options)).stdout;
  } catch (error) {
    throw new Error(systemCodeOf(error) === "ENOENT" ? "ffmpeg is not installed" : "ffmpeg could not read it");
  }
}

/**
 * A new picture, at the camera's own size if none is given. Errors do not give the address, which may hold a password.
 */
export async function capturePicture(
  source: string,
  size?: { width: number; height: number; fit?: "inside" },
): Promise<{ jpeg: Buffer; rgb(): Promise<Buffer>; width: number; height: number }> {
  try {
    const { default: sharp } = await import("sharp");
    const picture = sharp(await (isSnapshotUrl(source) ? download(new URL(source)) : captureQueued(source)))
      .removeAlpha()
      .toColourspace("srgb");
    if (size) picture.resize(size.width, size.height, { fit: size.fit ?? "fill" });
    const { data, info } = await picture.clone().jpeg({ quality: 85 }).toBuffer({ resolveWithObject: true });
    return { jpeg: data, width: info.width, height: info.height, rgb: () => picture.raw().toBuffer() };
  } catch (error) {
    const cause = systemCodeOf((error as Error).cause) ?? messageOf(error);
    throw new ArmatureError(
      "device_fault",
      `The unit's camera gave no picture (${cause}). Ask the owner to check it, or use camera: "twin".`,
      { reason: cause },
    );
  }
}
