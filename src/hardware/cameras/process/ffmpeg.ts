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

async function* transcode(
  input: string[],
  delay: number,
  signal: AbortSignal,
  stdin = Readable.from([]),
): AsyncGenerator<Captured> {
  const encoder = ["-an", "-c:v", "mjpeg", "-q:v", "3", "-pix_fmt", "yuvj420p", "-threads", "1"];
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
  return transcode(["-protocol_whitelist", "pipe", ...QUICK_START, "-i", "pipe:0"], DELAY_S.network, signal, bytes);
}

/** The address goes to ffmpeg in a playlist on its input, since every user of this computer can see its arguments. */
function captureRtsp(url: string, signal: AbortSignal): AsyncGenerator<Captured> {
  const address = new URL(url).href.replaceAll("'", "'\\''");
  const playlist = `ffconcat version 1.0\nfile '${address}'\noption rtsp_transport tcp\noption analyzeduration 500000\n`;
  const input = ["-f", "concat", "-safe", "0", "-protocol_whitelist", "pipe,rtsp,rtsps,rtp,tcp,tls", ...QUICK_START];
  return transcode([...input, "-i", "pipe:0"], DELAY_S.network, signal, Readable.from([playlist]));
}

export const captureWithFfmpeg: Capture = (source, signal) => {
  if (isRtspUrl(source)) return captureRtsp(source, signal);
  if (isVideoFile(source)) return transcode(["-re", "-stream_loop", "-1", "-i", `file:${source}`], 0, signal);
  const webcam = [...(WEBCAM_FORMATS[process.platform] ?? []), "-i", source];
  return transcode([...webcam, "-vf", `select=gte(n\\,${FRAMES_SKIPPED})`], DELAY_S.webcam, signal);
};
