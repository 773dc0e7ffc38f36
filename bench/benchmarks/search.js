import { setTimeout as sleep } from "node:timers/promises";
import { grantFiles } from "../../test/services/files/support.ts";
import { Site } from "../../test/support/host.ts";
import { judged } from "../report.js";
import { median, quantile } from "../statistics.js";

const FILES = 10_000;
const ROUNDS = 20;
const TARGET_MS = 100;

const pathOf = (n) => `cells/line${n % 20}/station${n % 500}/job${n}.ts`;
const textOf = (n) =>
  Array.from({ length: 40 }, (_, line) => `await robot.moveTo([0.${n}, 0.${line}, 0.25]); // part_${n}_${line}\n`).join(
    "",
  );

export async function* run() {
  const site = await Site.start();
  try {
    for (let n = 0; n < FILES; n++) site.write(pathOf(n), textOf(n));
    const agent = await site.agent("searcher");
    await grantFiles(site, agent, "**", ["read"]);
    // Files that have only just been written may be read twice.
    await sleep(2000);
    const timed = async (query, expected) => {
      const start = performance.now();
      const { total } = await agent.call("graph_search", { query });
      if (total !== expected) throw new Error(`${query} gave ${total} results, and not ${expected}.`);
      return performance.now() - start;
    };
    const first = await timed("moveTo", FILES);
    const searches = {
      "A word in one file": (round) => timed(`part_${round}_39`, 1),
      "Two words in every file": () => timed("await moveTo", FILES),
      "A word in none": () => timed("gearbox", 0),
      "A word just written from outside": (round) => {
        site.write(pathOf(round), `// edit_${round}_`);
        return timed(`edit_${round}_`, 1);
      },
    };
    const rows = [];
    for (const [Search, search] of Object.entries(searches)) {
      const times = [];
      for (let round = 0; round < ROUNDS; round++) times.push(await search(round));
      rows.push({
        Search,
        Median: judged(ms(median(times)), median(times) < TARGET_MS),
        "95th percentile": ms(quantile(times, 0.95)),
      });
    }
    const { mib } = site.workers().find(({ command }) => command.includes("files/index"));
    yield {
      title: `graph_search of ${FILES} files. The first took ${ms(first)}, and the index holds ${mib.toFixed(0)} MiB`,
      rows,
    };
  } finally {
    await site.close();
  }
}

const ms = (time) => `${time.toFixed(0)} ms`;
