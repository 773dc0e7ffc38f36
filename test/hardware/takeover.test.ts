import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { emulateGrbl } from "../../src/hardware/emulators/grbl/emulator.ts";
import { publishStopAddress } from "../../src/hardware/stop/stop-socket.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { Site } from "../support/host.ts";
import { asOwner } from "../support/rig.ts";

it("`armature stop` halts a machine whose process does not answer, though its bridge drops the first connection", async () => {
  const site = new Site();
  let client;
  let connections = 0;
  const router = emulateGrbl((bytes) => client?.write(bytes));
  const bridge = createServer((socket) => {
    if (++connections === 1) return socket.destroy();
    client = socket.on("data", (bytes) => router.receive(bytes)).on("error", () => {});
  });
  const unanswering = createSocket("udp4");
  onTestFinished(() => {
    for (const one of [router, bridge, unanswering]) one.close();
    return site.close();
  });
  await Promise.all([
    once(bridge.listen(0, "127.0.0.1"), "listening"),
    once(unanswering.bind(0, "127.0.0.1"), "listening"),
  ]);
  const unit = {
    id: "unit_1",
    name: "router",
    profile: readDevice("grbl"),
    port: `tcp://127.0.0.1:${bridge.address().port}`,
  };
  await asOwner(site, ({ store }) =>
    store.write(() => store.run("INSERT INTO units VALUES (?, ?)", unit.name, JSON.stringify(unit))),
  );
  // The pid now belongs to another program, as it may after a crash.
  publishStopAddress(site.home, { unit: unit.name, pid: process.pid, port: unanswering.address().port, token: "none" });
  router.receive(Buffer.from("M3 S500\nG91 G1 Z-20 F10\n"));
  expect(router.state()).toMatchObject({ state: "Run", spindle: 500 });

  expect(await site.json("stop")).toMatchObject({ stopped: ["router"], problems: [] });
  expect(router.state()).toMatchObject({ state: "Idle", spindle: 0 });
  expect(connections).toBe(2);
});
