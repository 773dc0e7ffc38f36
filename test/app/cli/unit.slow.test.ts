import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import sharp from "sharp";
import { describe, expect, it, onTestFinished } from "vitest";
import { checkFit } from "../../../src/app/cli/unit/table-fit.ts";
import { openPort } from "../../../src/hardware/drivers/serial-port.ts";
import { readDevice } from "../../../src/sim/devices.ts";
import { BARE_ENV, until } from "../../support/host.ts";
import { armUrdf } from "../../support/models.ts";
import { asOwner, channelOf, grant } from "../../support/rig.ts";
import { onTerminal, Terminal } from "../../support/terminal.ts";
import {
  add,
  addArguments,
  bytesHeard,
  emulated,
  newSite,
  plugIn,
  pose,
  writesHeard,
} from "../../support/unit-setup.ts";

const hasFfmpeg = spawnSync("ffmpeg", ["-version"]).status === 0;
const unitsOf = async (site) => (await site.json("unit", "list")).units;
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** What each request means for a joint's angle. It is worked out from the models' axes, and not from the program. */
const SO101 = {
  start: { shoulder_pan: 0, shoulder_lift: 0, elbow_flex: 0, wrist_flex: 0, wrist_roll: 0, gripper: -0.17 },
  turns: [
    ["shoulder_pan", /shoulder_pan .* the tool moves to the arm's right/, 0.5],
    ["shoulder_lift", /shoulder_lift .* the tool moves up/, -0.5],
    ["elbow_flex", /elbow_flex .* the tool moves up/, -0.5],
    ["wrist_flex", /wrist_flex .* the tool moves up/, -0.5],
    ["wrist_roll", /wrist_roll about 30° clockwise, as seen from in front/, 0.5],
    ["gripper", /open the jaws/, 1.6],
  ],
};
const KOCH = {
  start: { ...SO101.start, gripper: 0 },
  turns: [
    ["shoulder_pan", /shoulder_pan .* either way/, -0.5],
    ["shoulder_lift", /shoulder_lift .* folded/, -0.5],
    ["elbow_flex", /elbow_flex .* folded/, 0.5],
    ["wrist_flex", /wrist_flex .* folded/, 0.5],
    ["wrist_roll", /wrist_roll .* either way/, 0.5],
    ["gripper", /open the jaws/, 1.3],
  ],
};

async function poseAsAsked(terminal, rig, { start, turns }) {
  await terminal.agrees();
  await terminal.sees(/middle of its travel.*press Enter: /s);
  await pose(rig, start);
  terminal.type();
  for (const [joint, request, radians] of turns) {
    expect((await terminal.sees(/From that pose, (.*?)press Enter: /s))[1]).toMatch(request);
    await pose(rig, { ...start, [joint]: radians });
    terminal.type();
  }
  return terminal.ended;
}

async function openBench(site) {
  await site.startHost();
  const agent = await site.agent("agent");
  await grant(site, agent, "bench", { maxSpeed: 1 });
  return { agent, channel: channelOf(agent, (await agent.call("open_channel", { unit: "bench" })).channel) };
}

describe("unit add", () => {
  it("takes a typed yes, needs no machine, and voids the grants of the unit that it replaces", async () => {
    const [site, rig] = [newSite(), await plugIn("so101")];
    await rig.tell("unplug");
    const args = addArguments(rig, "so101", "--skip-verify");
    expect(await site.cli(args, { input: "yes\n" })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("no terminal"),
    });
    expect((await onTerminal(site, args, "y")).status).toBe(1);
    expect(readdirSync(join(site.home, "units"))).toEqual([]);
    expect(await add(site, rig, "so101")).toMatch(/not reachable.*no serial port at/s);

    await grant(site, await site.agent("agent"), "bench");
    await rig.tell("plug");
    const output = await add(site, rig, "so101", "--world", "simulation/desk");
    expect(output).toMatch(/in simulation\/desk.*voids its grants.*Added bench/s);
    expect(output).not.toContain("not reachable");
    expect((await site.json("grant", "list")).grants.map(({ on }) => on)).not.toContain("unit:bench");
    expect(await unitsOf(site)).toMatchObject([{ name: "bench", twin: true, verified: false }]);
    expect(writesHeard(rig)).toEqual([]);
  });

  it("arms an arm with no model only once its owner has accepted that by name", async () => {
    const [site, rig] = [newSite(), await plugIn("koch")];
    const args = addArguments(rig, "koch", "--skip-verify").filter((word) => word !== "--unrehearsed");
    expect(await onTerminal(site, args, "yes")).toMatchObject({
      status: 1,
      output: expect.stringContaining("--unrehearsed"),
    });
    expect(await unitsOf(site)).toEqual([]);

    // As an earlier release stored it.
    await add(site, rig, "koch");
    const forget = "UPDATE units SET record = json_remove(record, '$.unrehearsed')";
    await asOwner(site, ({ store }) => store.write(() => store.run(forget)));
    const { agent, channel } = await openBench(site);
    expect((await channel.refusal("arm")).message).toContain("armature unit accept bench --unrehearsed");
    expect(writesHeard(rig, "dynamixel")).toEqual([]);

    expect((await onTerminal(site, ["unit", "accept", "bench", "--unrehearsed"], "yes")).status).toBe(0);
    await grant(site, agent, "bench");
    await until(async () => (await channel.read()).state === "closed", "the channel to close");
    await channelOf(agent, (await agent.call("open_channel", { unit: "bench" })).channel).call("arm");
    expect((await rig.joint("elbow_flex")).torque).toBe(true);
  });

  it("refuses an arm with no calibration, and names LeRobot's own file", async () => {
    const site = newSite();
    site.write("lerobot/calibration/robots/so_follower/mine.json", "{}");
    const args = ["unit", "add", "arm", "--device", "so101", "--port", join(site.folder, "tty"), "--skip-verify"];
    const { status, output } = await onTerminal(site, args, "yes", { HF_HOME: site.project });
    expect(status).toBe(1);
    expect(output).toMatch(/--calibration \S+so_follower\/mine.json.*armature unit calibrate arm --device so101/s);
    expect(await unitsOf(site)).toEqual([]);
  });

  it("leaves a G-code machine's port alone, and its limits then hold", async () => {
    const [site, rig] = [newSite(), await plugIn("grbl")];
    const args = addArguments(rig, "grbl", "--travel", "x=0:50,z=-10:0", "--max-spindle", "0");
    expect((await onTerminal(site, args, "yes")).output).toMatch(/x=0:50,z=-10:0 mm.*Added bench/s);
    const link = join(site.folder, "by-id");
    symlinkSync(rig.port, link);
    const twice = await site.cli(["unit", "add", "other", "--device", "grbl", "--port", link]);
    expect(twice.stderr).toContain("already the unit bench");
    const scan = await site.cli(["unit", "scan", "--port", link, "--protocol", "feetech"]);
    expect(scan.stderr).toContain("is the G-code machine bench");
    expect(rig.heard()).toEqual([]);

    const { channel } = await openBench(site);
    await channel.call("arm");
    await channel.send({ home: true });
    const dryRun = (gcode) => channel.call("run_program", { gcode, dryRun: true });
    await dryRun("G21 G90 G53 G1 X49 F500");
    await expect(dryRun("G21 G90 G53 G1 X51 F500")).rejects.toThrow(/X/);
    await expect(dryRun("M3 S100")).rejects.toThrow(/spindle/i);
  });

  it.skipIf(process.platform !== "linux")("finds the machine again by its USB serial number", async () => {
    const [site, rig] = [newSite(), await plugIn("so101")];
    const env = { PATH: `${site.folder}:${BARE_ENV.PATH}` };
    const appearAs = (name) => {
      const port = join(site.folder, name);
      symlinkSync(rig.port, port);
      const entry = `P: /usb\nN: ${name}\nE: DEVNAME=${port}\nE: ID_VENDOR_ID=1a86\nE: ID_SERIAL_SHORT=5A7A01`;
      writeFileSync(join(site.folder, "udevadm"), `#!/bin/sh\necho '${entry}'\n`, { mode: 0o755 });
      return port;
    };
    const first = appearAs("ttyACM0");
    const args = addArguments({ ...rig, port: first }, "so101", "--skip-verify");
    expect((await onTerminal(site, args, "yes", env)).output).toContain("serial number, 5A7A01");
    rmSync(first);
    const second = appearAs("ttyACM1");
    const { ports } = JSON.parse((await site.cli(["unit", "scan", "--json"], { env })).stdout);
    expect(ports).toEqual([{ path: second, serialNumber: "5A7A01", unit: "bench" }]);
    expect((await site.cli(["doctor"], { env })).stdout).toContain("All 6 servos answer");
  });

  it.each([
    [["--device", "arm6"], /only in simulation/],
    [["--device", "koch", "--travel", "x=0:1"], /--travel is for G-code machines/],
    [["--device", "grbl", "--port", "tcp://127.0.0.1"], /tcp:\/\/HOST:PORT/],
  ])("refuses %j", async (args, cause) => {
    expect((await newSite().cli(["unit", "add", "arm", "--port", "tty", ...args])).stderr).toMatch(cause);
  });
});

