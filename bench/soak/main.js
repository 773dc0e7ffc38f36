// npm run soak [-- MINUTES [--seed N] [--share CORES]]. Mixed load with faults on one host. It reads /proc, so needs Linux.
import { parseArgs } from "node:util";
import "../hooks.js";

const options = { seed: { type: "string", default: "1" }, share: { type: "string", default: "1" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [minutes, seed, share] = [positionals[0] ?? 60, values.seed, values.share].map(Number);
if (!(minutes > 0 && share > 0 && Number.isInteger(seed))) {
  console.error("Give a number of minutes, a whole --seed, and a --share of one core above 0.");
  process.exit(2);
}
const { soak } = await import("./run.js");
process.exit((await soak({ minutes, seed, share })) ? 0 : 1);
