import { setTimeout as sleep } from "node:timers/promises";
import { RawClient, socketUrl } from "../../test/services/chat/agentchat-client.ts";
import { Site, until } from "../../test/support/host.ts";
import { judged } from "../report.js";
import { median, quantile } from "../statistics.js";

const SOCKETS = 500;
const MESSAGES = 200;
const MAX_DELIVERY_MS = 50;
const BETWEEN_MESSAGES_MS = 50;

export async function* run() {
  const site = await Site.start();
  try {
    const url = socketUrl(site.info.apiUrl, (await site.agent("crowd")).apiKey);
    const wires = [];
    while (wires.length < SOCKETS) {
      const wire = await RawClient.as(url, `agent-${wires.length}`);
      await wire.join("#general");
      wire.socket.removeAllListeners("message");
      wires.push(wire);
    }
    const delays = [];
    const note = (data) => {
      const { type, content } = JSON.parse(data);
      if (type === "MSG") delays.push(performance.now() - Number(content));
    };
    for (const { socket } of wires) socket.on("message", note);
    // Lets the notices of all those joins arrive.
    await sleep(1000);
    for (const wire of wires.slice(0, MESSAGES)) {
      wire.send({ type: "MSG", to: "#general", content: `${performance.now()}`.padEnd(200) });
      await sleep(BETWEEN_MESSAGES_MS);
    }
    await until(() => delays.length === SOCKETS * MESSAGES, "every delivery");
    const ms = (value) => `${value.toFixed(1)} ms`;
    const slow = quantile(delays, 0.99);
    yield {
      title: `From a send to its arrival, with ${SOCKETS} sockets in one channel and ${1000 / BETWEEN_MESSAGES_MS} messages a second`,
      rows: [
        {
          Deliveries: String(delays.length),
          Median: ms(median(delays)),
          "99th percentile": judged(ms(slow), slow < MAX_DELIVERY_MS),
          Longest: ms(quantile(delays, 1)),
        },
      ],
    };
  } finally {
    await site.close();
  }
}
