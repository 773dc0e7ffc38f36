import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { openProject } from "../../../src/platform/project/project.ts";
import { composeWorld } from "../../../src/sim/model/compose.ts";
import { describeControls, describeWorld } from "../../../src/sim/world/describe.ts";
import { Site } from "../../support/host.ts";
import { armUrdf, boxStl } from "../../support/models.ts";
import { openWorld } from "../../support/worlds.ts";

let site: Site;
beforeEach(() => {
  site = new Site();
});
afterEach(() => site.close());

function load(text: string, path = "arm.urdf") {
  const world = openWorld(site.write(path, text), undefined, site.project);
  try {
    const { compiled, model } = world;
    const sources = { project: openProject(site.project), limits: DEFAULT_LIMITS };
    const [{ joints, frames }] = describeControls(world);
    return {
      joints,
      frames,
      tip: describeWorld(world, "", ["tip"]).robots[0].frames.tip.position,
      limitedServos: model.actuator_forcerange.filter((force) => force > 0).length,
      inertias: [...model.body_inertia],
      notes: [...composeWorld({ model: path }, sources).files.notes].join("\n"),
      meshes: Object.keys(compiled.digests).filter((file) => file.endsWith(".stl")),
    };
  } finally {
    world.dispose();
  }
}

const ARM = armUrdf();
const withLift = (limit: string): string =>
  ARM.replace('<limit lower="-1" upper="1" effort="50" velocity="2"/>', limit);
const adding = (text: string): string => ARM.replace("</robot>", `${text}</robot>`);
const withInertia = (entries: string): string => ARM.replace(/<inertia [^>]*>/, `<inertia ${entries}/>`);

describe("a URDF is repaired, with a note,", () => {
  it.each([
    ["no limit", "", null, "no limits: lift"],
    ["an exporter's zeros", '<limit lower="0" upper="0" effort="0" velocity="0"/>', null, "no limits: lift"],
    ["Bullet's mark for no limits", '<limit lower="1" upper="0" effort="9"/>', null, "no limits: lift"],
    ["its limits the wrong way round", '<limit lower="0.7" upper="-0.6"/>', [-0.6, 0.7], "swapped: lift"],
  ])("if a joint has %s", (_, limit, range, note) => {
    const { joints, notes } = load(withLift(limit));
    expect([joints.lift, notes]).toEqual([range, expect.stringContaining(note)]);
  });

  it("if a joint is locked at an angle", () => {
    const { joints, tip, notes } = load(withLift('<limit lower="-0.5" upper="-0.5" effort="9"/>'));
    expect([Object.keys(joints), notes]).toEqual([
      ["pan", "elbow", "left"],
      expect.stringContaining("held fixed there: lift"),
    ]);
    expect(tip[2]).toBeCloseTo(0.25 + 0.4 * Math.sin(0.5), 5);
  });

  it.each(["gone", "right", "mount"])("if a joint mimics %s", (leader) => {
    const { joints, notes } = load(ARM.replace('<mimic joint="left"', `<mimic joint="${leader}"`));
    expect([joints.right, notes]).toEqual([[-0.03, 0], expect.stringContaining("own servos: right")]);
  });

  it.each([
    ["its root is not defined", ARM.replace('<link name="world"/>', ""), "empty frames: world"],
    ["a link is written twice", adding('<link name="tip"/>'), "read once: tip"],
    ["an empty link has no joint", adding('<link name="spare"/>'), "left out: spare"],
  ])("if %s", (_, text, note) => {
    expect(load(text)).toEqual({ ...load(ARM), notes: expect.stringContaining(note) });
  });

  it("if a link has shapes and no mass", () => {
    expect(load(ARM.replace('<mass value="2"/>', "")).notes).toBe("Links with no mass were given 0.1 kg: base.");
  });

  it("if every joint has an exporter's effort and velocity of 1, and not if one differs", () => {
    const exported = ARM.replaceAll(/(effort|velocity)="[^"]*"/g, '$1="1"');
    expect(load(exported)).toMatchObject({ limitedServos: 0, notes: expect.stringContaining("efforts were ignored") });
    expect(load(exported.replace('effort="1"', 'effort="2"'))).toMatchObject({ limitedServos: 4, notes: "" });
  });

  it("if two joints have one name", () => {
    const { joints, notes } = load(ARM.replace('name="elbow"', 'name="lift"'));
    expect([joints.lift, joints.lift_lower, notes]).toEqual([
      [-1, 1],
      [-2, 2],
      expect.stringContaining("renamed lift_lower"),
    ]);
  });

  it.each([
    ['ixx="0.1" iyy="0.01" izz="0.01"', 0.04],
    ['ixx="-0.01" iyy="0.01" izz="0.01"', 0.01],
    ['ixx="0.01" iyy="0.01" izz="0.01" ixy="0.009"', 0.01],
  ])("if no body can have the inertia %s", (entries, mean) => {
    const { inertias, notes } = load(withInertia(entries));
    expect(notes).toMatch(/no body can have.*: base\./);
    expect(inertias.slice(6, 9)).toEqual(Array(3).fill(expect.closeTo(mean, 6)));
  });
});

