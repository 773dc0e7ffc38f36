const QUANTILES = { q01: 0.01, q10: 0.1, q50: 0.5, q90: 0.9, q99: 0.99 };
const STAT_NAMES = ["min", "max", "mean", "std", ...Object.keys(QUANTILES)];

/**
 * The statistics that LeRobot normalises by. `count` is the number of frames. The others have a value per dimension.
 */
export type Stats = Record<string, number[]>;

export function statsOf(dimensions: number[][], frames: number): Stats {
  const each = dimensions.map((values): Record<string, number> => {
    const sorted = Float64Array.from(values).sort();
    const mean = sorted.reduce((sum, value) => sum + value, 0) / sorted.length;
    const std = Math.sqrt(sorted.reduce((sum, value) => sum + (value - mean) ** 2, 0) / sorted.length);
    const at = (share: number): number => sorted[Math.round(share * (sorted.length - 1))];
    const quantiles = Object.entries(QUANTILES).map(([name, share]) => [name, at(share)]);
    return { min: at(0), max: at(1), mean, std, ...Object.fromEntries(quantiles) };
  });
  return { ...Object.fromEntries(STAT_NAMES.map((name) => [name, each.map((one) => one[name])])), count: [frames] };
}

/** Quantiles are averaged by weight, as LeRobot's own aggregate_stats does. */
export function mergeStats(a: Stats, b: Stats): Stats {
  const count = a.count[0] + b.count[0];
  const weighed = (x: number, y: number): number => (x * a.count[0] + y * b.count[0]) / count;
  const both = (name: string, join: (x: number, y: number) => number): number[] =>
    a[name].map((value, index) => join(value, b[name][index]));
  const mean = both("mean", weighed);
  const spread = (part: Stats, index: number): number => part.std[index] ** 2 + (part.mean[index] - mean[index]) ** 2;
  return {
    min: both("min", Math.min),
    max: both("max", Math.max),
    mean,
    std: mean.map((_, index) => Math.sqrt(weighed(spread(a, index), spread(b, index)))),
    ...Object.fromEntries(Object.keys(QUANTILES).map((name) => [name, both(name, weighed)])),
    count: [count],
  };
}
