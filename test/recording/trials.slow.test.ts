import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { asyncBufferFromFile, parquetReadObjects } from "hyparquet";
import sharp from "sharp";
import { afterAll, describe, expect, it } from "vitest";
import { Site } from "../support/host.ts";
import { REACHING } from "../support/trials.ts";
import { readMcap, replayed } from "./mcap.ts";

const site = new Site();
afterAll(() => site.close());
const at = (...path) => join(site.folder, ...path);
const json = (...path) => JSON.parse(readFileSync(at(...path), "utf8"));
const table = async (path) => parquetReadObjects({ file: await asyncBufferFromFile(at("set", path)), utf8: false });
writeFileSync(at("reach.json"), JSON.stringify({ ...REACHING, trials: 6 }));

describe("trials", { timeout: 120_000 }, () => {
  it("export their successes as a LeRobot dataset, with the joints of their recordings", async () => {
    const options = [
      "--out",
      "set",
      "--task",
      "Reach, 到",
      "--width",
      "64",
      "--height",
      "48",
      "--fps",
      "10",
      "--units",
      "si",
      "--images",
    ];
    const [made, summary] = await Promise.all([
      site.json("export", "reach.json", ...options),
      site.json("trials", "reach.json", "--workers", "1"),
    ]);
    const failed = summary.failures.map(({ index }) => index);
    const { episodes: origins } = json("set/meta/armature.json");
    expect(failed.length * origins.length).toBeGreaterThan(4);
    expect(origins.map(({ trial }) => trial)).toEqual([0, 1, 2, 3, 4, 5].filter((index) => !failed.includes(index)));
    const { features, ...info } = json("set/meta/info.json");
    expect(info).toMatchObject({ total_episodes: origins.length, total_frames: made.frames, fps: 10 });
    expect(await table("meta/tasks.parquet")).toEqual([{ task_index: 0n, task: "Reach, 到" }]);

    const episodes = await table("meta/episodes/chunk-000/file-000.parquet");
    const data = await Promise.all(
      episodes.map((one) => table(`data/chunk-000/file-00${one["data/file_index"]}.parquet`)),
    );
    const rows = data.flat();
    expect(rows.map(({ index }) => Number(index))).toEqual([...Array(made.frames).keys()]);
    expect(episodes.map((one) => one.dataset_from_index)).toEqual(data.map(([first]) => first.index));
    const lifts = rows.map((row) => row["observation.state"][1]);
    const mean = lifts.reduce((sum, value) => sum + value) / lifts.length;
    const stats = json("set/meta/stats.json")["observation.state"];
    expect(stats.mean[1]).toBeCloseTo(mean, 5);
    expect(stats.std[1] ** 2).toBeCloseTo(lifts.reduce((sum, value) => sum + (value - mean) ** 2, 0) / lifts.length, 5);
    const camera = Object.keys(features).find((name) => features[name].dtype === "image");
    expect(await sharp(rows[0][camera].bytes).metadata()).toMatchObject({ width: 64, height: 48 });
    expect(rows[0][camera].bytes).not.toEqual(data[0].at(-1)[camera].bytes);

    await site.json("trials", "reach.json", "--only", String(origins[1].trial), "--record", "one.mcap");
    expect(await replayed(site, "one.mcap")).toMatchObject({ status: 0, digest: origins[1].digest });
    const { joints, topics } = await readMcap(at("one.mcap"));
    const times = topics["/joints"].map(({ timestamp: { sec, nsec } }) => sec + nsec / 1e9).map((t, _, [t0]) => t - t0);
    const recorded = (name, time) => {
      const next = times.findIndex((sampled) => sampled > time);
      const share = (time - times[next - 1]) / (times[next] - times[next - 1]);
      return (1 - share) * joints[next - 1][name] + share * joints[next][name];
    };
    for (const [frame, row] of data[1].entries())
      for (const [index, name] of features["observation.state"].names.entries()) {
        expect(row["observation.state"][index]).toBeCloseTo(recorded(name, row.timestamp), 2);
        const next = data[1][frame + 1]?.["observation.state"][index];
        if (next !== undefined) expect(Math.abs(row.action[index] - next)).toBeLessThan(0.15);
      }
  });

  it("refuse a recording or export that would lose data or mislead, and leave no files behind", async () => {
    writeFileSync(at("never.json"), JSON.stringify({ ...REACHING, trials: 1, code: "false" }));
    const [none, taken, many] = await Promise.all([
      site.cli(["export", "never.json", "--out", "none"]),
      site.cli(["export", "reach.json", "--out", "."]),
      site.cli(["trials", "reach.json", "--record", "many.mcap"]),
    ]);
    expect(none).toMatchObject({ status: 1, stderr: expect.stringMatching(/None of 1 trials/) });
    expect(taken).toMatchObject({ status: 1, stderr: expect.stringMatching(/not empty/) });
    expect(many).toMatchObject({ status: 2, stderr: expect.stringMatching(/--only/) });
    expect(readdirSync(site.folder).filter((name) => /none|many|draft|partial/.test(name))).toEqual([]);
  });
});
