// Loaded into a host with --import. Signals then inject system faults that a test could not cause from outside.
import { isMainThread } from "node:worker_threads";

const HOUR_MS = 3_600_000;
const HANG_MS = 2500;

if (isMainThread) {
  const SystemDate = Date;
  let offset = 0;
  globalThis.Date = class extends SystemDate {
    constructor(...given) {
      super(...(given.length ? given : [Date.now()]));
    }

    static now() {
      return SystemDate.now() + offset;
    }
  };
  process.on("SIGUSR2", () => {
    offset -= HOUR_MS;
    console.error("The clock is set back.");
  });
  process.on("SIGWINCH", () => {
    console.error("The main thread hangs.");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, HANG_MS);
    console.error("The main thread runs again.");
  });
}
