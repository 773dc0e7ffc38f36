import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { promisify } from "node:util";
import { lowerPriority, NICENESS } from "../../platform/child-process.ts";
import { quoted } from "../../platform/errors.ts";
import { type DatasetCamera, pixelFormatOf } from "./layout.ts";
import { ColorHistogram, type Stats } from "./stats.ts";
import { type Picture, SAMPLE_SIZE, type Track } from "./track.ts";

/** Training reads frames in any order, and each read decodes from the keyframe before it. */
const KEYFRAME_INTERVAL = 10;
const ENCODER = `-c:v libx264 -preset veryfast -g ${KEYFRAME_INTERVAL} -bf 0 -threads 1`;
/** x264's quality, where lower is better. A small picture has little detail to spare, and takes little space anyway. */
const CRF = { small: 18, large: 23 };
const MAX_SMALL_PIXELS = 320 * 240;
const MAX_LOG_CHARS = 300;

/** Why this computer cannot encode video, if it cannot. */
export async function whyNoVideo(): Promise<string | undefined> {
  try {
    const { stdout } = await promisify(execFile)("ffmpeg", ["-v", "error", "-encoders"], { timeout: 60_000 });
    return stdout.includes(" libx264 ") ? undefined : "This ffmpeg was built without libx264";
  } catch {
    return "ffmpeg is not installed, or does not start";
  }
}

function ffmpegArguments(camera: DatasetCamera, fps: number, first: Picture, file: string): string[] {
  const { width, height } = camera;
  const crf = width * height <= MAX_SMALL_PIXELS ? CRF.small : CRF.large;
  const input = "rgb" in first ? `rawvideo -pixel_format rgb24 -video_size ${width}x${height}` : "mjpeg";
  const encoded = `scale=${width}:${height}:out_range=tv,format=${pixelFormatOf(camera)}`;
  const sampled = `scale=${SAMPLE_SIZE.width}:${SAMPLE_SIZE.height}:flags=neighbor,format=rgb24`;
  return [
    ...`-v error -threads 1 -probesize 32 -f ${input} -framerate ${fps} -i pipe:0`.split(" "),
    ...`-filter_complex_threads 1 -filter_complex split[a][b];[a]${encoded}[video];[b]${sampled}[sample]`.split(" "),
    ...`-map [sample] -f rawvideo pipe:1 -map [video] ${ENCODER} -crf ${crf}`.split(" "),
    `file:${file}`,
  ];
}

/** Encodes with ffmpeg. That also sends back a small copy of each frame, for statistics and to show that none is lost. */
export class VideoTrack implements Track {
  readonly #ffmpeg: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  readonly #histogram = new ColorHistogram();
  readonly #fail: (problem: string) => void;
  #written = Promise.resolve();
  #frames = 0;

  /** All of its pictures must be of the same kind as `first`, which it does not add. */
  constructor(file: string, camera: DatasetCamera, fps: number, first: Picture, fail: (problem: string) => void) {
    const ffmpeg = lowerPriority(spawn("ffmpeg", ffmpegArguments(camera, fps, first, file)), NICENESS.batch);
    let log = "";
    ffmpeg.stdout.on("data", (pixels) => this.#histogram.add(pixels));
    ffmpeg.stderr.on("data", (text) => (log = (log + text).slice(-MAX_LOG_CHARS)));
    ffmpeg.on("error", ({ message }) => (log = message));
    // Its exit says more than a broken pipe does.
    ffmpeg.stdin.on("error", () => {});
    this.#fail = (problem) =>
      fail(`ffmpeg ${problem} for the camera ${quoted(camera.name)}${log && ` (${log.trim()})`}.`);
    this.#exited = new Promise((resolve) =>
      ffmpeg.on("close", (status) => resolve(status === 0 ? undefined : this.#fail("could not write the video"))),
    );
    this.#ffmpeg = ffmpeg;
  }

  get backlogBytes(): number {
    return this.#ffmpeg.stdin.writableLength;
  }

  add(picture: Picture): void {
    const bytes = "rgb" in picture ? picture.rgb : picture.jpeg;
    this.#written = new Promise((resolve) => this.#ffmpeg.stdin.write(bytes, () => resolve()));
    this.#frames++;
  }

  drained(): Promise<void> {
    return this.#written;
  }

  async finish(): Promise<Stats> {
    this.#ffmpeg.stdin.end();
    await this.#exited;
    const encoded = this.#histogram.bytes / (3 * SAMPLE_SIZE.width * SAMPLE_SIZE.height);
    if (encoded !== this.#frames) this.#fail(`read ${encoded} pictures, and not ${this.#frames},`);
    return this.#histogram.stats(this.#frames);
  }

  abort(): Promise<void> {
    this.#ffmpeg.kill("SIGKILL");
    return this.#exited;
  }
}
