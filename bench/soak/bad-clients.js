import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { framesUrl, inWorld, WAREHOUSE } from "./simulation.js";

const OVERSIZED_BYTES = 17 * 2 ** 20;

/** A connection to the host that nobody reads. */
async function sendRaw({ site }, text) {
  const { hostname, port } = new URL(site.info.hostUrl);
  const socket = connect({ host: hostname, port });
  await once(socket, "connect");
  socket.on("error", () => {}).write(text);
  return socket;
}

function requestOf({ site }, agent, tool, input, length = JSON.stringify(input).length) {
  const headers = `Host: ${new URL(site.info.hostUrl).host}\r\nAuthorization: Bearer ${agent.credential}`;
  return `POST /control/${tool} HTTP/1.1\r\n${headers}\r\nContent-Length: ${length}\r\n\r\n${JSON.stringify(input)}`;
}

async function statusOf(socket) {
  const [data] = await once(socket, "data").finally(() => socket.destroy());
  return Number(String(data).split(" ")[1]);
}

export const BAD_CLIENTS = {
  "clients that vanish": {
    losesTo: ["world worker"],
    run: (setup, { agent, between }) =>
      inWorld(agent, WAREHOUSE, async ({ embodimentId, describe }) => {
        const code = "for (;;) await sleep(0.1)";
        const sockets = await Promise.all(
          [
            requestOf(setup, agent, "evaluate_code", { code, embodimentId, timeoutMs: 300_000 }),
            requestOf(setup, agent, "read_messages", agent.endlessWait),
            requestOf(setup, agent, "write_file", { path: "notes/half.md" }, 100_000),
            "POST /mcp HTTP/1.1\r\nHo",
          ].map((text) => sendRaw(setup, text)),
        );
        await sleep(between(20, 300));
        for (const socket of sockets) between(0, 1) < 0.5 ? socket.destroy() : socket.resetAndDestroy();
        let [before, now] = [undefined, (await describe()).simTime];
        for (let look = 0; now !== before; look++) {
          assert.ok(look < 50, "The program ran on without its caller.");
          await sleep(200);
          [before, now] = [now, (await describe()).simTime];
        }
      }),
  },
  "clients that never read": {
    losesTo: ["world worker"],
    run: (setup, { agent }) =>
      inWorld(agent, WAREHOUSE, async (world) => {
        const frames = new WebSocket(framesUrl(setup, agent, world));
        await once(frames, "open");
        frames.pause();
        const look = requestOf(setup, agent, "observe", { embodimentId: world.embodimentId, depth: true });
        const socket = await sendRaw(setup, look.repeat(5));
        try {
          await sleep(1000);
          assert.equal((await world.call("observe")).width, 640);
        } finally {
          socket.destroy();
          frames.terminate();
        }
      }),
  },
  "malformed requests": {
    times: 2,
    async run(setup, { agent }) {
      for (const body of ["{", "[]", '{"world": 7}', '{"wrld": "x"}', `${"[".repeat(5000)}${"]".repeat(5000)}`])
        assert.match((await agent.refusal("launch", body)).code, /^(invalid_argument|limit)$/);
      assert.equal(await statusOf(await sendRaw(setup, "\0\xff not HTTP\r\n\r\n")), 400);
      assert.equal(
        await statusOf(await sendRaw(setup, requestOf(setup, { credential: "cagp_no" }, "whoami", {}))),
        401,
      );
    },
  },
  "oversized requests": {
    share: 0.5,
    async run(setup, { agent }) {
      const request = requestOf(setup, agent, "evaluate_code", { code: " ".repeat(OVERSIZED_BYTES) });
      assert.equal(await statusOf(await sendRaw(setup, request)), 413);
    },
  },
};
