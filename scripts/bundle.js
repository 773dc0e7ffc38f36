// Bundles what runs where no package can be imported: inside an isolate, and in a browser.
import { rmSync } from "node:fs";
import { build } from "esbuild";

const common = { bundle: true, format: "iife", banner: { js: '"use strict";' }, logLevel: "warning" };

await build({
  ...common,
  entryPoints: ["sandbox/runtime/main.ts"],
  globalName: "runtime",
  outfile: "dist/sandbox/runtime.cjs",
});
await build({
  ...common,
  entryPoints: ["sandbox/runtime/three.ts"],
  globalName: "THREE",
  minifyWhitespace: true,
  footer: { js: "/* three.js, copyright the three.js authors, under the MIT licence */" },
  outfile: "dist/sandbox/three.cjs",
});
// Its chunks are named by their content, so old ones would pile up.
rmSync("dist/page", { recursive: true, force: true });
await build({
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((file) => `src/app/workbench/page/${file}`),
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "dist/page",
  bundle: true,
  splitting: true,
  format: "esm",
  minify: true,
  logLevel: "warning",
});
