import { readFileSync } from "node:fs";
import { installedPath } from "./install.ts";

/** A module that `npm run build` made from AssemblyScript. `name` is its path under dist/, with no extension. */
export function compileWasm(name: string): WebAssembly.Module {
  return new WebAssembly.Module(readFileSync(installedPath(`dist/${name}.wasm`)));
}
