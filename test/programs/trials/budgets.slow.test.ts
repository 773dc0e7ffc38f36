import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { Site } from "../../support/host.ts";

const site = new Site();
afterAll(() => site.close());

function trials(input, limits = {}) {
  site.configure({ limits });
  writeFileSync(join(site.folder, "trials.json"), JSON.stringify({ world: "simulation/desk", trials: 1, ...input }));
  return site.json("trials", "trials.json", "--workers", "1");
}

describe("a trial's pictures", () => {
  it("do not use up its CPU time", async () => {
    const code = `for (let frame = 0; frame < 200; frame++) world.observe({ camera: frame % 2 ? "top" : "wrist" }); true`;
    expect(await trials({ world: "simulation/warehouse", code }, { programCpuSeconds: 0.7 })).toMatchObject({
      failures: [],
      successes: 1,
    });
  });

  it("are counted by their area, from zero in each trial", async () => {
    const code = "for (let n = 0; n < params.n; n++) world.observe({ width: params.width }); true";
    const { sweep, failures } = await trials(
      { code, trials: 2, sweep: { n: [2, 4, 5], width: [64, 1280] } },
      { trialPictures: 4 },
    );
    expect(sweep.map(({ successes }) => successes)).toEqual([2, 2, 2, 0, 0, 0]);
    expect(failures[0].reason).toMatch(/too many pictures; the limit is 4.*trialPictures/);
  });

  it("do not hide a loop that never ends", async () => {
    const { failures } = await trials({ code: "world.observe(); while (true) {}" }, { programCpuSeconds: 0.5 });
    expect(failures[0].reason).toContain("0.5 s of CPU");
  });
});

it("runs the program beside a trials file, though the project has one of that name", async () => {
  site.write("task.ts", "false");
  site.write("tasks/task.ts", "true");
  const file = site.write("tasks/task.json", JSON.stringify({ world: "simulation/desk", trials: 1, path: "task.ts" }));
  const { stdout } = await site.cli(["trials", file, "--workers", "1"], { cwd: site.project });
  expect(JSON.parse(stdout).successes).toBe(1);
});

describe("a sweep's overall interval", () => {
  it("is no narrower for running the same starts again", async () => {
    const input = { trials: 12, code: "world.object('cube_red').position[1] > 0" };
    const [once, swept] = [await trials(input), await trials({ ...input, sweep: { unused: [1, 2] } })];
    expect(once.successes * (12 - once.successes)).toBeGreaterThan(0);
    expect(swept).toMatchObject({ completed: 24, distinctStarts: 12, interval: once.interval });
    expect(swept.sweep.map(({ interval }) => interval)).toEqual([once.interval, once.interval]);
  });
});
