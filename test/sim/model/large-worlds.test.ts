import { describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS, MIB } from "../../../src/platform/limits.ts";
import { mujoco } from "../../../src/sim/engine.ts";
import { composeWorld } from "../../../src/sim/model/compose.ts";
import { ROOT } from "../../support/host.ts";
import { openWorld } from "../../support/worlds.ts";

function differingArrays(ours, plain) {
  const arrays = Object.getOwnPropertyNames(mujoco.MjModel.prototype).filter((name) => {
    try {
      return name !== "buffer" && ArrayBuffer.isView(plain[name]);
    } catch {
      // The bindings cannot give arrays of every type.
      return false;
    }
  });
  expect(arrays.length).toBeGreaterThan(300);
  return arrays.filter((name) => plain[name].some((value, at) => !Object.is(value, ours[name][at])));
}

it("the inverse weights of many loose bodies follow the masses that a seed draws", () => {
  const box = (_, at) => ({ id: `box${at}`, size: [0.1, 0.2, 0.1], position: [at, 0, 1], mass: 1 });
  const randomize = { objects: { box3: { mass: 0.5 } } };
  const world = openWorld({ objects: Array.from({ length: 70 }, box), randomize }, 1);
  const plain = new mujoco.MjModel(world.model);
  onTestFinished(() => void [world.dispose(), plain.delete()]);
  mujoco.mj_setConst(plain, world.compiled.scratch);
  expect(world.model.body_invweight0[2 * 4]).not.toBeCloseTo(1);
  for (const field of ["body_invweight0", "dof_invweight0"]) expect(world.model[field]).toEqual(plain[field]);
});

it.each([undefined, 1])(
  "many loose bodies with a weld keep the rounding that their recordings need (seed %s)",
  (seed) => {
    const box = (_, at) => ({ id: `box${at}`, size: [0.1, 0.2, 0.3], position: [at, 0, 1], quat: [1, at, 0.3, 0] });
    const mjcf = '<mujoco><equality><weld body1="box0" body2="box1"/></equality></mujoco>';
    const world = openWorld(
      { objects: Array.from({ length: 64 }, box), mjcf, randomize: { objects: { box3: { mass: 0.5 } } } },
      seed,
    );
    const plain = new mujoco.MjModel(world.model);
    onTestFinished(() => void [world.dispose(), plain.delete()]);
    mujoco.mj_setConst(plain, world.compiled.scratch);
    const rotational = ({ body_invweight0 }) => Array.from({ length: 64 }, (_, at) => body_invweight0[2 * at + 3]);
    const byFormula = Array.from({ length: 64 }, (_, at) => {
      const [x, y, z] = plain.dof_M0.subarray(6 * at + 3);
      return (1 / x + 1 / y + 1 / z) / 3;
    });
    expect(rotational(world.model)).toEqual(byFormula);
    expect(rotational(plain)).not.toEqual(byFormula);
  },
);

it.each([101, 800, 1000, 1001])("a world of %i loose boxes in stacks runs, three at a time", (count) => {
  const box = (_, at) => ({ id: `box${at}`, size: [0.1, 0.1, 0.1], position: [0.2 * (at >> 2), 0, 0.0999 * (at % 4)] });
  const floor = { name: "floor", shapes: [{ size: [200, 1, 0.1], position: [0, 0, -0.0999] }] };
  const worlds = [1, 2, 3].map(() => openWorld({ objects: Array.from({ length: count }, box), scenery: [floor] }));
  onTestFinished(() => void worlds.map((world) => world.dispose()));
  for (const world of worlds) {
    world.step();
    expect([world.data.ncon, world.instability()]).toEqual([4 * count, undefined]);
  }
});

describe("MuJoCo's arena for a model's own loose bodies", () => {
  const balls = (size) => ({
    mjcf: `<mujoco>${size}<worldbody><replicate count="30" offset="1 0 0"><replicate count="30" offset="0 1 0">
      <body><joint type="free"/><geom size="0.1"/></body></replicate></replicate></worldbody></mujoco>`,
  });

  it.each([
    ["", 68],
    ['<size memory="20M"/>', 20],
  ])("fits them, or is what the model states: %s", (size, mib) => {
    const world = openWorld(balls(size));
    onTestFinished(() => world.dispose());
    world.step();
    expect([world.compiled.objects.length, Math.round(Number(world.model.narena) / MIB)]).toEqual([900, mib]);
  });

  it("is refused, with the cause if it fits once but not twice, and the next world launches", () => {
    expect(() => openWorld(balls('<size memory="1G"/>'))).toThrow(/more memory than MuJoCo can address/);
    openWorld("simulation/warehouse").dispose();
  });
});

describe("a large layout that is split into several documents", () => {
  const crowd = (more, change = {}) => ({
    devices: [{ id: "arm", device: "arm6", at: [0, -2, 0] }],
    objects: Array.from({ length: 600 }, (_, at) => ({
      id: `box${at}`,
      size: [0.1, 0.2, 0.1],
      position: [at, 0, 1],
      yaw: at,
      material: "paint",
      decals: at === 9 ? [{ size: [0.01, 0.01, 0.01], repeat: [{ count: 1100, step: [1e-4, 0, 0] }] }] : [],
      ...(at === 555 && change),
    })),
    scenery: [
      { name: "rack", yaw: 1, shapes: [{ size: [0.1, 0.1, 0.1], repeat: [{ count: 1500, step: [0, 0.2, 0] }] }] },
      { name: "floor", shapes: [{ size: [9, 9, 0.1] }] },
    ],
    cameras: [{ id: "top", position: [0, 1, 9], lookAt: [0, 0, 0] }],
    mjcf: `<mujoco><asset><material name="paint" rgba="1 0 0 1"/></asset><statistic extent="7"/>${more}</mujoco>`,
  });

  it("is the same model as one read whole", () => {
    const definitions = [crowd(""), crowd("<default/>")];
    const sources = { project: { root: ROOT }, limits: DEFAULT_LIMITS };
    expect(definitions.map((one) => composeWorld(one, sources).files.documents.size)).toEqual([9, 1]);
    const [parted, whole] = definitions.map((one) => openWorld(one));
    onTestFinished(() => void [parted.dispose(), whole.dispose()]);
    expect([differingArrays(parted.model, whole.model), parted.model.stat.extent]).toEqual([[], 7]);
  });

  it("names the object that is wrong", () => {
    expect(() => openWorld(crowd("", { material: "rust" }))).toThrow(/rust.*box555/);
  });
});
