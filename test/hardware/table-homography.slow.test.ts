import { readFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { expect, it, onTestFinished } from "vitest";
import { TableHomography } from "../../src/hardware/cameras/table-homography.ts";
import { jsonOf, overRelay } from "../support/clients.ts";
import { ROOT, Site } from "../support/host.ts";
import { grant, Rig } from "../support/rig.ts";

const SIDE = 0.025;
const COLOURS = {
  cube_red: (red, green, blue) => red > 2 * green && red > 2 * blue && red > 90,
  cube_green: (red, green, blue) => green > 1.5 * red && green > 1.3 * blue,
};

/** The pixels of a cube's top, which is its brightest face. */
async function topOf(jpeg, hasColour) {
  const { data, info } = await sharp(jpeg).raw().toBuffer({ resolveWithObject: true });
  const pixels = [];
  for (let at = 0; at < data.length; at += 3)
    if (hasColour(data[at], data[at + 1], data[at + 2]))
      pixels.push({
        u: (at / 3) % info.width,
        v: Math.floor(at / 3 / info.width),
        light: Math.max(...data.subarray(at, at + 3)),
      });
  const bright = pixels.map(({ light }) => light).sort((a, b) => b - a)[Math.floor(pixels.length / 5)];
  return pixels.filter(({ light }) => light > 0.9 * bright);
}

/** A square's fourth moment about its centre points along its diagonals. */
async function poseOf(pixels, locate) {
  const mean = (measure) => pixels.reduce((sum, pixel) => sum + measure(pixel), 0) / pixels.length;
  const [u, v] = [Math.round(mean((pixel) => pixel.u)), Math.round(mean((pixel) => pixel.v))];
  const [centre, right, down] = await Promise.all(
    [
      [u, v],
      [u + 10, v],
      [u, v + 10],
    ].map(locate),
  );
  const moment = (wave) =>
    mean((pixel) => {
      const [x, y] = [0, 1].map(
        (axis) => (right[axis] - centre[axis]) * (pixel.u - u) + (down[axis] - centre[axis]) * (pixel.v - v),
      );
      return (x * x + y * y) ** 2 * wave(4 * Math.atan2(y, x));
    });
  return { position: [centre[0], centre[1], SIDE / 2], yaw: Math.atan2(-moment(Math.sin), -moment(Math.cos)) / 4 };
}

it("proves a program in trials, then finds a cube by the camera and runs it on an emulated SO-101", async () => {
  const site = await Site.start();
  const agent = await site.agent("agent");
  const rig = await Rig.start(site, "so101", "--world", "simulation/desk", "--seed", "7");
  await grant(site, agent, rig.name, { maxSpeed: 1 });
  const client = await overRelay("2.x", site, agent.credential);
  onTestFinished(async () => {
    await client.close();
    await rig.close();
    await site.close();
  });
  const call = async (name, input) => {
    const result = await jsonOf(client, name, input);
    expect(result.error?.message, name).toBeUndefined();
    return result;
  };
  const code = readFileSync(join(ROOT, "sandbox/examples/cube-to-tray.ts"), "utf8");
  const [cube, unit] = ["cube_red", rig.name];

  const success = `world.inside('${cube}', 'tray')`;
  const proof = await call("sim_trials", { world: "simulation/desk", code, trials: 10, success, limitsOf: unit });
  expect(proof.successes).toBe(10);

  const { channel, joints } = await call("open_channel", { unit });
  expect(joints.shoulder_lift).toBeLessThan(-1.745);
  await call("arm", { channel });
  expect((await jsonOf(client, "run_program", { channel, code })).error.message).toContain(cube);
  await call("send_command", { channel, command: { home: true } });

  const { content } = await client.callTool({ name: "observe", arguments: { unit } });
  const locate = async (pixel) => (await call("locate", { unit, pixel, above: SIDE })).position;
  const truth = (await rig.state()).objects;
  for (const [id, hasColour] of Object.entries(COLOURS)) {
    const pose = await poseOf(await topOf(Buffer.from(content[1].data, "base64"), hasColour), locate);
    expect(Math.hypot(...[0, 1].map((axis) => pose.position[axis] - truth[id].position[axis]))).toBeLessThan(0.004);
    await call("set_object", { channel, id, size: [SIDE, SIDE, SIDE], ...pose });
  }
  expect(Math.hypot(truth[cube].position[0] - 0.25, truth[cube].position[1])).toBeGreaterThan(0.01);

  await call("run_program", { channel, code });
  const { run } = await call("read_channel", { channel, wait: true });
  expect(run.status, run.error?.message).toBe("done");
  const { [cube]: placed, tray } = (await rig.state()).objects;
  expect(Math.abs(placed.position[0] - tray.position[0])).toBeLessThan(0.06);
  expect(Math.abs(placed.position[1] - tray.position[1])).toBeLessThan(0.045);
  expect(placed.position[2]).toBeLessThan(0.02);
});

it.each([1, -1])("locates nothing behind a low camera that looks along %i X", (way) => {
  // A level camera, 0.2 m over the table at X = 0.1, whose focal length is 500 pixels.
  const size = { width: 640, height: 480 };
  const pixelOf = ([x, y, z]) => [319.5 - (500 * y) / (x - 0.1), 239.5 + (500 * (0.2 - z)) / (way * (x - 0.1))];
  const marks = [0.5, 0.8].flatMap((ahead) => [-0.1, 0, 0.1].map((y) => [0.1 + way * ahead, y, 0]));
  const points = marks.map((position) => ({ position, pixel: pixelOf(position) }));
  const view = new TableHomography({ ...size, fov: 2 * Math.atan(240 / 500), points });
  const [low, high] = [0.05, 0.3].map((z) => [0.1 + way * 0.6, 0.05, z]);
  for (const point of [low, high])
    expect(view.locate(pixelOf(point), size, point[2])).toEqual(point.map((value) => expect.closeTo(value, 6)));
  expect(() => view.locate(pixelOf(high), size, 0)).toThrow("shows nothing");
  expect(() => view.locate(pixelOf(low), size, 0.3)).toThrow("shows nothing");
});
