import { posix } from "node:path";
import { parseSync, Visitor } from "oxc-parser";

/** The folders that each may import. A folder that is named in neither table is a feature. */
const FOUNDATIONS = {
  core: [],
  store: ["core"],
  motion: ["core"],
  project: ["core"],
  render: ["core"],
  access: ["core", "store"],
};
/** The folders that may import each. */
const ENTRANCES = { cli: [], sdk: ["cli"], host: ["cli", "sdk"] };
const OWNER = "access/owner.ts";
const OWNERS_VISIT = "workbench/visit.ts";
/** The host must always be free to answer a stop, so these load only in workers. */
const HEAVY = /^(sim\/engine\.ts$|render\/|@mujoco\/|ccxt$)/;

/** What breaks the rules, one sentence each. `sources` maps each path under src/ to its text. */
export function brokenImportRules(sources) {
  const graph = new Map([...sources].map(([path, text]) => [path, importsOf(path, text)]));
  const misplaced = [...graph].flatMap(([path, imports]) =>
    imports.flatMap((imported) => {
      const rule = imported.local && ruleAgainst(path, imported);
      return rule ? `${path} imports ${imported.target}, but ${rule}.` : [];
    }),
  );
  return [...misplaced, ...heavyRoutes(graph).map((route) => `The host would load ${route.join(" > ")}.`)];
}

function folderOf(path) {
  return path.split("/")[0];
}

function ruleAgainst(path, { target, typesOnly }) {
  const [from, to] = [path, target].map(folderOf);
  if (target === OWNER && from !== "cli" && path !== OWNERS_VISIT && !typesOnly)
    return "only cli and the owner's visit may act as the owner";
  if (target === OWNERS_VISIT && path !== "host/workbench.ts") return "only the workbench's port may start a visit";
  if (from === to) return undefined;
  if (FOUNDATIONS[from]?.includes(to) === false)
    return `${from} may import ${FOUNDATIONS[from].join(" and ") || "no other folder"}`;
  if (ENTRANCES[to]?.includes(from) === false) return `${ENTRANCES[to].join(" and ") || "no folder"} may import ${to}`;
  if (from === "sdk" && to === "host" && !typesOnly) return "sdk may import only types from host";
  return undefined;
}

/** The command line starts the host, so what it loads is in the host's process too. */
function heavyRoutes(graph) {
  const starts = [...graph.keys()].filter((path) => folderOf(path) === "host" || path === "cli/main.ts");
  const routes = new Map(starts.map((path) => [path, [path]]));
  for (const [path, route] of routes) {
    if (HEAVY.test(path)) continue;
    for (const { target, typesOnly } of graph.get(path) ?? [])
      if (!typesOnly && !routes.has(target)) routes.set(target, [...route, target]);
  }
  return [...routes].filter(([path]) => HEAVY.test(path)).map(([, route]) => route);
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
