import { once } from "node:events";
import { readFileSync } from "node:fs";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { stoppedBy } from "../../src/hardware/guard/guard.ts";
import { machineLimitsOf } from "../../src/hardware/guard/limits.ts";
import { forkProgram } from "../../src/platform/child-process.ts";
import { RpcPeer } from "../../src/platform/rpc.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { Site } from "../support/host.ts";
import { Rig } from "../support/rig.ts";

/** At SIGUSR2, V8's debugger lists every script that the process has compiled, however it was loaded. */
const LIST_SCRIPTS = `
  import { Session } from "node:inspector";
  process.on("SIGUSR2", () => {
    const [session, scripts] = [new Session(), []];
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => scripts.push(params.url));
    session.post("Debugger.enable", () => process.send({ scripts }));
  });`;

// No host runs: the site only gives the emulator and the process a home.
const site = new Site();
afterAll(() => site.close());

/** What the real process has loaded once it has connected to an emulator, stopped it and left it. */
async function scriptsLoadedFor(device) {
  const rig = await Rig.start(site, device);
  onTestFinished(() => rig.close());
  const hook = `data:text/javascript,${encodeURIComponent(LIST_SCRIPTS)}`;
  const child = forkProgram("hardware/port-process/main.js", ["--import", hook]);
  onTestFinished(() => void child.kill("SIGKILL"));
  const rpc = new RpcPeer(child, { stopped() {} }, console.error);
  const profile = readDevice(device);
  const calibration = rig.calibration && JSON.parse(readFileSync(rig.calibration, "utf8"));
  const unit = { id: "unit_1", name: rig.name, profile, port: rig.port, calibration };
  await rpc.call("connect", { unit, home: site.home });
  expect(rig.heard()).not.toEqual([]);
  const { machine } = await rpc.call("status");
  if (machine) {
    const { travel } = machine;
    await rpc.call("check", { text: "G4 P1", limits: machineLimitsOf({ ...profile, travel }, {}), view: travel });
  }
  await rpc.call("stop", stoppedBy("The test").toBody());
  await rpc.call("leave");
  child.kill("SIGUSR2");
  const [{ scripts }] = await once(child, "message");
  return scripts;
}

it.each([
  ["so101", ["feetech", "servos"]],
  ["grbl", ["gcode", "grbl"]],
])("the port's process for %s loads its own driver, and no simulator, store or twin", async (device, drivers) => {
  const scripts = await scriptsLoadedFor(device);
  const own = scripts.flatMap((url) => (url.includes("/node_modules/") ? [] : (/.*\/dist\/(.+)/.exec(url)?.[1] ?? [])));
  const captured = (pattern) => [...new Set(own.flatMap((path) => pattern.exec(path)?.[1] ?? []))].sort();
  expect(captured(/^(\w+)\//)).toEqual(expect.arrayContaining(["hardware", "platform"]));
  expect(own.filter((path) => !/^(hardware|platform|robot)\//.test(path))).toEqual([]);
  expect(own.filter((path) => /^(platform\/(store|access)|hardware\/(twin|emulators))\//.test(path))).toEqual([]);
  expect(captured(/^hardware\/drivers\/(\w+)\//)).toEqual(drivers);
  expect(scripts.filter((url) => /\/node_modules\/serialport\//.test(url))).not.toEqual([]);
  expect(scripts.filter((url) => /\/node_modules\/(@mujoco|sharp|zod)\//.test(url))).toEqual([]);
});
