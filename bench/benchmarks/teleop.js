import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readDevice } from "../../src/sim/devices.ts";
import { startRig } from "../../test/hardware/devices.ts";
import { HAS_FFMPEG } from "../../test/recording/lerobot/datasets.ts";
import { giveCameras } from "../../test/support/cameras.ts";
import { Site } from "../../test/support/host.ts";
import { Terminal } from "../../test/support/terminal.ts";
import { CannotRun, judged, milliseconds } from "../report.js";
import { median, quantile } from "../statistics.js";

const STEPS = Number(process.env.ARMATURE_BENCH_STEPS ?? 600);
const MAX_LATENCY_MS = 15;
const FPS = 30;
const SIZE = { width: 640, height: 480 };
/** The joints take turns, so each has come to rest before its next step. The interval is no multiple of a tick. */
const STEP = { radians: 0.03, intervalMs: 73 };
const JOINTS = Object.entries(readDevice("so101").joints).slice(0, 5);
/** From the STS3215's manual. */
const PRESENT_POSITION = 56;
const SYNC_READ = 0x82;

export async function* run() {
  if (!HAS_FFMPEG) throw new CannotRun("It records video. Install ffmpeg.");
  const rows = [];
  for (const cameras of ["none", "videos", "world"]) rows.push(await measure(cameras));
  yield { title: "From a leader's reading to the follower's goal on the wire, between emulated SO-101s", rows };
}

/** Like a webcam, each is decoded and encoded again by a lasting ffmpeg. Its noise makes it as costly as a real picture. */
function makeVideos(site) {
  const input = `testsrc2=size=${SIZE.width}x${SIZE.height}:rate=${FPS}:duration=2,noise=alls=6:allf=t`;
  const files = ["top", "wrist"].map((name) => [name, join(site.folder, `${name}.nut`)]);
  for (const [, file] of files)
    execFileSync("ffmpeg", [
      "-v",
      "error",
      "-f",
      "lavfi",
      "-i",
      input,
      "-c:v",
      "rawvideo",
      "-pix_fmt",
      "yuyv422",
      file,
    ]);
  return Object.fromEntries(files);
}

async function measure(cameras) {
  const site = await Site.start();
  const world = cameras === "world" ? ["--world", "simulation/desk"] : [];
  const [leader, follower] = await Promise.all([startRig(site, "so101_leader"), startRig(site, "so101", ...world)]);
  if (cameras === "videos") await giveCameras(site, follower.name, makeVideos(site), SIZE);
  const record = ["--record", join(site.folder, "data"), "--task", "Step", "--cameras", "top,wrist"];
  const flags = ["--max-speed", "1", ...(cameras === "none" ? [] : record)];
  const terminal = new Terminal(site, ["teleop", leader.name, follower.name, ...flags]);
  try {
    await (await terminal.agrees()).sees(/is following/);
    await sleep(2000);
    terminal.press(" ");
    for (let step = 0; step < STEPS; step++) {
      const [name, { home }] = JOINTS[step % JOINTS.length];
      const isOut = Math.floor(step / JOINTS.length) % 2 === 0;
      await Promise.all([leader.tell(`pose ${name} ${isOut ? home - STEP.radians : home}`), sleep(STEP.intervalMs)]);
    }
    terminal.press("q");
    const { status, output } = await terminal.ended;
    if (status !== 0) throw new Error(output);
    return rowOf(cameras, latencies(stepsRead(leader), await follower.tap.motions()), output);
  } finally {
    terminal.kill();
    await site.close();
    await Promise.all([leader.close(), follower.close()]);
  }
}

/** Each change of a servo's position in the leader's replies, timed from the arrival of the request that found it. */
function stepsRead({ log }) {
  const [steps, positions] = [[], new Map()];
  let request;
  for (const line of readFileSync(log, "utf8").trim().split("\n")) {
    const { at, to, hex } = JSON.parse(line);
    const bytes = Buffer.from(hex, "hex");
    if (to === "device")
      request = bytes[4] === SYNC_READ && { at, offset: PRESENT_POSITION - bytes[5], size: bytes[6] };
    if (to === "device" || !request || request.offset < 0 || request.offset + 2 > request.size) continue;
    const [id, ticks] = [bytes[2], bytes.readUInt16LE(5 + request.offset)];
    const direction = Math.sign(ticks - (positions.get(id) ?? ticks));
    if (direction) steps.push({ at: request.at, id, direction });
    positions.set(id, ticks);
  }
  return steps;
}

/** To the first goal that moves the same servo of the follower the same way. */
function latencies(steps, goals) {
  return steps.map(({ at, id, direction }) => {
    const own = goals.filter(({ values }) => values[id] !== undefined);
    const before = own.findLast((goal) => goal.at <= at).values[id];
    return (own.find((goal) => goal.at > at && Math.sign(goal.values[id] - before) === direction)?.at ?? Infinity) - at;
  });
}

function rowOf(cameras, delays, output) {
  const slow = [...output.matchAll(/gave only ([\d.]+) frames/g)].map(([, rate]) => Number(rate));
  const worst = quantile(delays, 0.99);
  return {
    "Recording at 640×480": { none: "nothing", videos: "two videos, as webcams", world: "two rendered cameras" }[
      cameras
    ],
    Steps: String(delays.length),
    Median: milliseconds(median(delays)),
    "99th percentile": judged(milliseconds(worst), worst < MAX_LATENCY_MS),
    Longest: milliseconds(Math.max(...delays)),
    "New pictures a second":
      cameras === "none" ? "" : judged(slow.length ? String(Math.min(...slow)) : `27 to ${FPS}`, !slow.length),
  };
}
