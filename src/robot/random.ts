/** Uniform on [0, 1). */
export type Random = () => number;

/** A Weyl sequence through MurmurHash3's 32-bit finaliser: integer steps only, so it repeats on any engine. */
export function seededRandom(seed: number): Random {
  let state = mix(mix(Math.floor(seed / 2 ** 32)) ^ seed);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    return (mix(state) >>> 0) / 2 ** 32;
  };
}

function mix(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

export function between(random: Random, low: number, high: number): number {
  return low + (high - low) * random();
}
