import { describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { between, seededRandom } from "../../../src/robot/random.ts";
import { Trajectory } from "../../../src/robot/trajectory/trajectory.ts";
import { findContacts } from "../../../src/sim/model/tree.ts";
import { planMoveJoints } from "../../../src/sim/skills/move-joints.ts";
import { runCommand } from "../../../src/sim/skills/run-command.ts";
import { rehearse } from "../../../src/sim/twin/rehearse.ts";
import { objectNamed, solidOf } from "../../../src/sim/world/solids.ts";
import { distance } from "../../support/geometry.ts";
import { finish, openWorld } from "../../support/worlds.ts";

const TABLE = { id: "table", size: [2, 2, 0.1], position: [0, 0, -0.05], fixed: true };
const BOX = { id: "thing", size: [0.04, 0.04, 0.06], position: [0.45, -0.25, 0.03] };
const SPOT = [0.45, 0.25, 0];

function cell(objects, device = "arm6", { mjcf = undefined, pan = 0 } = {}) {
  const world = openWorld({
    devices: [{ id: "arm", device, joints: { shoulder_pan: pan } }],
    objects: [TABLE, ...objects],
    mjcf,
  });
  onTestFinished(() => world.dispose());
  const robot = world.robot(undefined);
  const isJaw = ({ id }) => robot.fingerJoints.has(id);
  const fastest = (joints) => Math.max(...joints.map(({ dof }) => Math.abs(world.speeds[dof])));
  return {
    world,
    run: (name, payload, afterStep = undefined) =>
      finish(world, runCommand(world, { name, payload }, DEFAULT_LIMITS), afterStep),
    armSpeed: () => fastest(robot.joints.filter((joint) => !isJaw(joint))),
    jawSpeed: () => fastest(robot.joints.filter(isJaw)),
    /** What MuJoCo finds in contact, each as two labels. */
    contacts: () =>
      findContacts(world.model, world.posed()).map(({ geoms }) =>
        geoms.map((geom) => world.compiled.labelOf(geom)).join(" "),
      ),
    position: () => solidOf(world.posed(), objectNamed(world, "thing")).position,
  };
}

/** How many times a list of speeds rises from rest. */
function startsOf(speeds) {
  let [starts, moving] = [0, false];
  for (const speed of speeds) {
    if (!moving && speed > 0.2) starts++;
    moving = speed > (moving ? 0.05 : 0.2);
  }
  return starts;
}

describe("blended moves round obstacles", () => {
  it.each([
    ["arm6", 1],
    ["so101", 0.42],
  ])("of the %s touch nothing, and are faster than stopping at each corner", (device, scale) => {
    const random = seededRandom(7);
    const scaled = (...ranges) => ranges.map(([least, most]) => scale * between(random, least, most));
    const ratios = [];
    for (let scene = 0; scene < 6; scene++) {
      const [reach, height, width] = scaled([0.45, 0.55], [0.25, 0.45], [0.003, 0.06]);
      const post = { id: "post", size: [0.2 * scale, width, height], position: [reach, 0, height / 2], fixed: true };
      const { world, run, contacts, armSpeed } = cell([post], device, { pan: 1.2 });
      const touchesNothing = () => expect(contacts().filter((pair) => /post|table/.test(pair))).toEqual([]);
      const beside = (side) => ({
        target: scaled([0.35, 0.45], [0.28 * side, 0.35 * side], [0.06, 0.15]),
        along: [0, 0, -1],
      });
      run("ik", beside(-1));
      const { joints } = run("ik", { ...beside(1), move: false });
      delete joints.gripper;
      const { arm, waypoints, trajectory } = planMoveJoints(world, { joints });
      const began = world.data.time;
      run("move_joints", { joints }, touchesNothing);
      expect(armSpeed()).toBeLessThan(0.01);
      expect(world.data.time - began - trajectory.duration).toSatisfy((late) => late > 0 && late < 0.3);
      const legs = waypoints.slice(1).map((to, leg) => [waypoints[leg], to]);
      if (legs.length > 1) ratios.push(trajectory.duration / new Trajectory(legs, arm.joints).duration);
    }
    expect(ratios.length).toBeGreaterThan(3);
    expect(ratios.reduce((sum, ratio) => sum + ratio) / ratios.length).toBeLessThan(0.9);
  });
});

describe("pick and place", () => {
  it("stop only to work the jaws, which move on the way there, and end at rest", () => {
    const { run, armSpeed, jawSpeed } = cell([BOX]);
    run("grip", { close: true });
    for (const [name, payload] of [
      ["pick", { object: "thing" }],
      ["place", { at: SPOT }],
    ]) {
      const speeds = [];
      let together = 0;
      run(name, payload, () => {
        speeds.push(armSpeed());
        if (armSpeed() > 0.5 && jawSpeed() > 0.05) together++;
      });
      expect(startsOf(speeds), name).toBe(2);
      expect(speeds.at(-1)).toBeLessThan(0.002);
      if (name === "pick") expect(together).toBeGreaterThan(50);
    }
  });

  it("wait above the object for jaws that are too slow", () => {
    const { world, run, contacts, armSpeed, position } = cell([BOX]);
    run("grip", { close: true });
    const { lower, upper, maxAcceleration } = world.robot(undefined).joints.at(-1);
    world.envelope = { maxSpeed: 1, joints: { gripper: { lower, upper, maxAcceleration, maxSpeed: 0.015 } } };
    const speeds = [];
    run("pick", { object: "thing" }, () => {
      speeds.push(armSpeed());
      if (startsOf(speeds) < 3 && armSpeed() > 0.2) expect(contacts().join()).not.toMatch(/finger/);
    });
    expect(startsOf(speeds)).toBe(3);
    expect(position()[2]).toBeGreaterThan(0.1);
  });

  it("leave the jaws wide for an object that a belt carries", () => {
    const belt = '<geom type="box" size=".1 .4 .01" pos=".45 0 .01" surfacevel="0 .012 0 0 0 0"/>';
    const thing = { ...BOX, size: [0.2, 0.04, 0.06], position: [0.45, -0.1, 0.05] };
    const { run, position } = cell([thing], "arm6", { mjcf: `<mujoco><worldbody>${belt}</worldbody></mujoco>` });
    run("pick", { object: "thing" });
    expect(position()[2]).toBeGreaterThan(0.1);
  });

  it("stop above and plan again when the load slips on the way", () => {
    const { world, run, position } = cell([BOX]);
    run("pick", { object: "thing" });
    let [steps, lowest] = [0, 1];
    run("place", { at: SPOT }, () => {
      if (++steps === 100) world.data.qpos[objectNamed(world, "thing").qpos + 2] -= 0.008;
      lowest = Math.min(lowest, position()[2]);
    });
    expect(lowest).toBeGreaterThan(0.0295);
    expect(distance(position(), [0.45, 0.25, 0.03])).toBeLessThan(0.002);
  });

  it("pack a bin from the end nearer to the first load, and keep to that end", () => {
    const bin = { id: "bin", shape: "bin", size: [0.4, 0.25, 0.06], position: [0.4, 0.4, 0.03], fixed: true };
    const { run } = cell([
      bin,
      { ...BOX, position: [0.6, 0, 0.03] },
      { ...BOX, id: "next", position: [0.3, -0.3, 0.03] },
    ]);
    for (const object of ["thing", "next"]) {
      run("pick", { object });
      expect(run("place", { at: "bin" }).position[0]).toBeGreaterThan(0.5);
    }
  });

  it("are rehearsed for a real arm as one move or grip at a time, with a stop above the object", () => {
    const { world } = cell([{ id: "thing", size: [0.025, 0.025, 0.025], position: [0.22, -0.1, 0.0125] }], "so101");
    const kindsOf = (name, payload, state) => {
      const request = {
        command: { name, payload },
        envelope: { maxSpeed: 1 },
        state,
        joints: state ? undefined : { gripper: 0 },
      };
      const { segments } = rehearse(world, request, DEFAULT_LIMITS);
      return segments.map(({ segment }) => segment.kind).join(" ");
    };
    expect(kindsOf("pick", { object: "thing" })).toBe("grip move move grip move");
    expect(kindsOf("place", { at: [0.22, 0.1, 0] }, world.save())).toBe("move move grip move");
  });
});
