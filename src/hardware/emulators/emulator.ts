/** A device's firmware, at the level of bytes. `EmulatedSerialLine` adds transmission time, noise and unplugging. */
export interface Emulator {
  receive(bytes: Buffer): void;
  /** Injects a device fault, given as words such as ["heat", "3", "80"]. It throws for an unknown one. */
  fault(words: string[]): void;
  /** The device's true state, for tests to check a driver against. */
  state(): object;
  close(): void;
}
