import { describe, expect, it, onTestFinished } from "vitest";
import { Site, until } from "../support/host.ts";
import { largePictures, longTrials, SHORT_TRIALS, sleepingPrograms, untilCalled } from "../support/loads.ts";
import { Rig } from "../support/rig.ts";

async function started(limits, ...extra) {
  const site = new Site({ limits });
  onTestFinished(() => site.close());
  await site.startHost(...extra);
  return { site, loader: await site.agent("loader"), other: await site.agent("other") };
}

const count = (site, program) => site.workers().filter(({ command }) => command.includes(program)).length;
/** The loads last longer than this, so a call that is answered within it did not wait for them. */
const patience = () => ({ signal: AbortSignal.timeout(60_000) });

describe("while one principal takes all that it can", () => {
  it("of the sandboxes, another's program runs, and so does its own on a real arm", async () => {
    const { site, loader, other } = await started({ sandboxes: 3 });
    const rig = await Rig.start(site, "so101");
    onTestFinished(() => rig.close());
    const channel = await rig.armed(loader);
    const load = await sleepingPrograms(loader);
    await untilCalled(site, loader, "evaluate_code", 16);
    await until(() => count(site, "sandbox.js") >= 3, "a lone principal to have every sandbox");

    expect((await other.call("evaluate_code", { code: "1 + 1" }, patience())).value).toBe(2);
    await channel.call("arm");
    await channel.call("run_program", { code: "await robot.moveJoints({shoulder_pan: 0.2})" }, patience());
    await until(async () => (await rig.joint("shoulder_pan")).position > 0.19, "the arm to arrive");
    expect(load).toMatchObject({ answered: 0, failures: [] });
    await load.end();
  });

  it("of the trial workers, another's short trials end before any of its long ones", async () => {
    const { site, loader, other } = await started(undefined, "--workers", "2");
    const { id } = await longTrials(loader);
    await until(() => count(site, "programs/trials/worker.js") === 2, "a lone principal to have every worker");
    // Time for its trials to take both workers, which nothing shows.
    await loader.call("get_trials", { id, wait: 5 });
    expect(await other.call("sim_trials", SHORT_TRIALS)).toMatchObject({ status: "done", successes: 4 });
    expect(await loader.call("get_trials", { id })).toMatchObject({ status: "running", completed: 0 });
  });

  it("of the renderer, another's world answers and is drawn first, and the memory stays bounded", async () => {
    const { site, loader, other } = await started();
    // One in each of two workers.
    const worlds = [await other.launch("simulation/desk"), await other.launch("simulation/desk")];
    const memory = () => site.workers().reduce((sum, { mib }) => sum + mib, 0);
    const before = memory();
    let peak = 0;
    const sampler = setInterval(() => (peak = Math.max(peak, memory())), 100);
    onTestFinished(() => clearInterval(sampler));
    const loads = [await largePictures(loader, 8), await largePictures(loader, 8)];
    const answered = () => loads[0].answered + loads[1].answered;
    await untilCalled(site, loader, "observe", 16);

    const first = answered();
    await Promise.all(worlds.map((world) => world.describe().then(() => world.call("observe"))));
    expect((await worlds[0].call("observe", { width: 2560, height: 1440 })).width).toBe(2560);
    expect(answered() - first).toBeLessThan(6);
    expect(answered()).toBeLessThan(16);
    await Promise.all(loads.map((load) => load.end()));
    expect(loads.flatMap(({ failures }) => failures)).toEqual([]);
    // One such picture takes 400 MiB.
    expect(peak - before).toBeLessThan(750);
  });

  it("with many small pictures, another's is drawn before most of them", async () => {
    const { loader, other } = await started({ workerBytes: 399 * 2 ** 20 });
    const [busy, quiet] = [await loader.launch("simulation/desk"), await other.launch("simulation/desk")];
    let drawn = 0;
    const pictures = Array.from({ length: 100 }, () =>
      busy.call("observe", { width: 1280, height: 720 }).then(() => drawn++),
    );
    await until(() => drawn >= 5, "the pictures to begin");
    await quiet.call("observe");
    expect(drawn).toBeLessThan(60);
    await Promise.all(pictures);
  });
});

it("a large picture shows what a small one does, and a program gets its pixels", async () => {
  const { other } = await started();
  const world = await other.launch("simulation/warehouse");
  const large = { width: 2000, height: 1500, depth: true, segmentation: true };
  const before = await world.call("observe", large);
  const small = await world.call("observe", { width: 1000, height: 750 });
  for (const { id, box } of small.objects)
    for (const [side, edge] of before.objects.find((one) => one.id === id).box.entries())
      expect(Math.abs(edge - 2 * box[side])).toBeLessThan(8);
  const code = `const { rgb, depth, segmentation, objects } = await world.observe(${JSON.stringify(large)});
    [rgb.length, depth.length, segmentation.length, objects]`;
  const { value } = await world.call("evaluate_code", { code, timeoutMs: 100_000 });
  expect(value).toEqual([9e6, 3e6, 3e6, before.objects.map(({ id, box }) => ({ id, box }))]);
});
