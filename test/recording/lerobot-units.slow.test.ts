import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { asyncBufferFromFile, parquetReadObjects } from "hyparquet";
import { afterAll, describe, expect, it } from "vitest";
import { SHARED, Site } from "../support/host.ts";
import { HAS_SHARED_MODELS } from "../support/worlds.ts";

const site = new Site();
afterAll(() => site.close());

const MOTORS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"];
const KEYS = MOTORS.map((motor) => `${motor}.pos`);
/** The gripper's travel is from -10° to 100°, so 45° is halfway. */
const DEGREES = [30, -45, 20, 10, -90, 45];
const AS_LEROBOT = [30, -45, 20, 10, -90, 50];
const RADIANS = DEGREES.map((degrees) => (degrees * Math.PI) / 180);
const POSE = JSON.stringify(Object.fromEntries(MOTORS.map((motor, index) => [motor, RADIANS[index]])));
const near = (values, digits = 0) => values.map((value) => expect.closeTo(value, digits));

let count = 0;

async function exported(devices, code, ...flags) {
  const name = `set${++count}`;
  site.write(`worlds/${name}.json`, JSON.stringify({ devices }));
  site.write(`${name}.json`, JSON.stringify({ world: name, trials: 1, code: `${code}; await sleep(1); true` }));
  const options = [
    "--out",
    name,
    "--fps",
    "2",
    "--width",
    "16",
    "--height",
    "16",
    "--cameras",
    "top",
    "--workers",
    "1",
  ];
  const { status, stderr } = await site.cli(["export", `${name}.json`, ...options, ...flags], { cwd: site.project });
  const at = (path) => join(site.project, name, path);
  if (status !== 0) return { stderr, written: existsSync(at("")) };
  const { features, robot_type } = JSON.parse(readFileSync(at("meta/info.json"), "utf8"));
  const rows = await parquetReadObjects({
    file: await asyncBufferFromFile(at("data/chunk-000/file-000.parquet")),
    utf8: false,
  });
  const { "observation.state": state, action } = rows.at(-1);
  return {
    robot_type,
    stateNames: features["observation.state"].names,
    actionNames: features.action.names,
    state,
    action,
  };
}

const posed = (device, ...flags) => exported([{ id: "arm", device }], `await robot.moveJoints(${POSE})`, ...flags);
const SO_FOLLOWER = {
  robot_type: "so_follower",
  stateNames: KEYS,
  actionNames: KEYS,
  state: near(AS_LEROBOT),
  action: near(AS_LEROBOT),
};

describe("an export", () => {
  it.each(["so101", "so100"])(
    "of the %s has LeRobot's names, in degrees, with the gripper from 0 to 100",
    async (device) => {
      expect(await posed(device)).toEqual(SO_FOLLOWER);
    },
  );

  it("has the model's names and radians with --units si", async () => {
    const radians = near(RADIANS, 2);
    expect(await posed("so101", "--units", "si")).toEqual({
      robot_type: "so101",
      stateNames: MOTORS,
      actionNames: MOTORS,
      state: radians,
      action: radians,
    });
  });

  it("of a left and a right arm is that of LeRobot's pair", async () => {
    const devices = [
      { id: "right", device: "so101", at: [0, -0.5, 0] },
      { id: "left", device: "so101", at: [0, 0.5, 0] },
    ];
    const { state, ...rest } = await exported(devices, `await robot.moveJoints(${POSE}, { robotId: "left" })`);
    const names = ["left", "right"].flatMap((side) => KEYS.map((key) => `${side}_${key}`));
    expect(rest).toMatchObject({ robot_type: "bi_so_follower", stateNames: names, actionNames: names });
    expect(state.slice(0, 7)).toEqual(near([...AS_LEROBOT, 0]));
  });

  it("of an arm that LeRobot does not have stays in radians", async () => {
    const { stateNames, state } = await exported(
      [{ id: "arm", device: "arm6" }],
      "await robot.moveJoints({ shoulder_pan: 0.5 })",
    );
    expect([stateNames[0], state[0]]).toEqual(["shoulder_pan", expect.closeTo(0.5, 2)]);
  });

  it.skipIf(!HAS_SHARED_MODELS)(
    "knows the public SO-101 model, and refuses the one with another zero pose",
    async () => {
      for (const model of ["so101", "so100"])
        cpSync(join(SHARED, "models", model), join(site.project, model), { recursive: true });
      expect(await posed("so101/so101_new_calib.urdf")).toEqual(SO_FOLLOWER);
      expect(await exported([{ id: "arm", device: "so100/so100.urdf" }], "")).toEqual({
        stderr: expect.stringContaining("--units si"),
        written: false,
      });
    },
  );
});
