import assert from "node:assert/strict";
import { on } from "node:events";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import sharp from "sharp";
import { WebSocket } from "ws";
import { distance } from "../../test/support/geometry.ts";
import { finished, REACHING } from "../../test/support/trials.ts";

export const WAREHOUSE = "simulation/warehouse";

/** By seed, from the first run of each. */
const digests = new Map();

export async function inWorld(agent, name, work) {
  const world = await agent.launch(name);
  try {
    return await work(world);
  } finally {
    await world.close();
  }
}

async function reach(call, { between }) {
  const target = [between(0.3, 0.5), between(-0.3, 0.3), between(0.2, 0.35)];
  await call("ik", { target, along: [0, 0, -1] });
  assert.ok(distance((await call("describe_world")).robots[0].tool.position, target) < 0.002);
}

/** `jpeg` is bytes from MCP, or base64 from /control. */
async function assertPicture(jpeg, width) {
  const picture = sharp(Buffer.from(jpeg, "base64"));
  if (width) assert.equal((await picture.metadata()).width, width);
  assert.ok((await picture.greyscale().stats()).channels[0].stdev > 2, "The picture is blank.");
}

export function framesUrl({ site }, agent, { threadId }) {
  return `${site.info.apiUrl.replace("http", "ws")}/rt/thread/${threadId}?token=${agent.apiKey}`;
}

/** A program has a world to itself, since it would take any other that its principal runs. */
const program =
  (input, check) =>
  (_, { agent, between }) =>
    inWorld(agent, WAREHOUSE, async ({ embodimentId }) => {
      const params = { n: Math.floor(between(1, 1000)) };
      const { body } = await agent.post("evaluate_code", { timeoutMs: 60_000, ...input, params, embodimentId });
      assert.ok(check(body, params), JSON.stringify(body));
    });

export const SIMULATION = {
  "built-in worlds": {
    times: 6,
    losesTo: ["world worker"],
    async run(_, turn) {
      const { api } = turn.agent;
      const { embodimentId } = await api("launch", { world: WAREHOUSE, seed: turn.serial });
      const call = (tool, input) => api(tool, { ...input, embodimentId });
      try {
        for (const camera of ["overview", "wrist"]) {
          await reach(call, turn);
          const width = 16 * Math.floor(turn.between(20, 50));
          await assertPicture((await call("observe", { camera, width })).jpeg, width);
        }
      } finally {
        await call("close_world");
      }
    },
  },
  "URDF worlds": {
    losesTo: ["world worker"],
    run: (_, { agent, between }) =>
      inWorld(agent, "arm.urdf", async (world) => {
        const pan = between(-1, 1);
        await world.act("ctrl", { targets: { pan } });
        await world.act("step", { n: 1000 });
        assert.ok(Math.abs((await world.describe()).robots[0].joints.pan - pan) < 0.01);
        await assertPicture((await world.call("observe")).jpeg, 640);
      }),
  },
  "good programs": {
    times: 3,
    losesTo: ["world worker", "sandbox"],
    run: program(
      { code: "await robot.moveTo([0.4, 0, 0.3]); [2 * params.n, robot.tool().position[2]]" },
      ({ value }, { n }) => value?.[0] === 2 * n && Math.abs(value[1] - 0.3) < 0.002,
    ),
  },
  "throwing programs": {
    losesTo: ["world worker", "sandbox"],
    run: program({ code: "throw new Error('No ' + params.n)" }, ({ error }, { n }) =>
      error?.message.includes(`No ${n}`),
    ),
  },
  "looping programs": {
    losesTo: ["world worker", "sandbox"],
    run: program({ code: "for (;;);", timeoutMs: 200 }, ({ error }) => error?.code === "timeout"),
  },
  "memory hogs": {
    share: 0.3,
    losesTo: ["world worker", "sandbox"],
    run: program({ code: "const all = []; for (;;) all.push(new Array(1e6).fill(1))" }, ({ error }) =>
      error?.message.includes("programMemoryBytes"),
    ),
  },
  // No kill excuses these: a trial whose worker dies is run again.
  trials: {
    async run(_, { agent, between }) {
      const seed = Math.floor(between(0, 3));
      const { status, completed, digest } = await finished(agent, { ...REACHING, trials: 8, seed });
      if (!digests.has(seed)) digests.set(seed, digest);
      assert.deepEqual([status, completed, digest], ["done", 8, digests.get(seed)]);
    },
  },
  "cancelled trials": {
    share: 0.3,
    async run(_, { agent, serial }) {
      const { id } = await agent.call("sim_trials", { ...REACHING, trials: 2000, seed: serial, wait: 0.3 });
      const { status, completed } = await agent.call("cancel_trials", { id, wait: true });
      assert.ok(status === "cancelled" && completed < 2000, `${status} after ${completed}`);
    },
  },
  recordings: {
    losesTo: ["world worker"],
    run: (_, turn) =>
      inWorld(turn.agent, WAREHOUSE, async (world) => {
        const { recordingId } = await world.call("start_recording", { picturesPerSecond: 2 });
        const call = (tool) => turn.agent.call(tool, { recordingId });
        let file;
        try {
          await reach(world.call, turn);
          ({ file } = await call("stop_recording"));
          assert.ok(existsSync(file));
          await assertPicture((await call("read_recording")).jpeg);
        } finally {
          while ((await call("stop_recording")).status === "finishing") await sleep(100);
          await call("delete_recording");
        }
        assert.ok(!existsSync(file));
      }),
  },
  "frame sockets": {
    losesTo: ["world worker"],
    run: (setup, turn) =>
      inWorld(turn.agent, WAREHOUSE, async (world) => {
        const socket = new WebSocket(framesUrl(setup, turn.agent, world));
        const messages = on(socket, "message", { close: ["close"], signal: AbortSignal.timeout(30_000) });
        try {
          await reach(world.call, turn);
          const movedAt = Date.now();
          for await (const [data] of messages) {
            const { t, at, url } = JSON.parse(data);
            if (t === "frame" && at > movedAt) return await assertPicture(url.split(",")[1]);
          }
          assert.fail("The socket closed with no fresh frame.");
        } catch (error) {
          // A socket does not say why its frames ended.
          await world.describe();
          throw error;
        } finally {
          socket.on("error", () => {}).terminate();
        }
      }),
  },
};
