import { describe, expect, it } from "vitest";
import { objectNamed } from "../../../src/sim/world/solids.ts";
import { cell } from "../../support/cell.ts";
import { distance, rotated } from "../../support/geometry.ts";

const BOX = { id: "thing", size: [0.05, 0.04, 0.06], position: [0.5, 0, 0.03], yaw: 0.4 };
const BIN = { id: "bin", shape: "bin", size: [0.3, 0.22, 0.12], position: [0.2, 0.5, 0.06], fixed: true };
const CAN = { id: "thing", shape: "cylinder", size: [0.066, 0.066, 0.102], mass: 0.35 };

function body(geoms, pos) {
  return `<mujoco><worldbody><body name="thing" pos="${pos}"><freejoint/>${geoms}</body></worldbody></mujoco>`;
}

/** Open to the arm, and closed above and behind. Its floor is 0.3 m up. */
function shelf(height) {
  return [
    { id: "floor", size: [0.3, 0.6, 0.02], position: [0.72, 0, 0.29], fixed: true },
    { id: "ceiling", size: [0.3, 0.6, 0.02], position: [0.72, 0, 0.31 + height], fixed: true },
    { id: "back", size: [0.02, 0.6, 0.7], position: [0.88, 0, 0.35], fixed: true },
  ];
}

function pointing({ ask }) {
  return rotated(ask("robot.tool").quat, [0, 0, 1]);
}

