import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { grbl } from "../../../src/hardware/drivers/grbl/driver.ts";
import { openPort } from "../../../src/hardware/drivers/serial-port.ts";
import { emulateGrbl } from "../../../src/hardware/emulators/grbl/emulator.ts";
import type { MachineProfile } from "../../../src/robot/profile.ts";
import { seededRandom } from "../../../src/robot/random.ts";
import { readDevice } from "../../../src/sim/devices.ts";
import { until } from "../../support/host.ts";
import { COMMAND, grblRig, limitsOf, refusal, sourceOf, zigzag } from "./gcode-rig.ts";

const CUT = `M3 S10000\nM8\n${"G1 X200 F1200\nG1 X0\n".repeat(30)}`;
const failureOf = (job: Promise<unknown>) => job.catch((error) => error);

describe.concurrent("the GRBL driver", () => {
  it("sends no comment, and refuses real-time characters outside one", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished);
    const { run, check } = await rig.connect();
    await run("G0 X10 (done!) Y5\n; ÄNDERN — ~ \x18 ready?\n");
    for (const character of ["!", "?", "~", "Ä", "\x18"])
      await expect(check(`G0 X1\n\nG0 X2 ${character}`)).rejects.toMatchObject(
        refusal("invalid_argument", 3, "comment"),
      );
    expect(rig.sent().replaceAll("?", "")).toBe("G0X10Y5\nM5M9\nG4P0.01\n$G\n");
    expect(rig.truth()).toMatchObject({ state: "Idle", position: [30, 25, 0] });
  });

  it("keeps its count through a CRLF file that is paused and resumed", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished, { speedup: 10 });
    const { run } = await rig.connect();
    const { text, hash } = zigzag(200, [20, 20]);
    rig.line.fault(["split"]);
    const job = run(text.replaceAll("\n", "\r\n"));
    for (const moves of [20, 60, 100]) {
      await until(() => rig.truth().moves >= moves);
      rig.line.fault(["hold"]);
      await until(() => rig.truth().state === "Hold:0");
      await sleep(250);
      rig.line.fault(["resume"]);
    }
    await job;
    const lines = rig
      .sent()
      .replaceAll("?", "")
      .split(/(?<=\n)/);
    expect(lines.filter((line) => /^G[\w.]+\n$/.test(line))).toHaveLength(201);
    let [sent, said, most] = ["", "", 0];
    for (const { to, text } of rig.traffic) {
      if (to === "device") sent += text.replaceAll("?", "");
      else said += text;
      most = Math.max(most, sent.length - lines.slice(0, said.split("ok\r").length - 1).join("").length);
    }
    expect(said.split("ok\r").length - 1).toBe(lines.length);
    expect(most).toBeGreaterThan(100);
    expect(most).toBeLessThanOrEqual(127);
    expect(rig.truth()).toMatchObject({ moves: 200, hash, overflows: 0 });
  });

  it("stops with a hold, then a reset at rest, and keeps its position", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished, { speedup: 1 });
    const { run, driver } = await rig.connect();
    const job = failureOf(run(CUT));
    await until(() => rig.truth().position[0] > 2);
    await driver.stop();
    expect((await job).message).toContain("stopped");
    // The hold is repeated if a report that was already on its way says Run.
    const fromHold = rig.sent().slice(rig.sent().indexOf("!"));
    expect(fromHold.replaceAll("?", "").replace(/^!+/, "!")).toBe("!\x18$G\n$#\n");
    expect(rig.said()).toMatch(/<Hold:0.*Grbl 1\.1h/s);
    expect(rig.said()).not.toContain("ALARM");
    expect(rig.truth()).toMatchObject({ state: "Idle", spindle: 0, coolant: false, queued: 0 });
    expect(driver.status().position[0]).toBeCloseTo(rig.truth().position[0], 2);
  });

  it("turns off a tool that a single command left on, and resets nothing otherwise", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished);
    const { run, driver } = await rig.connect();
    await run("G0 X5");
    await driver.stop();
    await run("M3 S500", COMMAND);
    expect(rig.truth()).toMatchObject({ spindle: 500, resets: 0 });
    await driver.stop();
    expect(rig.truth()).toMatchObject({ spindle: 0, resets: 1, state: "Idle", position: [25, 0, 0] });
  });

  it("checks G28 against the controller's stored point", async ({ onTestFinished }) => {
    const connect = async (options) => {
      const rig = await grblRig(onTestFinished, options);
      return { ...rig, ...(await rig.connect()) };
    };
    const [inside, outside, unhomed] = await Promise.all(
      [{ points: { G28: [9, 9, -5] } }, { points: { G28: [0, 0, 4] } }, { homed: false }].map(connect),
    );
    await inside.run("G28 G91 Z0");
    expect(inside.truth().position).toEqual([0, 0, -5]);
    await expect(outside.run("G28 G91 Z0")).rejects.toMatchObject(refusal("forbidden", 1, "machine Z 4"));
    await expect(unhomed.check("G28 G91 Z0")).rejects.toMatchObject(refusal("wrong_state", 1, "needs homing"));
    expect(outside.sent() + unhomed.sent()).toMatch(/^\?*$/);
  });

  it.for([["reboot", "1200"], ["no-banner"]])(
    "connects to a locked board (%s), and homes only when asked",
    async (fault, { onTestFinished }) => {
      const rig = await grblRig(onTestFinished, { homed: false });
      const greeting: string[] = [];
      rig.line.onTraffic = ({ to, bytes }) => to === "device" && greeting.push(String(bytes));
      rig.line.fault(fault);
      const { driver } = await rig.connect();
      expect(driver.status()).toMatchObject({ state: "Alarm", needsHoming: true, position: [null, null, null] });
      expect(greeting.join("").replaceAll("?", "")).toBe("$I\n$$\n$N\n$G\n$#\n");
      await driver.home();
      expect(driver.status()).toMatchObject({ state: "Idle", needsHoming: false, position: [0, 0, 0] });
    },
  );

  it.for([
    [["alarm", "1"], "limit switch", true],
    [["reset"], "reset", true],
    [["error", "1", "33"], "error:33", false],
  ] as const)("fails a job at %s, names its line, and turns all off", async ([fault, text, lost], context) => {
    const rig = await grblRig(context.onTestFinished, { speedup: 20 });
    const { run, driver, faults } = await rig.connect();
    const job = failureOf(run(CUT));
    await until(() => rig.truth().moving);
    rig.line.fault([...fault]);
    expect(await job).toMatchObject({ code: "device_fault", message: expect.stringMatching(`^Line \\d+: .*${text}`) });
    expect(faults).toEqual([await job]);
    expect(rig.truth()).toMatchObject({ spindle: 0, coolant: false, queued: 0 });
    expect(driver.status().needsHoming).toBe(lost);
  });

  it("still sends the stop to a board that has fallen silent", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished, { speedup: 1 });
    const job = failureOf((await rig.connect()).run(CUT));
    await until(() => rig.truth().moving);
    rig.line.fault(["silence"]);
    expect((await job).details.fault).toBe("disconnected");
    expect(rig.truth()).toMatchObject({ spindle: 0, moving: false });
  });

  it("stops homing with a reset, since a hold is ignored then", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished, { speedup: 0.01 });
    const { driver } = await rig.connect();
    const homing = failureOf(driver.home());
    await until(() => rig.truth().state === "Home");
    await Promise.all([driver.stop(), homing]);
    expect(rig.truth().state).toBe("Alarm");
    expect(driver.status().needsHoming).toBe(true);
  });

  it("runs and stops a machine behind tcp://", async ({ onTestFinished }) => {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const opening = openPort(`tcp://127.0.0.1:${(server.address() as AddressInfo).port}`, grbl.baud);
    const [[socket], port] = await Promise.all([once(server, "connection"), opening]);
    const device = emulateGrbl((bytes) => socket.write(bytes));
    socket.on("data", (bytes) => device.receive(bytes));
    const driver = await grbl.connect(port, readDevice("grbl") as MachineProfile);
    driver.homing?.declare();
    onTestFinished(async () => {
      await Promise.all([driver.leave(), port.close(), device.close(), server.close()]);
    });
    const job = failureOf(driver.run(sourceOf(CUT), limitsOf("grbl"), () => {}));
    await until(() => device.state().moving);
    await Promise.all([driver.stop(), job]);
    expect(device.state()).toMatchObject({ state: "Idle", spindle: 0, queued: 0 });
  });

  it("stops a job whose last M5 the firmware did not carry out", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished);
    const { run } = await rig.connect();
    const { device } = rig.line;
    const receive = device.receive.bind(device);
    let last = 0;
    // One flipped bit makes M4 of M5.
    device.receive = (bytes) => {
      const garbled = [...bytes].map((byte, at) => ((bytes[at - 1] ?? last) === 0x4d && byte === 0x35 ? 0x34 : byte));
      last = bytes[bytes.length - 1];
      receive(Buffer.from(garbled));
    };
    await expect(run("M3 S500\nG1 X1 F600")).rejects.toThrow("did not turn its tool off");
    expect(rig.truth()).toMatchObject({ spindle: 0, resets: 1 });
  });

  it("stops a board that is restarting, without calling it unreachable", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished);
    rig.line.fault(["reboot", "3200"]);
    await grbl.stopUnconnected(rig.port);
    expect(rig.truth().state).toBe("Alarm");
  });

  it("will not connect to a board whose startup line moves", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished, { startup: "G0X50" });
    await expect(rig.connect()).rejects.toThrow("startup line");
  });

  it("will not connect to a board with a top speed of 0", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished, { settings: { 111: 0 } });
    await expect(rig.connect()).rejects.toThrow("$111");
  });

  it("reads a board that reports work positions in inches", async ({ onTestFinished }) => {
    const { run, driver } = await (await grblRig(onTestFinished, { settings: { 10: 0, 13: 1 } })).connect();
    await run("G0 X10 Y30 Z5");
    expect(driver.status().position).toEqual([30, 50, -25].map((value) => expect.closeTo(value, 2)));
  });

  it("agrees with the firmware on where a seeded mix of modes and offsets ends", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished, { speedup: 1e6, points: { G55: [90, 70, -20] } }, 1e6);
    const { run, check } = await rig.connect();
    const random = seededRandom(3);
    const pick = (choices: string) => choices.split("|")[Math.floor(random() * choices.split("|").length)];
    const axis = () => pick("X|Y|Z") + (8 * random() - 4).toFixed(3);
    const shapes = [
      () => pick("G20|G21|G90|G91|G54|G55|G17|G18|G19|G92.1|G49|G43.1 Z0.2"),
      () => `${pick("G0|G1|G1|G53 G0|G92|G28")} ${axis()}`,
      () => `${pick("G2|G3")} ${axis()} R${pick("9|-9")}`,
    ];
    let program = "F100\n";
    for (let count = 0; count < 600; count++) {
      const longer = `${program}${shapes[count % 3]()}\n`;
      if (await check(longer).catch(() => false)) program = longer;
    }
    const { end } = await check(program);
    await run(program);
    expect(rig.truth().moves).toBeGreaterThan(60);
    expect(rig.truth().position).toEqual(end.map((value) => expect.closeTo(Number(value), 3)));
  });
});
