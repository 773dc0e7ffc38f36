import { basename } from "node:path";
import { z } from "zod";
import { isLatched } from "../../hardware/stop/latch.ts";
import { allUnits } from "../../hardware/units/registry.ts";
import type { Gate } from "../../platform/access/gate.ts";
import { grantedFile, grantedTarget } from "../../platform/access/granted-files.ts";
import { ANY_FILE, grantsInForce } from "../../platform/access/grants.ts";
import { toolsOf } from "../../platform/access/tool.ts";
import { sha256 } from "../../platform/hash.ts";
import { VERSION } from "../../platform/install.ts";
import { needsNoGrant, PUBLIC_PATTERNS, pathAsWritten } from "../../platform/project/resolve-path.ts";
import { OVER_LIMIT } from "../../platform/schemas.ts";
import type { Store } from "../../platform/store/store.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import { worldNames } from "../../sim/world-files.ts";
import { toFileError } from "./errors.ts";
import { FIELDS, KINDS } from "./index/nodes.ts";
import { graphQuery } from "./index/query.ts";
import type { ProjectIndex } from "./project-index.ts";
import { readPage } from "./read.ts";
import { bytesOf, type FileWriter } from "./write.ts";

export interface FileServices {
  home: string;
  store: Store;
  gate: Gate;
  sources: WorldSources;
  projectIndex: ProjectIndex;
  fileWriter: FileWriter;
}

const tool = toolsOf<FileServices>("project", ["host"]);

const path = z.string().max(1024).describe("From the project's folder, as in programs/sort.ts.");
const encoding = z.enum(["utf8", "base64"]).default("utf8").describe("base64 is for files that are not text.");
const words = z.string().max(1024, OVER_LIMIT);
const node = z.looseObject({ kind: z.enum(KINDS), id: z.string() });
const kindsWithFields = KINDS.map((kind) => `${kind} (${FIELDS[kind].join(", ")})`).join("; ");

