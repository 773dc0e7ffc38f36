import { appendFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import sharp from "sharp";
import { afterAll, describe, expect, it, type TestContext } from "vitest";
import { monotonic } from "../../src/platform/clock.ts";
import { isAlive, SHARED, Site, until } from "../support/host.ts";
import { asOwner, Rig } from "../support/rig.ts";
import { homeIfNeeded } from "./devices.ts";
import { zigzag } from "./drivers/gcode-rig.ts";

const LONG = !!process.env.ARMATURE_LONG;
const JOB_LINES = LONG ? 100_000 : 5000;
const FILE_MB = LONG ? 100 : 4;
const SAMPLES = join(SHARED, "gcode");
const DEVICES = ["grbl", "marlin"] as const;
const TO_AND_FRO = "G1 X200 F1200\nG1 X0\n".repeat(50);
const MACHINES = {
  grbl: {
    job: `M3 S10000\nM8\n${TO_AND_FRO}`,
    isOn: ({ spindle, coolant }) => spindle > 0 || coolant,
    firstOfStop: "!",
  },
  marlin: {
    job: `G28\nM104 S200\nM140 S60\n${TO_AND_FRO}`,
    isOn: ({ heaters }) => heaters.hotend.target + heaters.bed.target > 0,
    firstOfStop: "M410",
  },
};

const site = await Site.start();
const agent = await site.agent("machinist");
afterAll(() => site.close());

async function rigOn(own: Site, { onTestFinished }: TestContext, device: string, ...extra: string[]) {
  const rig = await Rig.start(own, device, ...extra);
  onTestFinished(() => rig.close());
  return rig;
}

function textOf(rig: Rig, since = 0): string {
  return Buffer.concat(rig.heard().flatMap(({ at, bytes }) => (at >= since ? bytes : []))).toString("latin1");
}

async function inMidJob(rig: Rig, channel, device: (typeof DEVICES)[number]) {
  await channel.call("arm");
  // Marlin's job homes it.
  if (device === "grbl") await homeIfNeeded(channel);
  await channel.call("run_program", { gcode: MACHINES[device].job });
  await until(async () => {
    const state = await rig.state();
    return state.queued === 15 && MACHINES[device].isOn(state);
  }, "the job to be under way").catch(async (error) => {
    throw new Error(`${error.message} The channel has ${JSON.stringify((await channel.read()).events)}`);
  });
}

function halted(rig: Rig, device: (typeof DEVICES)[number]) {
  return until(async () => {
    const state = await rig.state();
    return !state.queued && !MACHINES[device].isOn(state) && state;
  }, "the machine to be off");
}

describe.concurrent("a G-code machine", () => {
  it.for(DEVICES)("%s: is opened, armed, homed, commanded, run and stopped", async (device, context) => {
    const rig = await rigOn(site, context, device, "--speedup", "40");
    const channel = await rig.open(agent);
    expect(channel.opened).toMatchObject({ state: "open", machine: { needsHoming: device === "marlin" } });
    expect((await channel.refused({ home: true })).code).toBe("wrong_state");
    await channel.call("arm");
    expect((await channel.send({ home: true })).joints).toEqual({ x: 0, y: 0, z: 0 });
    const x = device === "grbl" ? 30 : 10;
    expect(await channel.send({ gcode: "G0 X10" })).toMatchObject({ state: "armed", joints: { x: x / 1000 } });
    expect(await channel.refused({ gcode: "G0 X400" })).toMatchObject({ code: "forbidden", limit: "travel" });
    expect((await channel.refused({ joints: { x: 1 } })).message).toContain("Give gcode or home");
    expect((await channel.refusal("run_program", { gcode: "G0 X20\nG0 X400" })).line).toBe(2);
    expect((await rig.state()).position).toEqual([x, 0, 0]);
    expect(await channel.run({ gcode: "G91\nG1 X5 F900\nG90" })).toMatchObject({ status: "done", progress: 1 });
    expect((await rig.state()).position).toEqual([x + 5, 0, 0]);

    await inMidJob(rig, channel, device);
    const first = (await channel.read()).run.progress;
    await until(async () => (await channel.read()).run.progress > first, "progress");
    expect(await channel.call("stop")).toEqual({ stopped: [rig.name] });
    const stopped = await rig.state();
    expect([stopped.queued, MACHINES[device].isOn(stopped)]).toEqual([0, false]);
    const { state, run, machine } = await channel.read({ wait: true });
    expect([state, run.status, machine.needsHoming]).toEqual(["open", "stopped", device === "marlin"]);
    expect(run.progress).toBeLessThan(0.9);

    await channel.call("arm");
    await channel.send({ gcode: device === "grbl" ? "M3 S500" : "M104 S180" });
    expect(MACHINES[device].isOn(await rig.state())).toBe(true);
    await channel.call("close_channel");
    expect(MACHINES[device].isOn(await rig.state())).toBe(false);
    expect((await rig.state()).position).toEqual(stopped.position);
  });

  it.for(DEVICES)("%s: keeps to a grant's box and speed", async (device, context) => {
    const rig = await rigOn(site, context, device, "--speedup", "200");
    const box = { min: [0, 0, -0.01], max: [0.07, 0.05, 0.01] };
    const channel = await rig.armed(agent, { maxSpeed: 0.3, box });
    const [edge, feed] = device === "grbl" ? [50, 3600] : [70, 9000];
    await channel.send({ home: true });
    await channel.send({ gcode: `G0 X${edge}` });
    expect((await channel.refused({ gcode: `G0 X${edge + 0.01}` })).message).toContain("the limit is 70.");
    expect((await channel.refused({ gcode: `G1 X1 F${feed + 1}` })).limit).toBe("maxFeed");
    expect((await rig.state()).position[0]).toBe(70);
    await channel.send({ gcode: `G1 X1 F${feed}` });
    expect((await rig.state()).topFeed).toBe(feed);
  });

  it.for(DEVICES)("%s: does not home out of a grant's box", async (device, context) => {
    const rig = await rigOn(site, context, device);
    const channel = await rig.armed(agent, { box: { min: [0.05, 0, -1], max: [0.1, 0.1, 1] } });
    const since = monotonic();
    expect((await channel.refused({ home: true })).message).toContain("Homing takes X to 0");
    expect((await channel.refused({ gcode: "G28" })).code).toBe("forbidden");
    expect(textOf(rig, since)).not.toMatch(/G28|\$H/);
  });

  it("passes no real-time character on to GRBL, from a comment or a command", async (context) => {
    const rig = await rigOn(site, context, "grbl", "--speedup", "200");
    const channel = await rig.armed(agent, { maxSpeed: 1 });
    const since = monotonic();
    await channel.send({ gcode: "G0 X1 (stop! ~ \x18 Ä—)" });
    await channel.run({ gcode: "G0 X2 ; stop! ~ \x18 Ä—" });
    for (const gcode of ["!", "~", "?", "\x18", "G0 X3\x84", "$X", "G0 X3\r$X"]) {
      expect((await channel.refused({ gcode })).code).toBe("invalid_argument");
      expect((await channel.refusal("run_program", { gcode })).code).toBe("invalid_argument");
    }
    expect(textOf(rig, since).replaceAll("?", "")).toBe("G0X1\nG4P0.01\nG0X2\nM5M9\nG4P0.01\n$G\n");
  });

  it("arms a Marlin with no emergency parser only if the owner has accepted that", async (context) => {
    const [accepted, other] = await Promise.all(
      [1, 2].map(() => rigOn(site, context, "marlin", "--no-emergency-parser")),
    );
    const forget = "UPDATE units SET record = json_remove(record, '$.lateStop') WHERE name = ?";
    await asOwner(site, ({ store }) => store.write(() => store.run(forget, other.name)));
    const refused = await (await other.open(agent)).refusal("arm");
    expect(refused).toMatchObject({ code: "forbidden", message: expect.stringContaining("--accept-late-stop") });
    const channel = await accepted.open(agent);
    expect(channel.opened.note).toContain("a stop may be late");
    await inMidJob(accepted, channel, "marlin");
    await channel.call("stop");
    await halted(accepted, "marlin");
  });

  it.for([
    ["grbl", "alarm 1", "limit switch"],
    ["marlin", "reset", "was reset"],
  ] as const)("%s: is disarmed by a fault, and works again once homed", async ([device, fault, text], context) => {
    const rig = await rigOn(site, context, device, "--speedup", "10");
    const channel = await rig.open(agent);
    await inMidJob(rig, channel, device);
    await rig.tell(fault);
    const { state, run, events } = await channel.read({ wait: true });
    expect([state, run.status]).toEqual(["open", "failed"]);
    expect(events.filter(({ type }) => type === "fault")).toMatchObject([{ message: expect.stringContaining(text) }]);
    await channel.call("arm");
    expect((await channel.refused({ gcode: "G0 X1" })).message).toContain("needs homing");
    await channel.send({ home: true });
    expect((await channel.send({ gcode: "G0 X1" })).state).toBe("armed");
  });

  it.for(DEVICES)(
    "%s: resumes nothing after an unplugging, and is turned off when found again",
    async (device, context) => {
      const rig = await rigOn(site, context, device, "--speedup", "100");
      const channel = await rig.open(agent);
      await inMidJob(rig, channel, device);
      await rig.tell("unplug");
      await channel.inState("disconnected");
      const warns = ({ message }) => message?.includes("may still be at work");
      await until(async () => (await channel.read()).events.some(warns), "the warning");
      const { run, joints, events } = await channel.read();
      expect([run.status, joints]).toEqual(["failed", {}]);
      expect(JSON.stringify(events)).not.toContain("died or froze");
      const since = monotonic();
      await rig.tell("plug");
      expect((await channel.refused({ gcode: "G0 X1" })).code).toBe("wrong_state");
      await until(async () => !(await rig.state()).moving, "the firmware's own queue to end");
      expect(textOf(rig, since)).toBe("");
      const { moves, ...left } = await rig.state();
      expect(MACHINES[device].isOn(left)).toBe(true);
      await channel.call("arm");
      expect(MACHINES[device].isOn(await rig.state())).toBe(false);
      await sleep(300);
      expect(await rig.state()).toMatchObject({ moves, queued: 0 });
    },
  );

  it.for([
    ["grbl", "stop"],
    ["grbl", "arm"],
    ["marlin", "stop"],
    ["marlin", "close_channel"],
  ] as const)("%s: is halted in mid-move when its cable is back, after %s", async ([device, way], context) => {
    const rig = await rigOn(site, context, device, "--speedup", "4");
    const channel = await rig.open(agent);
    await inMidJob(rig, channel, device);
    await rig.tell("unplug");
    await channel.inState("disconnected");
    expect(await channel.call("stop")).toEqual({ stopped: [], problems: [expect.stringContaining("Cut its power")] });
    if (way === "close_channel") await channel.call(way);
    await rig.tell("plug");
    expect((await rig.state()).queued).toBeGreaterThan(5);
    if (way === "arm") await channel.call(way);
    else expect(await agent.call("stop", { unit: rig.name })).toEqual({ stopped: [rig.name] });
    const state = await rig.state();
    expect([state.queued, MACHINES[device].isOn(state)]).toEqual([0, false]);
  });

  it.for(DEVICES)("%s: is never called stopped while it gives no answer", async (device, context) => {
    const rig = await rigOn(site, context, device, "--speedup", "4");
    const channel = await rig.open(agent);
    await inMidJob(rig, channel, device);
    rig.child.kill("SIGSTOP");
    try {
      // The first finds the port still held. The others wait behind the host's own attempts.
      const unconfirmed = { stopped: [], problems: [expect.stringContaining("Cut its power")] };
      for (let count = 0; count < 3; count++) expect(await channel.call("stop")).toEqual(unconfirmed);
    } finally {
      rig.child.kill("SIGCONT");
    }
    await until(async () => (await agent.call("stop", { unit: rig.name })).stopped.length, "a confirmed stop");
    const state = await rig.state();
    expect([state.queued, MACHINES[device].isOn(state)]).toEqual([0, false]);
  });

  it("draws a dry run from above, unarmed, and sends nothing", async (context) => {
    const rig = await rigOn(site, context, "grbl");
    const channel = await rig.open(agent, { box: { min: [0, 0, -1], max: [0.25, 1, 1] } });
    const since = monotonic();
    const gcode = "G0 X80 Y70\nG2 X180 Y70 I50 F600";
    const { rehearsal, jpeg } = await channel.call("run_program", { gcode, dryRun: true });
    expect(rehearsal).toMatchObject({ lines: 2, end: [200, 90, 0], duration: 18.4, bounds: { max: [200, 140, 0] } });
    const { data, info } = await sharp(Buffer.from(jpeg, "base64")).raw().toBuffer({ resolveWithObject: true });
    const colorAt = (x: number, y: number) => {
      const at = 3 * (Math.round(240 - ((y - 90) * 608) / 300) * info.width + Math.round(16 + (x * 608) / 300));
      const [red, , blue] = data.subarray(at, at + 3);
      return red - blue > 80 ? "warm" : blue - red > 80 ? "blue" : red > 240 ? "white" : "grey";
    };
    const [top, mirrored, rapid, beyondBox] = [colorAt(150, 140), colorAt(155, 45), colorAt(50, 45), colorAt(275, 95)];
    expect([top, mirrored, rapid, beyondBox]).toEqual(["blue", "white", "warm", "grey"]);
    expect(textOf(rig, since)).toMatch(/^\?*$/);
  });

  it("refuses a file over the size limit, and keeps no copy of a job that is over", async (context) => {
    const own = await Site.start({ limits: { gcodeBytes: 10 } });
    context.onTestFinished(() => own.close());
    const channel = await (await rigOn(own, context, "grbl")).armed(await own.agent("holder"));
    const path = own.write("programs/over.nc", "G0 X1 Y1 Z1");
    expect(await channel.refusal("run_program", { path })).toMatchObject({ code: "limit", limit: "gcodeBytes" });
    expect((await channel.refusal("run_program", { gcode: "G0 X999" })).line).toBe(1);
    expect((await channel.run({ gcode: "G0 X1 Y1.5" })).status).toBe("done");
    await until(() => readdirSync(join(own.home, "spool")).length === 0, "the copies to go", 5);
  });

  it.skipIf(!existsSync(SAMPLES))("gives the shared samples' results by path", async (context) => {
    const [router, printer] = await Promise.all(
      DEVICES.map(async (device) => (await rigOn(site, context, device)).open(agent)),
    );
    const verdicts = [];
    for (const name of readdirSync(SAMPLES).filter((file) => /^\d/.test(file))) {
      const path = site.write(`programs/${name}`, readFileSync(join(SAMPLES, name)));
      const channel = name.endsWith(".gcode") ? printer : router;
      const { body } = await agent.post("run_program", { channel: channel.id, path, dryRun: true });
      verdicts.push(body.rehearsal?.end ?? body.error.line);
    }
    const accepted = [
      [80, 60, 0],
      [159.7, 102.55, -17.3],
      [35, 35.5, 0],
      [65.5, 50, -25],
    ];
    expect(verdicts).toEqual([...accepted, 5, 5, 8, 3, [125, 105, 10.2], 12]);
    const outside = { path: site.write("jobs/part.nc", "G0 X1"), dryRun: true };
    expect((await router.refusal("run_program", outside)).code).toBe("forbidden");
  });
});

describe("in mid-job, both machines get their stop sequence within a second", () => {
  async function bothInMidJob(context: TestContext) {
    const own = await Site.start();
    context.onTestFinished(() => own.stopHost("SIGKILL").then(() => own.close()));
    const holder = await own.agent("holder");
    const rigs = await Promise.all(DEVICES.map((device) => rigOn(own, context, device)));
    const channels = await Promise.all(rigs.map((rig) => rig.open(holder)));
    const start = () => Promise.all(rigs.map((rig, index) => inMidJob(rig, channels[index], DEVICES[index])));
    const stopsAfter = async (what: string, act: () => unknown, deadline = 1000) => {
      const since = monotonic();
      await act();
      for (const [index, device] of DEVICES.entries()) {
        const state = await halted(rigs[index], device);
        const first = rigs[index]
          .heard()
          .find(({ at, bytes }) => at > since && bytes.includes(MACHINES[device].firstOfStop));
        await context.annotate(`${what}, ${device}: ${Math.round(first.at - since)} ms`);
        expect(first.at - since).toBeLessThan(deadline);
        expect(state).toMatchObject(device === "grbl" ? { state: "Idle" } : { killed: false });
      }
    };
    await start();
    return { own, rigs, channels, start, stopsAfter };
  }

  it("when their processes or the host freeze or die", async (context) => {
    const { own, rigs, channels, start, stopsAfter } = await bothInMidJob(context);
    const allFailed = async (state: string) => {
      for (const channel of channels)
        expect(await channel.read({ wait: true })).toMatchObject({ state, run: { status: "failed" } });
    };
    for (const signal of ["SIGKILL", "SIGSTOP"]) {
      await stopsAfter(`${signal} of the channel`, () => rigs.map((rig) => process.kill(rig.channelPid(), signal)));
      await allFailed("disconnected");
      await start();
    }
    await stopsAfter("SIGSTOP of the host", () => own.child.kill("SIGSTOP"));
    own.child.kill("SIGCONT");
    await allFailed("open");
    await start();
    await stopsAfter("SIGKILL of the host", () => own.stopHost("SIGKILL"));
    await own.startHost();
    expect((await own.anonymous().call("list_units")).units.map(({ state }) => state)).toEqual(["closed", "closed"]);
    expect(existsSync(join(own.home, "spool"))).toBe(false);
    expect((await own.cli(["journal", "verify"])).status).toBe(0);
  });

  it("or when a host starts, after the last one died with their processes", async (context) => {
    const { own, rigs, stopsAfter } = await bothInMidJob(context);
    const pids = rigs.map((rig) => rig.channelPid());
    own.child.kill("SIGSTOP");
    for (const pid of pids) process.kill(pid, "SIGKILL");
    await own.stopHost("SIGKILL");
    await until(() => pids.every((pid) => !existsSync(`/proc/${pid}`)), "the processes to be reaped");
    await stopsAfter("a new host", () => own.startHost(), 15_000);
  });

  it("or at `armature stop`, when the host is dead and their processes are frozen", async (context) => {
    const { own, rigs, stopsAfter } = await bothInMidJob(context);
    const pids = rigs.map((rig) => rig.channelPid());
    context.onTestFinished(() => {
      for (const pid of pids.filter(isAlive)) process.kill(pid, "SIGKILL");
    });
    for (const pid of pids) process.kill(pid, "SIGSTOP");
    await own.stopHost("SIGKILL");
    const stop = async () => {
      const { stopped, ...rest } = await own.json("stop");
      expect([stopped.sort(), rest]).toEqual([rigs.map(({ name }) => name), { latched: true, problems: [] }]);
    };
    // This one includes Node's own start, on a machine that may be loaded.
    await stopsAfter("armature stop", stop, 5000);
  });
});

describe("a long job", { timeout: 900_000 }, () => {
  it.concurrent.for([
    ["grbl", 0],
    ["marlin", 0],
    ["marlin", LONG ? 0.00005 : 0.0001],
  ] as const)("streams to %s with noise %d, and each line runs once", async ([device, noise], context) => {
    const rig = await rigOn(site, context, device, "--speedup", "100000", "--baud", "4000000");
    const channel = await rig.armed(agent);
    const { text, hash } = zigzag(JOB_LINES, device === "grbl" ? [20, 20] : [0, 0]);
    const path = site.write(`programs/${rig.name}.nc`, text);
    await channel.send({ home: true });
    await rig.tell(`noise ${noise}`);
    const since = monotonic();
    await channel.call("run_program", { path });
    site.write(path, "G0 X1");
    await until(async () => (await channel.read({ wait: true })).state !== "running", "the job to end", 900);
    const { run } = await channel.read();
    expect(run, run.error?.message).toMatchObject({ status: "done", value: { lines: JOB_LINES } });
    const { resends = 0, ...state } = await rig.state();
    expect(state).toMatchObject({ moves: JOB_LINES, hash, overflows: 0 });
    expect(resends > 0).toBe(noise > 0);
    await context.annotate(`${JOB_LINES} lines, ${resends} resends, ${Math.round(monotonic() - since) / 1000} s`);
  });

  it("is checked to its last line with flat memory", async (context) => {
    const rig = await rigOn(site, context, "grbl");
    const channel = await rig.open(agent);
    const megabyte = zigzag(43_500, [0, 0]).text;
    const path = site.write("programs/large.nc", megabyte);
    const mib = () => site.workers().find(({ pid }) => pid === rig.channelPid()).mib;
    await channel.call("run_program", { path, dryRun: true });
    const [before, since] = [mib(), monotonic()];
    for (let count = 1; count < FILE_MB; count++) appendFileSync(join(site.project, path), megabyte);
    appendFileSync(join(site.project, path), "G0 X281");
    let most = before;
    const watch = setInterval(() => (most = Math.max(most, mib())), 250);
    const { line } = await channel.refusal("run_program", { path, dryRun: true }).finally(() => clearInterval(watch));
    expect(line).toBe(43_500 * FILE_MB + 1);
    const seconds = Math.round(monotonic() - since) / 1000;
    await context.annotate(`${FILE_MB} MB in ${seconds} s, from ${before.toFixed()} to ${most.toFixed()} MiB`);
    expect(Math.max(most, mib()) - before).toBeLessThan(50);
  });
});
