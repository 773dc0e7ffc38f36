import { execFileSync } from "node:child_process";
import { on, once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import sharp from "sharp";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { monotonic } from "../../../src/platform/clock.ts";
import { MIGRATIONS } from "../../../src/platform/store/migrations.ts";
import { DATABASE_FILE } from "../../../src/platform/store/store.ts";
import { readDevice } from "../../../src/sim/devices.ts";
import { HAS_FFMPEG } from "../../recording/lerobot/datasets.ts";
import { giveCameras, levelOf, networkCamera } from "../../support/cameras.ts";
import { isAlive, Site, until } from "../../support/host.ts";
import { asOwner, grant, Rig } from "../../support/rig.ts";
import { onTerminal } from "../../support/terminal.ts";
import { add, newSite } from "../../support/unit-setup.ts";

const site = await Site.start({ limits: { cameraIdleSeconds: 1 } });
const [agent, rig, camera] = await Promise.all([site.agent("viewer"), Rig.start(site, "koch"), networkCamera()]);
const channel = await rig.open(agent);
afterAll(() => Promise.all([site.close().finally(() => rig.close()), camera.close()]));

const unit = rig.name;
const cameraProcesses = (of = site) => of.workers().filter(({ command }) => command.includes("cameras/process"));
const observed = async (name) => Buffer.from((await agent.call("observe", { unit, camera: name })).jpeg, "base64");

/** The messages of a camera's socket, one for each call. */
function watch(path, credential = agent.credential) {
  const socket = new WebSocket(`${site.info.hostUrl}/camera/${path}`, {
    headers: { authorization: `Bearer ${credential}` },
  });
  onTestFinished(() => socket.terminate());
  const messages = on(
    socket.on("error", () => {}),
    "message",
  );
  return async () => {
    const [data, isBinary] = (await messages.next()).value;
    return isBinary ? { time: data.readDoubleLE(0), jpeg: data.subarray(8) } : JSON.parse(data);
  };
}

const errorFrom = (next) => until(async () => (await next()).error, "an error", 30, 0);

describe("a unit's camera", () => {
  it.each(["snapshot", "mjpeg", "bare"])("at /%s never shows the scene from before the call", async (path) => {
    await giveCameras(site, unit, { front: `${camera.origin}/${path}` });
    for (const level of [40, 200, 90]) {
      camera.level = level;
      expect(await levelOf(await observed("front"))).toBeCloseTo(level, -1);
    }
  });

  it("has one process and one connection for all its readers, until it is idle", async () => {
    await until(() => !cameraProcesses().length, "the other cameras to be idle", 30, 200);
    await giveCameras(site, unit, { front: `${camera.origin}/mjpeg` });
    const [requests, began] = [camera.requests, monotonic() / 1000];
    const readers = [watch(`${channel.id}/front?width=32&height=16`), watch(`${channel.id}/front?fps=10`)];
    const [small, large] = await Promise.all([...readers.map((next) => next()), observed("front")]);
    expect(await sharp(small.jpeg).metadata()).toMatchObject({ width: 32, height: 16 });
    expect(await sharp(large.jpeg).metadata()).toMatchObject({ width: 640, height: 480 });
    const later = await readers[0]();
    expect([began, small.time, later.time, monotonic() / 1000]).toSatisfy((times) =>
      times.slice(1).every((time, at) => time > times[at]),
    );
    expect([cameraProcesses().length, camera.requests - requests]).toEqual([1, 1]);
  });

  it("that freezes is an error, which keeps its password, and it is used again when it is back", async () => {
    await giveCameras(site, unit, { front: `${camera.origin.replace("//", "//me:hunter2@")}/mjpeg?key=hunter2` });
    const next = watch(`${channel.id}/front`);
    await next();
    camera.frozen = true;
    const errors = await Promise.all([errorFrom(next), agent.refusal("observe", { unit })]);
    for (const error of errors)
      expect(error).toMatchObject({
        code: "device_fault",
        message: expect.stringMatching(/front.*no picture for 3 s/),
      });
    expect(JSON.stringify([errors, site.log, site.workers()])).not.toContain("hunter2");
    Object.assign(camera, { frozen: false, level: 150 });
    expect(await levelOf(await observed("front"))).toBeCloseTo(150, -1);
  });

  it("is shown only under a grant to read, and only while that lasts", async () => {
    await giveCameras(site, unit, { front: `${camera.origin}/snapshot` });
    const other = await site.agent("other");
    await expect(watch(`${channel.id}/front`, other.credential)()).rejects.toThrow("403");
    await expect(watch(`${channel.id}/back`)()).rejects.toThrow("404");
    await expect(watch(`${channel.id}/front?width=4000&height=4000`)()).rejects.toThrow("413");
    const { id } = await grant(site, other, unit, { verbs: ["read"] });
    const next = watch(`${channel.id}/front`, other.credential);
    expect((await next()).jpeg.length).toBeGreaterThan(0);
    await asOwner(site, (owner) => owner.revokeGrant(id));
    expect((await errorFrom(next)).code).toBe("forbidden");
  });

  it.skipIf(!HAS_FFMPEG)("goes on when two of its frames have one timestamp, as a network camera's may", async () => {
    const file = join(site.folder, "twins.mkv");
    const frames = "testsrc=size=64x48:rate=30:duration=1,setpts=2*floor(N/2)";
    const output = "-fps_mode passthrough -enc_time_base 1/1000 -c:v rawvideo -pix_fmt yuv420p".split(" ");
    execFileSync("ffmpeg", ["-v", "error", "-f", "lavfi", "-i", frames, ...output, file]);
    await giveCameras(site, unit, { front: file });
    const next = watch(`${channel.id}/front`);
    for (let frame = 0; frame < 8; frame++) expect(await next()).toHaveProperty("jpeg");
  });

  it.skipIf(!HAS_FFMPEG)("read by ffmpeg has its address in no arguments, and ends with a killed host", async () => {
    let heard = "";
    // It never answers, so ffmpeg has no frame to write, and no broken pipe would end it.
    const silent = createServer((socket) => socket.on("error", () => {}).on("data", (text) => (heard += text)));
    await once(silent.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void silent.close());
    const own = newSite();
    await own.startHost();
    const [viewer, arm] = await Promise.all([own.agent("viewer"), Rig.start(own, "koch")]);
    onTestFinished(() => arm.close());
    await grant(own, viewer, arm.name);
    await giveCameras(own, arm.name, { door: `rtsp://me:hunter2@127.0.0.1:${silent.address().port}/it's` });
    viewer.post("observe", { unit: arm.name }).catch(() => {});
    await until(() => /OPTIONS rtsp:.*\/it's/.test(heard), "ffmpeg to connect");
    const [{ pid }] = cameraProcesses(own);
    const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid=,args="], { encoding: "utf8" }).split("\n");
    const ffmpeg = rows.find((row) => new RegExp(`^\\s*\\d+\\s+${pid}\\s+ffmpeg`).test(row));
    expect(ffmpeg).not.toContain("hunter2");
    await own.stopHost("SIGKILL");
    await until(() => ![pid, Number.parseInt(ffmpeg, 10)].some(isAlive), "both processes to end", 5);
  });
});

it("streams a simulated robot's cameras, and an emulated arm has all of its world's", async () => {
  const [world, arm] = await Promise.all([
    agent.launch("simulation/desk"),
    Rig.start(site, "so101", "--world", "simulation/desk"),
  ]);
  onTestFinished(() => arm.close());
  const simulated = await agent.call("open_channel", { unit: `${world.embodimentId}/so101` });
  const { jpeg } = await watch(`${simulated.channel}/wrist?width=160&height=120`)();
  expect(jpeg.toString("base64")).toBe(
    (await world.call("observe", { camera: "wrist", width: 160, height: 120 })).jpeg,
  );

  await grant(site, agent, arm.name);
  const look = async (name) => (await agent.call("observe", { unit: arm.name, camera: name })).jpeg;
  expect(new Set(await Promise.all(["top", "overview", "wrist"].map(look))).size).toBe(3);
  const located = await agent.refusal("locate", { unit: arm.name, camera: "wrist", pixel: [9, 9], above: 0 });
  expect(located.message).toMatch(/wrist rides on hand/);
});

describe("unit camera", () => {
  it("adds, renames and removes cameras by name", async () => {
    const own = newSite();
    await add(own, { port: join(own.folder, "tty") }, "marlin");
    const run = (...flags) => onTerminal(own, ["unit", "camera", "bench", ...flags], "yes");
    const [snapshot, stream] = ["snapshot", "mjpeg"].map((path) => ["--source", `${camera.origin}/${path}`]);
    expect((await run(...snapshot)).output).toContain("Its cameras: real.");
    expect((await run(...snapshot, "--name", "top")).output).toContain("Its cameras: top.");
    expect((await run(...stream, "--name", "nozzle", "--on", "head")).output).toContain("Its cameras: top, nozzle.");
    expect((await run("--remove")).output).toMatch(/several cameras.*top, nozzle/);
    expect((await run("--remove", "--name", "top")).output).toContain("still has: nozzle.");
  });

  it("finds the one camera that release 0.1.0 stored", async () => {
    const own = newSite();
    const database = new DatabaseSync(join(own.home, DATABASE_FILE));
    const before = MIGRATIONS.findIndex((sql) => sql.includes("$.cameras"));
    database.exec(`${MIGRATIONS.slice(0, before).join("")}; PRAGMA user_version = ${before}`);
    const stored = { source: `${camera.origin}/snapshot`, width: 64, height: 48, points: [] };
    for (const [name, one] of Object.entries({ named: { ...stored, name: "top" }, none: undefined, plain: stored })) {
      const record = { id: name, name, profile: readDevice("marlin"), port: `/dev/${name}`, camera: one };
      database.prepare("INSERT INTO units VALUES (?, ?)").run(name, JSON.stringify(record));
    }
    database.close();
    expect((await own.json("unit", "list")).units.map(({ cameras }) => cameras)).toEqual([
      ["top"],
      undefined,
      ["real"],
    ]);
    expect((await own.cli(["doctor", "plain"])).stdout).toContain("The camera real gives pictures of 64 by 48");
  });
});