describe("unit verify", () => {
  it("runs in unit add, names a reversed joint and a wrong zero, and passes once they are put right", async () => {
    const [site, rig] = [newSite(), await plugIn("so101")];
    await rig.tell("reverse elbow_flex");
    await rig.tell("jump wrist_flex 200");
    const failed = await poseAsAsked(new Terminal(site, addArguments(rig, "so101")), rig, SO101);
    expect(failed.status).toBe(1);
    expect(failed.output.match(/\w+ (is reversed|has a wrong zero: it read \S+)/g)).toEqual([
      "elbow_flex is reversed",
      "wrist_flex has a wrong zero: it read 18°",
    ]);
    expect(await unitsOf(site)).toEqual([]);

    await rig.tell("jump wrist_flex -200");
    const terminal = new Terminal(site, addArguments(rig, "so101", "--reverse", "elbow_flex"));
    expect((await poseAsAsked(terminal, rig, SO101)).output).toContain("Added bench, verified");
    expect(writesHeard(rig)).toEqual([]);
  });

  it("checks an arm with no model by its resting pose, and keeps a fix only if it passes", async () => {
    const [site, rig] = [newSite(), await plugIn("koch")];
    await rig.tell("reverse elbow_flex");
    await add(site, rig, "koch");
    const verify = (joint) =>
      poseAsAsked(new Terminal(site, ["unit", "verify", "bench", "--reverse", joint]), rig, KOCH);
    const failed = await verify("gripper");
    expect(failed.status).toBe(1);
    expect(failed.output).toMatch(/elbow_flex is reversed.*gripper is reversed.*not verified/s);
    expect(await unitsOf(site)).toMatchObject([{ verified: false }]);
    await site.startHost();
    const agent = await site.agent("agent");
    await grant(site, agent, "bench");
    const { channel } = await agent.call("open_channel", { unit: "bench" });
    expect((await agent.refusal("arm", { channel })).message).toContain("elbow_flex is reversed");
    await site.stopHost();
    expect((await verify("elbow_flex")).output).toMatch(/shoulder_pan, wrist_roll were not checked.*is verified/s);
    expect(await unitsOf(site)).toMatchObject([{ verified: true }]);
    expect(writesHeard(rig, "dynamixel")).toEqual([]);
  });
});

