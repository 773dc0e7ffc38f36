import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { Draft } from "../../src/recording/draft.ts";
import { newPlace } from "../../src/recording/format.ts";
import { finish } from "../../src/recording/scribe/finish.ts";
import { scratchFolder } from "../fuzz/fuzz.ts";

const folder = scratchFolder();
const job = { draft: join(folder, "run.draft"), file: join(folder, "run.mcap"), allowance: 2 ** 20 };
const about = { kind: "real", subject: "arm", engine: "any", startedAt: 1e12, picturesPerSecond: 0 };
const draft = new Draft(newPlace(job.draft, about, job.allowance));
for (const time of [1, 2]) {
  draft.place.time = time;
  draft.add({ kind: "measured", joints: { elbow: time + 0.25 } });
  await sleep(100);
}
await draft.close();
const whole = readFileSync(job.draft, "latin1");

function finishWith(sound: string, damaged: string) {
  writeFileSync(job.draft, whole.replace(sound, damaged), "latin1");
  return finish(job);
}

it.each([
  ["zeros, as after a power cut", "\0\0\0\0"],
  ["a changed digit", "2.75"],
])("a draft with %s is kept up to there", async (_, damaged) => {
  expect(await finishWith("2.25", damaged)).toMatchObject({ seconds: 1, remark: expect.stringMatching(/damaged/) });
});

it("a draft with a damaged heading is refused by its cause", async () => {
  await expect(finishWith("startedAt", "startedAx")).rejects.toThrow(/heading of .*startedAt/);
});
