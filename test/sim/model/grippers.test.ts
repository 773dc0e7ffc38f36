import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { armJointsOf } from "../../../src/robot/description.ts";
import { toLocal } from "../../../src/robot/geometry/pose.ts";
import { rotate } from "../../../src/robot/geometry/rotation.ts";
import { maxWidthOf } from "../../../src/robot/gripper-geometry.ts";
import { mujoco } from "../../../src/sim/engine.ts";
import { composeWorld } from "../../../src/sim/model/compose.ts";
import { targetOf } from "../../../src/sim/model/gripper/force-control.ts";
import { findContacts, poseOfFrame } from "../../../src/sim/model/tree.ts";
import { withOpening } from "../../../src/sim/skills/gripper.ts";
import { runCommand } from "../../../src/sim/skills/run-command.ts";
import { jointValues, launchNotes } from "../../../src/sim/world/describe.ts";
import { padForces } from "../../../src/sim/world/grip-force.ts";
import { setControls } from "../../../src/sim/world/joints.ts";
import { objectNamed, solidOf } from "../../../src/sim/world/solids.ts";
import { digestOf } from "../../../src/sim/world/state.ts";
import { World } from "../../../src/sim/world/world.ts";
import { GRIPPERS, gripperAlone, L_SHAPED_FINGER, sixAxisArm } from "../../support/grippers.ts";
import { finish, openWorld } from "../../support/worlds.ts";

const root = mkdtempSync(join(tmpdir(), "armature-grippers-"));
afterAll(() => rmSync(root, { recursive: true }));

const TABLE = { id: "table", size: [2, 2, 0.1], position: [0, 0, -0.05], fixed: true };
const CUBE = { id: "cube", size: [0.03, 0.03, 0.03], mass: 0.1, position: [0.35, -0.1, 0.015], yaw: 0.4 };
const BIN = { id: "bin", shape: "bin", size: [0.2, 0.2, 0.04], position: [0.3, 0.25, 0.02], fixed: true };
const SLIDES = GRIPPERS["coupled slides"];
const ARM_JOINTS = ["j1", "j2", "j3", "j4", "j5", "j6"];

let files = 0;
function file(text) {
  writeFileSync(join(root, `${++files}.xml`), text);
  return `${files}.xml`;
}

function open(definition) {
  const world = openWorld(definition, undefined, root);
  onTestFinished(() => world.dispose());
  const run = (name, payload = {}) => finish(world, runCommand(world, { name, payload }, DEFAULT_LIMITS));
  const cube = () => solidOf(world.posed(), objectNamed(world, "cube")).position;
  return { world, robot: world.robot(undefined), run, cube, notes: launchNotes(world).join("\n") };
}

const onTable = (model, device = {}, cube = {}) =>
  open({ devices: [{ id: "arm", device: file(model), ...device }], objects: [TABLE, { ...CUBE, ...cube }, BIN] });
const near = (values, digits = 3) => values.map((value) => expect.closeTo(value, digits));
const overlaps = (world) => findContacts(world.model, world.posed()).filter(({ distance }) => distance < -1e-4);
const namesOfArm = ({ description }) => armJointsOf(description).map(({ name }) => name);

function expectToPutInBin({ run, cube }) {
  run("pick", { object: "cube" });
  run("place", { at: "bin" });
  run("home");
  for (const axis of [0, 1]) expect(Math.abs(cube()[axis] - BIN.position[axis])).toBeLessThan(BIN.size[axis] / 2);
  expect(cube()[2]).toBeCloseTo(0.02, 3);
}

