import assert from "node:assert/strict";
import { Site } from "../../test/support/host.ts";
import { asOwner } from "../../test/support/rig.ts";
import { finished, REACHING } from "../../test/support/trials.ts";
import { descendantsOf, inspect, sum } from "../processes.js";
import { judged } from "../report.js";

/** Ten, plus the 20% by which times vary between runs. */
const MAX_RATIO = 12;
/** A smaller rise cannot be told from the garbage collector's timing, and counts as this. */
const MIN_RISE_MIB = 10;
const PASSES = 2;
const PRINT_PEAK_KIB = "process.on('exit', () => console.error(process.resourceUsage().maxRSS))";

/**
 * Each `run` does its work at a size, and passes each part of it to `timed`. `warmUp` is the size that loads its code.
 * `reportedSizes` have no target: past 1,000 loose objects, MuJoCo's compiler takes time with the square of their number.
 */
const KINDS = {
  Objects: {
    sizes: [100],
    // Ten times this is near the most that a world may have.
    reportedSizes: [499],
    warmUp: 1,
    async run({ site, agent }, count, timed) {
      site.write(`worlds/many-${count}.json`, JSON.stringify(manyBoxes(count)));
      const world = await timed("launch", () => agent.launch(`many-${count}`));
      await timed("1000 steps, in which all fall and settle", () => world.act("step", { n: 1000 }));
      await timed("10 moves and pictures", async () => {
        for (let move = 0; move < 10; move++) {
          await world.call("ik", { target: [0.4, 0.2 * (-1) ** move, 0.3] });
          await world.call("observe");
        }
      });
      assert.equal((await timed("describe_world", () => world.describe())).objects.length, count + 1);
      await world.close();
    },
  },
  // A bin has five shapes, and its centre of mass is off its origin.
  "Loose bins": { sizes: [100], reportedSizes: [499], warmUp: 1, run: launching((count) => manyBoxes(count, "bin")) },
  "Fixed shapes": { sizes: [1990], warmUp: 10, run: launching(rackOf) },
  Faces: {
    sizes: [100_000],
    warmUp: 1000,
    async run({ site, agent }, faces, timed) {
      site.write(`ball-${faces}.stl`, roughBall(faces));
      const model = site.write(
        `ball-${faces}.xml`,
        `<mujoco><asset><mesh name="ball" file="ball-${faces}.stl"/></asset>
          <worldbody><body><joint name="spin"/><geom type="mesh" mesh="ball"/></body></worldbody>
          <actuator><position name="spin" joint="spin" kp="100" dampratio="1"/></actuator></mujoco>`,
      );
      const world = await timed("launch", () => agent.launch(model));
      await timed("the first picture", () => world.call("observe"));
      await timed("10 turns and pictures", async () => {
        for (let turn = 1; turn <= 10; turn++) {
          await world.act("ctrl", { targets: { spin: turn / 10 } });
          await world.act("step", { n: 100 });
          await world.call("observe");
        }
      });
      await world.close();
    },
  },
  Trials: {
    sizes: [200],
    warmUp: 20,
    async run({ agent }, trials, timed) {
      assert.equal((await timed("run", () => finished(agent, { ...REACHING, trials }))).completed, trials);
    },
  },
  Messages: {
    sizes: [1000],
    warmUp: 200,
    async run({ agent }, count, timed) {
      const call = (tool, input) => agent.call(tool, { ...input, room: `room-${count}` });
      await call("join_room", { agent_name: "me" });
      let since_id = (await call("get_last_message_id")).last_id;
      await timed("send", async () => {
        for (let sent = 0; sent < count; sent++) await call("send_message", { from_agent: "me", content: `${sent}` });
      });
      await timed("read all", async () => {
        for (let read = 0; read < count; ) {
          const { messages } = await call("read_all_messages", { since_id });
          read += messages.length;
          since_id = messages.at(-1).id;
        }
      });
    },
  },
  "Journal rows": {
    sizes: [30_000],
    warmUp: 0,
    async run({ site, agent }, rows, timed) {
      if (!rows) return;
      await site.stopHost();
      const event = { type: "call", principal: "bench", tool: "ik", input: { target: [0.3, 0, 0.4] } };
      await asOwner(site, async ({ journal }) => {
        for (let row = 0; row < rows; row += 1000)
          await Promise.all(Array.from({ length: 1000 }, () => journal.append(event)));
      });
      await timed("start the host, and make 200 calls", async () => {
        await site.startHost();
        for (let call = 0; call < 200; call++) await agent.call("whoami");
      });
      const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(PRINT_PEAK_KIB)}` };
      const verified = await timed("verify", () => site.cli(["journal", "verify", "--json"], { env }));
      const printed = await timed("print", () => site.cli(["journal"], { env }));
      assert.ok(JSON.parse(verified.stdout).records > rows && printed.stdout.split("\n").length > rows);
      return { memory: Math.max(verified.stderr, printed.stderr) / 1024 };
    },
  },
};

export async function* run() {
  const rows = [];
  const cases = Object.entries(KINDS).flatMap(([name, kind]) =>
    [...kind.sizes, ...(kind.reportedSizes ?? [])].map((size) => ({ name, kind, size })),
  );
  for (const { name, kind, size } of cases) {
    const [small, large] = [{}, {}];
    for (let pass = 0; pass < PASSES; pass++) {
      await measure(kind, size, small);
      await measure(kind, 10 * size, large);
    }
    for (const part in small) {
      const isMemory = part === "memory";
      const ratio = large[part] / (isMemory ? Math.max(small[part], MIN_RISE_MIB) : small[part]);
      const shown = (figure) => `${figure.toFixed(0)} ${isMemory ? "MiB" : "ms"}`;
      rows.push({
        Work: `${name}, ${size.toLocaleString("en")}: ${part}`,
        Once: shown(small[part]),
        "Ten times": shown(large[part]),
        Ratio: kind.sizes.includes(size) ? judged(ratio.toFixed(1), ratio <= MAX_RATIO) : ratio.toFixed(1),
      });
    }
  }
  yield { title: `Ten times the work, on fresh hosts. Target: a ratio of at most ${MAX_RATIO}`, rows };
}

/**
 * Keeps the least of each figure in `best`. Memory is the rise in the peaks of the host and all its descendants, unless
 * the work returns the peak of a command that it ran.
 */
async function measure({ run, warmUp }, size, best) {
  const site = await Site.start();
  const keep = (part, figure) => Object.assign(best, { [part]: Math.min(figure, best[part] ?? Infinity) });
  const peak = () => sum([inspect(site.info.pid), ...descendantsOf(site.info.pid)], ({ peakMib }) => peakMib);
  try {
    const stage = { site, agent: await site.agent("bench") };
    // The first worker's own warm-up must not count as the work's.
    const world = await stage.agent.launch("simulation/warehouse");
    await world.call("observe");
    await world.close();
    await run(stage, warmUp, (_, work) => work());
    const before = peak();
    let highest = 0;
    const own = await run(stage, size, async (part, work) => {
      const began = performance.now();
      const result = await work();
      keep(part, performance.now() - began);
      highest = Math.max(highest, peak());
      return result;
    });
    keep("memory", own?.memory ?? highest - before);
  } finally {
    await site.close();
  }
}

function launching(worldOf) {
  return async ({ site, agent }, count, timed) => {
    site.write(`worlds/sized-${count}.json`, JSON.stringify(worldOf(count)));
    await (await timed("launch", () => agent.launch(`sized-${count}`))).close();
  };
}

function rackOf(count) {
  const repeat = [
    { count: 10, step: [0, 0, 0.2] },
    { count: count / 10, step: [0, 0.2, 0] },
  ];
  return {
    ...manyBoxes(1),
    scenery: [{ name: "rack", position: [2, 0, 0], shapes: [{ size: [0.1, 0.1, 0.1], repeat }] }],
  };
}

/** An arm, and beside it a square of boxes that start 1 cm over the floor. */
function manyBoxes(count, shape = "box") {
  const side = Math.ceil(Math.sqrt(count));
  const box = (_, at) => ({
    id: `box${at}`,
    shape,
    size: [0.04, 0.04, 0.04],
    position: [1 + 0.06 * (at % side), 0.06 * (Math.floor(at / side) - side / 2), 0.03],
    mass: 0.1,
  });
  return {
    devices: [{ id: "arm", device: "arm6", at: [0, 0, 0] }],
    objects: [
      { id: "floor", size: [12, 12, 0.1], position: [0, 0, -0.05], fixed: true },
      ...Array.from({ length: count }, box),
    ],
  };
}

/** A binary STL with about so many faces. Its bumps keep most corners off its hull, as on a real part. */
function roughBall(faces) {
  const rings = Math.round(Math.sqrt(faces / 4));
  const corner = (ring, around) => {
    const [down, turn] = [(Math.PI * ring) / rings, (Math.PI * (around % (2 * rings))) / rings];
    const radius = 0.1 + 0.01 * Math.sin(9 * down) * Math.sin(7 * turn);
    return [Math.sin(down) * Math.cos(turn), Math.sin(down) * Math.sin(turn), Math.cos(down)].map((x) => x * radius);
  };
  const bytes = Buffer.alloc(84 + 50 * 4 * rings ** 2);
  let face = 0;
  const write = (...corners) => {
    for (const [at, value] of corners.flat().entries()) bytes.writeFloatLE(value, 96 + 50 * face + 4 * at);
    face++;
  };
  for (let ring = 0; ring < rings; ring++)
    for (let around = 0; around < 2 * rings; around++) {
      write(corner(ring, around), corner(ring + 1, around), corner(ring + 1, around + 1));
      write(corner(ring, around), corner(ring + 1, around + 1), corner(ring, around + 1));
    }
  bytes.writeUInt32LE(face, 80);
  return bytes;
}
