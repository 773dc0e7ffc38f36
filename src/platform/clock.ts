/** In milliseconds, on the system's monotonic clock, which every process and thread on this computer shares. */
export function monotonic(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
