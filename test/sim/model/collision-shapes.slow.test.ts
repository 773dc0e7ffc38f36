import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { armUrdf, boxStl } from "../../support/models.ts";
import { channelOf, grant } from "../../support/rig.ts";
import { onTerminal } from "../../support/terminal.ts";
import { add, addArguments, emulated, newSite } from "../../support/unit-setup.ts";

const joint = (range, home) => ({ range, maxSpeed: 1.5, maxAcceleration: 5, home, rest: home });
const JOINTS = {
  pan: joint([-1.5, 1.5], 0),
  lift: joint([-1, 1], 0),
  elbow: joint([-2, 2], 0),
  left: joint([0, 0.03], 0.01),
};
const INTO_THE_TABLE = { joints: { lift: 0.95, elbow: 0.3 } };

const VISUAL_URDF = armUrdf().replace(/<collision>.*<\/collision>/g, "");
const VISUAL_MJCF = `<mujoco><compiler angle="radian" discardvisual="true"/><asset><mesh name="bar" file="bar.stl"/></asset>
  <default><geom type="box" contype="0" conaffinity="0"/><joint axis="0 1 0" armature=".02"/><position kp="200" dampratio="1" inheritrange="1"/></default>
  <worldbody><body name="base" pos="0 0 .05"><geom size=".05 .05 .05"/>
    <body name="turret" pos="0 0 .1"><joint name="pan" axis="0 0 1" range="-1.5 1.5"/><geom size=".03 .03 .04"/>
      <body name="upper" pos="0 0 .1"><joint name="lift" range="-1 1"/><geom size=".08 .015 .015" pos=".1 0 0"/>
        <body name="lower" pos=".2 0 0"><joint name="elbow" range="-2 2"/><geom type="mesh" mesh="bar" pos=".09 0 0"/><site name="tip" pos=".2 0 0"/>
          <body name="finger" pos=".17 0 0"><joint name="left" type="slide" range="0 .03"/><geom size=".02 .002 .005" pos=".02 0 0" contype="2"/></body>
  </body></body></body></body></worldbody>
  <actuator>${Object.keys(JOINTS)
    .map((name) => `<position name="${name}" joint="${name}"/>`)
    .join("")}</actuator></mujoco>`;

const inLink = (name, edit) => armUrdf().replace(new RegExp(`<link name="${name}">.*?</link>`, "s"), edit);
const withoutShapes = (link) => link.replace(/<visual>.*<\/collision>/s, "");

/** An emulated arm with no model of its own, and the profile of that arm with `text` as its model. */
async function workshop(model, text) {
  const [site, maker] = [newSite(), newSite()];
  const profile = {
    id: "little",
    protocol: "feetech",
    joints: JOINTS,
    gripper: { joint: "left", open: 0.03, closed: 0, maxWidth: 0.05 },
  };
  const rig = await emulated(maker, maker.write("bare.json", JSON.stringify(profile)));
  maker.write("bar.stl", boxStl([0.14, 0.03, 0.03]));
  maker.write(model, text);
  return {
    site,
    rig,
    maker,
    device: join(maker.project, maker.write("little.json", JSON.stringify({ ...profile, model }))),
  };
}

async function agentFor(site) {
  await site.startHost();
  const agent = await site.agent("agent");
  await grant(site, agent, "bench", { maxSpeed: 1 });
  return agent;
}

async function expectTableToStopIt(site, rig) {
  const agent = await agentFor(site);
  const channel = channelOf(agent, (await agent.call("open_channel", { unit: "bench" })).channel);
  await channel.call("run_program", { code: "await robot.moveJoints({ pan: 0.2, lift: -0.3 })", dryRun: true });
  await channel.call("arm");
  const before = await rig.atRest();
  expect(await channel.refused(INTO_THE_TABLE)).toMatchObject({
    code: "would_collide",
    between: expect.arrayContaining(["table"]),
  });
  expect((await rig.state()).goalWrites).toBe(before.goalWrites);
}

/** Leaves the home as one in which the unit was added with this model, unchecked. */
function replacePinned(site, text) {
  const [id] = readdirSync(join(site.home, "units"));
  writeFileSync(join(site.home, "units", id, "little.urdf"), text);
}

describe("a twin whose links have only visual shapes", () => {
  it.each([
    ["little.urdf", VISUAL_URDF],
    ["little.xml", VISUAL_MJCF],
  ])("collides by them, and the owner is told before confirming: %s", async (model, text) => {
    const { site, rig, device } = await workshop(model, text);
    const output = await add(site, rig, device);
    await expectTableToStopIt(site, rig);
    expect(output).toMatch(/visual shapes collide: base, turret, upper, lower.*Type yes/s);
  });

  it("collides by them in a unit that is already in the home", async () => {
    const { site, rig, device } = await workshop("little.urdf", armUrdf());
    await add(site, rig, device);
    replacePinned(site, VISUAL_URDF);
    await expectTableToStopIt(site, rig);
  });
});

describe("a twin with a link that has no shape", () => {
  it("is refused by unit add, which names the link and says what to do", async () => {
    const { site, rig, maker, device } = await workshop("little.urdf", "");
    const bolt =
      '<joint name="bolt" type="fixed"><parent link="lower"/><child link="camera"/><origin xyz=".1 0 .08"/></joint>';
    const models: [link: string, text: string][] = [
      ["lower", inLink("lower", withoutShapes)],
      ["upper", inLink("upper", '<link name="upper"/>')],
      [
        "left_finger",
        inLink(
          "left_finger",
          '<link name="left_finger"><visual><geometry><mesh filename="finger.dae"/></geometry></visual></link>',
        ),
      ],
      [
        "camera",
        armUrdf().replace(
          "</robot>",
          `<link name="camera"><inertial><mass value=".07"/></inertial></link>${bolt}</robot>`,
        ),
      ],
    ];
    for (const [link, text] of models) {
      maker.write("little.urdf", text);
      const { status, output } = await onTerminal(site, addArguments(rig, device, "--skip-verify"), "yes");
      expect(output).toContain(`no motion can be rehearsed: ${link}. Give each a <collision>`);
      expect(status).not.toBe(0);
    }
    expect((await site.json("unit", "list")).units).toEqual([]);
  });

  it("cannot be opened if it is already in the home", async () => {
    const { site, rig, device } = await workshop("little.urdf", armUrdf());
    await add(site, rig, device);
    replacePinned(site, inLink("lower", withoutShapes));
    const agent = await agentFor(site);
    expect((await agent.refusal("open_channel", { unit: "bench" })).message).toMatch(
      /rehearsed: lower\..*adds the unit again/,
    );
    expect((await rig.state()).goalWrites).toBe(0);
  });
});
