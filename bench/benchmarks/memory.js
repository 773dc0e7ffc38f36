import { withHost } from "../client.js";
import { residentMemory } from "../memory.js";
import { seededMoves } from "../moves.js";
import { judged } from "../report.js";
import { median } from "../statistics.js";

const WORLD = "simulation/warehouse";
const ROUNDS = 500;
const STRETCH = 100;
const MAX_TOTAL_MIB = 400;
/** From the second stretch to the last. The first is left to the compilers and to heaps finding their size. */
const MAX_GROWTH_MIB = 10;

export async function* run() {
  const samples = await withHost({}, async (call, pid) => {
    const taken = [];
    for (const [seed, move] of seededMoves(WORLD, ROUNDS).entries()) {
      await call("launch", { world: WORLD, seed });
      await call("ik", move);
      await call("observe");
      taken.push(residentMemory(pid));
      await call("close_world");
    }
    return taken;
  });

  const stretches = Array.from({ length: ROUNDS / STRETCH }, (_, index) => {
    const own = samples.slice(index * STRETCH, (index + 1) * STRETCH);
    const [host, workers, total] = ["host", "workers", "total"].map((part) => median(own.map((one) => one[part])));
    return { rounds: `${index * STRETCH + 1} to ${(index + 1) * STRETCH}`, host, workers, total };
  });
  yield {
    title: `median resident memory over ${ROUNDS} rounds of launch, ik, observe and close`,
    rows: stretches.map(({ rounds, host, workers, total }) => ({
      Rounds: rounds,
      Host: mebibytes(host),
      Workers: mebibytes(workers),
      Total: mebibytes(total),
    })),
  };

  const peak = Math.max(...samples.map(({ total }) => total));
  const growth = stretches.at(-1).total - stretches[1].total;
  yield {
    title: "all processes together",
    rows: [
      {
        Figure: "Largest sample",
        Target: `under ${MAX_TOTAL_MIB} MiB`,
        Measured: judged(mebibytes(peak), peak < MAX_TOTAL_MIB),
      },
      {
        Figure: `Growth from rounds ${stretches[1].rounds} to rounds ${stretches.at(-1).rounds}`,
        Target: `under ${MAX_GROWTH_MIB} MiB`,
        Measured: judged(mebibytes(growth), growth < MAX_GROWTH_MIB),
      },
    ],
  };
}

function mebibytes(value) {
  return `${value.toFixed(1)} MiB`;
}
