import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, describe, expect, it } from "vitest";
import { byId, distance, project } from "../../support/geometry.ts";
import { Site, until } from "../../support/host.ts";
import { armUrdf, boxObj, boxStl, boxTextStl } from "../../support/models.ts";

const site = await Site.start();
const agent = await site.agent("ada");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const CUBE = [0.1, 0.1, 0.1];
const meshAt = (filename) => armUrdf(`<mesh filename="${filename}"/>`);
const launchRefusal = (world) => agent.refusal("launch", { world });
site.write("arm.urdf", armUrdf());

describe("a URDF", () => {
  it("finds a package's mesh beside its urdf folder, or names the places tried", async () => {
    const path = site.write("ws/checkout/urdf/arm.urdf", meshAt("package://arm/meshes/base.STL"));
    const refusal = await launchRefusal(path);
    expect(refusal.code).toBe("not_found");
    expect(refusal.message).toContain("package://arm/meshes/base.STL");
    expect(refusal.message).toContain("ws/checkout/meshes/base.STL");
    site.write("ws/checkout/meshes/base.STL", boxStl(CUBE));
    const world = await agent.launch(path);
    const { position, surface } = await world.call("locate", {
      pixel: project(await world.call("observe"), [0.05, 0, 0.07]),
    });
    expect(surface).toBe("robot/base");
    expect(position[0]).toBeCloseTo(0.05, 3);
  });

  it("gets a servo on each joint, which arrives and holds under gravity", async () => {
    const world = await agent.launch("arm.urdf");
    expect((await world.call("list_controls")).robots[0].actuators).toEqual({
      pan: [-1.5, 1.5],
      lift: [-1, 1],
      elbow: [-2, 2],
      left: [0, 0.03],
    });
    await world.act("ctrl", { targets: { lift: 0.5 } });
    for (const n of [500, 5000]) {
      await world.act("step", { n });
      const { lift, elbow } = (await world.describe()).robots[0].joints;
      expect(lift).toBeCloseTo(0.5, 4);
      expect(elbow).toBeCloseTo(0, 4);
    }
  });

  it("couples a mimic joint, and does not offer it", async () => {
    const world = await agent.launch("arm.urdf");
    expect(Object.keys(world.launched.robots[0].joints)).toEqual(["pan", "lift", "elbow", "left"]);
    expect((await world.refusal("act", { action: "pose", payload: { joints: { right: 0 } } })).code).toBe("not_found");
    const fingers = async () =>
      Object.values((await world.describe(["left_finger", "right_finger"])).robots[0].frames).map(
        ({ position }) => +position[1].toFixed(4),
      );
    await world.act("ctrl", { targets: { left: 0.02 } });
    await world.act("step", { n: 500 });
    expect(await fingers()).toEqual([0.02, -0.02]);
    await world.act("pose", { joints: { left: 0.01 } });
    expect(await fingers()).toEqual([0.01, -0.01]);
    expect((await world.act("grip", { close: false })).gripper).toBe(1);
    expect(await fingers()).toEqual([0.03, -0.03]);
  });

  it("keeps links on fixed joints as frames", async () => {
    const world = await agent.launch("arm.urdf");
    const { frames, tool } = (await world.describe(["base", "tip"])).robots[0];
    expect(frames.base.position).toEqual([0, 0, 0.05]);
    expect(frames.tip.position).toEqual([0.4, 0, 0.25]);
    expect(tool.frame).toBe("tip");
    // Worked out by hand: the upper arm level and turned 1 rad, the forearm straight up.
    const { joints } = await world.call("ik", { target: [0.2 * Math.cos(1), 0.2 * Math.sin(1), 0.45], frame: "tip" });
    expect(distance([joints.pan, joints.lift, joints.elbow], [1, 0, -Math.PI / 2])).toBeLessThan(0.002);
  });

  it("lets the first link overlap its fixed base", async () => {
    const world = await agent.launch("arm.urdf");
    expect(world.launched.contacts).toEqual([]);
    await world.act("trajectory", {
      waypoints: [
        { at: 1, targets: { pan: 1.2 } },
        { at: 1.5, targets: {} },
      ],
    });
    expect((await world.describe()).robots[0].joints.pan).toBeCloseTo(1.2, 4);
  });

  it.each([
    ["2 m away", [2, 0, 0.25], 1.6],
    ["past a joint's limit", [0.4 * Math.cos(2), 0.4 * Math.sin(2), 0.25], 0.4 * Math.sin(0.5)],
  ])("refuses a target %s, with the distance left, and moves nothing", async (_, target, left) => {
    const world = await agent.launch("arm.urdf");
    const refusal = await world.refusal("ik", { target });
    expect(refusal).toMatchObject({ status: 422, code: "unreachable" });
    expect(refusal.distance).toBeCloseTo(left, 3);
    expect(distance(refusal.nearest, target)).toBeCloseTo(left, 3);
    expect((await world.describe()).digest).toBe(world.launched.digest);
    await world.call("ik", { target: refusal.nearest });
  });

  it.each([
    ["a BOM, CRLF and empty lines", (text) => `\uFEFF\n\n${text}`.replaceAll("\n", "\r\n\r\n")],
    ["a comment with dashes", (text) => `<!-- made -- by hand -->${text}`],
    ["tabs and exponents in its numbers", (text) => text.replaceAll('xyz="0 0 0.1"', 'xyz=" 0\t0  1E-1 "')],
  ])("loads the same with %s", async (_, respell) => {
    const clean = await agent.launch("arm.urdf");
    const other = await agent.launch(site.write("Respelled.URDF", respell(armUrdf())));
    expect(other.launched.robots[0].tool).toEqual(clean.launched.robots[0].tool);
  });

  it.each([
    ["decimal commas", armUrdf().replace("0.2 0 0", "0,2 0 0"), /broken.urdf, line \d+.*point for decimals/],
    ["a broken xacro tag", armUrdf().replace("<link", "<xacro:property/><link"), /line 3: <xacro:property> needs name/],
    ["a cut end", armUrdf().slice(0, -40), /not well-formed/],
    ["an unknown parent", armUrdf().replace('parent link="upper"', 'parent link="uper"'), /"uper" is not defined/],
    ["a path of thousands of folders", meshAt(`${"a/".repeat(25_000)}a.stl`), /too long a path/],
    ["a mesh of another format", meshAt("broken.urdf"), /not an STL, OBJ, Collada or glTF mesh/],
  ])("with %s is refused, with the cause", async (_, text, cause) => {
    expect(await launchRefusal(site.write("broken.urdf", text))).toMatchObject({
      code: "invalid_argument",
      message: expect.stringMatching(cause),
    });
  });

  it.each([
    ["a package elsewhere in the workspace", "package://hand/meshes/part.stl"],
    ["a package as xacro found it on another computer", "file:///opt/ws/install/hand/share/hand/meshes/part.stl"],
    ["a percent-encoded path", "package://hand/meshes/%70art.stl"],
    ["the meshdir of its <mujoco> block", "part.stl"],
  ])("finds a mesh by %s", async (_, filename) => {
    site.write("ros/vendor/Hand-main/package.xml", "<package><name>hand</name></package>");
    site.write("ros/vendor/Hand-main/meshes/part.stl", boxStl([0.3, 0.3, 0.3]));
    site.write("ros/cell/meshes/part.stl", boxStl(CUBE));
    const text = `<robot name="r"><mujoco><compiler meshdir="../../vendor/Hand-main/meshes"/></mujoco>
      <link name="a"><collision><geometry><mesh filename="${filename}"/></geometry></collision></link></robot>`;
    const { launched } = await agent.launch(site.write("ros/cell/urdf/cell.urdf", text));
    expect(launched.objects[0].size).toEqual([0.3, 0.3, 0.3]);
  });

  it("loads with undeclared prefixes and a shape of no size", async () => {
    const text = armUrdf('<sphere radius="0"/>').replace("</robot>", "<gazebo><body:box/></gazebo></robot>");
    expect((await agent.launch(site.write("marked.urdf", text))).launched.notes.join()).toContain("no size");
  });

  it("knows a gripper by the names of the joints that mimic it", async () => {
    const text = armUrdf()
      .replace('name="right"', 'name="right_finger_joint"')
      .replace('"lower"/><child link="right_finger"', '"left_finger"/><child link="right_finger"');
    const [robot] = (await agent.launch(site.write("linked.urdf", text))).launched.robots;
    expect(robot).toMatchObject({ tool: { frame: "tip" }, gripper: expect.any(Number) });
  });

  it("is not swapped for a file that changed under its running world", async () => {
    const world = await agent.launch(site.write("edited.urdf", armUrdf()));
    site.write("edited.urdf", armUrdf().replaceAll("0.2 0 0", "0.5 0 0"));
    const change = { action: "params", payload: { values: { timestep: 0.001 } } };
    expect((await world.refusal("act", change)).message).toContain("edited.urdf has changed");
    site.write("edited.urdf", armUrdf());
    await world.call("act", change);
    expect((await world.describe()).robots[0].tool).toEqual(world.launched.robots[0].tool);
  });

  it("is refused, by the right limit, with too many links in series", async () => {
    const linkOn = (_, at) =>
      `<link name="l${at + 1}"/><joint name="j${at}" type="fixed"><parent link="l${at}"/><child link="l${at + 1}"/></joint>`;
    const chain = (length) => `<robot name="chain"><link name="l0"/>${Array.from({ length }, linkOn).join("")}</robot>`;
    expect((await launchRefusal(site.write("chain.urdf", chain(250)))).message).toContain("more than 200 deep");
    await agent.launch(site.write("chain.urdf", chain(199)));
    const frames = `<mujoco><worldbody>${"<frame>".repeat(170)}${"</frame>".repeat(170)}</worldbody></mujoco>`;
    expect((await launchRefusal(site.write("frames.xml", frames))).code).toBe("limit");
  });

  it("stands in a world as a device, beside a built-in", async () => {
    const world = await agent.launch("simulation/warehouse");
    const little = { id: "little", device: "arm.urdf", at: [3, 3, 1], yaw: Math.PI / 2 };
    expect((await world.act("add_robot", little)).notes).toContainEqual(expect.stringContaining("little: The tool is"));
    const refusal = await world.refusal("act", { action: "add_robot", payload: { ...little, id: "x", gripper: true } });
    expect(refusal.message).toContain("a list of them, or false");
    expect(distance(byId((await world.describe()).robots, "little").tool.position, [3, 3.4, 1.25])).toBeLessThan(1e-6);
    await world.call("ik", { robotId: "little", target: [3, 3.3, 1.3] });
  });

  it("is added twice at once to a built-in world, which loses nothing that is done meanwhile", async () => {
    const world = await agent.launch("simulation/desk");
    let adding = true;
    const added = Promise.all(
      [3, 6].map((x) => world.act("add_robot", { id: `at${x}`, device: "arm.urdf", at: [x, 3, 1] })),
    ).finally(() => (adding = false));
    let steps = 0;
    for (; adding; steps++) await world.act("step");
    await added;
    const { robots, simTime } = await world.describe();
    expect(robots.map(({ id }) => id)).toEqual(expect.arrayContaining(["at3", "at6"]));
    expect(simTime).toBeCloseTo(0.002 * steps, 6);
  });

  it("is not added after a stop that came while it waited for a busy world", async () => {
    const world = await agent.launch("simulation/warehouse");
    const steps = (length) => Promise.allSettled(Array.from({ length }, () => world.act("step", { n: 100_000 })));
    const first = steps(2);
    await sleep(50);
    const adding = world.refusal("act", {
      action: "add_robot",
      payload: { id: "late", device: "arm.urdf", at: [3, 3, 1] },
    });
    await sleep(50);
    const after = steps(30);
    await first;
    await world.act("stop");
    expect((await adding).code).toBe("wrong_state");
    await after;
    expect((await world.describe()).robots.map(({ id }) => id)).not.toContain("late");
  });
});

