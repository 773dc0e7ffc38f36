import { openStream } from "../../src/app/sdk/index.ts";
import { monotonicSeconds } from "../../src/platform/clock.ts";
import { between, seededRandom } from "../../src/robot/random.ts";
import { StreamTracker } from "../../src/robot/streaming/tracker.ts";
import { guardModelOf } from "../../src/sim/collision/guard-model.ts";
import { measureAxes, streamAxesOf } from "../../src/sim/world/stream-axes.ts";
import { startRig, TICKS_A_RADIAN } from "../../test/hardware/devices.ts";
import { Site } from "../../test/support/host.ts";
import { atRate } from "../../test/support/streams.ts";
import { HAS_SHARED_MODELS, openWorld } from "../../test/support/worlds.ts";
import { judged, milliseconds } from "../report.js";
import { mean, quantile } from "../statistics.js";

const MAX_LAG_MS = 60;
const MAX_TICK_MS = 0.2;
const SECONDS = 10;
const TICKS = 100_000;

/** The pan swings as 1 − cos. The brisk one covers 46° in 0.45 s, at up to 158° a second. */
const SWINGS = [
  { name: "gentle", maxSpeed: 0.25, radians: 0.1, hertz: 0.5 },
  { name: "steady", maxSpeed: 1, radians: 0.4, hertz: 0.5 },
  { name: "brisk", maxSpeed: 1, radians: 0.4, hertz: 1.1 },
];

export async function* run() {
  const rows = [];
  for (const swing of SWINGS) for (const door of ["/stream", "send_command"]) rows.push(await follow(swing, door));
  yield { title: "A 30 Hz stream on an emulated SO-101", rows };
  const worlds = [
    ["SO-101, desk", "simulation/desk"],
    ["arm6, warehouse", "simulation/warehouse"],
    ...(HAS_SHARED_MODELS ? [["Panda's meshes, on a table", onTable("panda/panda.xml")]] : []),
  ];
  yield { title: "One tick of the tracker and its guard, under hostile targets", rows: worlds.map(tick) };
}

function onTable(device) {
  const table = { id: "table", size: [3, 3, 0.1], position: [0, 0, -0.05], fixed: true };
  return { devices: [{ id: "arm", device }], objects: [table] };
}

async function follow({ name, maxSpeed, radians, hertz }, door) {
  const site = await Site.start();
  const [agent, rig] = await Promise.all([site.agent("driver"), startRig(site, "so101")]);
  try {
    const channel = await rig.armed(agent, { maxSpeed });
    const [{ values: start }] = await rig.tap.motions();
    const stream = await openStream(site.info.hostUrl, agent.credential, channel.id);
    const measured = [];
    stream.on("observation", ({ time, joints }) => measured.push([time, joints.shoulder_pan]));
    const startedAt = monotonicSeconds();
    const panAt = (time) => radians * (1 - Math.cos(2 * Math.PI * hertz * (time - startedAt)));
    await atRate(30, SECONDS, () => {
      const joints = { shoulder_pan: panAt(monotonicSeconds()) };
      return door === "/stream" ? stream.send(joints) : channel.send({ stream: joints });
    });
    stream.close();
    const isSteady = ([time]) => time > startedAt + 1 && time < startedAt + SECONDS - 0.1;
    const goals = (await rig.tap.motions())
      .map(({ at, values }) => [at / 1000, (values[1] - start[1]) / TICKS_A_RADIAN])
      .filter(isSteady);
    const [wire, arm] = [lagOf(goals, panAt), lagOf(measured.filter(isSteady), panAt)];
    const gaps = goals.slice(1).map(([time], at) => 1000 * (time - goals[at][0]));
    return {
      Swing: `${name}, ${(2 * Math.PI * hertz * radians).toFixed(1)} rad/s`,
      Grant: String(maxSpeed),
      Through: door,
      "Goals' lag": `${wire.ms} ms`,
      "Arm's lag": judged(`${arm.ms} ms`, arm.ms < MAX_LAG_MS),
      "Goals' worst error besides": `${((wire.worst * 180) / Math.PI).toFixed(2)}°`,
      Goals: `${(1000 / mean(gaps)).toFixed(1)} Hz`,
      "Gap, 99th percentile": milliseconds(quantile(gaps, 0.99)),
    };
  } finally {
    await site.close();
    await rig.close();
  }
}

/** The delay at which the targets fit these [time, position] samples best, and the worst error that is then left. */
function lagOf(samples, panAt) {
  const fits = Array.from({ length: 300 }, (_, ms) => {
    const errors = samples.map(([time, position]) => Math.abs(position - panAt(time - ms / 1000)));
    return { ms, squares: mean(errors.map((error) => error ** 2)), worst: Math.max(...errors) };
  });
  return fits.reduce((best, fit) => (fit.squares < best.squares ? fit : best));
}

/** Every 1.5 s the targets leap to anywhere in the joints' ranges, which is often into something. */
function tick([Arm, definition]) {
  const world = openWorld(definition);
  const axes = streamAxesOf(world, world.robot());
  const tracker = new StreamTracker(
    axes,
    { maxSpeed: 1 },
    measureAxes(world, axes),
    guardModelOf(world, world.robot(), axes),
  );
  world.dispose();
  const random = seededRandom(1);
  const [all, limited] = [[], []];
  let joints;
  for (let count = 0; count < TICKS; count++) {
    if (count % 150 === 0)
      joints = Object.fromEntries(axes.map(({ name, lower, upper }) => [name, between(random, lower, upper)]));
    const began = performance.now();
    if (count % 3 === 0) tracker.setTargets({ joints }, count / 100);
    tracker.step((count + 1) / 100, 0.01, tracker.positions);
    all.push(performance.now() - began);
    if (tracker.limited) limited.push(all.at(-1));
  }
  const cell = (ms) => judged(`${ms.toFixed(3)} ms`, ms < MAX_TICK_MS);
  return {
    Arm,
    "Ticks limited": `${Math.round((100 * limited.length) / TICKS)}%`,
    Mean: cell(mean(all)),
    "Mean while limited": cell(mean(limited)),
    "99th percentile": cell(quantile(all, 0.99)),
  };
}
