/** In milliseconds, on the system's monotonic clock, which every process and thread on this computer shares. */
export function monotonic(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** The same clock in seconds, as observations and frames carry it. */
export function monotonicSeconds(): number {
  return monotonic() / 1000;
}

/** The longest delay that a timer takes. Given more, it fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