it("launches a world file by its whole path", async () => {
  site.write("worlds/whole.json", '{"description": "By its path"}');
  expect((await agent.launch(join(site.project, "worlds/whole.json"))).launched.about).toBe("By its path");
});

it("launches a world of thousands of fixed objects", async () => {
  const objects = Array.from({ length: 2000 }, (_, x) => ({
    id: `o${x}`,
    size: CUBE,
    position: [x, 0, 0],
    fixed: true,
  }));
  const world = await agent.launchDefinition({ devices: [{ id: "arm", device: "arm6", at: [0, 5, 0] }], objects });
  expect(world.launched.objects).toHaveLength(2000);
});

describe("an MJCF", () => {
  const scene = (assets, bodies = "") => `<mujoco><asset>${assets}</asset><worldbody>${bodies}</worldbody></mujoco>`;
  const bodyOf = (mesh) => `<body name="${mesh}"><geom type="mesh" mesh="${mesh}"/></body>`;

  it("loads includes and each kind of mesh, and sees a file that has changed", async () => {
    site.write("cell/parts/binary.stl", boxStl(CUBE));
    site.write("cell/parts/text.stl", boxTextStl([0.2, 0.2, 0.2]));
    site.write("cell/parts/Wave.OBJ", boxObj([0.3, 0.3, 0.3]));
    site.write(
      "cell/assets.xml",
      '<mujoco><compiler meshdir="parts"/><asset><mesh file="binary.stl"/><mesh file="text.stl"/><mesh file="wave.obj"/></asset></mujoco>',
    );
    site.write(
      "cell/scene.xml",
      `<mujoco><include file="assets.xml"/><worldbody>${["binary", "text", "wave"].map(bodyOf).join("")}</worldbody></mujoco>`,
    );
    const sizes = async () => (await agent.launch("cell/scene.xml")).launched.objects.map(({ size }) => size[0]);
    expect(await sizes()).toEqual([0.1, 0.2, 0.3]);
    site.write("cell/parts/binary.stl", boxStl([0.4, 0.4, 0.4]));
    expect(await sizes()).toEqual([0.4, 0.2, 0.3]);
  });

  const withMesh = (name, content) => {
    site.write(name, content);
    return site.write("mesh.xml", scene(`<mesh name="m" file="${name}"/>`, bodyOf("m")));
  };
  const manyFaces = () => {
    const box = boxStl(CUBE);
    const stl = Buffer.concat([box.subarray(0, 84), ...Array(16_700).fill(box.subarray(84))]);
    stl.writeUInt32LE(12 * 16_700, 80);
    return stl;
  };

  it.each([
    ["padded.stl", () => Buffer.concat([boxStl(CUBE), Buffer.alloc(7)])],
    ["over-200000-faces.stl", manyFaces],
    ["bom.obj", () => `\uFEFF${boxObj(CUBE)}`],
  ])("reads %s", async (name, content) => {
    expect((await agent.launch(withMesh(name, content()))).launched.objects[0].size).toEqual(CUBE);
  });

  it.each([
    ["commas.obj", boxObj([3, 3, 3]).replaceAll(".", ","), /commas.obj, line 1.*point for decimals/],
    ["vast.stl", boxTextStl(CUBE).replace("-0.05", "1e39"), /vast.stl, line 4/],
    ["polygon.obj", `${boxObj(CUBE)}f${" 1 2 3".repeat(2000)}\n`, /line 21: a face has over 4096 corners/],
    ["pointer.obj", "version 1\nsize 4\n", /Git LFS/],
    ["cut.stl", boxTextStl(CUBE).split("facet normal").slice(0, -2).join("facet normal"), /cut short/],
  ])("refuses %s, with the cause", async (name, content, cause) => {
    expect((await launchRefusal(withMesh(name, content))).message).toMatch(cause);
  });

  it.each([
    ["nan", '<body name="b" pos="0 nan 0"><geom size="1"/></body>', /body "b" has NaN in its pos/],
    ["an overflow", '<site name="s" pos="1e308 0 0"/>', /site "s" has 1e\+308 in its pos/],
  ])("refuses %s, which MuJoCo would load", async (_, bodies, cause) => {
    expect((await launchRefusal(site.write("odd.xml", scene("", bodies)))).message).toMatch(cause);
  });

  it("refuses a servo of infinite gain", async () => {
    const body = '<worldbody><body><joint name="j"/><geom size="1"/></body></worldbody>';
    const text = `<mujoco>${body}<actuator><position name="a" joint="j" kp="inf"/></actuator></mujoco>`;
    expect((await launchRefusal(site.write("odd.xml", text))).message).toMatch(/actuator "a" has Infinity/);
  });

  it("does not start a comment at <!-- inside CDATA", async () => {
    const text = scene("<![CDATA[ <!-- ]]>", '<body name="b"><geom size="1"/></body><!-- -->');
    expect((await agent.launch(site.write("cdata.xml", text))).launched.objects).toHaveLength(1);
  });

  it("draws every object of an OBJ", async () => {
    const beside = boxObj(CUBE)
      .replace(/^v (\S+)/gm, (_, x) => `v ${+x + 0.3}`)
      .replace(/^f.*/gm, (face) => face.replace(/\d+/g, (corner) => +corner + 8));
    const world = await agent.launch(withMesh("two.obj", `o first\n${boxObj(CUBE)}o second\n${beside}`));
    const pixel = project(await world.call("observe"), [0.3, 0, 0.05]);
    expect(distance((await world.call("locate", { pixel })).position, [0.3, 0, 0.05])).toBeLessThan(0.003);
  });

  it("starts its objects and its actuators' states at the keyframe home, also as a device", async () => {
    const path = site.write(
      "keyed.xml",
      `<mujoco><option gravity="0 0 0"/><worldbody>
        <body><joint name="x" type="slide" damping="10"/><geom size="0.01" mass="1"/></body>
        <body name="ball" pos="0 0 5"><freejoint/><geom size="0.01"/></body>
        <body name="aim" mocap="true"><geom size="0.01" contype="0" conaffinity="0"/></body></worldbody>
        <actuator><intvelocity joint="x" kp="100" actrange="-1 1"/></actuator>
        <keyframe><key name="home" qpos="0.5 1 0 2 1 0 0 0" act="0.5" mpos="0 3 0"/></keyframe></mujoco>`,
    );
    const own = await agent.launch(path);
    expect(byId(own.launched.objects, "aim").position).toEqual([0, 3, 0]);
    const placed = await agent.launchDefinition({
      physics: { gravity: [0, 0, 0] },
      devices: [{ id: "d", device: path, at: [0, 0, 1], yaw: Math.PI / 2 }],
    });
    for (const [world, ball, position] of [
      [own, "ball", [1, 0, 2]],
      [placed, "d/ball", [0, 1, 3]],
    ]) {
      await world.act("step", { n: 200 });
      const { robots, objects } = await world.describe();
      expect(robots[0].joints.x).toBe(0.5);
      expect(distance(byId(objects, ball).position, position)).toBeLessThan(1e-6);
    }
  });

  it("saves the joints that MuJoCo makes with no names, and does not mistake cloth for a robot", async () => {
    const cloth = '<flexcomp name="c" count="3 3 1" spacing=".1 .1 .1" dim="2"><edge equality="true"/></flexcomp>';
    const world = await agent.launch(site.write("cloth.xml", scene("", cloth)));
    expect(world.launched.robots).toEqual([]);
    await world.act("step", { n: 20 });
    await world.call("save_world", { name: "cloth" });
    expect((await agent.launch("cloth")).launched.digest).toBe((await world.describe()).digest);
  });

  it("points a tool on its last joint's origin away from the arm", async () => {
    const quill = `<body><joint type="slide"/><geom size="0.01"/>
      <body name="tool" pos="0 0 -0.2"><joint axis="0 0 1"/><geom size="0.01"/></body></body>`;
    const { launched } = await agent.launch(site.write("quill.xml", scene("", quill)));
    expect(launched.robots[0].tool.approachAxis).toEqual([0, 0, -1]);
  });

  it("gives the file and line of what MuJoCo refuses", async () => {
    site.write("typo-part.xml", '<mujoco>\n<worldbody>\n<geom sise="1"/>\n</worldbody>\n</mujoco>');
    const { message } = await launchRefusal(site.write("typo.xml", '<mujoco><include file="typo-part.xml"/></mujoco>'));
    expect(message).toMatch(/sise.*typo-part.xml, line 3/);
  });

  it("fails a command whose physics blows up, and never reports the engine's reset", async () => {
    const slider = '<body name="cart"><joint name="x" type="slide"/><geom size="0.1"/></body>';
    const model = `<mujoco><option timestep="0.05" gravity="0 0 0"/><worldbody>${slider}</worldbody><actuator><position name="x" joint="x" kp="1e7" ctrlrange="-1 1"/></actuator></mujoco>`;
    const world = await agent.launch(site.write("stiff.xml", model));
    await world.act("pose", { joints: { x: 0.5 } });
    const { digest } = await world.describe();
    const commands = [
      ["ik", { target: [0, 0, 0] }],
      ["trajectory", { waypoints: [{ at: 5, targets: { x: 0 } }] }],
    ];
    for (const [action, payload] of commands) {
      expect(await world.refusal("act", { action, payload })).toMatchObject({
        code: "device_fault",
        message: expect.stringContaining("simulation unstable"),
      });
      expect((await world.describe()).digest).toBe(digest);
    }

    await world.act("ctrl", { targets: { x: 0 } });
    await world.act("run");
    const { body } = await until(async () => {
      const reply = await agent.post("describe_world", { embodimentId: world.embodimentId });
      return reply.status !== 200 && reply;
    }, "the running clock's fault");
    expect(body.error.message).toContain("simulation unstable");
    expect((await world.describe()).clock).toBe("paused");
  });

  it("is drawn with no display, and with no GL library in the process", async () => {
    const world = await agent.launch("arm.urdf");
    expect((await world.call("observe")).robots).toHaveLength(1);
    for (const { pid } of process.platform === "linux" ? site.workers() : [])
      expect(readFileSync(`/proc/${pid}/maps`, "utf8")).not.toMatch(/lib(GL|EGL|OSMesa|X11)/);
  });

  describe("reads nothing outside the project", () => {
    const outside = join(site.folder, "outside");
    writeFileSync(`${outside}.stl`, boxStl(CUBE));
    writeFileSync(`${outside}.xml`, "<mujoco/>");
    symlinkSync(`${outside}.stl`, join(site.project, "link.stl"));
    symlinkSync(site.folder, join(site.project, "up"));

    it.each([
      ["../outside.xml"],
      [`${outside}.xml`],
      ["up/outside.xml"],
      ["a.xml", '<mujoco><include file="../outside.xml"/></mujoco>'],
      ["a.xml", scene(`<mesh file="${outside}.stl"/>`)],
      ["a.xml", scene('<mesh file="link.stl"/>')],
      ["a.xml", scene('<texture name="t" type="cube" fileup="../outside.stl"/>')],
      ["a.xml", scene('<model name="m" file="../outside.xml"/>')],
      ["a.xml", '<mujoco><compiler meshdir=".."/><asset><mesh file="outside.stl"/></asset></mujoco>'],
      ["a.urdf", meshAt(`file://${outside}.stl`)],
      ["a.urdf", meshAt("package://arm/../../outside.stl")],
    ])("case %#", async (path, text) => {
      if (text) site.write(path, text);
      expect(await launchRefusal(path)).toMatchObject({
        code: "forbidden",
        message: expect.stringContaining("outside the project"),
      });
    });

    it("through a definition's inline MJCF either", async () => {
      const definition = { mjcf: scene('<mesh file="../outside.stl"/>') };
      expect((await agent.refusal("save_world", { name: "prying", definition })).code).toBe("forbidden");
    });

    it("and never quotes a file that is not a model", async () => {
      site.write(".env", "TOKEN=hunter2\n");
      site.write("notes.xml", "<notes>hunter2</note>");
      const models = [
        '<mujoco><include file=".env"/></mujoco>',
        '<mujoco><include file="notes.xml"/></mujoco>',
        scene('<mesh name="m" file=".env" content_type="model/obj"/>'),
      ];
      for (const text of models)
        expect(JSON.stringify(await launchRefusal(site.write("a.xml", text)))).not.toContain("hunter2");
    });

    it("and does not hang on a pipe, or on files that include each other", async () => {
      execFileSync("mkfifo", [join(site.project, "pipe.xml")]);
      expect((await launchRefusal("pipe.xml")).code).toBe("not_found");
      expect(
        (await launchRefusal(site.write("ring.xml", '<mujoco><include file="ring.xml"/></mujoco>'))).message,
      ).toContain("twice");
    });
  });
});
