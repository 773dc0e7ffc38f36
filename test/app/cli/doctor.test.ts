import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, closeSync, constants, openSync } from "node:fs";
import { text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { BARE_ENV, BIN } from "../../support/host.ts";
import { bytesHeard, emulated, newSite, plugIn, writesHeard } from "../../support/unit-setup.ts";

// Root may open anything, so it gives up that right. Another user might be unable to read the checkout.
const LIMITED = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] : [];
const CAN_LIMIT = spawnSync("env", [...LIMITED, "true"]).status === 0;

/** Its problems by their checks' names. The exit status must agree with them. */
async function problemsOf(site, ...args) {
  const { status, stdout } = await site.cli(["doctor", "--json", ...args]);
  const { ok, findings } = JSON.parse(stdout);
  const problems = findings.filter((finding) => finding.status === "problem");
  expect([status, ok]).toEqual(problems.length ? [1, false] : [0, true]);
  return Object.fromEntries(problems.map(({ check, message }) => [check, message]));
}

describe("doctor", () => {
  it.each([
    ["so101", "feetech"],
    ["koch", "dynamixel"],
  ])("names what is wrong with the servos of a %s, by reading alone", async (device, protocol) => {
    const site = newSite();
    const rig = await emulated(site, device);
    expect(await problemsOf(site)).toEqual({});
    for (const fault of ["silent 3", "offset 2 365", "heat 5 65"]) await rig.tell(fault);
    expect(await problemsOf(site, rig.name)).toEqual({
      servos: expect.stringContaining("No reply from elbow_flex (servo 3). Check the cable"),
      calibration: expect.stringMatching(/shoulder_lift .* is 985 in the calibration but 365 in the servo/),
      heat: expect.stringMatching(/wrist_roll .* 65 °C/),
    });
    expect(writesHeard(rig, protocol)).toEqual([]);
  });

  it("tells a wrong baud rate from no power, and both from no cable", async () => {
    const site = newSite();
    const rig = await emulated(site, "so101");
    await rig.tell("baud 500000");
    expect(await problemsOf(site)).toEqual({ baud: expect.stringMatching(/not at 1000000.*--baud 500000/) });
    await rig.tell("mute");
    expect(await problemsOf(site)).toEqual({ servos: expect.stringContaining("their own supply") });
    await rig.tell("unplug");
    expect(await problemsOf(site)).toEqual({ missing: expect.stringContaining("Check its USB cable") });
  });

  it.skipIf(process.platform !== "linux")("names the program that has the port open, and sends nothing", async () => {
    const site = newSite();
    const rig = await emulated(site, "so101");
    const port = openSync(rig.port, constants.O_RDWR | constants.O_NOCTTY);
    const holder = spawn("sleep", ["60"], { stdio: [port, "ignore", "ignore"] });
    onTestFinished(() => holder.kill());
    closeSync(port);
    expect(await problemsOf(site)).toEqual({ busy: expect.stringContaining(`: sleep (process ${holder.pid}) has`) });
    expect(rig.heard()).toEqual([]);
  });

  it.skipIf(!CAN_LIMIT)("explains a port that its user may not open (root needs setpriv)", async () => {
    const [site, rig] = [newSite(), await plugIn("grbl")];
    chmodSync(rig.port, 0o400);
    const [program, ...args] = [...LIMITED, process.execPath, BIN, "doctor", "--port", rig.port, "--home", site.home];
    const doctor = spawn(program, args, { env: { ...BARE_ENV, HOME: site.folder }, cwd: site.folder });
    const [output, [status]] = await Promise.all([text(doctor.stdout), once(doctor, "exit")]);
    expect(output).toMatch(/problem .* no permission to read and write .* mode is 400/);
    expect(status).toBe(1);
  });

  it("opens a G-code machine's port only when asked, and then only asks for its status", async () => {
    const site = newSite();
    const rig = await emulated(site, "grbl", "--baud", "57600");
    await rig.tell("baud 115200");
    expect(await problemsOf(site)).toEqual({});
    expect(rig.heard()).toEqual([]);
    expect(await problemsOf(site, "--open-gcode")).toEqual({ baud: expect.stringContaining("--baud 115200") });
    expect(bytesHeard(rig).toString("latin1")).toMatch(/^\?+$/);
  });

  it("says whether programs can run, and that ffmpeg is missing", async () => {
    const site = newSite();
    const { status, stdout } = await site.cli(["doctor"], { env: { PATH: site.folder } });
    expect(stdout).toMatch(/^ok .*Programs can run.*\nnote .*ffmpeg is not installed/);
    expect(status).toBe(0);
  });
});
