import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { marlin } from "../../../src/hardware/drivers/marlin/driver.ts";
import { until } from "../../support/host.ts";
import { COMMAND, marlinRig, refusal, zigzag } from "./gcode-rig.ts";

const COLD = { hotend: { target: 0 }, bed: { target: 0 } };
const failureOf = (job: Promise<unknown>) => job.catch((error) => error);

describe.concurrent("the Marlin driver", () => {
  it("connects without moving, and sends absolute millimetres whatever the program's modes", async (context) => {
    const rig = await marlinRig(context.onTestFinished);
    const { run, driver } = await rig.connect();
    expect(driver.status()).toMatchObject({ needsHoming: true, position: [null, null, null], promptStop: true });
    expect(rig.truth().homed).toEqual([false, false, false]);
    await run("g28\ng20\ng91\ng0 x1 f10 ; go!\ng21\ng90\ng92 x0 e5\ng1 x4.6 e7\ng2 x24.6 r10");
    expect(rig.sent().match(/G[0-3] [^*]*/g)).toEqual(["G1 X25.4 F254", "G1 X30 E2 F254", "G2 X50 I10 J0 F254"]);
    expect(rig.truth()).toMatchObject({ position: [50, 0, 0], extruded: 2, clipped: 0 });
  });

  it.for([
    ["a wait for heat", true, "M190 S95\nG1 X200 F60"],
    ["a wait for heat", false, "M190 S95\nG1 X200 F60"],
    ["a long move", true, "M140 S95\nG1 X200 F60"],
    ["a long move", false, "M140 S95\nG1 X200 F60"],
    ["a full planner", false, `M140 S95\n${"G1 X200 F60\nG1 X0\n".repeat(20)}`],
  ] as const)("stops during %s (emergency parser: %s)", async ([during, emergencyParser, program], context) => {
    const rig = await marlinRig(context.onTestFinished, { speedup: 2, emergencyParser });
    const { run, driver } = await rig.connect();
    const job = failureOf(run(`G28\nM104 S200\nM106\n${program}`));
    const queued = { "a wait for heat": 0, "a long move": 1, "a full planner": 15 }[during];
    await until(() => rig.truth().heaters.bed.target === 95 && rig.truth().queued === queued);
    await driver.stop();
    expect((await job).message).toContain("stopped");
    expect(rig.sent()).toMatch(/\nM108\nM410\n[^G]*M104 S0\nM140 S0\n[^G]*$/);
    expect(rig.truth()).toMatchObject({ heaters: COLD, fan: 0, queued: 0, moves: 0, killed: false, watchdog: 0 });
    expect(driver.status()).toMatchObject({ state: "Idle", needsHoming: true, promptStop: emergencyParser });
    await run("G28\nG1 X1 F6000");
    expect(rig.truth().position).toEqual([1, 0, 0]);
  });

  it("says so when a firmware makes the stop wait, and ends with M112", async ({ onTestFinished }) => {
    const rig = await marlinRig(onTestFinished, { speedup: 2, emergencyParser: false });
    const { run, driver } = await rig.connect();
    rig.line.fault(["late-stop"]);
    const job = failureOf(run("G28\nG1 X200 F60"));
    await until(() => /G1 X200.*M5/s.test(rig.sent()));
    await expect(driver.stop()).rejects.toThrow("did not confirm the stop");
    await Promise.all([job, until(() => rig.sent().endsWith("\nM112\n"))]);
  });

  it.for([[[]], [["resend-bare"]], [["resend-no-ok"]], [["resend-bare", "resend-no-ok"]]])(
    "sends line 51 again under its number, and each move runs once %j",
    async ([quirks], { onTestFinished }) => {
      const rig = await marlinRig(onTestFinished);
      const { run } = await rig.connect();
      const { text, hash } = zigzag(80, [0, 0]);
      for (const quirk of quirks) rig.line.fault([quirk]);
      const note = rig.line.onTraffic;
      let rejections = 2;
      rig.line.onTraffic = (traffic) => {
        note?.(traffic);
        if (traffic.to === "device" && traffic.bytes.includes("N51 ") && rejections-- > 0) rig.line.fault(["reject"]);
      };
      await run(`G28\n${text}`);
      const [first, ...again] = rig.sent().match(/^N51 .*/gm) ?? [];
      expect(again).toEqual([first, first]);
      expect(rig.said()).toMatch(quirks.includes("resend-bare") ? /Resend:51/ : /Resend: 51/);
      expect(rig.truth()).toMatchObject({ moves: 80, hash });
    },
  );

  it("fails after a few repeats of one line, and turns the heat off", async ({ onTestFinished }) => {
    const rig = await marlinRig(onTestFinished);
    const { run } = await rig.connect();
    await run("G28\nM104 S200", COMMAND);
    const job = run(zigzag(50, [0, 0]).text, {}, (line) => line === 10 && rig.line.fault(["reject", "9"]));
    await expect(job).rejects.toMatchObject(refusal("device_fault", 11, "noise"));
    expect(rig.truth()).toMatchObject({ heaters: COLD, queued: 0 });
  });

  it("repeats no move when an ok is lost", async ({ onTestFinished }) => {
    const rig = await marlinRig(onTestFinished);
    const { text, hash } = zigzag(40, [0, 0]);
    await (await rig.connect()).run(`G28\n${text}`, {}, (line) => line % 10 || rig.line.fault(["drop-ok"]));
    expect(rig.truth()).toMatchObject({ moves: 40, hash });
  });

  it.for([
    ["runaway", "Thermal Runaway"],
    ["reset", "was reset"],
  ])("fails a job at a %s", async ([fault, text], { onTestFinished }) => {
    const rig = await marlinRig(onTestFinished, { speedup: 2 });
    const { run, driver, faults } = await rig.connect();
    const job = failureOf(run(`G28\nM104 S200\n${"G1 X200 F60\nG1 X0\n".repeat(20)}`));
    await until(() => rig.truth().queued === 15);
    rig.line.fault([fault]);
    expect(await job).toMatchObject({ code: "device_fault", message: expect.stringContaining(text) });
    expect(faults).toEqual([await job]);
    expect(rig.truth()).toMatchObject({ heaters: COLD, queued: 0 });
    expect(driver.status().needsHoming).toBe(true);
  });

  it("fails a job that the firmware would carry out differently", async ({ onTestFinished }) => {
    const rig = await marlinRig(onTestFinished);
    const { run } = await rig.connect();
    rig.line.fault(["no-arcs"]);
    await expect(run("G28\nG2 X20 I10")).rejects.toMatchObject(refusal("device_fault", 2, "built without G2"));
    const wider = { x: [0, 300], y: [0, 220], z: [0, 250] } as const;
    await expect(run("G28\nG1 X250", { travel: wider })).rejects.toThrow("Marlin ended at (220, 0, 0)");
  });

  it.for(["with no channel", "through a channel"])("stops a print from the SD card %s", async (way, context) => {
    const rig = await marlinRig(context.onTestFinished, { speedup: 1 });
    const driver = way === "through a channel" ? (await rig.connect()).driver : undefined;
    rig.line.fault(["sd-print"]);
    await until(() => rig.truth().moving);
    await (driver?.stop() ?? marlin.stopUnconnected(rig.port));
    const { position } = rig.truth();
    await sleep(1200);
    expect(rig.truth()).toMatchObject({ position, queued: 0, killed: false });
  });

  it("will not connect to a printer that prints from its SD card", async ({ onTestFinished }) => {
    const rig = await marlinRig(onTestFinished);
    rig.line.fault(["sd-print"]);
    await expect(rig.connect()).rejects.toThrow("SD card");
  });

  it("stops a board that is restarting, without shutting it down", async ({ onTestFinished }) => {
    const rig = await marlinRig(onTestFinished);
    rig.line.fault(["reset", "2500"]);
    await marlin.stopUnconnected(rig.port);
    expect(rig.sent()).not.toMatch(/M112|M25/);
  });

  it("guards a hot heater with the firmware's own timer", async ({ onTestFinished }) => {
    const rig = await marlinRig(onTestFinished);
    const { run } = await rig.connect();
    await run("M109 S200", COMMAND);
    expect(rig.truth().heaters.hotend.celsius).toBeGreaterThan(197);
    expect(rig.truth().watchdog).toBe(60);
    await run("M104 S0", COMMAND);
    expect(rig.truth().watchdog).toBe(0);
  });
});
