import { allUnits } from "../../../hardware/units/registry.ts";
import { messageOf } from "../../../platform/errors.ts";
import type { Store } from "../../../platform/store/store.ts";
import { deviceIds, readDevice } from "../../../sim/devices.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";
import { isBuiltIn, projectWorlds, readWorld, WORLDS_FOLDER, worldNames } from "../../../sim/world-files.ts";
import type { History, Viewer } from "./history.ts";
import type { GraphNode, Kind } from "./nodes.ts";
import type { TextCache } from "./text-cache.ts";
import { type FoundFile, readableFiles, readerOf } from "./walk.ts";

const CODE = /(?<!\.d)\.[cm]?[jt]s$/i;
const GCODE = /\.(gcode|gco|gc|g|nc|ngc|cnc|tap)$/i;

export interface IndexState {
  sources: WorldSources;
  store: Store;
  history: History;
  texts: TextCache;
}

const builtInWorlds = new Map<string, GraphNode>();

/** The project as one caller may see it, for one query. Each kind of node is gathered only if it is needed. */
export class Graph {
  readonly #state: IndexState;
  readonly #viewer: Viewer;
  readonly #nodes = new Map<Kind, GraphNode[]>();
  #files?: FoundFile[];

  constructor(state: IndexState, viewer: Viewer) {
    this.#state = state;
    this.#viewer = viewer;
  }

  get files(): FoundFile[] {
    this.#files ??= [...readableFiles(this.#state.sources.project, this.#viewer.patterns)];
    return this.#files;
  }

  nodes(kind: Kind): GraphNode[] {
    const nodes = this.#nodes.get(kind) ?? [...this.each(kind)];
    this.#nodes.set(kind, nodes);
    return nodes;
  }

  /** Iterates without caching, so that a long history of runs is never all in memory. */
  each(kind: Kind): Iterable<GraphNode> {
    return this.#gather[kind]();
  }

  /** The SHA-256 of a file that is a program. */
  programOf(file: FoundFile): string | undefined {
    const isGcode = GCODE.test(file.path);
    return isGcode || CODE.test(file.path) ? this.#state.texts.program(file, isGcode) : undefined;
  }

  readonly #gather: Record<Kind, () => Iterable<GraphNode>> = {
    world: () => this.#worlds(),
    device: () =>
      deviceIds()
        .map(readDevice)
        .map(({ id, description, protocol }) => ({ kind: "device", id, description, protocol })),
    unit: () => this.#units(),
    file: () => this.files.map(({ path, stats }) => ({ kind: "file", id: path, bytes: stats.size })),
    program: () => this.#programs(),
    trials: () => this.#state.history.trials(this.#viewer),
    run: () => this.#state.history.runs(this.#viewer, readerOf(this.#viewer.patterns)),
  };

  #worlds(): GraphNode[] {
    const { sources, texts } = this.#state;
    const inFolder = (path: string): boolean => path.startsWith(`${WORLDS_FOLDER}/`);
    const found = this.#files?.filter(({ path }) => inFolder(path)) ?? [
      ...readableFiles(sources.project, [], inFolder),
    ];
    const files = new Map(found.map((file) => [file.path, file]));
    const fileNames = projectWorlds(sources);
    return worldNames(sources).map((id) => {
      const file = files.get(`${WORLDS_FOLDER}/${fileNames.get(id)}`);
      if (file) return texts.fact(file, "world", () => ({ ...worldNode(id, sources), path: file.path }));
      const node = builtInWorlds.get(id) ?? worldNode(id, sources);
      if (node.builtIn) builtInWorlds.set(id, node);
      return node;
    });
  }

  *#units(): Generator<GraphNode> {
    for (const { name, profile } of allUnits(this.#state.store))
      yield { kind: "unit", id: name, real: true, device: profile.id };
    yield* this.#state.history.simulatedUnits(this.#viewer);
  }

  /** A program is identified by its text, so an edit makes a new program with no trials. */
  #programs(): GraphNode[] {
    const paths = new Map<string, string[]>();
    for (const kind of ["run", "trials"] as const)
      for (const { program } of this.each(kind)) paths.set(String(program), []);
    for (const file of this.files) {
      const id = this.programOf(file);
      if (id && !paths.get(id)?.push(file.path)) paths.set(id, [file.path]);
    }
    return [...paths].map(([id, paths]) => ({ kind: "program", id, paths }));
  }
}

function worldNode(id: string, sources: WorldSources): GraphNode {
  const node = { kind: "world", id, builtIn: isBuiltIn(id) } as const;
  try {
    const { description, devices = [], objects = [] } = readWorld(id, sources);
    return {
      ...node,
      description,
      devices: [...new Set(devices.map(({ device }) => device))],
      objects: objects.map((object) => object.id),
    };
  } catch (error) {
    return { ...node, problem: messageOf(error) };
  }
}
