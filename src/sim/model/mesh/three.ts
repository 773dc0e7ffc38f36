import { createRequire } from "node:module";

/** Loads a module of three on first use. `require` can, where `import` would have to be awaited. */
export function loadThree<Module>(path: string): Module {
  return createRequire(import.meta.url)(`three/${path}`);
}