describe("unit verify, over TCP,", () => {
  it("names a joint that stays still while another moves", async () => {
    const [site, rig] = [newSite(), await plugIn("koch")];
    const serial = await openPort(rig.port, 1_000_000);
    const bridge = createTcpServer({ noDelay: true }, (socket) => {
      serial.onData((bytes) => socket.writable && socket.write(bytes));
      socket.on("data", (bytes) => serial.write(bytes));
    });
    await once(bridge.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => Promise.all([bridge.close(), serial.close()]));
    const port = `tcp://127.0.0.1:${bridge.address().port}`;
    const wrongJoint = ["wrist_roll", /shoulder_pan/, 0.5];
    const turns = [wrongJoint, wrongJoint, wrongJoint, ...KOCH.turns.slice(1)];
    const terminal = new Terminal(site, addArguments({ ...rig, port }, "koch"));
    const { output } = await poseAsAsked(terminal, rig, { ...KOCH, turns });
    expect(output).toMatch(/shoulder_pan hardly moved, and wrist_roll did. Check that its servo has the right id/);
    expect(await unitsOf(site)).toEqual([]);
  });
});

describe("an owner's own arm", () => {
  const joint = (range, home, more) => ({ range, maxSpeed: 1.5, maxAcceleration: 5, home, rest: home, ...more });
  const profile = {
    id: "little",
    protocol: "feetech",
    model: "little.urdf",
    joints: {
      pan: joint([-1.5, 1.5], 0, { servo: 11 }),
      lift: joint([-1, 1], 0),
      elbow: joint([-2, 0.4], -0.5, { middle: -0.8 }),
      left: joint([0, 0.03], 0.01),
    },
    gripper: { joint: "left", open: 0.03, closed: 0, maxWidth: 0.05 },
  };

  it("is verified against its model, and moves with its files gone", async () => {
    const [site, maker] = [newSite(), newSite()];
    maker.write("little.urdf", armUrdf().replaceAll('xyz="0.2 0 0"', 'xyz="$(arg reach) 0 0"'));
    const file = join(maker.project, maker.write("little.json", JSON.stringify({ ...profile, args: { reach: 0.2 } })));
    const rig = await emulated(maker, "little.json", "--as", "little");
    const { output } = await poseAsAsked(new Terminal(site, addArguments(rig, file)), rig, {
      start: { pan: 0, lift: 0, elbow: -0.8, left: 0 },
      turns: [
        ["pan", /to the arm's left/, 0.5],
        ["lift", /up/, -0.5],
        ["elbow", /back/, -1.3],
        ["left", /open/, 0.03],
      ],
    });
    expect(output).toContain("Added bench, verified");
    rmSync(maker.project, { recursive: true });

    const { channel } = await openBench(site);
    await channel.call("arm");
    await channel.send({ joints: { pan: 0.2, elbow: -0.6 } });
    expect((await rig.joint("elbow")).position).toBeCloseTo(-0.6, 1);
    expect((await channel.refused({ joints: { lift: 0.95, elbow: 0.3 } })).code).toBe("would_collide");
  });

  it.each([
    [{ joints: { ...profile.joints, lift: joint([-57, 57], 0) } }, /range of lift is more than a turn/],
    [{ joints: { ...profile.joints, lift: joint([-1, 1], 0, { servo: 11 }) } }, /one servo id/],
    [{ gripper: { ...profile.gripper, open: 1 } }, /left has open at 1, outside its range/],
  ])("is refused if its profile contradicts itself (%#)", async (change, cause) => {
    const site = newSite();
    const file = join(site.project, site.write("little.json", JSON.stringify({ ...profile, ...change })));
    expect((await site.cli(["unit", "add", "arm", "--device", file, "--port", "tty"])).stderr).toMatch(cause);
  });
});

describe("unit scan", () => {
  it("finds servos at their own baud rate, by reading alone", async () => {
    const [site, rig] = [newSite(), await plugIn("koch")];
    await rig.tell("baud 57600");
    const { servos } = await site.json("unit", "scan", "--port", rig.port, "--protocol", "dynamixel", "--last-id", "6");
    expect(servos).toEqual(
      [1060, 1060, 1200, 1200, 1200, 1200].map((model, at) => ({ id: at + 1, model, baud: 57600 })),
    );
    expect(writesHeard(rig, "dynamixel")).toEqual([]);
  });

  it("tells an arm from a G-code machine before it sends a servo packet", async () => {
    const site = newSite();
    const rigs = await Promise.all(["grbl", "marlin", "so101"].map((device) => plugIn(device)));
    await rigs[2].tell("echo");
    const found = await Promise.all(
      rigs.map(({ port }) => site.json("unit", "scan", "--port", port, "--baud", "1000000")),
    );
    expect(found.map(({ firmware, protocol }) => firmware ?? protocol)).toEqual(["grbl", "marlin", "feetech"]);
    expect(found[2].servos).toHaveLength(6);
    for (const rig of rigs.slice(0, 2)) expect(bytesHeard(rig).toString("latin1")).toMatch(/^\?+\n?$/);
    expect(writesHeard(rigs[2])).toEqual([]);
  });
});

describe("unit calibrate", () => {
  /** Poses it, and waits until that has been read. */
  async function visit(rig, joints) {
    await pose(rig, joints);
    const before = rig.heard().length;
    await until(() => rig.heard().length > before + 1, "a reading");
  }
  const everyJoint = (device, value) =>
    Object.fromEntries(Object.entries(readDevice(device).joints).map(([name, { range }]) => [name, value(range)]));

  async function holdAtMiddle(terminal, rig, device) {
    await terminal.sees(/middle of its travel.*press Enter: /s);
    await pose(rig, {
      ...everyJoint(device, () => 0.1),
      wrist_roll: 0,
      gripper: 0.7,
      ...(device === "koch" && { shoulder_pan: 0 }),
    });
    terminal.type();
    await terminal.sees(/Swept/);
  }

  it.each([
    ["a new", "so101", false],
    ["a registered", "koch", true],
  ])("gives %s %s a calibration under which it reads true", async (_, device, registered) => {
    const [site, rig] = [newSite(), await plugIn(device)];
    // As a servo whose horn was put on anywhere.
    await rig.tell("jump shoulder_lift 1700");
    if (registered) await add(site, rig, device);
    const which = registered ? [] : ["--device", device, "--port", rig.port];
    const terminal = await new Terminal(site, ["unit", "calibrate", "bench", ...which]).agrees();
    await holdAtMiddle(terminal, rig, device);
    await visit(
      rig,
      everyJoint(device, ([lower]) => lower),
    );
    await visit(
      rig,
      everyJoint(device, ([lower, upper]) => (lower + upper) / 2),
    );
    terminal.type();
    await terminal.sees(/elbow_flex has covered .* needs.*Swept/s);
    expect((await rig.state()).eepromWrites).toBe(0);
    await visit(
      rig,
      everyJoint(device, ([, upper]) => upper),
    );
    terminal.type();
    expect((await terminal.ended).output).toContain(`Next: armature unit ${registered ? "verify" : "add"} bench`);
    expect((await rig.state()).goalWrites).toBe(0);

    const calibration = join(site.folder, "bench.calibration.json");
    expect(readJson(calibration).wrist_roll).toMatchObject({ id: 5, drive_mode: 0, range_min: 0, range_max: 4095 });
    await rig.tell("power-cycle");
    if (!registered) await add(site, { ...rig, calibration }, device);
    expect((await site.json("doctor")).ok).toBe(true);
    const truth = {
      shoulder_pan: 0.3,
      shoulder_lift: -0.9,
      elbow_flex: 0.8,
      wrist_flex: 0,
      wrist_roll: -1,
      gripper: 1,
    };
    await pose(rig, truth);
    const { joints } = await (await openBench(site)).channel.read();
    for (const name in truth) expect(joints[name], name).toBeCloseTo(truth[name], 2);
  });

  it("asks before it drops an arm that holds, and changes no servo if it is broken off", async () => {
    const [site, rig] = [newSite(), await plugIn("so101")];
    await add(site, rig, "so101");
    const { channel } = await openBench(site);
    await channel.call("arm");
    expect((await site.cli(["unit", "scan", "--port", rig.port])).stderr).toContain("An open channel of bench holds");
    await channel.call("close_channel");
    expect((await onTerminal(site, ["unit", "verify", "bench"], "yes")).output).toContain("torque is on");

    const terminal = await new Terminal(site, ["unit", "calibrate", "bench"]).agrees();
    await terminal.sees(/FALLS/);
    expect((await rig.joint("elbow_flex")).torque).toBe(true);
    await terminal.agrees();
    await holdAtMiddle(terminal, rig, "so101");
    terminal.interrupt();
    expect((await terminal.ended).status).toBe(1);
    expect((await rig.state()).eepromWrites).toBe(0);
    expect(existsSync(join(site.folder, "bench.calibration.json"))).toBe(false);
  });
});

describe("unit camera", () => {
  const MARKS = [
    [0.15, -0.1],
    [0.25, -0.1],
    [0.27, 0],
    [0.24, 0.12],
    [0.15, 0.1],
    [0.18, 0.01],
  ];
  /** A camera 0.8 m above [0.2, 0] that looks straight down, with X up in its picture. */
  const pixelOf = ([x, y, z = 0]) => {
    const focal = 240 / Math.tan(0.3);
    return [319.5 - (focal * y) / (0.8 - z), 239.5 - (focal * (x - 0.2)) / (0.8 - z)].map(Math.round);
  };

  it("finds the table from touched marks, and keeps the camera's password to itself", async () => {
    const [site, rig] = [newSite(), await plugIn("so101")];
    const jpeg = await sharp({ create: { width: 640, height: 480, channels: 3, background: "teal" } })
      .jpeg()
      .toBuffer();
    const server = createServer(({ headers }, response) =>
      headers.authorization === `Basic ${btoa("me:hunter2")}` ? response.end(jpeg) : response.writeHead(401).end(),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    await Promise.all([add(site, rig, "so101"), site.startHost()]);
    const agent = await site.agent("agent");
    const world = await agent.launchDefinition({ devices: [{ id: "arm", device: "so101" }] });

    const source = `http://me:hunter2@127.0.0.1:${server.address().port}/shot?key=hunter2`;
    const terminal = await new Terminal(site, ["unit", "camera", "bench", "--source", source, "--fov", "0.6"]).agrees();
    await terminal.sees(/press Enter: /);
    terminal.type();
    expect((await sharp((await terminal.sees(/Open (\S+) in/))[1]).metadata()).width).toBe(640);
    await terminal.sees(/Pixel of mark 1.*: /);
    terminal.type("640,0");
    for (const mark of MARKS) {
      const target = [...mark, readDevice("so101").tip ?? 0];
      const { joints } = await world.call("ik", { target, axis: [1, 0, 0], along: [0, 0, -1], move: false });
      await terminal.sees(/Pixel of mark.*: /);
      terminal.type(pixelOf(mark).join(", "));
      await terminal.sees(/Touch.*: /);
      await pose(rig, joints);
      terminal.type();
    }
    await terminal.sees(/if that was all: /);
    terminal.type();
    const { output } = await terminal.ended;
    expect(output).toMatch(/6 marks fit within [01]\.\d mm/);
    expect(writesHeard(rig)).toEqual([]);

    await grant(site, agent, "bench");
    const { position } = await agent.call("locate", {
      unit: "bench",
      pixel: pixelOf([0.22, -0.08, 0.03]),
      above: 0.03,
    });
    expect(Math.hypot(position[0] - 0.22, position[1] + 0.08, position[2] - 0.03)).toBeLessThan(0.003);
    const told = [await agent.call("observe", { unit: "bench" }), await site.journal(), await site.cli(["doctor"])];
    expect(JSON.stringify([told, output, site.log])).not.toContain("hunter2");
  });

  it.each([
    ["a mark's wrong pixel", (point, at) => (at === 5 ? { ...point, pixel: pixelOf([0.22, 0.03]) } : point), /off by/],
    ["a touch in the air", (point, at) => (at === 5 ? { ...point, position: [0.18, 0.01, 0.03] } : point), /off by/],
    ["rows for columns", (point) => ({ ...point, pixel: point.pixel.toReversed() }), /mirrored/],
    ["marks in a line", (_, at) => ({ pixel: pixelOf([0.2, at / 50]), position: [0.2, at / 50, 0] }), /on a line/],
    ["a slope", ({ pixel, position: [x, y] }) => ({ pixel, position: [x, y, 0.3 * x] }), /slope of 17°/],
  ])("refuses a fit with %s", (_, spoil, cause) => {
    const points = MARKS.map((mark) => ({ pixel: pixelOf(mark), position: [...mark, 0] }));
    const camera = { source: "", width: 640, height: 480, fov: 0.6, points };
    expect(checkFit(camera)).toBeLessThan(0.001);
    expect(() => checkFit({ ...camera, points: points.map(spoil) })).toThrow(cause);
  });

  it.skipIf(!hasFfmpeg)("takes pictures through ffmpeg", async () => {
    const site = newSite();
    mkdirSync(join(site.folder, "films"));
    execFileSync("ffmpeg", ["-v", "error", "-f", "lavfi", "-i", "color=red:s=320x240:d=1", "films/red.avi"], {
      cwd: site.folder,
    });
    await Promise.all([add(site, { port: join(site.folder, "tty") }, "marlin"), site.startHost()]);
    const camera = (source) => onTerminal(site, ["unit", "camera", "bench", "--source", source], "yes");
    expect(await camera("films/none.avi")).toMatchObject({ status: 1, output: expect.stringContaining("no picture") });
    expect((await camera("films/red.avi")).output).toContain("a camera of 320 by 240");
    const agent = await site.agent("agent");
    await grant(site, agent, "bench");
    const { jpeg } = await agent.call("observe", { unit: "bench" });
    const { channels } = await sharp(Buffer.from(jpeg, "base64")).stats();
    expect(channels.map(({ mean }) => Math.round(mean / 255))).toEqual([1, 0, 0]);
  });
});
