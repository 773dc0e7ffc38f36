import { execFileSync } from "node:child_process";
import { expect, it, onTestFinished, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import { Sandboxes } from "../../src/programs/isolate/sandboxes.ts";
import { LocalWorkers } from "../../src/programs/trials/local-workers.ts";

const { signal } = new AbortController();

it("the start of a sandbox's process is not counted as the program's time", async () => {
  const sandboxes = new Sandboxes(DEFAULT_LIMITS);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => {
    vi.useRealTimers();
    sandboxes.close();
  });
  const run = sandboxes.run({ code: "1 + 1", params: {}, maxCpuSeconds: 10, maxSeconds: 0.1, signal, serve() {} });
  await new Promise(setImmediate);
  vi.advanceTimersByTime(500);
  expect((await run).value).toBe(2);
});

it("a trial worker is not used again after an internal error", async () => {
  const local = new LocalWorkers(1, DEFAULT_LIMITS);
  onTestFinished(() => local.close());
  const running = () =>
    execFileSync("ps", ["-A", "-o", "ppid=,args="], { encoding: "utf8" })
      .split("\n")
      .filter((row) => Number.parseInt(row, 10) === process.pid && row.includes("programs/trials/worker.js")).length;
  const trial = local.run({ id: "garbled", bytes: () => new Uint8Array(4) }, { seed: 1, swept: {} }, signal);
  await expect.poll(running).toBe(1);
  await expect(trial).rejects.toMatchObject({ code: "internal" });
  await expect.poll(running, { timeout: 10_000 }).toBe(0);
});
