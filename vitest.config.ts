import { defineConfig } from "vitest/config";

/** These start many hosts or simulate for long. `npm run test:slow` runs them. */
const SLOW = ["test/**/*.slow.test.ts"];

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === "slow" ? SLOW : ["test/**/*.test.ts"],
    exclude: mode === "test" ? SLOW : [],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Many tests wait on real time, so one more runs at once than a small machine has cores.
    maxWorkers: 3,
  },
}));