describe("a gripper is found by how it moves", () => {
  // The opening, the force by virtual work, and how far the fingertips are from the palm's origin, all worked out by hand.
  it.each([
    ["coupled slides", 0.06, 30, 0.07],
    ["a servo for each finger", 0.06, 30, 0.07],
    ["a feeble servo on a tendon", 0.06, 30, 0.07],
    ["a motor", 0.06, 30, 0.07],
    ["a velocity servo for each finger", 0.06, 30, 0.07],
    ["parallelograms with passive joints", 0.06, 3 / 0.08, 0.065 + 0.04 * Math.cos(Math.asin(0.75))],
  ])("%s", (kind, width, force, reach) => {
    const { world, robot, notes } = open({ model: file(gripperAlone(GRIPPERS[kind], 'euler="0.3 -0.5 1"')) });
    const geometry = robot.gripperGeometry;
    expect(robot).toMatchObject({ tool: { name: "grasp_point" }, oneSided: false, approachAxis: near([0, 0, 1]) });
    expect(Math.abs(robot.closingAxis[1])).toBeCloseTo(1, 3);
    expect(maxWidthOf(geometry)).toBeCloseTo(width, 3);
    expect(geometry.maxForce / force).toBeCloseTo(1, 1);
    expect(geometry).toMatchObject({ padWidth: expect.closeTo(0.02, 3), fingerThickness: expect.closeTo(0.008, 3) });
    const [palm, tool] = [{ body: 1 }, robot.tool].map((frame) => poseOfFrame(world.posed(), frame));
    expect(toLocal(palm, tool.position)).toEqual(near([0, 0, reach - geometry.stroke[0].tip]));
    expect(notes).toMatch(/The tool is grasp_point.*The gripper is a(, b)?, with fingers that open to 60 mm/);
  });

  it("one jaw on a hinge, which opens only as far as its pad faces the other", () => {
    const { robot } = open({ model: file(gripperAlone(GRIPPERS["one jaw on a hinge"])) });
    expect(robot).toMatchObject({ oneSided: true, approachAxis: near([0, 0, 1]), closingAxis: near([0, 1, 0]) });
    expect(robot.jaws[0]).toMatchObject({ closed: -0.2, open: 1.5 });
    const { opening, width, centre } = robot.gripperGeometry.stroke.at(-1);
    expect(opening).toBeLessThan(0.5);
    expect(centre[1]).toBeCloseTo(width / 2, 3);
  });

  it("and posed, with its passive joints, as the physics would move it", () => {
    const { world, robot, run } = open({ model: file(gripperAlone(GRIPPERS["parallelograms with passive joints"])) });
    for (const opening of [0.2, 0.55, 0.9]) {
      const posed = withOpening(world, robot, opening, () => [...world.data.qpos]);
      run("grip", { close: false, opening });
      expect([...world.data.qpos]).toEqual(near(posed, 2));
    }
  });

  it("and points the way of its fingers, though a camera stands out from its palm", () => {
    const camera = '<geom type="box" size="0.03 0.02 0.01" pos="0.1 0 0.045" mass="0.01"/>';
    const { world, robot } = open({ model: file(sixAxisArm({ ...SLIDES, parts: SLIDES.parts + camera })) });
    world.data.qpos.fill(0);
    expect(rotate(poseOfFrame(world.posed(), robot.tool).quat, robot.approachAxis)).toEqual(near([1, 0, 0]));
  });

  it("whatever the arm's joints are called", () => {
    const { robot } = open({ model: file(sixAxisArm(SLIDES, { lastJoint: "gripper" })) });
    expect(namesOfArm(robot)).toEqual([...ARM_JOINTS.slice(0, 5), "gripper"]);
    expect(robot.jaws.map(({ actuator }) => actuator.name)).toEqual(["a"]);
  });

  const limb = (name, pos, inner = "") =>
    `<body pos="${pos}"><joint name="${name}" axis="0 1 0" range="0 2.9"/><geom type="capsule" size="0.01" fromto="0 0 0 0 0 -0.2"/>${inner}</body>`;
  const finger = (name, angle) =>
    `<body euler="0 0 ${angle}"><body pos="0.03 0 0"><joint name="${name}" axis="0 -1 0" range="0 0.4"/><geom type="box" size="0.004 0.01 0.03" pos="0 0 0.03"/></body></body>`;
  const driven = (parts, joints) =>
    gripperAlone({
      parts: `<geom size="0.02"/>${parts}`,
      rest: `<actuator>${joints.map((joint) => `<position joint="${joint}" inheritrange="1"/>`).join("")}</actuator>`,
    });
  it.each([
    ["a bare arm", sixAxisArm()],
    ["a leg whose shin folds onto its thigh", driven(limb("u", "0 0 0", limb("v", "0 0 -0.2")), ["u", "v"])],
    [
      "a hand of four fingers",
      driven([..."tuvw"].map((name, at) => finger(name, (at * Math.PI) / 2)).join(""), [..."tuvw"]),
    ],
  ])("and %s has none", (_, model) => {
    const { robot, notes } = open({ model: file(model) });
    expect(robot).toMatchObject({ jaws: [], gripperGeometry: undefined });
    expect(notes).toContain("No gripper was found");
  });

  it("and with none, the tool is the flange, and no helper shape beside it", () => {
    const parts =
      '<body name="hull"><geom size="0.02"/></body><body name="plate" pos="0 0 0.03"><geom size="0.01"/></body>';
    expect(open({ model: file(sixAxisArm({ parts })) }).robot.tool.name).toBe("plate");
  });

  it("with a note if it is feeble", () => {
    const notesAt = (force) =>
      open({ model: file(gripperAlone({ ...SLIDES, rest: SLIDES.rest.replace("-60 60", `-${force} ${force}`) })) })
        .notes;
    expect(notesAt(1)).toMatch(/up to 0.5 N.*only light loads.*forcerange/s);
    expect(notesAt(60)).not.toContain("light loads");
  });

  it("with a note if its fingers do not meet", () => {
    const parts = SLIDES.parts.replaceAll('range="0 0.03"', 'range="0.01 0.03"');
    expect(open({ model: file(gripperAlone({ ...SLIDES, parts })) }).notes).toContain("open from 20 mm to 60 mm");
  });

  it("and a frame that the model has between the pads stays the tool", () => {
    const sites = '<site name="tcp" pos="0 0 0"/><site name="s" pos="0 0 0.06" euler="1.5707963268 0 0"/>';
    const { robot } = open({ model: file(sixAxisArm({ ...SLIDES, parts: SLIDES.parts + sites })) });
    expect(robot).toMatchObject({ tool: { name: "s" }, approachAxis: near([0, 1, 0]) });
  });
});

