import { createSocket } from "node:dgram";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { expect, it } from "vitest";
import { Guard } from "../../src/hardware/guard/guard.ts";
import { datagram } from "../../src/hardware/stop/stop-socket.ts";
import { monotonic } from "../../src/platform/clock.ts";
import { temporaryFolder, until } from "../support/host.ts";

it("blames the host for its silence, and not for the time that its own process was held up", async (context) => {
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

  // Each falls between the reading of the beats and the guard's judgement, and a beat arrives during it.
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
