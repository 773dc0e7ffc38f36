// Holds src/ to the import rules. Cycles are left to Biome.
import { readdirSync, readFileSync } from "node:fs";
import { brokenImportRules } from "./import-rules.js";

const paths = readdirSync("src", { recursive: true })
  .map((path) => path.replaceAll("\\", "/"))
  // AssemblyScript has a syntax and a compiler of its own.
  .filter((path) => /\.tsx?$/.test(path) && !path.includes("/assembly/"));
const broken = brokenImportRules(new Map(paths.map((path) => [path, readFileSync(`src/${path}`, "utf8")])));

console.log(broken.join("\n") || `${paths.length} files keep the import rules.`);
process.exitCode = broken.length ? 1 : 0;
