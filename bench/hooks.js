// Lets the benchmarks share the tests' TypeScript helpers, while what they time is the build that users run.
import { registerHooks } from "node:module";

const [SOURCE, BUILD] = ["../src/", "../dist/"].map((folder) => new URL(folder, import.meta.url).href);

registerHooks({
  resolve(specifier, context, nextResolve) {
    const resolved = nextResolve(specifier, context);
    if (!resolved.url.startsWith(SOURCE)) return resolved;
    return nextResolve(BUILD + resolved.url.slice(SOURCE.length).replace(/\.ts$/, ".js"), context);
  },
});
