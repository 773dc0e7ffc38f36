import { posix } from "node:path";
import { parseSync, Visitor } from "oxc-parser";

/** Each folder of src/ may import only those after it, types included. */
const LAYERS = ["app", "services", "programs", "recording", "hardware", "sim", "robot", "platform"];
/** robot/ does no I/O, so this is all that it may import from outside itself. */
const FOR_ROBOT = /^(zod|heap-js|platform\/(errors|limits|parse|schemas|wasm)\.ts)$/;
const PORT_PROCESS = "hardware/port-process/main.ts";
const IN_PORT_PROCESS = ["hardware", "robot", "platform"];

/** Only the command line and the owner's page may load the code that makes grants. */
const OWNER = "platform/access/owner.ts";
const PAGE_CONNECTION = "app/workbench/page-connection.ts";
const WORKBENCH_SERVER = "app/server/workbench-server.ts";
/** The host must always be free to answer a stop, so these load only in workers. */
const HEAVY = /^(sim\/engine\.ts$|sim\/render\/|@mujoco\/|ccxt$)/;

/** What breaks the rules, one sentence each. `sources` maps each path under src/ to its text. */
export function brokenImportRules(sources) {
  const graph = new Map([...sources].map(([path, text]) => [path, importsOf(path, text)]));
  const paths = [...graph.keys()];
  const strays = paths
    .filter((path) => !LAYERS.includes(folderOf(path)))
    .map((path) => `${path} must be in one of ${LAYERS.join(", ")}.`);
  const misplaced = [...graph].flatMap(([path, imports]) =>
    imports.flatMap((imported) => {
      const rule = ruleAgainst(path, imported);
      return rule ? `${path} imports ${imported.target}, but ${rule}.` : [];
    }),
  );
  // The command line starts the host, so what it loads is in the host's process too.
  const host = paths.filter((path) => path.startsWith("app/server/") || path === "app/cli/main.ts");
  const heavy = routesTo((path) => HEAVY.test(path), graph, host, { withTypes: false });
  const isForeign = (path) => graph.has(path) && !IN_PORT_PROCESS.includes(folderOf(path));
  const foreign = routesTo(isForeign, graph, [PORT_PROCESS], { withTypes: true });
  return [
    ...strays,
    ...misplaced,
    ...heavy.map((route) => `The host would load ${route}.`),
    ...foreign.map((route) => `The process that holds a port would import ${route}.`),
  ];
}

function folderOf(path) {
  return path.split("/")[0];
}

function ruleAgainst(path, { target, local, typesOnly }) {
  const [from, to] = [path, target].map(folderOf);
  if (from === "robot" && !(local && to === from) && !FOR_ROBOT.test(target))
    return "robot does no I/O, and may import only zod, heap-js and platform's errors, limits, parse, schemas and wasm";
  if (!local) return undefined;
  if (!LAYERS.includes(to)) return "that is outside the layers";
  if (LAYERS.indexOf(to) < LAYERS.indexOf(from)) return `${to} is above ${from}`;
  if (target === OWNER && !typesOnly && !path.startsWith("app/cli/") && path !== PAGE_CONNECTION)
    return "only the command line and the page's connection may act as the owner";
  if (target === PAGE_CONNECTION && path !== WORKBENCH_SERVER)
    return "only the workbench's server may open a page's connection";
  return to === "app" ? ruleWithinApp(path, target, typesOnly) : undefined;
}

function ruleWithinApp(path, target, typesOnly) {
  const [from, to] = [path, target].map((one) => one.split("/")[1]);
  const importers = { cli: [], sdk: ["cli"], server: ["cli", "sdk"] }[to];
  if (from === to) return undefined;
  if (importers?.includes(from) === false) return `${importers.join(" and ") || "no folder"} may import ${to}`;
  return from === "sdk" && to === "server" && !typesOnly ? "sdk may import only types from server" : undefined;
}

/** The shortest chain of imports from any of `starts` to each file that is `isSought`. */
function routesTo(isSought, graph, starts, { withTypes }) {
  const routes = new Map(starts.map((path) => [path, [path]]));
  for (const [path, route] of routes) {
    if (isSought(path)) continue;
    for (const { target, typesOnly } of graph.get(path) ?? [])
      if ((withTypes || !typesOnly) && !routes.has(target)) routes.set(target, [...route, target]);
  }
  return [...routes].filter(([path]) => isSought(path)).map(([, route]) => route.join(" > "));
}

/** Only `import type` and its like are erased: `import { type A }` still loads the file. */
function importsOf(path, text) {
  const imports = [];
  const add = (source, typesOnly) => {
    if (typeof source?.value !== "string") return;
    const local = source.value.startsWith(".");
    const target = local ? posix.join(posix.dirname(path), source.value).replace(/\.js$/, ".ts") : source.value;
    imports.push({ target, local, typesOnly });
  };
  new Visitor({
    ImportDeclaration: ({ source, importKind }) => add(source, importKind === "type"),
    ExportNamedDeclaration: ({ source, exportKind }) => add(source, exportKind === "type"),
    ExportAllDeclaration: ({ source, exportKind }) => add(source, exportKind === "type"),
    ImportExpression: ({ source }) => add(source, false),
    TSImportType: ({ source }) => add(source, true),
  }).visit(parseSync(path, text).program);
  return imports;
}
