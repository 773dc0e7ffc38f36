import { describe, expect, it } from "vitest";
import { cell } from "../../support/cell.ts";
import { degreesBetween, distance, rotated } from "../../support/geometry.ts";
import { HAS_SHARED_MODELS } from "../../support/worlds.ts";

const BOX = { id: "thing", size: [0.05, 0.04, 0.06], position: [0.5, 0, 0.03], yaw: 0.4 };
const DOWN = [0, 0, -1];

describe("a straight line", () => {
  it.each([
    ["simulation/warehouse", [0.35, -0.3, 0.2], [0.55, 0.35, 0.3]],
    ["simulation/desk", [0.2, -0.1, 0.06], [0.22, 0.1, 0.05]],
  ])(
    "in %s keeps the tool within a millimetre of it, pointing the same way, within the joints' limits",
    (name, from, to) => {
      const { world, run, ask } = cell(name);
      const robot = world.robot(undefined);
      run("robot.moveTo", { target: from, along: DOWN });
      let fastest = 0;
      run("robot.moveLine", { target: to, speed: 0.5 }, () => {
        const { position, quat } = ask("robot.tool");
        const [near, far, whole] = [distance(from, position), distance(position, to), distance(from, to)];
        const along = (near ** 2 - far ** 2 + whole ** 2) / (2 * whole);
        expect(near ** 2 - along ** 2).toBeLessThan(0.001 ** 2);
        expect(distance(rotated(quat, robot.approachAxis), DOWN)).toBeLessThan(0.01);
        fastest = Math.max(fastest, ...robot.joints.map(({ dof, maxSpeed }) => Math.abs(world.speeds[dof]) / maxSpeed));
      });
      expect(distance(ask("robot.tool").position, to)).toBeLessThan(0.001);
      expect(fastest).toBeGreaterThan(0.2);
      expect(fastest).toBeLessThan(0.51);
    },
  );

  it("rotates the tool on the way when asked", () => {
    const { run, ask } = cell([]);
    const { position } = run("robot.moveTo", { target: [0.5, 0, 0.3], quat: [0, 1, 0, 0] });
    run("robot.moveLine", { target: position, quat: [0, 1, 1, 0.3] });
    expect(degreesBetween(ask("robot.tool").quat, [0, 1, 1, 0.3])).toBeLessThan(0.5);
  });

  it("is refused if something is on it, or it leaves the arm's reach", () => {
    const { run, refusal } = cell([{ id: "wire", size: [0.002, 0.002, 0.4], position: [0.5, 0, 0.2], fixed: true }]);
    run("robot.moveTo", { target: [0.5, -0.3, 0.2], along: DOWN });
    expect(refusal("robot.moveLine", { target: [0.5, 0.3, 0.2] })).toMatchObject({
      code: "would_collide",
      message: expect.stringContaining("wire"),
    });
    expect(refusal("robot.moveLine", { target: [1.5, -0.3, 0.2] })).toMatchObject({
      code: "unreachable",
      details: { nearest: { 1: expect.closeTo(-0.3, 3), 2: expect.closeTo(0.2, 3) } },
    });
  });
});

describe("a joint move", () => {
  it("takes names or a list, works the gripper, and comes home", () => {
    const { run, ask, refusal } = cell("simulation/desk");
    const home = ask("robot.joints");
    expect(run("robot.moveJoints", { joints: { shoulder_pan: 1, gripper: 0.1 } })).toMatchObject({
      shoulder_pan: expect.closeTo(1, 2),
      gripper: expect.closeTo(0.1, 2),
      elbow_flex: expect.closeTo(home.elbow_flex, 2),
    });
    expect(
      distance(Object.values(run("robot.moveJoints", { joints: [0, 0, 0, 0, 0] })), [0, 0, 0, 0, 0, 0.1]),
    ).toBeLessThan(0.005);
    expect(distance(Object.values(run("robot.home")), Object.values({ ...home, gripper: 0.1 }))).toBeLessThan(0.005);
    expect(refusal("robot.moveJoints", { joints: { shoulder_pan: 45 } }).message).toContain("outside its range");
    expect(refusal("robot.moveJoints", { joints: [0, 0] }).message).toContain("one for each");
    expect(refusal("robot.moveJoints", { joints: { shoulder_lift: 1.5, elbow_flex: 0, wrist_flex: 0 } })).toMatchObject(
      {
        code: "would_collide",
        message: expect.stringContaining("desk"),
      },
    );
  });
});

