import { afterEach, describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { programCall } from "../../../src/robot/program-calls.ts";
import { between, seededRandom } from "../../../src/robot/random.ts";
import { mujoco } from "../../../src/sim/engine.ts";
import { ForceControl } from "../../../src/sim/model/gripper/force-control.ts";
import { idOf, range } from "../../../src/sim/model/tree.ts";
import { programSteps } from "../../../src/sim/skills/run-command.ts";
import { HAS_SHARED_MODELS, openWorld } from "../../support/worlds.ts";

const plainStep = mujoco.mj_step;
afterEach(() => {
  mujoco.mj_step = plainStep;
});

/** A world, and a copy of it that MuJoCo steps with all collisions on. Each step checks that they agree. */
function besidePlainMujoco(definition) {
  const [world, plain] = [openWorld(definition), openWorld(definition)];
  onTestFinished(() => [world, plain].forEach((one) => void one.dispose()));
  const solids = (model) => model.body_contype.filter(Boolean).length;
  const all = solids(world.model);
  const counts = { steps: 0, culled: 0, contacts: 0 };
  mujoco.mj_step = (model, data) => {
    const off = model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_CONTACT.value;
    counts.culled += Number(off !== 0 || solids(model) < all);
    plainStep(model, data);
  };
  const stateOf = ({ data }) => [data.ncon, ...data.qpos, ...data.qvel, ...data.tree_asleep, ...data.sensordata];
  const grippers = plain.compiled.robots.map(({ jaws }) => new ForceControl(plain.model, jaws));
  const step = () => {
    plain.controls.set(world.controls);
    for (const gripper of grippers) gripper.beforeStep(plain.model, plain.data.qpos, plain.controls);
    plainStep(plain.model, plain.data);
    for (const gripper of grippers) gripper.afterStep(plain.model, plain.controls);
    world.step();
    const [ours, theirs] = [stateOf(world), stateOf(plain)];
    if (ours.some((value, index) => !Object.is(value, theirs[index])))
      expect(ours, `step ${counts.steps}`).toEqual(theirs);
    counts.steps++;
    counts.contacts += Number(plain.data.ncon > 0);
  };
  const run = (steps) => range(steps).forEach(step);
  return { world, counts, step, run, both: (edit) => [world, plain].forEach((one) => void edit(one)) };
}

/** A world that names its integrator keeps it at every step, as plain MuJoCo does. */
const inline = (bodies, rest = "") => ({
  mjcf: `<mujoco><option integrator="implicitfast"/><worldbody><geom name="floor" type="plane" size="5 5 1"/>${bodies}</worldbody>${rest}</mujoco>`,
});
const cube = (id, position) => ({ id, size: [0.05, 0.05, 0.05], position });
const STACKS = {
  mjcf: '<mujoco><option integrator="Euler"/></mujoco>',
  objects: [
    { id: "table", size: [3, 3, 0.1], position: [0, 0, -0.05], fixed: true },
    cube("low", [0, 0, 0.025]),
    cube("high", [0, 0, 0.075]),
    cube("apart", [0.5, 0, 0.025]),
  ],
};
const bodyOf = (world, id) => idOf(world.model, "body", id);
const qposOf = (world, id) => world.compiled.objects.find((object) => object.id === id).qpos;
const dofOf = (world, id) => world.model.body_dofadr[bodyOf(world, id)];

describe("a step that leaves out the bodies which touch nothing gives MuJoCo's own result, bit for bit", () => {
  it("while parcels are picked and placed", () => {
    const { world, counts, step, both } = besidePlainMujoco("simulation/warehouse");
    both((one) => one.rerandomize(5, one.definition.randomize));
    for (const object of ["parcel_red", "parcel_purple"]) {
      for (const call of [programCall("robot.pick", { object }), programCall("robot.place", { at: "bin_left" })])
        for (const _ of programSteps(world, call, DEFAULT_LIMITS)) step();
    }
    expect(counts.culled / counts.steps).toBeGreaterThan(0.9);
    expect(counts.contacts).toBeGreaterThan(500);
  });

  it.each([
    ["moved into the air", (world) => world.data.qpos.set([0.3], qposOf(world, "high") + 2)],
    ["moved into another", (world) => world.data.qpos.set([0.049], qposOf(world, "apart"))],
    ["robbed of its support", (world) => world.data.qpos.set([-0.5], qposOf(world, "low"))],
    ["thrown at another", (world) => world.data.qvel.set([-4], dofOf(world, "apart"))],
    ["pushed", (world) => world.data.xfrc_applied.set([2], 6 * bodyOf(world, "high"))],
    ["pushed through its joint", (world) => world.data.qfrc_applied.set([2], dofOf(world, "low"))],
    ["given a speed of -0", (world) => world.data.qvel.set([-0], dofOf(world, "low"))],
    ["saved and restored", (world) => world.reset(world.save())],
    ["reset", (world) => world.reset()],
  ])("when a sleeping object is %s", (_, edit) => {
    // Each wait brings the edit at another point between two choices of bodies.
    const { world, counts, run, both } = besidePlainMujoco(STACKS);
    for (let wait = 0; wait < 14; wait++) {
      both((one) => one.reset());
      while (world.data.ntree_awake) run(1);
      run(wait);
      both(edit);
      run(wait ? 20 : 200);
    }
    expect(counts.culled).toBeGreaterThan(0);
  });

  it.each(range(6))("for shapes of every kind, thrown about among jointed bodies (seed %i)", (seed) => {
    const random = seededRandom(seed);
    const numbers = (count, low, high) => range(count).map(() => between(random, low, high).toFixed(3));
    const spot = (half) => numbers(3, -half, half).join(" ");
    const SIZES = { sphere: 1, capsule: 2, cylinder: 2, box: 3, ellipsoid: 3, mesh: 0 };
    const geom = () => {
      const [type, count] = Object.entries(SIZES)[Math.floor(6 * random())];
      const form = count ? `size="${numbers(count, 0.01, 0.08).join(" ")}"` : 'mesh="wedge"';
      const margin = random() < 0.3 ? 'margin="0.02"' : "";
      return `<geom type="${type}" ${form} ${margin} pos="${spot(0.08)}" euler="${spot(180)}"/>`;
    };
    const link = (depth) => {
      const type = ["hinge", "slide", "ball"][Math.floor(3 * random())];
      const stiffness = type === "slide" ? 200 : 0;
      const joint = `<joint type="${type}" pos="${spot(0.1)}" axis="${spot(1)}" stiffness="${stiffness}" armature="0.01"/>`;
      return `<body pos="${spot(0.2)}">${joint}${geom()}${depth ? link(depth - 1) : ""}</body>`;
    };
    const loose = (at) => `<body pos="${0.4 * at - 0.8} 0.4 0.5"><freejoint/>${geom()}${geom()}</body>`;
    const bodies = `<body pos="0 0 0.7">${geom()}${link(4)}</body>${range(5).map(loose).join("")}`;
    const wedge = '<asset><mesh name="wedge" vertex="0 0 0 .1 0 0 0 .1 0 0 0 .05 .1 .1 0"/></asset>';
    const { world, counts, run, both } = besidePlainMujoco(inline(bodies, wedge));
    for (let round = 0; round < 4; round++) {
      const speeds = range(world.model.nv).map((dof) => between(random, -1, 1) * (dof % 2 ? 1 : 4));
      both((one) => one.reset());
      both(({ data }) => data.qvel.set(speeds));
      run(350);
    }
    expect(world.instability()).toBeUndefined();
    expect(counts.culled).toBeGreaterThan(100);
    expect(counts.contacts).toBeGreaterThan(100);
  });

  it("for a pair of shapes that the model lists", () => {
    const ghost = '<body pos="0 0 0.2"><freejoint/><geom name="ghost" size="0.05" contype="0" conaffinity="0"/></body>';
    const { world, run } = besidePlainMujoco(inline(ghost, '<contact><pair geom1="ghost" geom2="floor"/></contact>'));
    run(400);
    expect(world.data.qpos[2]).toBeCloseTo(0.05, 2);
  });

  it("for sleepers that are welded together far apart, when one is struck", () => {
    const box = (name, x, z) =>
      `<body name="${name}" pos="${x} 0 ${z}"><freejoint/><geom type="box" size=".05 .05 .05"/></body>`;
    const rest = '<option sleep_tolerance="1e-3"/><equality><weld body1="a" body2="b"/></equality>';
    const { world, run } = besidePlainMujoco(inline(box("a", 0, 0.05) + box("b", 1, 0.05) + box("c", 0, 3), rest));
    run(350);
    expect(world.data.ntree_awake).toBe(1);
    run(50);
    expect(world.data.ntree_awake).toBe(3);
  });

  it.each([
    ["RK4", '<option integrator="RK4"/>'],
    ["speculative contacts", '<option><flag speculative="enable"/></option>'],
    ["a margin for all shapes", '<option o_margin="0.1"><flag override="enable"/></option>'],
  ])("with %s, by leaving out none", (_, option) => {
    const { counts, run } = besidePlainMujoco(
      inline('<body pos="0 0 1"><freejoint/><geom size="0.05"/></body>', option),
    );
    run(300);
    expect(counts.culled).toBe(0);
    expect(counts.contacts).toBeGreaterThan(0);
  });

  it.skipIf(!HAS_SHARED_MODELS).each(["panda/panda.xml", "so101/scene.xml", "iiwa14/scene.xml", "aloha/scene.xml"])(
    "for a flailing %s",
    (model) => {
      const { world, counts, run } = besidePlainMujoco({ model });
      const random = seededRandom(1);
      const actuators = world.compiled.robots.flatMap((robot) => robot.actuators);
      for (let move = 0; move < 5; move++) {
        for (const { control, range } of actuators) world.controls[control] = between(random, ...range);
        run(200);
      }
      expect(counts.culled).toBeGreaterThan(0);
    },
  );
});

it("leaves the model as it was, for queries and for the other worlds that share it", () => {
  const { world, counts, run } = besidePlainMujoco("simulation/warehouse");
  const { model } = world;
  const masksOf = () => [
    model.opt.disableflags,
    ...["body_contype", "body_conaffinity", "geom_contype", "geom_conaffinity"].map((name) => [...model[name]]),
  ];
  const before = masksOf();
  for (let step = 0; step < 100; step++) {
    run(1);
    expect(masksOf()).toEqual(before);
  }
  expect(counts.culled).toBeGreaterThan(50);
});