export const fileTools = [
  tool({
    name: "get_project",
    description:
      "Says where the project is, which of its files you may read and write, and how many worlds, units, files, programs, trials and runs you can see in it. Go on with list_files, graph_search or graph_query.",
    input: z.strictObject({}),
    output: z.object({
      name: z.string(),
      root: z.string(),
      mayRead: z.array(z.string()),
      mayWrite: z.array(z.string()),
      counts: z.record(z.string(), z.number()),
    }),
    effect: "reads",
    needs: "identity",
    async handler(_, { store, sources: { project }, projectIndex }, call) {
      const grants = grantsInForce(store, call.caller.id).filter(({ on }) => on.startsWith("file:"));
      const patterns = (verb: string): string[] =>
        grants.flatMap(({ on, verbs }) => (verbs.includes(verb) ? on.slice("file:".length) : []));
      return {
        name: basename(project.root),
        root: project.root,
        mayRead: [...new Set([...PUBLIC_PATTERNS, ...patterns("read")])],
        mayWrite: [...new Set(patterns("write"))],
        counts: await projectIndex.ask("count", {}, call),
      };
    },
  }),
  tool({
    name: "project_status",
    description:
      "Says that the host is up, its version, how many worlds and real units it has, and whether the owner has stopped them. It needs no credential.",
    input: z.strictObject({}),
    output: z.object({ version: z.string(), worlds: z.number(), units: z.number(), ownerStop: z.boolean() }),
    effect: "reads",
    needs: "nothing",
    handler: (_, { home, store, sources }) => ({
      version: VERSION,
      worlds: worldNames(sources).length,
      units: allUnits(store).length,
      ownerStop: isLatched(home),
    }),
  }),
  tool({
    name: "list_files",
    description:
      'Lists the project\'s files that you may read, by path: those in programs/ and worlds/, and those that a file: grant covers. To search inside them, use graph_search. Example: {"query": "programs/ sort"}.',
    input: z.strictObject({
      query: words.default("").describe("Words that must all be in the path, in any case."),
      limit: z.int().min(1).max(1000, OVER_LIMIT).default(100),
      after: z.string().max(4096).optional().describe("For more: the last path that you got."),
    }),
    output: z.object({
      files: z.array(z.object({ path: z.string(), bytes: z.number(), modifiedAt: z.string() })),
      more: z.boolean(),
    }),
    effect: "reads",
    needs: "identity",
    handler: (input, { projectIndex }, call) => projectIndex.ask("list", input, call),
  }),
  tool({
    name: "read_file",
    description:
      'Reads a project file, a page at a time. If the result has next, there is more: pass it as offset. programs/ and worlds/ need no grant, and the rest a file: grant. Example: {"path": "programs/sort.ts"}.',
    input: z.strictObject({
      path,
      offset: z.int().min(0).default(0).describe("In bytes."),
      length: z.int().min(4).default(16_000).describe("The most bytes in a page."),
      whole: z.boolean().optional().describe("All the rest, in place of a page."),
      encoding,
    }),
    output: z.object({
      path: z.string(),
      content: z.string(),
      version: z.string().describe("Of the whole file, for write_file."),
      bytes: z.number().describe("Of the whole file."),
      next: z.number().optional(),
    }),
    effect: "reads",
    needs: "identity",
    needsFor(input, { sources }) {
      const written = pathAsWritten(sources.project, input.path);
      return needsNoGrant(written) ? "identity" : { on: `file:${written}`, verb: "read" };
    },
    handler({ path, ...wanted }, { gate, sources }, { caller }) {
      const file = grantedFile(sources.project, path, (need) => gate.check(caller, need));
      return readPage(file, wanted, sources.limits).catch((error) => Promise.reject(toFileError(error, path, "read")));
    },
  }),
  tool({
    name: "write_file",
    description:
      'Makes a project file with its folders, or replaces the whole of one, atomically. Give the version from read_file, so that nobody\'s edit is lost. Example: {"path": "programs/wave.ts", "content": "await robot.home();\\n", "version": null}.',
    input: z.strictObject({
      path,
      content: z.string(),
      version: z
        .string()
        .max(100)
        .nullable()
        .optional()
        .describe("It is refused unless the file is at this version, or for null, does not exist."),
      encoding,
    }),
    output: z.object({ path: z.string(), version: z.string() }),
    effect: "destroys",
    needs: { on: ANY_FILE, verb: "write" },
    needsFor: (input, { sources }) => ({ on: `file:${pathAsWritten(sources.project, input.path)}`, verb: "write" }),
    recorded: ({ content, ...rest }) => ({ ...rest, contentSha256: sha256(content) }),
    handler: ({ path, content, version, encoding }, { gate, sources, fileWriter }, { caller }) =>
      fileWriter
        .write(
          () => grantedTarget(sources.project, path, (need) => gate.check(caller, need)),
          bytesOf(content, encoding, sources.limits),
          version,
        )
        .catch((error) => Promise.reject(toFileError(error, path, "written"))),
  }),
  tool({
    name: "graph_query",
    description: `Finds things in the project by their fields and links, among those that you may read. The kinds: ${kindsWithFields}. A field that names another kind is a link, and so is a path. A program's id is the SHA-256 of its text. Trials have passed if every one succeeded. Example, for the programs that passed in a world and then ran on an arm: {"kind": "program", "linked": [{"kind": "trials", "where": {"world": "simulation/desk", "passed": true}}, {"kind": "run", "where": {"unit": "left_arm"}}], "inOrder": true}.`,
    input: graphQuery,
    output: z.object({ nodes: z.array(node), total: z.number(), more: z.boolean() }),
    effect: "reads",
    needs: "identity",
    handler: (input, { projectIndex }, call) => projectIndex.ask("query", input, call),
  }),
  tool({
    name: "graph_search",
    description:
      'Searches the text and paths of the files that you may read, and the worlds, devices, units, trials and runs. All words must match, in any case; put a phrase in double quotes. Matches by name come first. Example: {"query": "pick cube_red"}.',
    input: z.strictObject({
      query: words,
      kind: z.enum(KINDS).optional().describe("Only these. program gives the files that are programs."),
      limit: z.int().min(1).max(200, OVER_LIMIT).default(20),
    }),
    output: z.object({ results: z.array(node), total: z.number(), more: z.boolean(), note: z.string().optional() }),
    effect: "reads",
    needs: "identity",
    handler: (input, { projectIndex }, call) => projectIndex.ask("search", input, call),
  }),
];
