import { rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { TextCache } from "../../../src/services/files/index/text-cache.ts";
import { temporaryFolder } from "../../support/host.ts";

it("evicts a deleted file's text to make room, and keeps what is still searched", () => {
  const folder = temporaryFolder();
  vi.useFakeTimers();
  onTestFinished(() => {
    vi.useRealTimers();
    rmSync(folder, { recursive: true });
  });
  const texts = new TextCache({ ...DEFAULT_LIMITS, searchCacheBytes: 8, idleSeconds: 60 });
  /** Each is read once and deleted, so that only the cache can give its text again. */
  const readOnce = (path) => {
    const absolute = join(folder, path);
    writeFileSync(absolute, path);
    const file = { path, absolute, stats: statSync(absolute) };
    texts.folded(file);
    rmSync(absolute);
    return file;
  };
  const [kept] = ["kept", "gone"].map(readOnce);
  expect(texts.folded(readOnce("full"))).toBeUndefined();
  for (let sweep = 0; sweep < 2; sweep++) {
    vi.advanceTimersByTime(60_000);
    expect(texts.folded(kept)).toBe("kept");
  }
  expect(texts.folded(readOnce("next"))).toBe("next");
});
