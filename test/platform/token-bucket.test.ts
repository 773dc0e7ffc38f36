import { describe, expect, it } from "vitest";
import { TokenBucket } from "../../src/platform/token-bucket.ts";

const takeMany = (bucket, count, nowMs) => Array.from({ length: count }, () => bucket.take(nowMs));

describe("a token bucket", () => {
  it("allows one burst, and then says how long to wait", () => {
    const bucket = new TokenBucket(2, 2);
    expect(takeMany(bucket, 6, 0)).toEqual([0, 0, 0, 0, 0.5, 0.5]);
    expect(bucket.take(250)).toBe(0.25);
    expect(takeMany(bucket, 2, 500)).toEqual([0, 0.5]);
  });

  it("saves up no more than one burst", () => {
    const bucket = new TokenBucket(2, 2);
    bucket.take(0);
    expect(takeMany(bucket, 5, 3_600_000)).toEqual([0, 0, 0, 0, 0.5]);
  });
});
