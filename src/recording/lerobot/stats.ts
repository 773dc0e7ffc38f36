// The statistics that LeRobot normalises by.

const QUANTILES = { q01: 0.01, q10: 0.1, q50: 0.5, q90: 0.9, q99: 0.99 };
export const STAT_NAMES = ["min", "max", "mean", "std", ...Object.keys(QUANTILES), "count"];
const LEVELS = 256;

/** `count` is the number of frames. The others have a value for each dimension. */
export type Stats = Record<string, number[]>;

interface Distribution {
  meanOf(term: (value: number) => number): number;
  quantile(share: number): number;
}

function summarize(dimensions: Distribution[], frames: number): Stats {
  const at = (share: number): number[] => dimensions.map(({ quantile }) => quantile(share));
  const mean = dimensions.map(({ meanOf }) => meanOf((value) => value));
  const std = dimensions.map(({ meanOf }, index) => Math.sqrt(meanOf((value) => (value - mean[index]) ** 2)));
  const quantiles = Object.entries(QUANTILES).map(([name, share]) => [name, at(share)]);
  return { min: at(0), max: at(1), mean, std, ...Object.fromEntries(quantiles), count: [frames] };
}

/** Of a vector that has a value at each frame. */
export function statsOf(vectors: number[][]): Stats {
  const dimensions = vectors[0].map((_, dimension): Distribution => {
    const sorted = Float64Array.from(vectors, (vector) => vector[dimension]).sort();
    return {
      meanOf: (term) => sorted.reduce((sum, value) => sum + term(value), 0) / sorted.length,
      quantile: (share) => sorted[Math.round(share * (sorted.length - 1))],
    };
  });
  return summarize(dimensions, vectors.length);
}

/** Counts the levels of red, green and blue in a stream of pixels. */
export class ColorHistogram {
  bytes = 0;
  readonly #counts = new Float64Array(3 * LEVELS);

  /** A chunk may end in the middle of a pixel. */
  add(rgb: Uint8Array): void {
    for (let at = 0, channel = this.bytes % 3; at < rgb.length; at++, channel = (channel + 1) % 3)
      this.#counts[channel * LEVELS + rgb[at]]++;
    this.bytes += rgb.length;
  }

  /** With levels from 0 to 1. */
  stats(frames: number): Stats {
    const pixels = this.bytes / 3;
    const channels = [0, 1, 2].map((channel): Distribution => {
      const counts = this.#counts.subarray(channel * LEVELS, (channel + 1) * LEVELS);
      return {
        meanOf: (term) => counts.reduce((sum, count, level) => sum + count * term(level / 255), 0) / pixels,
        quantile(share) {
          let left = Math.round(share * (pixels - 1));
          const level = counts.findIndex((count) => {
            left -= count;
            return left < 0;
          });
          return level / 255;
        },
      };
    });
    return summarize(channels, frames);
  }
}

/** Quantiles cannot be merged exactly. The outer ones become bounds, as in LeRobot, and the median an average. */
export function mergeStats(a: Stats, b: Stats): Stats {
  const count = a.count[0] + b.count[0];
  const weighed = (x: number, y: number): number => (x * a.count[0] + y * b.count[0]) / count;
  const both = (name: string, join: (x: number, y: number) => number): number[] =>
    a[name].map((value, index) => join(value, b[name][index]));
  const mean = both("mean", weighed);
  const spread = (part: Stats, index: number): number => part.std[index] ** 2 + (part.mean[index] - mean[index]) ** 2;
  const quantiles = Object.entries(QUANTILES).map(([name, share]) => [
    name,
    both(name, share === 0.5 ? weighed : share < 0.5 ? Math.min : Math.max),
  ]);
  return {
    min: both("min", Math.min),
    max: both("max", Math.max),
    mean,
    std: mean.map((_, index) => Math.sqrt(weighed(spread(a, index), spread(b, index)))),
    ...Object.fromEntries(quantiles),
    count: [count],
  };
}
