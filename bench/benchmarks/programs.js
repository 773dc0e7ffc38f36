import { withHost } from "../client.js";
import { residentMemory } from "../memory.js";
import { judged } from "../report.js";
import { median, quantile } from "../statistics.js";

const [WARM_UP, CALLS] = [100, 500];
const MAX_CALL_MS = 10;
const MAX_GROWTH_MIB = 15;
const SHORT_TRIAL = {
  world: "simulation/warehouse",
  code: "const [x, y] = world.object('parcel_red').position; await robot.moveTo([x, y, 0.3]); metric('x', x); console.log(x); x > 0.4",
};

export async function* run() {
  yield await withHost({}, timeEvaluation);
  const [few, many] = [await peakMemory(1000), await peakMemory(10_000)];
  const growth = many.total - few.total;
  const row = (trials, { host, workers, total }, Growth) => ({
    Trials: trials,
    Host: `${host.toFixed(0)} MiB`,
    Workers: `${workers.toFixed(0)} MiB`,
    Total: `${total.toFixed(0)} MiB`,
    Growth,
  });
  yield {
    title: `Memory over the last quarter of a run of short trials. Target: within ${MAX_GROWTH_MIB} MiB`,
    rows: [row("1000", few, ""), row("10,000", many, judged(`${growth.toFixed(0)} MiB`, growth < MAX_GROWTH_MIB))],
  };
}

async function timeEvaluation(withSdk, _, withFetch) {
  const timed = async (call, name, input) => {
    const times = [];
    for (let count = 0; count < WARM_UP + CALLS; count++) {
      const began = performance.now();
      await call(name, input);
      times.push(performance.now() - began);
    }
    return times.slice(WARM_UP);
  };
  const row = (name, times, hasTarget) => {
    const text = `${median(times).toFixed(1)} ms`;
    return {
      Call: name,
      Median: hasTarget ? judged(text, median(times) < MAX_CALL_MS) : text,
      "95th percentile": `${quantile(times, 0.95).toFixed(1)} ms`,
    };
  };
  const rows = [
    row("whoami, which runs nothing", await timed(withSdk, "whoami", {})),
    row("evaluate_code of 1 + 1, by fetch", await timed(withFetch, "evaluate_code", { code: "1 + 1" }), true),
    row("The same by the MCP SDK's client", await timed(withSdk, "evaluate_code", { code: "1 + 1" }), true),
  ];
  return { title: `${CALLS} warm calls to /mcp. Target: under ${MAX_CALL_MS} ms`, rows };
}

function peakMemory(trials) {
  return withHost({}, async (call, pid) => {
    const samples = [];
    for (
      let run = await call("sim_trials", { ...SHORT_TRIAL, trials, wait: 0 });
      run.status === "running";
      run = await call("get_trials", { id: run.id, wait: 0.25 })
    )
      if (run.completed > 0.75 * trials && run.completed < trials) samples.push(residentMemory(pid));
    return Object.fromEntries(
      ["host", "workers", "total"].map((part) => [part, median(samples.map((sample) => sample[part]))]),
    );
  });
}
