import { defineConfig } from "vitest/config";

/** These start many hosts or simulate for long. `npm run test:slow` runs them. */
const SLOW = [
  "test/**/*.slow.test.ts",
  "test/control/{crashes,failing-writes,limits,model,table}.test.ts",
  "test/hosts/paired.test.ts",
  "test/journeys/{gcode,lifetime,models,trials,trials-cli,units}.test.ts",
  "test/markets/{crashes,live}.test.ts",
  "test/outreach/{faults,sequences}.test.ts",
  "test/recording/{trials,units,worlds}.test.ts",
  "test/render/peer.test.ts",
  "test/workbench/{page,recordings}.test.ts",
];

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