describe("an arm puts a cube in a bin", () => {
  it.each(Object.keys(GRIPPERS))("with %s", (kind) => {
    const cell = onTable(sixAxisArm(GRIPPERS[kind]));
    expect(namesOfArm(cell.robot)).toEqual(ARM_JOINTS);
    expectToPutInBin(cell);
  });

  const meshFingers = (settings) => {
    let side = 0;
    const parts = SLIDES.parts.replaceAll(
      /<geom type="box" size="0.01 0.004[^>]*>/g,
      () => `<geom type="mesh" mesh="m" euler="0 0 ${Math.PI * side++}" mass="0.03" ${settings}/>`,
    );
    return sixAxisArm({ parts, rest: SLIDES.rest + L_SHAPED_FINGER });
  };

  it("with mesh fingers whose hulls fill the gap between them", () => {
    const cell = onTable(meshFingers(""));
    expect(cell.notes).toContain("collide as convex slices: arm/a, arm/b");
    expectToPutInBin(cell);
  });

  it("with such fingers that are only drawn", () => {
    const model = meshFingers('contype="0" conaffinity="0"');
    const { world, robot, run } = onTable(model);
    run("pick", { object: "cube" });
    // The blades meet the cube, and not the slope of a hull.
    expect(jointValues(world, robot).a).toBeCloseTo(CUBE.size[0] / 2, 3);
    expectToPutInBin(onTable(model));
  });

  it("with such a finger as a fixed jaw, on a link of its own", () => {
    const { parts, rest } = GRIPPERS["one jaw on a hinge"];
    const fixedJaw = '<geom type="mesh" mesh="m" pos="0 0 0.06" euler="0 0 3.1415926536" mass="0.03"/>';
    const model = sixAxisArm({
      parts: parts.replace(/<geom type="box" size="0.01 0.004[^>]*>/, fixedJaw),
      rest: rest + L_SHAPED_FINGER,
    });
    const cell = onTable(model, {}, { size: [0.025, 0.025, 0.03] });
    expect(cell.notes).toContain("collide as convex slices: arm/p.");
    expectToPutInBin(cell);
  });

  it.each([0, 0.25, 0.5, 0.75, 1, 1.25])("with no wrist roll, if the cube is turned by %f", (yaw) => {
    const model = sixAxisArm(SLIDES).replaceAll(/<(joint|position) name="j[46]"[^>]*>/g, "");
    const cell = onTable(model, { joints: { j2: -1, j3: 1.5, j5: 1 } }, { yaw });
    expect(namesOfArm(cell.robot)).toEqual(["j1", "j2", "j3", "j5"]);
    expectToPutInBin(cell);
  });

  it("with fingers that are only drawn", () => {
    const parts = SLIDES.parts.replaceAll('size="0.01 0.004', 'contype="0" conaffinity="0" $&');
    const cell = onTable(sixAxisArm({ ...SLIDES, parts }));
    expect(cell.notes).toContain("their visual shapes collide: arm/a, arm/b");
    expectToPutInBin(cell);
  });

  it("with a padded shape around its whole hand, and another that is sunk in the table", () => {
    const model = sixAxisArm({ ...SLIDES, parts: `${SLIDES.parts}<geom size="0.05" pos="0 0 0.05" mass="0"/>` });
    const cell = onTable(model.replace('<joint name="j1"', '<geom size="0.05" pos="0 0 -0.12" mass="0"/>$&'));
    expect(cell.notes).toMatch(/enclose the fingers, and were left out: arm\/p\..*table and arm\/lj1/s);
    expectToPutInBin(cell);
  });

  it("with two hinged fingers whose joints may turn full circle", () => {
    const finger = (name, sign) => `<body name="${name}" pos="0 ${0.012 * sign} 0.02">
      <joint name="${name}" axis="${-sign} 0 0" range="-6.28 6.28" armature="0.01"/><geom type="box" size="0.01 0.004 0.035" pos="0 0 0.035"/></body>`;
    const rest = SLIDES.rest.replace(
      /<position.*?>/,
      '<position name="a" joint="a" kp="50" kv="1" forcerange="-4 4"/>',
    );
    const cell = onTable(sixAxisArm({ parts: finger("a", 1) + finger("b", -1), rest }));
    // Where the fingertips meet: 8 mm in 70.
    expect(cell.robot.jaws[0].closed).toBeCloseTo(-0.115, 1);
    expectToPutInBin(cell);
  });

  it("with soft servos on joints that have much dry friction", () => {
    const model = sixAxisArm(SLIDES)
      .replaceAll('armature="0.2"', 'armature="0.1" damping="10" frictionloss="1"')
      .replaceAll(/(joint="j\d") kp="2000" kv="60"/g, '$1 kp="20"');
    const cell = onTable(model);
    // It lags by half a second.
    expect(cell.robot.joints[0].maxSpeed).toBeCloseTo(0.8);
    expectToPutInBin(cell);
  });

  it("with a passive joint in its wrist", () => {
    const slack = '<joint name="slack" range="-0.001 0.001" armature="0.1" damping="5"/>';
    const cell = onTable(sixAxisArm({ ...SLIDES, parts: slack + SLIDES.parts }));
    expect(namesOfArm(cell.robot)).toEqual(ARM_JOINTS);
    expectToPutInBin(cell);
  });
});

describe("a grip", () => {
  it("is refused on a thing that is narrower than the closed fingers, and nothing moves", () => {
    const parts = SLIDES.parts.replaceAll('range="0 0.03"', 'range="0.01 0.03"');
    const model = sixAxisArm({ ...SLIDES, parts });
    const { world, run } = onTable(model, {}, { size: [0.012, 0.012, 0.03] });
    expect(() => run("pick", { object: "cube" })).toThrow(
      "0.012 m across as it lies, and the gripper closes only to 0.02 m",
    );
    expect(world.data.time).toBe(0);
    expectToPutInBin(onTable(model));
  });

  it.each(Object.keys(GRIPPERS))("of %s keeps its force while the arm moves, and after a save", (kind) => {
    const { world, robot, run } = onTable(sixAxisArm(GRIPPERS[kind]), {}, { friction: 0.6 });
    run("pick", { object: "cube", force: 8 });
    run("ik", { target: [0.3, 0.2, 0.25], along: [0, 0, -1] });
    const copy = new World(world.definition, undefined, { project: { root }, limits: DEFAULT_LIMITS }, world.save());
    onTestFinished(() => copy.dispose());
    for (const each of [world, copy]) for (let step = 0; step < 200; step++) each.step();
    expect(digestOf(copy.data)).toBe(digestOf(world.data));
    for (const force of padForces(copy, robot)) expect(Math.abs(force - 8)).toBeLessThan(1.5);
    const [{ actuator, open, closed }] = robot.jaws;
    expect(targetOf(robot, world.controls, actuator.control)).toBe(
      actuator.motor ? actuator.motor.fullControls[+(closed > open)] : closed,
    );
  });

  it("leaves a motor its own controls", () => {
    const { world, robot, run, cube } = onTable(sixAxisArm(GRIPPERS["a motor"]));
    const drive = (a) => {
      setControls(world.data, robot, { a });
      for (let step = 0; step < 300; step++) world.step();
    };
    run("pick", { object: "cube" });
    expect(targetOf(robot, world.controls, robot.jaws[0].actuator.control)).toBe(1);
    drive(0.5);
    for (const force of padForces(world, robot)) expect(force).toBeCloseTo(15, 0);
    drive(-0.2);
    expect(cube()[2]).toBeCloseTo(0.015, 2);
    expect(run("grip", { close: false, opening: 0.7 }).gripper).toBeCloseTo(0.7, 2);
  });

  it("is as hard as the load needs, though the servo's own range gives far less", () => {
    const lift = (mass, force) => {
      const { world, robot, run, cube } = onTable(
        sixAxisArm(GRIPPERS["a feeble servo on a tendon"]),
        {},
        { mass, yaw: 0 },
      );
      const reach = (z) => ({ target: [0.35, -0.1, z], quat: [0, 0, 1, 0] });
      run("grip", { close: false });
      run("ik", reach(0.08));
      run("move_line", reach(0.025));
      expect(run("grip", { close: true, force }).holding).toBe("cube");
      const [pressed] = padForces(world, robot);
      run("move_line", reach(0.1));
      return { pressed, height: cube()[2] };
    };
    const [light, heavy] = [lift(0.01), lift(1)];
    expect(heavy.height).toBeCloseTo(0.09, 2);
    expect(heavy.pressed).toBeGreaterThan(light.pressed + 3);
    expect(() => lift(1, 2)).toThrow("dropped");
  });

  it("refuses more force than the gripper has, and moves nothing", () => {
    const { world, run } = onTable(sixAxisArm(SLIDES));
    expect(() => run("grip", { close: true, force: 31 })).toThrow("at most 30 N");
    expect(() => run("pick", { object: "cube", force: 31 })).toThrow("at most 30 N");
    expect(world.data.time).toBe(0);
  });
});

describe("a robot starts", () => {
  const keyed = (...names) =>
    sixAxisArm({
      rest: `<keyframe>${names.map((name, at) => `<key name="${name}" qpos="${at + 1} -1 1 0 0 0"/>`).join("")}</keyframe>`,
    });
  const firstJoint = ({ world, robot }) => jointValues(world, robot).j1;

  it("from the keyframe that is named, or home, or the first", () => {
    expect(firstJoint(onTable(keyed("x", "home"), { keyframe: "x" }))).toBe(1);
    expect(firstJoint(onTable(keyed("x", "home")))).toBe(2);
    const other = onTable(keyed("x", "y"));
    expect(firstJoint(other)).toBe(1);
    expect(other.notes).toContain("starts at the keyframe x");
    expect(firstJoint(open({ model: file(keyed("", "y")) }))).toBe(1);
  });

  it("elsewhere if its keyframe home is inside a shelf, unless the world file asks for that keyframe", () => {
    const shelf = { id: "shelf", size: [0.2, 0.2, 0.05], position: [0.25, 0.4, 0.4], fixed: true };
    const start = (keyframe) =>
      open({ devices: [{ id: "arm", device: file(keyed("home")), keyframe }], objects: [shelf] });
    expect(overlaps(start("home").world)).not.toEqual([]);
    const { world, notes } = start(undefined);
    expect(overlaps(world)).toEqual([]);
    expect(notes).toContain("since at the keyframe home it collides");
  });

  it("at zero if nothing is wrong with that", () => {
    const { world, robot } = onTable(sixAxisArm());
    expect(Object.values(jointValues(world, robot))).toEqual([0, 0, 0, 0, 0, 0]);
  });

  it("clear of the table, with its tool down and its elbow up", () => {
    const { world, robot, notes, run } = onTable(sixAxisArm(SLIDES, { z: 0.018 }));
    expect(notes).toContain("since at zero it collides");
    expect(overlaps(world)).toEqual([]);
    expect(rotate(poseOfFrame(world.posed(), robot.tool).quat, robot.approachAxis)).toEqual(near([0, 0, -1], 2));
    const start = jointValues(world, robot);
    expect(start.j2).toBeLessThan(-0.5);
    run("move_joints", { joints: { j1: 1 } });
    expect(Object.values(run("home")).slice(0, 6)).toEqual(near(Object.values(start).slice(0, 6), 2));
  });

  it("clear of another arm, which it can still hit", () => {
    const device = file(sixAxisArm());
    const devices = [
      { id: "one", device },
      { id: "two", device, at: [0.9, 0, 0], yaw: Math.PI },
    ];
    const { world, notes } = open({ devices });
    expect(overlaps(world)).toEqual([]);
    expect(notes).not.toContain("pass through");
    world.data.qpos.fill(0);
    expect(overlaps(world)).not.toEqual([]);
  });

  it("as it used to, with the physics that it had, in the documents of an earlier recording", () => {
    const definition = { model: file(sixAxisArm(SLIDES)) };
    const sources = { project: { root }, limits: DEFAULT_LIMITS };
    const { root: document, files } = composeWorld(definition, sources);
    document.children = document.children.filter(({ tag }) => tag !== "custom");
    const world = new World(definition, undefined, {
      ...sources,
      composed: { root: document, files: { ...files, project: undefined } },
    });
    onTestFinished(() => world.dispose());
    expect(world.model.opt).toMatchObject({ integrator: mujoco.mjtIntegrator.mjINT_EULER.value, impratio: 1 });
    expect(Math.max(...world.model.geom_condim, ...world.data.qpos)).toBe(3);
    expect(open(definition).world.model.opt.impratio).toBe(10);
  });
});

it("commands go to the arm, and not to a conveyor before it", () => {
  const belt = `<mujoco><worldbody><body name="belt" pos="0 1 0"><joint name="j" type="slide"/><geom size="0.1"/></body></worldbody>
    <actuator><velocity joint="j"/></actuator></mujoco>`;
  const { world } = open({ mjcf: belt, devices: [{ id: "arm", device: "arm6" }] });
  expect(world.compiled.robots.map(({ id }) => id)).toEqual(["arm", "robot"]);
});

describe("the world file", () => {
  it("names the tool, or says that there is no gripper", () => {
    expect(onTable(sixAxisArm(SLIDES), { tool: "end" }).robot).toMatchObject({ tool: { name: "end" }, jaws: [{}] });
    expect(onTable(sixAxisArm(SLIDES), { gripper: false }).robot.jaws).toEqual([]);
  });

  it("chooses between two arms of one robot", () => {
    const branch = (side, y) =>
      `<body pos="0 ${y} 0.3"><joint name="${side}" range="-1 1"/>${SLIDES.parts.replaceAll(/name="(\w)"/g, `name="${side}$1"`)}</body>`;
    const rest = (side) =>
      `${SLIDES.rest.replaceAll(/="([ab])"/g, `="${side}$1"`)}<actuator><position joint="${side}"/></actuator>`;
    const model = gripperAlone({ parts: branch("u", 0.2) + branch("v", -0.2), rest: rest("u") + rest("v") });
    const first = onTable(model);
    expect(namesOfArm(first.robot)).toEqual(["u"]);
    expect(first.notes).toContain("other arms, with the grippers va");
    expect(namesOfArm(onTable(model, { gripper: "va" }).robot)).toEqual(["v"]);
  });

  it.each([
    [{ tool: "tip" }, /no tool frame "tip".*end/],
    [{ tool: "a" }, /is on a finger/],
    [{ tool: "lj3" }, /does not move with the gripper. Name a frame that is fixed to p, or set gripper to false/],
    [{ gripper: "jaw" }, /no gripper actuator "jaw".*j6, a/],
    [{ keyframe: "rest" }, /no keyframe "rest"/],
    [{ endEffector: { device: "none.xml" } }, /none.xml" is not in the project/],
  ])("is refused with %j", (device, message) => {
    expect(() => onTable(sixAxisArm(SLIDES), device)).toThrow(message);
  });
});

describe("an end effector", () => {
  const fingertips = ({ world, robot }) => {
    world.data.qpos.fill(0, 0, 6);
    const tool = poseOfFrame(world.posed(), robot.tool);
    const way = rotate(tool.quat, robot.approachAxis);
    return { way, at: tool.position.map((along, axis) => along + way[axis] * robot.gripperGeometry.stroke[0].tip) };
  };
  const mounted = (arm, gripper, mount) =>
    open({ devices: [{ id: "arm", device: file(arm), endEffector: { device: file(gripper), mount } }] });

  it("becomes part of the arm, which keeps its keyframe", () => {
    const arm = sixAxisArm({ rest: '<keyframe><key name="home" qpos="0 -1 1.5 0 1 0"/></keyframe>' });
    const cell = onTable(arm, {
      endEffector: { device: file(gripperAlone(GRIPPERS["parallelograms with passive joints"])) },
    });
    expect(cell.world.compiled.robots).toHaveLength(1);
    expect(jointValues(cell.world, cell.robot)).toEqual({
      j1: 0,
      j2: -1,
      j3: 1.5,
      j4: 0,
      j5: 1,
      j6: 0,
      "gripper/a": 0,
    });
    expectToPutInBin(cell);
  });

  it.each([
    ["as it is", gripperAlone(SLIDES)],
    ["that points along X", gripperAlone(SLIDES, 'euler="0 1.5707963268 0"')],
    [
      "that floats, pointing down",
      gripperAlone({ ...SLIDES, parts: `<freejoint/>${SLIDES.parts}` }, 'pos="0 0 0.5" quat="0 1 0 0"'),
    ],
  ])("%s points out of the end of the arm", (_, gripper) => {
    expect(fingertips(mounted(sixAxisArm(), gripper))).toEqual({ way: near([1, 0, 0]), at: near([0.76, 0, 0.15]) });
  });

  it("goes on the frame that is named, along its Z, or its X if that points out of the arm", () => {
    const arm = sixAxisArm({
      parts:
        '<site name="out" pos="0 0 0.05" euler="0 -1.5707963268 0"/><site name="side" pos="0 0.03 0" euler="-1.5707963268 0 0"/>',
    });
    const on = (mount) => fingertips(mounted(arm, gripperAlone(SLIDES), mount));
    expect(on("out")).toEqual({ way: near([1, 0, 0]), at: near([0.81, 0, 0.15]) });
    expect(on("side")).toEqual({ way: near([0, 1, 0]), at: near([0.69, 0.1, 0.15]) });
    expect(() => on("top")).toThrow(/no mount frame "top".*out, side/);
  });

  it("is mounted alike from documents that were read elsewhere, as for a recording or a trial", () => {
    const { world, run } = onTable(sixAxisArm(), { endEffector: { device: file(gripperAlone(SLIDES)) } });
    run("pick", { object: "cube" });
    const sources = { project: { root }, limits: DEFAULT_LIMITS };
    const { root: document, files } = composeWorld(world.definition, sources);
    // A note of its own keeps it from sharing the compiled model.
    const composed = { root: document, files: { ...files, project: undefined, notes: new Set(["copy"]) } };
    const copy = new World(world.definition, undefined, { ...sources, composed }, world.save());
    onTestFinished(() => copy.dispose());
    expect(copy.model).not.toBe(world.model);
    for (const each of [world, copy]) for (let step = 0; step < 100; step++) each.step();
    expect(digestOf(copy.data)).toBe(digestOf(world.data));
  });

  it("is refused on an arm that has a gripper", () => {
    expect(() => mounted(sixAxisArm(SLIDES), gripperAlone(SLIDES))).toThrow("has a gripper already");
  });
});
