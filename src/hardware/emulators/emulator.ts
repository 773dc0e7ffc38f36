/** A device's firmware, byte for byte. The line that it hangs on adds wire time, noise and unplugging. */
export interface Emulator {
  receive(bytes: Buffer): void;
  /** Brings on a fault of the device's own, given as words such as ["heat", "3", "80"]. It throws if it knows no such. */
  fault(words: string[]): void;
  /** What is really so in the device, for whoever judges a driver. */
  state(): object;
  close(): void;
}
