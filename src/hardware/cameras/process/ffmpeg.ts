import { execFile, spawn } from "node:child_process";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { systemCodeOf } from "../../../platform/errors.ts";
import { isRtspUrl, isVideoFile } from "../source.ts";
import type { Capture, Captured } from "./capture.ts";
import { readMultipart } from "./multipart.ts";

/** In seconds: generous bounds on the time from the exposure to a frame's arrival. */
const DELAY_S = { webcam: 0.15, network: 1 };
/** A webcam's first frames are dark, until its exposure settles. */
const FRAMES_SKIPPED = 10;
const WEBCAM_FORMATS: Record<string, string[]> = {
  linux: ["-f", "v4l2"],
  darwin: ["-f", "avfoundation", "-framerate", "30"],
  win32: ["-f", "dshow"],
};
/** By default ffmpeg studies a stream for 5 s before it gives a frame. */
const QUICK_START = ["-analyzeduration", "500000", "-flags", "low_delay"];
const BOUNDARY = "armature-frame";
/** ffmpeg's own messages quote the address, so only these parts of them are passed on. */
const CAUSES =
  /No such file or directory|Permission denied|Device or resource busy|No space left on device|Connection refused|Connection timed out|401 Unauthorized|404 Not Found/;
const MAX_LOG_CHARS = 4096;

/** Without it, ffmpeg repeats an old frame to fill a gap. The option was renamed in 5.1. */
async function passthroughOption(): Promise<string> {
  const { stdout } = await promisify(execFile)("ffmpeg", ["-version"]).catch((error) => {
    throw new Error(systemCodeOf(error) === "ENOENT" ? "ffmpeg is not installed" : "ffmpeg does not run");
  });
  return /^ffmpeg version n?([0-4]\.|5\.0)/.test(stdout) ? "-vsync" : "-fps_mode";
}

interface Input {
  args: string[];
  delay: number;
  /** How many frames to drop at the start. */
  skipped?: number;
  stdin?: Readable;
}

async function* transcode(
  { args: input, delay, skipped = 0, stdin = Readable.from([]) }: Input,
  signal: AbortSignal,
): AsyncGenerator<Captured> {
  // The encoder fails on two frames with one timestamp, so they are numbered anew.
  const filters = ["-vf", `select=gte(n\\,${skipped}),setpts=N/TB`];
  const encoder = ["-an", ...filters, "-c:v", "mjpeg", "-q:v", "3", "-pix_fmt", "yuvj420p", "-threads", "1"];
  const output = [await passthroughOption(), "passthrough", "-f", "mpjpeg", "-boundary_tag", BOUNDARY, "pipe:1"];
  signal.throwIfAborted();
  const child = spawn("ffmpeg", ["-v", "error", "-nostdin", ...input, ...encoder, ...output], {
    signal,
    killSignal: "SIGKILL",
  });
  const closed = new Promise((resolve) => child.on("error", resolve).on("close", resolve));
  let log = "";
  child.stderr.on("data", (text) => {
    log = (log + text).slice(-MAX_LOG_CHARS);
  });
  stdin.on("error", () => child.stdin.end()).pipe(child.stdin.on("error", () => {}));
  yield* readMultipart(child.stdout, BOUNDARY, delay);
  await closed;
  const cause = CAUSES.exec(log)?.[0];
  throw new Error(cause ? `ffmpeg says: ${cause}` : "ffmpeg could not read it");
}

/** For a video whose bytes are already arriving. */
export function captureVideo(bytes: Readable, signal: AbortSignal): AsyncGenerator<Captured> {
  const args = ["-protocol_whitelist", "pipe", ...QUICK_START, "-i", "pipe:0"];
  return transcode({ args, delay: DELAY_S.network, stdin: bytes }, signal);
}

/** The address goes to ffmpeg in a playlist on its input, since every user of this computer can see its arguments. */
function captureRtsp(url: string, signal: AbortSignal): AsyncGenerator<Captured> {
  const address = new URL(url).href.replaceAll("'", "'\\''");
  const playlist = `ffconcat version 1.0\nfile '${address}'\noption rtsp_transport tcp\noption analyzeduration 500000\n`;
  const input = ["-f", "concat", "-safe", "0", "-protocol_whitelist", "pipe,rtsp,rtsps,rtp,tcp,tls", ...QUICK_START];
  return transcode(
    { args: [...input, "-i", "pipe:0"], delay: DELAY_S.network, stdin: Readable.from([playlist]) },
    signal,
  );
}

export const captureWithFfmpeg: Capture = (source, signal) => {
  if (isRtspUrl(source)) return captureRtsp(source, signal);
  if (isVideoFile(source))
    return transcode({ args: ["-re", "-stream_loop", "-1", "-i", `file:${source}`], delay: 0 }, signal);
  const args = [...(WEBCAM_FORMATS[process.platform] ?? []), "-i", source];
  return transcode({ args, delay: DELAY_S.webcam, skipped: FRAMES_SKIPPED }, signal);
};
