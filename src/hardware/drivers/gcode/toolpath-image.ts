import type { Travel } from "../../../robot/profile.ts";
import type { SegmentListener } from "../driver.ts";

/** In pixels. */
const [WIDTH, HEIGHT, BORDER, DOT] = [640, 480, 16, 4];
/** Where two overlap, the one that is listed later is drawn. */
const COLORS = {
  outside: [70, 74, 82],
  withheld: [200, 202, 206],
  allowed: [255, 255, 255],
  grid: [226, 230, 236],
  transit: [240, 150, 40],
  work: [20, 80, 200],
  start: [20, 160, 70],
  end: [210, 30, 40],
};
const MARKS = Object.keys(COLORS);

/** A toolpath from above, with X to the right and Y up. It takes one byte a pixel, however long the job. */
export class ToolpathImage {
  readonly #marks = new Uint8Array(WIDTH * HEIGHT);
  readonly #centre: number[];
  /** Pixels in a millimetre. */
  readonly #scale: number;
  #start?: number[];
  #end?: number[];

  /** It shows the whole of `travel`, with the `allowed` part white. */
  constructor(travel: Travel, allowed: Travel) {
    const [wide, deep] = [travel.x, travel.y].map(([lower, upper]) => upper - lower);
    this.#centre = [travel.x[0] + wide / 2, travel.y[0] + deep / 2];
    this.#scale = Math.min((WIDTH - 2 * BORDER) / wide, (HEIGHT - 2 * BORDER) / deep);
    this.#fill(travel, "withheld");
    this.#fill(allowed, "allowed");
    const pitch = 10 ** Math.floor(Math.log10(Math.max(wide, deep) / 4));
    for (const axis of ["x", "y"] as const)
      for (let at = pitch * Math.ceil(allowed[axis][0] / pitch); at <= allowed[axis][1]; at += pitch)
        this.#fill({ ...allowed, [axis]: [at, at] }, "grid");
  }

  readonly drawSegment: SegmentListener = (from, to, working) => {
    this.#start ??= from;
    this.#end = to;
    const mark = MARKS.indexOf(working ? "work" : "transit");
    const [u, v] = [this.#column(from[0]), this.#row(from[1])];
    const [across, down] = [this.#column(to[0]) - u, this.#row(to[1]) - v];
    // Only a move from far outside the travel is longer than the picture.
    const steps = Math.min(2 * WIDTH, Math.max(1, Math.abs(across), Math.abs(down)));
    for (let step = 0; step <= steps; step++)
      this.#put(Math.round(u + (across * step) / steps), Math.round(v + (down * step) / steps), mark);
  };

  /** Returns each pixel's colour index, for `jpegOf`. */
  finish(): Uint8Array {
    // The start's dot is larger, so that both are visible if a job ends where it began.
    if (this.#start) this.#dot(this.#start, DOT + 2, "start");
    if (this.#end) this.#dot(this.#end, DOT, "end");
    return this.#marks;
  }

  #column(x: number): number {
    return Math.round(WIDTH / 2 + (x - this.#centre[0]) * this.#scale);
  }

  #row(y: number): number {
    return Math.round(HEIGHT / 2 - (y - this.#centre[1]) * this.#scale);
  }

  #fill({ x, y }: Travel, color: keyof typeof COLORS): void {
    const [left, right] = x.map((value) => this.#column(value));
    for (let row = this.#row(y[1]); row <= this.#row(y[0]); row++)
      this.#marks.fill(MARKS.indexOf(color), row * WIDTH + left, row * WIDTH + right + 1);
  }

  #dot([x, y]: number[], radius: number, color: keyof typeof COLORS): void {
    for (let down = -radius; down <= radius; down++)
      for (let across = -radius; across <= radius; across++)
        if (Math.hypot(across, down) < radius + 0.5)
          this.#put(this.#column(x) + across, this.#row(y) + down, MARKS.indexOf(color));
  }

  #put(column: number, row: number, mark: number): void {
    const at = row * WIDTH + column;
    if (column >= 0 && column < WIDTH && this.#marks[at] < mark) this.#marks[at] = mark;
  }
}

export async function jpegOf(marks: Uint8Array): Promise<Uint8Array> {
  const { default: sharp } = await import("sharp");
  const palette = Object.values(COLORS).flat();
  const pixels = new Uint8Array(3 * marks.length);
  for (let at = 0; at < marks.length; at++)
    for (let part = 0; part < 3; part++) pixels[3 * at + part] = palette[3 * marks[at] + part];
  return sharp(pixels, { raw: { width: WIDTH, height: HEIGHT, channels: 3 } })
    .jpeg({ quality: 90, chromaSubsampling: "4:4:4" })
    .toBuffer();
}
