import { createSocket } from "node:dgram";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { expect, it } from "vitest";
import { Guard } from "../../src/hardware/guard/guard.ts";
import { datagram } from "../../src/hardware/stop/stop-socket.ts";
import { monotonic } from "../../src/platform/clock.ts";
import { temporaryFolder, until } from "../support/host.ts";

it("stops when the host's heartbeats end, but not when its own process stalls", async (context) => {
  const home = temporaryFolder();
  const host = createSocket("udp4");
  context.onTestFinished(() => {
    host.close();
    rmSync(home, { recursive: true });
  });
  const halts = [];
  const guard = new Guard(
    home,
    async (cause) => void halts.push(cause.details.fault),
    () => {},
  );
  const line = await guard.listen();
  host.connect(line.port, "127.0.0.1");
  await once(host, "connect");
  guard.arm(monotonic());

  // Each stall falls between the reading of heartbeats and the guard's check, and a heartbeat arrives during it.
  let holdUps = 0;
  const holdUp = () => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250);
    host.send(datagram(line, "beat"));
    holdUps++;
  };
  const timer = setInterval(() => setImmediate(holdUp), 1);
  await until(() => holdUps >= 4);
  clearInterval(timer);
  expect(halts).toEqual([]);

  await until(() => halts.length, "the silence to be noticed");
  expect(halts).toEqual(["host"]);
});
