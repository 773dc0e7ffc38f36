import { expect } from "vitest";
import { decodeActions } from "../../src/programs/policies/codec.ts";
import { ndarray, pack } from "../support/policy-server.ts";
import { expectFinite, fuzz } from "./fuzz.ts";

const SIZE = 6;
const values = (rows: number): number[] => Array.from({ length: SIZE * rows }, (_, at) => 100 * Math.sin(at));

fuzz("a policy's answer gives whole rows of finite numbers", {
  samples: [
    { actions: ndarray(Float32Array.from(values(50)), "<f4", [50, SIZE]), server_timing: { infer_ms: 1.5 } },
    { actions: ndarray(Float64Array.from(values(20)), "<f8", [1, 20, SIZE]) },
    { actions: [values(1), ndarray(Float16Array.from(values(1)), "<f2", [SIZE])] },
  ].map(pack),
  runs: 1500,
  read: (_, bytes) => decodeActions(bytes, SIZE),
  holds(rows, _, bytes) {
    expect(new Set(rows.map(({ length }) => length))).toEqual(new Set([SIZE]));
    expect(SIZE * rows.length).toBeLessThan(bytes.length);
    expectFinite(rows);
  },
});
