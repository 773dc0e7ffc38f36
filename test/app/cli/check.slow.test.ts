import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { afterAll, describe, expect, it } from "vitest";
import { Site } from "../../support/host.ts";
import { armUrdf, boxStl } from "../../support/models.ts";

const site = new Site();
afterAll(() => site.close());

const ARM = armUrdf('<mesh filename="../meshes/base.stl"/>').replace('upper="2"', 'upper="$(arg bend)"');
const folder = join(site.project, "little/urdf");
site.write("little/urdf/arm.xacro", ARM);
site.write("little/meshes/base.stl", boxStl([0.1, 0.1, 0.1]));

/** How many pixels of one quarter of the picture pass a test. */
async function count(file, [column, row], test) {
  const part = { left: 640 * column, top: 480 * row, width: 640, height: 480 };
  const rgb = await sharp(file).extract(part).removeAlpha().raw().toBuffer();
  return rgb.filter((red, at) => at % 3 === 0 && test(red, rgb[at + 1], rgb[at + 2])).length;
}

describe("armature check", () => {
  it("reports and draws a model from its own folder, with no host", async () => {
    const { status, stdout } = await site.cli(["check", "arm.xacro", "bend:=1.25", "--json"], { cwd: folder });
    const { robots, picture } = JSON.parse(stdout);
    expect([status, readdirSync(site.home)]).toEqual([0, []]);
    expect(robots).toMatchObject([
      {
        arm: [{ name: "pan" }, { name: "lift" }, { name: "elbow", type: "revolute", range: [-2, 1.25] }],
        otherJoints: [{ name: "left", type: "prismatic" }],
        coupledJoints: [{ name: "right", follows: "left", ratio: -1 }],
        tool: { approachAxis: [1, 0, 0] },
        gripper: { actuators: ["left"], measured: true, opening: expect.closeTo(0.062, 2) },
      },
    ]);
    expect(picture).toMatch(/urdf\/arm-check\.png$/);
    const isPad = (red, green, blue) => red > 1.7 * green && green > 2 * blue;
    const isYAxis = (red, green, blue) => green > 3 * red && green > 2 * blue;
    expect(await count(picture, [1, 1], isPad)).toBeGreaterThan(1000);
    expect(await count(picture, [0, 1], isPad)).toBe(0);
    expect(await count(picture, [0, 1], isYAxis)).toBeGreaterThan(50);
  });

  it("prints for a person, from a whole path, with the overrides", async () => {
    const overrides = ["--tool", "upper", "--gripper", "none", "--out", "a.png"];
    const { stdout } = await site.cli(["check", join(folder, "arm.xacro"), "bend=1", ...overrides]);
    expect(stdout).toMatch(/lift +arm +-1 to 1 rad[\s\S]*elbow +other[\s\S]*Tool: upper[\s\S]*Gripper: none/);
    expect(existsSync(join(site.folder, "a.png"))).toBe(true);
  });

  it("fixes an end effector to the arm, with arguments of its own", async () => {
    const finger = (name, sign, more) => `<link name="${name}"><collision><origin xyz="0 ${0.002 * sign} 0.02"/>
      <geometry><box size="0.01 0.004 0.04"/></geometry></collision></link>
      <joint name="${name}" type="prismatic"><parent link="palm"/><child link="${name}"/><axis xyz="0 ${sign} 0"/>
      <limit lower="0" upper="$(arg travel)" effort="20"/>${more}</joint>`;
    site.write(
      "little/urdf/hand.xacro",
      `<robot><link name="palm"/>${finger("a", 1, "")}${finger("b", -1, '<mimic joint="a"/>')}</robot>`,
    );
    site.write("little/urdf/bare.xacro", ARM.replaceAll("prismatic", "fixed"));
    const hand = ["--end-effector", "hand.xacro", "--end-effector-args", "travel:=0.02", "--mount", "tip"];
    const { stdout, stderr } = await site.cli(["check", "bare.xacro", "bend:=1", ...hand], { cwd: folder });
    expect(stdout + stderr).toMatch(/Gripper: .* opens 40 mm/);
  });

  it.each([
    [["arm.xacro"], /the argument "bend" has no value.*name:=value/],
    [["arm.xacro", "bend"], /Write it as name:=value/],
    [["leg.urdf"], /There is no file leg.urdf/],
    [["arm.xacro", "--out", "arm.xacro"], /ends in .png/],
  ])("refuses %j", async (args, message) => {
    expect(await site.cli(["check", ...args], { cwd: folder })).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(message),
    });
  });
});