describe("a grasp", () => {
  it("takes a hammer beside its head, where it balances", () => {
    const handle = '<geom type="box" size=".15 .012 .01" mass=".1"/>';
    const head = '<geom type="box" size=".015 .06 .01" pos=".15 0 0" mass=".5"/>';
    const { run, ask, object } = cell([], "arm6", body(handle + head, ".45 0 .01"));
    run("robot.pick", { object: "thing" });
    expect(Math.abs(ask("robot.tool").position[0] - 0.575)).toBeLessThan(0.03);
    expect(rotated(object().quat, [0, 0, 1])[2]).toBeGreaterThan(0.995);
  });

  it("takes a tray that is too wide for the jaws by its wall", () => {
    const tray = { id: "thing", shape: "bin", size: [0.15, 0.15, 0.05], position: [0.5, 0, 0.025], mass: 0.1 };
    const { run, ask, object } = cell([tray]);
    run("robot.pick", { object: "thing" });
    expect(ask("robot.tool").gripper).toBeCloseTo(0.05, 1);
    run("robot.place", { at: [0.3, 0.4, 0] });
    expect(distance(object().position, [0.3, 0.4, 0.025])).toBeLessThan(0.005);
  });

  it("is refused on a pyramid whose sides slope more than friction holds", () => {
    const mesh = '<asset><mesh name="p" vertex="-.04 -.04 0 .04 -.04 0 .04 .04 0 -.04 .04 0 0 0 .025"/></asset>';
    const mjcf = body('<geom type="mesh" mesh="p"/>', ".5 0 0").replace("<worldbody>", `${mesh}<worldbody>`);
    expect(cell([], "arm6", mjcf).refusal("robot.pick", { object: "thing" })).toMatchObject({
      code: "unreachable",
      message: expect.stringContaining("No grasp of this gripper can hold thing"),
    });
  });

  it("points the way that it is told to", () => {
    const tall = cell([{ ...BOX, size: [0.04, 0.04, 0.2], position: [0.6, 0, 0.1], yaw: 0 }]);
    expect(tall.refusal("robot.pick", { object: "thing", along: [0, 0, 1] }).message).toContain("Nothing moved");
    tall.run("robot.pick", { object: "thing", along: [2, 0, -1] });
    expect(distance(pointing(tall), [2 / 5 ** 0.5, 0, -1 / 5 ** 0.5])).toBeLessThan(0.01);
  });

  it("is the usual one if that suits the place", () => {
    const joints = (to) => {
      const { run, ask } = cell([BOX, BIN]);
      run("robot.pick", { object: "thing", to });
      return ask("robot.joints");
    };
    expect(joints("bin")).toEqual(joints(undefined));
  });

  it("is tried again when the object slips out, and given up at the third", () => {
    const knocking = (times) => {
      const { world, run, object } = cell([BOX]);
      const { qpos } = objectNamed(world, "thing");
      let knocks = 0;
      const knock = () => {
        if (knocks === times || object().position[2] < 0.06) return;
        knocks++;
        world.data.qpos.set([0.5, 0.15 * knocks, 0.03], qpos);
      };
      return () => [run("robot.pick", { object: "thing" }, knock).position[1], knocks, object().heldBy];
    };
    expect(knocking(2)()).toEqual([expect.closeTo(0.3, 1), 2, "arm"]);
    expect(knocking(3)).toThrow(/failed 3 times: thing slipped out.* thing is at \[0\.\d+, 0\.4/);
  });
});

describe("pick at a point", () => {
  it("takes the one that has the point, of two things that touch", () => {
    const pair = [0, 1].map((index) => ({
      ...BOX,
      id: `box${index}`,
      position: [0.475 + 0.05 * index, 0, 0.03],
      yaw: 0,
    }));
    const { run, ask } = cell(pair);
    expect(run("robot.pick", { at: [0.503, 0.01, 0.062] }).object).toBe("box1");
    expect(ask("robot.tool").holding).toBe("box1");
  });

  it("refuses a point on nothing loose, and an id as well", () => {
    const { refusal } = cell([BOX]);
    expect(refusal("robot.pick", { at: [0.5, 0.2, 0] }).message).toContain("Nothing loose");
    expect(refusal("robot.pick", { at: [0.5, 0, 0.06], object: "thing" }).message).toContain("either");
    expect(refusal("robot.pick", {}).message).toContain("either");
  });
});

describe("a shelf that is closed above", () => {
  const touchesNoCeiling = (ask) => () => expect(ask("world.contacts").flat()).not.toContain("ceiling");

  it("gives up a can from the side, which then goes in a bin", () => {
    const made = cell([...shelf(0.17), BIN, { ...CAN, position: [0.72, 0.05, 0.351] }]);
    const { run, ask } = made;
    run("robot.pick", { object: "thing" }, touchesNoCeiling(ask));
    expect(pointing(made)[2]).toBeGreaterThan(-0.5);
    run("robot.place", { at: "bin" }, touchesNoCeiling(ask));
    expect(ask("world.inside", { a: "thing", b: "bin" })).toBe(true);
  });

  it("takes it back, upright, at another place", () => {
    const { run, ask, object } = cell([...shelf(0.17), { ...CAN, position: [0.72, 0.1, 0.351] }]);
    run("robot.pick", { object: "thing" });
    run("robot.place", { at: [0.7, -0.15, 0.3] }, touchesNoCeiling(ask));
    expect(distance(object().position, [0.7, -0.15, 0.351])).toBeLessThan(0.003);
  });

  const onTable = { ...CAN, position: [0.55, 0.5, 0.051] };
  const spot = [0.7, 0, 0.3];

  it("takes a can from the table only if pick was told that it goes there", () => {
    const [plain, told] = [0, 1].map(() => cell([...shelf(0.17), onTable]));
    plain.run("robot.pick", { object: "thing" });
    expect(plain.refusal("robot.place", { at: spot }).message).toMatch(/would hit ceiling.*pick it again/);
    told.run("robot.pick", { object: "thing", to: spot });
    told.run("robot.place", { at: spot }, touchesNoCeiling(told.ask));
    expect(distance(told.object().position, [0.7, 0, 0.351])).toBeLessThan(0.003);
  });

  it("is refused before the pick if it is too low for the can", () => {
    const { refusal } = cell([...shelf(0.09), onTable]);
    expect(refusal("robot.pick", { object: "thing", to: spot }).message).toContain("place thing");
    expect(refusal("robot.pick", { object: "thing", to: "nowhere" }).code).toBe("not_found");
  });
});

describe("a bin that is too narrow for the gripper", () => {
  const narrow = (depth) => ({ ...BIN, size: [0.09, 0.09, depth], position: [0.3, 0.4, depth / 2] });

  it("gets its load from as low as the gripper can go", () => {
    const { run, ask } = cell([BOX, narrow(0.14)]);
    run("robot.pick", { object: "thing" });
    let lowestHeld = 1;
    run("robot.place", { at: "bin" }, () => {
      const { heldBy, position } = ask("world.object", { id: "thing" });
      if (heldBy && position[1] > 0.3) lowestHeld = Math.min(lowestHeld, position[2]);
      expect(ask("world.contacts").filter((pair) => pair.includes("bin") && !pair.includes("thing"))).toEqual([]);
    });
    expect(lowestHeld).toSatisfy((height) => height > 0.05 && height < 0.13);
    expect(ask("world.inside", { a: "thing", b: "bin" })).toBe(true);
  });

  it("is refused if the load would fall more than 0.1 m", () => {
    const { run, refusal } = cell([BOX, narrow(0.25)]);
    run("robot.pick", { object: "thing" });
    expect(refusal("robot.place", { at: "bin" }).message).toContain("would hit bin");
  });
});
