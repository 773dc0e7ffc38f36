import { once } from "node:events";
import { connect } from "node:net";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { Site, until } from "../../support/host.ts";

const site = await Site.start();
afterAll(() => site.close());
const agent = await site.agent("ada");

/** Sends every call before any is answered. */
async function pipeline(...calls) {
  const { host, hostname, port } = new URL(site.info.hostUrl);
  const socket = connect({ host: hostname, port });
  onTestFinished(() => socket.destroy());
  await once(socket, "connect");
  for (const [tool, input] of calls) {
    const body = JSON.stringify(input);
    const headers = `Host: ${host}\r\nAuthorization: Bearer ${agent.credential}\r\nContent-Length: ${body.length}`;
    socket.write(`POST /control/${tool} HTTP/1.1\r\n${headers}\r\n\r\n${body}`);
  }
  return socket;
}

it("pipelined calls are all answered", async () => {
  let answers = "";
  (await pipeline(...Array(20).fill(["whoami", {}]))).on("data", (data) => {
    answers += data;
  });
  await until(() => answers.split("HTTP/1.1 200").length === 21, "twenty answers");
  expect(site.log).not.toContain("Warning");
});

it("each pipelined call is cancelled when its client goes", async () => {
  const worlds = [await agent.launch("simulation/desk"), await agent.launch("simulation/desk")];
  const endless = { code: "for (;;) await sleep(0.1)", timeoutMs: 300_000 };
  const socket = await pipeline(...worlds.map(({ embodimentId }) => ["evaluate_code", { ...endless, embodimentId }]));
  const timeOf = async (world) => (await world.describe()).simTime;
  for (const world of worlds) await until(() => timeOf(world), "its program to run");
  socket.destroy();
  for (const world of worlds) {
    const times = [];
    const hasStood = async () => times.unshift(await timeOf(world)) > 5 && times[0] === times[5];
    await until(hasStood, "its clock to stand", 15, 100);
  }
});
