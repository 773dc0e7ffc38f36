/** A tenth of a micrometre, or of a microradian. */
const DEFAULT_DECIMALS = 7;

/** For results, to keep them short. The state itself is never rounded. */
export function rounded<T extends number | number[]>(value: T, decimals = DEFAULT_DECIMALS): T {
  const round = (one: number): number => Number(one.toFixed(decimals)) + 0;
  return (typeof value === "number" ? round(value) : value.map(round)) as T;
}
