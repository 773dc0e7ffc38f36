import { Decimal } from "decimal.js";
import type { Level } from "./schemas.ts";

/** The default of 20 digits would round an amount times a price. Nothing here divides. */
const Exact = Decimal.clone({ precision: 500 });

export function exact(value: Decimal.Value): Decimal {
  return new Exact(value);
}

/** With no exponent and no trailing zeros. */
export function plain(value: Decimal.Value): string {
  return exact(value).toFixed();
}

export function bestFirst(levels: Level[], side: "bids" | "asks"): Level[] {
  return levels
    .map((level) => ({ level, rank: exact(level.price).times(side === "bids" ? -1 : 1) }))
    .sort((one, other) => one.rank.cmp(other.rank))
    .map(({ level }) => level);
}
