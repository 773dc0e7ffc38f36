import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import { jointsByName } from "../../src/robot/description.ts";
import { SimulatedRobot } from "../../src/sim/world/simulated-robot.ts";
import { World } from "../../src/sim/world/world.ts";

/** A 1 kg weight on a level 0.5 m lever, with a finger, a wrist camera and two sensors. */
const LEVER = `<mujoco>
  <compiler angle="radian"/>
  <worldbody>
    <camera name="fixed" pos="0 -2 1"/>
    <body name="boom" pos="0 0 1">
      <joint name="lift" axis="0 -1 0" range="-1 1" damping="20"/>
      <geom size="0.02" pos="0.5 0 0" mass="1"/>
      <site name="tool" pos="0.5 0 0"/>
      <camera name="wrist" pos="0.5 0 0.1"/>
      <body name="finger" pos="0.55 0 0">
        <joint name="finger" type="slide" axis="0 1 0" range="0 0.04" damping="5" armature="0.1"/>
        <geom size="0.005" mass="0.001"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="lift" joint="lift" kp="1000" ctrlrange="-0.5 0.5" forcerange="-10 10"/>
    <position name="finger" joint="finger" kp="100" ctrlrange="0 0.04"/>
  </actuator>
  <sensor>
    <clock name="clock"/>
    <jointpos name="angle" joint="lift"/>
    <framepos name="tip" objtype="site" objname="tool"/>
  </sensor>
</mujoco>`;

function twoLevers() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "armature-")));
  writeFileSync(join(root, "lever.xml"), LEVER);
  const devices = [0, 1].map((y) => ({ id: `lever${y}`, device: "lever.xml", at: [0, y, 0] }));
  const world = new World({ devices }, undefined, { project: { root }, limits: DEFAULT_LIMITS });
  onTestFinished(() => {
    world.dispose();
    rmSync(root, { recursive: true });
  });
  return { world, robot: new SimulatedRobot(world, world.robot("lever1")) };
}

it("describes a user's model by its own names, as plain data", () => {
  const { description } = twoLevers().robot;
  expect(structuredClone(description)).toMatchObject({
    name: "lever1",
    joints: [
      { name: "lift", lower: -0.5, upper: 0.5, maxEffort: 10 },
      { name: "finger", lower: 0, upper: 0.04, maxEffort: undefined },
    ],
    groups: [{ name: "arm", joints: [0] }],
    endEffectors: [{ frame: "tool", gripper: { joint: 1, open: 0.04, closed: 0 } }],
    cameras: [{ name: "wrist", link: "boom" }],
    sensors: [
      { name: "angle", size: 1 },
      { name: "tip", size: 3 },
    ],
  });
  expect(jointsByName(description, [0.1])).toEqual({ lift: 0.1 });
  expect(jointsByName(description, [0.1, 0.02])).toEqual({ lift: 0.1, finger: 0.02 });
  expect(() => jointsByName(description, [])).toThrow("one for each of lift");
});

it("observes the load and the sensors of that robot alone", () => {
  const { world, robot } = twoLevers();
  robot.sendAction({ joints: [0], positions: Float64Array.of(0.3) });
  for (let step = 0; step < 1500; step++) world.step();
  const { time, positions, loads, sensors } = robot.getObservation();
  const [angle] = positions;
  expect(time).toBeCloseTo(3);
  expect(angle).toBeCloseTo(0.3, 1);
  expect(loads[0]).toBeCloseTo((9.81 * 0.5 * Math.cos(angle)) / 10, 2);
  expect(sensors).toEqual({
    angle: [expect.closeTo(angle, 4)],
    tip: [0.5 * Math.cos(angle), 1, 1 + 0.5 * Math.sin(angle)].map((value) => expect.closeTo(value, 4)),
  });
});

it("returns a simulated action as the servo's range cut it", () => {
  const { world, robot } = twoLevers();
  const sent = robot.sendAction({ joints: [1, 0], positions: Float64Array.of(0.01, 0.9) });
  expect([...sent.positions]).toEqual([0.01, 0.5]);
  expect([...world.controls].slice(2)).toEqual([0.5, 0.01]);
});
