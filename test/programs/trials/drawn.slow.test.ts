import { readFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { afterAll, expect, it } from "vitest";
import { byId } from "../../support/geometry.ts";
import { Site } from "../../support/host.ts";
import { finished } from "../../support/trials.ts";

const site = await Site.start();
const agent = await site.agent("ada");
afterAll(() => site.close());

const randomize = {
  objects: { cube_red: { position: [0.02, 0, 0], yaw: 1, scale: 0.4, color: 0.5 } },
  cameras: { overview: { rotation: 0.1 } },
  lights: { intensity: 0.6 },
};
const { definition } = await agent.call("get_world", { name: "simulation/desk" });
await agent.call("save_world", { name: "varied", definition: { ...definition, randomize } });
/** It succeeds when the cube is small. */
const SMALL = { world: "varied", trials: 12, code: "await sleep(0.2); world.object('cube_red').size[0] < 0.025" };

it("gives each trial's drawn values, which a launch with its seed has too, and shows which one matters", async () => {
  const { rows, drawn, causes } = await finished(agent, SMALL);
  expect(Object.keys(drawn).join(" ")).toBe(
    "cube_red.x cube_red.yaw cube_red.scale cube_red.red cube_red.green cube_red.blue cameras.overview.tilt cameras.overview.pan cameras.overview.roll lights.intensity",
  );
  expect(rows.map(({ success }) => success)).toEqual(rows.map((row) => row.drawn["cube_red.scale"] < 1));
  const failed = rows.filter(({ success }) => !success).map((row) => row.drawn["cube_red.scale"]);
  expect(drawn["cube_red.scale"].meanOfFailures).toBeCloseTo(failed.reduce((a, b) => a + b) / failed.length, 4);
  expect(causes[0].drawn).toEqual(rows[causes[0].index].drawn);

  const { seed, drawn: values } = rows[3];
  const { position, size, quat } = byId((await agent.launch("varied", seed)).launched.objects, "cube_red");
  expect([position[0], size[0] / 0.025, 2 * Math.atan2(quat[3], quat[0])]).toEqual(
    ["x", "scale", "yaw"].map((name) => expect.closeTo(values[`cube_red.${name}`], 3)),
  );
});

it("draws around a saved state, and stands an object of another size where it stood", async () => {
  const world = await agent.launch("varied", 1);
  await world.call("save_world", { name: "kept" });
  const code =
    "const { position, size } = world.object('cube_red'); metric('gap', position[2] - size[2] / 2); metric('size', size[2]); true";
  const { metrics } = await finished(agent, {
    world: "kept",
    trials: 3,
    code,
    randomize: { objects: { cube_red: { scale: 0.4 } } },
  });
  expect([metrics.gap.min, metrics.gap.max]).toEqual([expect.closeTo(0, 5), expect.closeTo(0, 5)]);
  expect(metrics.size.std).toBeGreaterThan(0.001);
});

it("records a trial, whose replay and pictures are those of its launch", async () => {
  const { recordingId, rows } = await finished(agent, { ...SMALL, only: 5, record: true });
  expect(await site.json("replay", recordingId)).toMatchObject({ identical: true, steps: 100 });
  const pixels = ({ jpeg }) => sharp(Buffer.from(jpeg, "base64")).resize(40, 30).raw().toBuffer();
  const recorded = await pixels(await agent.call("read_recording", { recordingId, at: 0 }));
  const differenceFrom = async (seed) => {
    const seen = await pixels(await (await agent.launch("varied", seed)).call("observe", { labels: false }));
    return Math.max(...seen.map((level, at) => Math.abs(level - recorded[at])));
  };
  expect(await differenceFrom(rows[0].seed)).toBeLessThan(3);
  expect(await differenceFrom(undefined)).toBeGreaterThan(30);
});

it("writes them to the CSV, and plots first the one that decides", async () => {
  site.write("small.json", JSON.stringify(SMALL));
  const { stdout } = await site.cli(["trials", "small.json", "--csv", "s.csv", "--html", "s.html"], {
    cwd: site.project,
  });
  const { rows } = JSON.parse(stdout);
  const read = (name) => readFileSync(join(site.project, name), "utf8");
  const [head, ...lines] = read("s.csv")
    .trim()
    .split("\n")
    .map((line) => line.split(","));
  expect(lines.map((cells) => +cells[head.indexOf("drawn.lights.intensity")])).toEqual(
    rows.map(({ drawn }) => expect.closeTo(drawn["lights.intensity"], 4)),
  );
  const [, plots] = /Success against each drawn value(.*?)<h2>/s.exec(read("s.html"));
  const figures = plots.split("<figcaption>").slice(1);
  expect(figures).toHaveLength(10);
  expect(figures[0]).toMatch(/^cube_red\.scale</);
  const bins = [...figures[0].matchAll(/(\d+) of (\d+) succeeded/g)].map(([, good, all]) => good / all);
  expect([bins[0], bins.at(-1)]).toEqual([1, 0]);
});
