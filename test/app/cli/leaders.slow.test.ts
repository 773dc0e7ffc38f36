// Setting up a leader arm, as its owner would.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { readDevice } from "../../../src/sim/devices.ts";
import { onTerminal, Terminal } from "../../support/terminal.ts";
import { add, addArguments, newSite, plugIn, pose, writesHeard } from "../../support/unit-setup.ts";

const everyJoint = (device, value) =>
  Object.fromEntries(Object.entries(readDevice(device).joints).map(([name, joint]) => [name, value(joint)]));

it("calibrates a new Koch leader as LeRobot does, with its elbow inverted, and then verifies it", async () => {
  const [site, rig] = [newSite(), await plugIn("koch_leader")];
  await rig.tell("drive-mode elbow_flex 0");
  const which = ["--device", "koch_leader", "--port", rig.port];
  const calibrating = await new Terminal(site, ["unit", "calibrate", "bench", ...which]).agrees();
  await calibrating.sees(/Open the trigger halfway.*press Enter: /s);
  await pose(rig, { ...everyJoint("koch_leader", () => 0), gripper: 0.7 });
  calibrating.type();
  for (const end of [0, 1]) {
    await calibrating.sees(/Swept/);
    await pose(
      rig,
      everyJoint("koch_leader", ({ range }) => range[end]),
    );
    await sleep(300);
  }
  calibrating.type();
  expect((await calibrating.ended).status).toBe(0);
  const calibration = join(site.folder, "bench.calibration.json");
  const modes = Object.values(JSON.parse(readFileSync(calibration, "utf8"))).map(({ drive_mode }) => drive_mode);
  expect(modes).toEqual([0, 0, 1, 0, 0, 0]);

  const middle = everyJoint("koch_leader", () => 0);
  const adding = await new Terminal(site, addArguments({ ...rig, calibration }, "koch_leader")).agrees();
  await adding.sees(/Squeeze the trigger shut.*press Enter: /s);
  await pose(rig, middle);
  adding.type();
  for (const [name, { rest }] of Object.entries(readDevice("koch_leader").joints)) {
    await adding.sees(/From that pose.*?press Enter: /s);
    await pose(rig, { ...middle, [name]: name === "gripper" ? 1.3 : rest < 0 ? -0.55 : 0.55 });
    adding.type();
  }
  expect((await adding.ended).output).toMatch(/Added bench, verified.\s+Next: armature teleop bench/);
  expect((await site.json("doctor")).ok).toBe(true);
  expect(Object.values((await rig.state()).joints).some(({ torque }) => torque)).toBe(false);
});

it("offers the files that LeRobot saved for a leader, and finds another arm on its port", async () => {
  const [site, rig] = [newSite(), await plugIn("so101_leader")];
  const saved = join(site.folder, "calibration/teleoperators/so_leader");
  mkdirSync(saved, { recursive: true });
  writeFileSync(join(saved, "mine.json"), readFileSync(rig.calibration));
  const env = { HF_LEROBOT_HOME: site.folder };
  const { output } = await onTerminal(site, addArguments({ port: rig.port }, "so101_leader"), "yes", env);
  expect(output).toContain(join(saved, "mine.json"));

  expect(await add(site, rig, "so101_leader")).toContain("It is only ever read");
  await rig.tell("offset 2 100");
  const { stderr } = await site.cli(["teleop", "bench", "simulation/desk"]);
  expect(stderr).toMatch(/homing_offset is 985 .* Check that this is the leader's port/);
  expect(writesHeard(rig)).toEqual([]);
});
