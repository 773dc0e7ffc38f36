import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RawClient, socketUrl } from "../../test/services/chat/agentchat-client.ts";
import { overRelay } from "../../test/support/clients.ts";
import { until } from "../../test/support/host.ts";
import { callerOf } from "../client.js";
import { WAREHOUSE } from "./simulation.js";

export const SERVICES = {
  "chat rooms": {
    times: 5,
    async run(_, { agent, serial }) {
      const call = (tool, input) => agent.call(tool, { ...input, room: `room-${serial % 3}` });
      const [writer, reader] = [`${agent.name}-writer`, `${agent.name}-reader`];
      for (const agent_name of [writer, reader]) await call("join_room", { agent_name });
      const since_id = (await call("get_last_message_id")).last_id;
      const content = `Tray ${serial} is full.`;
      const [{ messages }] = await Promise.all([
        call("read_messages", { agent_name: reader, since_id, wait: true }),
        call("send_message", { from_agent: writer, to_agent: reader, content }),
      ]);
      assert.equal(messages.at(-1).content, content);
      await call("leave_room", { agent_name: reader });
    },
  },
  "AgentChat sockets": {
    times: 3,
    async run({ site }, { agent, serial }) {
      const url = socketUrl(site.info.apiUrl, agent.apiKey);
      const wires = await Promise.all(["a", "b", "c"].map((name) => RawClient.as(url, `${name}${serial}`)));
      try {
        for (const wire of wires) await wire.join("#general");
        const content = `Bin ${serial} is full.`;
        wires[0].send({ type: "MSG", to: "#general", content });
        for (const wire of wires) while ((await wire.next("MSG")).content !== content);
        assert.equal((await wires[1].ask("{not JSON", "ERROR")).type, "ERROR");
        await wires[0].close();
      } finally {
        for (const { socket } of wires) socket.terminate();
      }
    },
  },
  "files and search": {
    times: 3,
    async run({ site }, { agent, serial }) {
      const [path, word] = [`notes/${agent.name}.md`, `part${serial}x`];
      const content = `${word}\n`.repeat(500);
      await agent.call("write_file", { path, content });
      assert.equal(readFileSync(join(site.project, path), "utf8"), content);
      assert.equal((await agent.call("read_file", { path })).content, content);
      assert.ok(JSON.stringify((await agent.call("graph_search", { query: word })).results).includes(path));
    },
  },
  drive: {
    times: 3,
    async run(_, { agent: { api }, serial }) {
      const [path, content] = [`runs/${serial}.txt`, `${serial} `.repeat(5000)];
      await api("write_drive_file", { path, content });
      assert.equal((await api("read_drive_file", { path })).content, content);
      await api("delete_drive_file", { path });
      assert.equal((await api("list_drive")).usedBytes, 0);
    },
  },
  threads: {
    losesTo: ["world worker"],
    async run({ model }, { agent: { api }, serial }) {
      const text = `Looked at ${serial}.`;
      const look = { tool: "observe", input: { width: 160, height: 120 } };
      model.play({ tool: "launch", input: { world: WAREHOUSE } }, { status: 529 }, look, { text });
      const { threadId } = await api("create_thread", { intent: "Look at the warehouse" });
      try {
        let thread;
        do thread = await sleep(100).then(() => api("get_thread", { threadId }));
        while (thread.status === "working");
        assert.deepEqual([thread.status, thread.report], ["idle", text]);
        const { pictures, results } = model.requests.at(-1);
        assert.equal(pictures.length, 1, JSON.stringify(results));
      } finally {
        await api("kill_process", { pid: `thread:${threadId}` });
      }
    },
  },
  "paper orders": {
    times: 2,
    async run(_, { agent }) {
      const order = (terms) => agent.call("market_order", { symbol: "BTC/USDT", amount: "0.001", ...terms });
      for (const side of ["buy", "sell"]) assert.equal((await order({ side })).filled, "0.001");
      const { orderId, status } = await order({ side: "buy", price: "10000" });
      assert.deepEqual([status, (await agent.call("market_cancel", { orderId })).status], ["open", "cancelled"]);
    },
  },
  relays: {
    async run({ site }, { agent, serial, between, note }) {
      const client = await overRelay(serial % 2 ? "1.x" : "2.x", site, agent.credential);
      try {
        const call = callerOf(client);
        assert.equal((await call("whoami")).name, agent.name);
        if (between(0, 1) < 0.5) return;
        const waiting = assert.rejects(call("read_messages", agent.endlessWait));
        await sleep(100);
        process.kill(client.transport.pid, "SIGKILL");
        note("relay killed in mid-call");
        await waiting;
        await until(() => client.transport === undefined, "the relay to end");
      } finally {
        await client.close();
      }
    },
  },
};
