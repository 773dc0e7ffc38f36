// npm run bench [-- NAME...]. Each file in benchmarks/ exports `run`, which yields tables for report.js.
import { readdirSync } from "node:fs";
import { availableParallelism, cpus, loadavg } from "node:os";
import { CannotRun, formatTable, missesIn } from "./report.js";
import "./hooks.js";

const known = readdirSync(new URL("benchmarks", import.meta.url)).map((file) => file.replace(/\.js$/, ""));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : known;

try {
  const unknown = chosen.find((name) => !known.includes(name));
  if (unknown) throw new CannotRun(`There is no benchmark "${unknown}". Choose from: ${known.join(", ")}.`);
  const machine = `${cpus()[0].model}, ${availableParallelism()} cores`;
  console.log(`${machine}, Node ${process.versions.node}, load ${loadavg()[0].toFixed(2)}`);
  let misses = 0;
  for (const name of chosen) {
    const { run } = await import(`./benchmarks/${name}.js`);
    for await (const table of run()) {
      console.log(`\n${name}: ${formatTable(table)}`);
      misses += missesIn(table);
    }
  }
  console.log(misses ? `\nTargets missed: ${misses}.` : "\nEvery target is met.");
  process.exitCode = misses ? 1 : 0;
} catch (error) {
  console.error(error instanceof CannotRun ? error.message : error);
  process.exitCode = 2;
}
