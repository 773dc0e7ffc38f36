import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import { DraftWriter } from "../../src/recording/draft-writer.ts";
import { newDraftState, packDoubles } from "../../src/recording/format.ts";
import { packWorld } from "../../src/recording/packed-world.ts";
import { finish } from "../../src/recording/worker/finish.ts";
import { replay } from "../../src/recording/worker/replay.ts";
import { frame } from "../../src/recording/worker/seek.ts";
import { scratchFolder } from "../fuzz/fuzz.ts";
import { openWorld } from "../support/worlds.ts";

const folder = scratchFolder();
const job = { draft: join(folder, "run.draft"), file: join(folder, "run.mcap"), allowance: 2 ** 20 };
const about = { kind: "real", subject: "arm", engine: "any", startedAt: 1e12, picturesPerSecond: 0 };
const draft = new DraftWriter(newDraftState(job.draft, about, job.allowance));
for (const time of [1, 2]) {
  draft.state.time = time;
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
])("a draft with %s is kept up to the damage", async (_, damaged) => {
  expect(await finishWith("2.25", damaged)).toMatchObject({ seconds: 1, remark: expect.stringMatching(/damaged/) });
});

it("a draft with a damaged header is refused, with the cause", async () => {
  await expect(finishWith("startedAt", "startedAx")).rejects.toThrow(/header of .*startedAt/);
});

describe("with valid checksums", () => {
  const STEPS = { kind: "steps", count: 1, controls: "", check: "" };

  async function draftEndingIn(topic, message, withWorld = true) {
    const draft = new DraftWriter(newDraftState(job.draft, { ...about, kind: "sim" }, job.allowance));
    const world = openWorld({ objects: [{ id: "block", size: [1, 1, 1] }] });
    if (withWorld) packWorld(draft, world, { project: { root: folder }, limits: DEFAULT_LIMITS });
    world.dispose();
    draft.state.time = 1;
    if (withWorld) draft.log("step", {});
    draft.state.time = 2;
    draft.write(topic, message);
    await draft.close();
  }

  it.each([
    ["an entry of no known kind", "tape", { kind: "jump" }],
    ["steps with no count", "tape", { ...STEPS, count: null }],
    ["part of a number", "tape", { kind: "edit", qpos: "AAAA", qvel: "", act: "", forces: "" }],
    [
      "too many positions",
      "tape",
      { kind: "edit", qpos: packDoubles(Array(8).fill(0)), qvel: "", act: "", forces: "" },
    ],
    ["a world with no model", "world", { definition: {} }],
  ])("a draft with %s is reported as damaged, and kept up to the damage", async (_, topic, message) => {
    await draftEndingIn(topic, message);
    await expect(replay({ file: job.draft })).rejects.toMatchObject({
      code: "invalid_argument",
      message: expect.stringMatching(/is damaged/),
    });
    expect(await finish(job)).toMatchObject({ seconds: 1, remark: expect.stringMatching(/damaged/) });
    expect(await replay(job)).toMatchObject({ cutShort: true });
  });

  it("a draft that is malformed from its start is refused", async () => {
    await draftEndingIn("world", {}, false);
    await expect(finish(job)).rejects.toMatchObject({
      code: "invalid_argument",
      message: expect.stringMatching(/damaged/),
    });
  });
});

it("a finished file that has lost its end is reported as damaged, and can be read once it is restored", async () => {
  await finishWith("", "");
  const [bytes, moment] = [readFileSync(job.file), { file: job.file, at: 5, commands: 1 }];
  writeFileSync(job.file, bytes.subarray(0, -20));
  await expect(frame(moment)).rejects.toMatchObject({ code: "wrong_state", message: expect.stringMatching(/damaged/) });
  writeFileSync(job.file, bytes);
  expect((await frame(moment)).joints).toEqual({ elbow: 2.25 });
});