describe("pick and place", () => {
  it.each([
    ["a box", BOX],
    ["a tall box", { ...BOX, size: [0.04, 0.04, 0.2], position: [0.5, 0, 0.1] }],
    ["a thin tile", { ...BOX, size: [0.06, 0.06, 0.012], position: [0.5, 0, 0.006] }],
    ["a plank that fits only one way", { ...BOX, size: [0.05, 0.25, 0.03], position: [0.5, 0, 0.015] }],
    ["a box on its side", { ...BOX, quat: [1, 1, 0, 0], position: [0.5, 0, 0.02] }],
    ["a ball", { ...BOX, shape: "sphere", size: [0.05, 0.05, 0.05], position: [0.5, 0, 0.025] }],
    ["a can", { ...BOX, shape: "cylinder", size: [0.06, 0.06, 0.1], position: [0.5, 0, 0.05] }],
    [
      "a can that lies",
      { ...BOX, shape: "cylinder", size: [0.05, 0.05, 0.15], quat: [1, 0, 1, 0], position: [0.5, 0, 0.025] },
    ],
  ])("move %s smoothly, and set it down on the surface at a point", (_, thing) => {
    const { run, object } = cell([thing]);
    let last = thing.position;
    const noJump = () => {
      const { position } = object();
      expect(distance(position, last)).toBeLessThan(0.005);
      last = position;
    };
    expect(run("robot.pick", { object: "thing" }, noJump).position[2]).toBeGreaterThan(thing.position[2] + 0.02);
    expect(object().heldBy).toBe("arm");
    const { position } = run("robot.place", { at: [0.3, 0.4, 0] }, noJump);
    expect(distance(position, [0.3, 0.4, thing.position[2]])).toBeLessThan(0.003);
    expect(object().heldBy).toBeNull();
  });

  it("stack one thing on another, at the requested yaw", () => {
    const { run, object } = cell([BOX, { id: "base", size: [0.08, 0.08, 0.05], position: [0.4, 0.3, 0.025] }]);
    run("robot.pick", { object: "thing" });
    run("robot.place", { at: "base", yaw: 1 });
    run("sleep", { seconds: 0.5 });
    expect(distance(object().position, [0.4, 0.3, 0.08])).toBeLessThan(0.002);
    expect(degreesBetween(object().quat, [Math.cos(0.5), 0, 0, Math.sin(0.5)])).toBeLessThan(1);
  });

  it("put all six parcels in one bin", () => {
    const { run, ask } = cell("simulation/warehouse");
    const ids = ask("world.objects").flatMap(({ id, kind }) => (kind === "parcel" ? id : []));
    for (const id of ids) {
      run("robot.pick", { object: id });
      run("robot.place", { at: "bin_left" });
    }
    expect(ids.filter((a) => ask("world.inside", { a, b: "bin_left" }))).toEqual(ids);
  });

  it("open only as far as there is room, between two walls", () => {
    const walls = [-1, 1].map((side) => ({
      id: `wall${side + 1}`,
      size: [0.3, 0.01, 0.04],
      position: [0.5, 0.055 * side, 0.02],
      fixed: true,
    }));
    const { run, ask } = cell([{ ...BOX, size: [0.2, 0.04, 0.04], position: [0.5, 0, 0.02], yaw: 0 }, ...walls]);
    run("robot.pick", { object: "thing" }, () => expect(ask("world.contacts").flat().join()).not.toContain("wall"));
    expect(ask("robot.tool").holding).toBe("thing");
  });

  it("count the held object when planning", () => {
    const pole = { id: "thing", size: [0.04, 0.04, 0.25], position: [0.45, -0.35, 0.125] };
    const { run, ask, refusal } = cell([
      pole,
      { id: "hurdle", size: [0.25, 0.02, 0.15], position: [0.6, 0, 0.075], fixed: true },
    ]);
    run("robot.pick", { object: "thing" });
    run("robot.moveLine", { target: [0.5, -0.3, 0.25] });
    expect(refusal("robot.moveLine", { target: [0.5, 0.3, 0.25] }).details.between).toEqual(["thing", "hurdle"]);
    run("robot.moveTo", { target: [0.5, 0.3, 0.25], along: DOWN }, () =>
      expect(ask("world.contacts").flat()).not.toContain("hurdle"),
    );
    expect(ask("robot.tool").holding).toBe("thing");
  });

  it("refuse what cannot be done, and move nothing", () => {
    const others = [
      { id: "crate", size: [0.2, 0.15, 0.1], position: [0.3, -0.5, 0.05] },
      { ...BOX, id: "far", position: [0.95, 0.95, 0.03] },
      { ...BOX, id: "under", position: [0.3, 0.5, 0.03] },
    ];
    const { run, refusal } = cell([
      BOX,
      ...others,
      { id: "shelf", size: [0.5, 0.4, 0.01], position: [0.3, 0.5, 0.1], fixed: true },
    ]);
    const causes = { table: "fixed", crate: "0.15 m across", far: "cannot reach", under: "shelf", nothing: "thing" };
    for (const [object, cause] of Object.entries(causes))
      expect(refusal("robot.pick", { object }).message).toContain(cause);
    expect(refusal("robot.place", { at: "crate" }).message).toContain("holds nothing");
    run("robot.pick", { object: "thing" });
    expect(refusal("robot.pick", { object: "thing" }).message).toContain("already holds");
    expect(refusal("robot.place", { at: [3, 0, 0] }).message).toContain("no level surface");
    expect(refusal("robot.place", { at: "far" }).code).toBe("unreachable");
  });

  it("refuse an object that is too heavy for the gripper", () => {
    const { refusal } = cell([{ ...BOX, mass: 60 }]);
    expect(refusal("robot.pick", { object: "thing" }).message).toMatch(/too heavy.* 294.3 N, and arm has 40 N/);
  });

  it("lean the SO-101 out to reach a far cube", () => {
    const { run, object } = cell(
      [{ id: "thing", size: [0.025, 0.025, 0.025], position: [0.35, 0.05, 0.0125] }],
      "so101",
    );
    run("robot.pick", { object: "thing" });
    run("robot.place", { at: [0.3, -0.15, 0] });
    run("sleep", { seconds: 0.5 });
    expect(distance(object().position, [0.3, -0.15, 0.0125])).toBeLessThan(0.008);
  });

  it.skipIf(!HAS_SHARED_MODELS)("find how the public xArm's linkage gripper closes, and lift with it", () => {
    const { run, object } = cell([{ ...BOX, position: [0.45, 0.1, 0.03] }], "xarm7/xarm7.xml");
    run("robot.pick", { object: "thing" });
    expect(object().heldBy).toBe("arm");
    expect(object().position[2]).toBeGreaterThan(0.1);
  });
});
