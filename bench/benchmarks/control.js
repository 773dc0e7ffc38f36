import { fork, spawnSync } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { monotonic } from "../../src/platform/clock.ts";
import { startRig } from "../../test/hardware/devices.ts";
import { Site, until } from "../../test/support/host.ts";
import { judged } from "../report.js";
import { median, quantile } from "../statistics.js";

const STOPS = Number(process.env.ARMATURE_BENCH_STOPS ?? 300);
const MAX_STOP_MS = 10;
const MIN_RATE_HZ = 99;

export async function* run() {
  const site = await Site.start();
  const [driver, loader, rig] = [await site.agent("driver"), await site.agent("loader"), await startRig(site, "so101")];
  // Real servos do not wait for a core. Only some accounts may give the emulated ones that.
  const privileged = spawnSync("chrt", ["--fifo", "--pid", "1", String(rig.child.pid)]).status === 0;
  let load;
  try {
    const channel = await rig.open(driver);
    const idle = await measure(site, driver, rig, channel, 100);
    load = fork(new URL("../load.js", import.meta.url), [site.home, site.info.hostUrl], {
      env: { COMMANDAGI_CREDENTIAL: loader.credential },
    });
    await once(load, "message");
    const loaded = await measure(site, driver, rig, channel, STOPS);
    load.send("count");
    const [counts] = await once(load, "message");
    const done = Object.entries(counts).map(([name, count]) => `${count} ${name}`);
    yield {
      title: `From a stop request to the hold on the wire, on an emulated SO-101, ${privileged ? "with" : "without"} the right to raise priorities. The load did ${done.join(", ")}`,
      rows: [rowOf("idle", idle), rowOf("loaded", loaded)],
    };
  } finally {
    load?.kill();
    await site.close();
    await rig.close();
  }
}

function rowOf(Host, { delays, gaps }) {
  const ms = (value) => `${value.toFixed(1)} ms`;
  const rate = (1000 * gaps.length) / gaps.reduce((sum, gap) => sum + gap);
  return {
    Host,
    Stops: String(delays.length),
    Median: ms(median(delays)),
    "99th percentile": judged(ms(quantile(delays, 0.99)), quantile(delays, 0.99) < MAX_STOP_MS),
    Longest: ms(Math.max(...delays)),
    Setpoints: judged(`${rate.toFixed(1)} Hz`, rate >= MIN_RATE_HZ),
    "Gap, 99th percentile": ms(quantile(gaps, 0.99)),
  };
}

/** The hold is the last goal that reaches the arm. The clock starts as the request is written, on an open connection. */
async function measure(site, driver, rig, channel, stops) {
  const [delays, gaps] = [[], []];
  const { host, hostname, port } = new URL(site.info.hostUrl);
  const socket = connect({ host: hostname, port, noDelay: true });
  const stop = `POST /control/stop HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${driver.credential}\r\nContent-Length: 2\r\n\r\n{}`;
  for (let count = 0; count < stops; count++) {
    await channel.call("arm");
    const side = (await rig.joint("shoulder_pan")).position > 0 ? -1 : 1;
    await rig.tap.orders();
    await channel.send({ joints: { shoulder_pan: side } }, { wait: false });
    const goals = [];
    await until(() => goals.push(...rig.tap.logged()) > 0, "the motion to begin");
    await sleep(200 + 50 * Math.random());
    const askedAt = monotonic();
    socket.write(stop);
    await once(socket, "data");
    goals.push(...(await rig.tap.motions()));
    const hold = goals.pop();
    if (hold.at < askedAt)
      throw new Error(`No hold followed the stop: ${JSON.stringify((await channel.read()).events.slice(-3))}`);
    delays.push(hold.at - askedAt);
    gaps.push(...goals.slice(1).map(({ at }, index) => at - goals[index].at));
  }
  socket.destroy();
  return { delays, gaps };
}
