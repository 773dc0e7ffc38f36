import { Site } from "../../test/support/host.ts";
import { connect } from "../client.js";
import { residentMemory } from "../memory.js";
import { seededMoves } from "../moves.js";
import { judged, milliseconds } from "../report.js";
import { quantile } from "../statistics.js";

const WORLD = "simulation/warehouse";
const CROWDS = [1, 2, 4, 8, 16, 32];
/** Of each crowd. */
const WARM_UP_SECONDS = 2;
const SECONDS = 8;
const MIN_SHARE = 0.8;
const MAX_MIB_PER_WORLD = 25;

export async function* run() {
  const site = await Site.start();
  const agents = [];
  const results = [];
  try {
    for (const count of CROWDS) {
      while (agents.length < count) {
        const { call, close } = await connect(site, `agent${agents.length}`);
        agents.push({ call, close, moves: seededMoves(WORLD, 1000, agents.length + 1), next: 0 });
        await call("launch", { world: WORLD, seed: agents.length });
      }
      const warmUp = await loop(agents, WARM_UP_SECONDS);
      const { errors, ...timed } = await loop(agents, SECONDS);
      results.push({ count, ...timed, errors: errors + warmUp.errors, memory: residentMemory(site.info.pid).total });
    }
  } finally {
    await Promise.all(agents.map(({ close }) => close()));
    await site.close();
  }
  const [first, last] = [results[0], results.at(-1)];
  const best = Math.max(...results.slice(0, -1).map(({ rate }) => rate));
  const aWorld = (last.memory - first.memory) / (last.count - first.count);
  yield {
    title: `Agents that each loop ik and observe in a warehouse of their own. Targets: no error, ${MIN_SHARE} of the best rate, and under ${MAX_MIB_PER_WORLD} MiB a further world`,
    rows: results.map((result) => {
      const { count, rate, slowest, errors, memory } = result;
      const share = (rate / best).toFixed(2);
      return {
        Agents: String(count),
        "Rounds a second": rate.toFixed(1),
        "Of the best": result === last ? judged(share, rate >= MIN_SHARE * best) : share,
        "99th percentile": milliseconds(slowest),
        Errors: judged(String(errors), errors === 0),
        Memory: `${memory.toFixed(0)} MiB`,
        "A further world": result === last ? judged(`${aWorld.toFixed(1)} MiB`, aWorld < MAX_MIB_PER_WORLD) : "",
      };
    }),
  };
}

async function loop(agents, seconds) {
  const began = performance.now();
  const times = [];
  let errors = 0;
  const work = async (agent) => {
    for (let start = began; start < began + 1000 * seconds; start = performance.now()) {
      try {
        await agent.call("ik", agent.moves[agent.next++ % agent.moves.length]);
        await agent.call("observe");
        times.push(performance.now() - start);
      } catch (error) {
        console.error(error.message);
        errors++;
      }
    }
  };
  await Promise.all(agents.map(work));
  return { rate: (1000 * times.length) / (performance.now() - began), slowest: quantile(times, 0.99), errors };
}