describe("a URDF needs no note", () => {
  it("for a thin plate's inertia, which rounding put just past the possible", () => {
    const { inertias, notes } = load(withInertia('ixx="0.0333" iyy="0.0333" izz="0.0667"'));
    expect([Math.max(...inertias), notes]).toEqual([expect.closeTo(0.0667, 3), ""]);
  });

  it("for commas between numbers, an empty attribute or a NUL at its end", () => {
    const text = `${ARM.replace('"0.2 0 0"', '"0.2, 0, 0" rpy=""').replace('"0.17 0 0"', '"0.17f,0,0"')}\0`;
    expect(load(text)).toEqual(load(ARM));
  });
});

it.each([
  ["an axis of zero", ARM.replace('<axis xyz="0 0 1"/>', '<axis xyz="0 0 0"/>'), /"pan" has an axis of zero/],
  ["a misspelt link", ARM.replace('<child link="tip"/>', '<child link="tpi"/>'), /child link "tpi" is not defined/],
  ["two links of one name that differ", adding('<link name="base"/>'), /two links named "base", which differ/],
  ["two trees", ARM.replace(/<joint name="elbow".*/, ""), /this has world, lower. Join them/],
  ["no link", '<robot name="macros"/>', /has no <link>/],
])("a URDF with %s is refused", (_, text, message) => {
  expect(() => load(text)).toThrow(message);
});

describe("a mesh that is not at its path", () => {
  const loadWith = (written: string, ...files: string[]) => {
    for (const file of files) site.write(file, file.endsWith(".stl") ? boxStl([0.1, 0.1, 0.1]) : "<robot/>");
    return load(armUrdf(`<mesh filename="${written}"/>`), "mine/urdf/arm.urdf");
  };
  const WRITTEN = "package://arm/meshes/big/visual/base.stl";

  it.each([
    ["flattened", WRITTEN, ["mine/urdf/base.stl"]],
    ["renamed, beside the model's", WRITTEN, ["arm-main/meshes/big/visual/base.stl", "arm-main/package.xml"]],
    ["the longest end of several", WRITTEN, ["mine/stl/visual/base.stl", "mine/stl/collision/base.stl"]],
    [
      "its own, and not another robot's",
      WRITTEN,
      ["mine/base.stl", "other/meshes/big/visual/base.stl", "other/a.urdf"],
    ],
    ["named by $(find)", "file://$(find arm)/meshes/base.stl", ["mine/assets/base.stl"]],
    ["from another computer", "/home/kim/ws/src/arm/meshes/base.stl", ["mine/meshes/base.stl"]],
    ["from Windows", "C:\\Users\\kim\\arm\\Meshes\\Base.STL", ["mine/meshes/base.stl"]],
  ])("is found by its end when it is %s", (_, written, files) => {
    expect(loadWith(written, ...files)).toMatchObject({
      meshes: [files[0]],
      notes: expect.stringMatching(/^Files under .* were taken from .*, by the ends of their paths\.$/),
    });
  });

  it("is refused, with the choices, when two fit", () => {
    expect(() => loadWith(WRITTEN, "mine/a/base.stl", "mine/b/base.stl")).toThrow(
      /2 files fit its end: mine\/a\/base.stl, mine\/b\/base.stl/,
    );
  });

  it.each([
    ["another size of the robot", ["mine/meshes/small/visual/base.stl"]],
    ["another robot", ["other/parts/base.stl", "other/a.urdf"]],
  ])("is not taken from %s", (_, files) => {
    expect(() => loadWith(WRITTEN, ...files)).toThrow(/is not in the project/);
  });
});
