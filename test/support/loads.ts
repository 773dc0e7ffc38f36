// Loads with which one principal saturates the host. Each starts its load, and returns a way to end it.
import { until } from "./host.ts";

/** Calls that go on until `end`. `answered` counts those that were answered before that. */
function many(count, call) {
  const ending = new AbortController();
  const load = { answered: 0, failures: [] };
  const calls = Array.from({ length: count }, () =>
    call({ signal: ending.signal }).then(
      () => load.answered++,
      (error) => ending.signal.aborted || load.failures.push(error.message),
    ),
  );
  load.done = Promise.all(calls);
  load.end = () => {
    ending.abort();
    return load.done;
  };
  return load;
}

export async function untilCalled(site, agent, tool, count) {
  const made = ({ type, principal, tool: name }) => type === "call" && principal === agent.name && name === tool;
  await until(async () => (await site.journal()).filter(made).length >= count, `${count} calls of ${tool}`);
}

/** With its clock running, a world sleeps in real time. */
export async function sleepingPrograms(agent) {
  const world = await agent.launch("simulation/warehouse");
  await world.act("run");
  return many(16, (options) => world.call("evaluate_code", { code: "await sleep(290)", timeoutMs: 300_000 }, options));
}

export async function longTrials(agent) {
  const code = "for (let n = 0; n < 1e4; n++) await robot.moveTo([0.4, n % 2 ? 0.2 : -0.2, 0.3]); true";
  const run = { world: "simulation/warehouse", code, trials: 1000, maxSimSeconds: 3600, wait: 0 };
  const { id } = await agent.call("sim_trials", run);
  return { id, failures: [], end: () => agent.call("cancel_trials", { id }) };
}

export async function largePictures(agent, count = 16) {
  const world = await agent.launch("simulation/warehouse");
  return many(count, (options) => world.call("observe", { width: 4096, height: 4096 }, options));
}

export const SHORT_TRIALS = { world: "simulation/warehouse", code: "await sleep(0.1); true", trials: 4 };
