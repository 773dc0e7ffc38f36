// The process that walks and searches the project, so that the host's thread stays free.
import { exitWithParent } from "../../../platform/child-process.ts";
import { RpcPeer } from "../../../platform/rpc.ts";
import { Home } from "../../../platform/store/home.ts";
import { Store } from "../../../platform/store/store.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";
import { catchUp } from "./folders.ts";
import { Graph, type IndexState } from "./graph.ts";
import { History, type Viewer } from "./history.ts";
import { type Listing, listFiles } from "./list.ts";
import { KINDS } from "./nodes.ts";
import { type GraphQuery, query } from "./query.ts";
import { type Search, search } from "./search.ts";
import { TextCache } from "./text-cache.ts";

interface IndexOptions {
  home: string;
  sources: WorldSources;
  hostStartedAt: string;
}

let state: IndexState;

/** Wraps an operation so that it sees every edit made before it was called. */
function question<Input, Answer>(answer: (viewer: Viewer, input: Input) => Answer) {
  return ({ viewer, input }: { viewer: Viewer; input: Input }) => catchUp().then(() => answer(viewer, input));
}

const operations = {
  async open({ home, sources, hostStartedAt }: IndexOptions): Promise<void> {
    const store = await Store.open(new Home(home));
    state = { sources, store, history: new History(store, hostStartedAt), texts: new TextCache(sources.limits) };
  },
  list: question((viewer, input: Listing) => listFiles(state.sources.project, viewer.patterns, input)),
  query: question((viewer, input: GraphQuery) => query(new Graph(state, viewer), input)),
  search: question((viewer, input: Search) => search(new Graph(state, viewer), state.texts, input)),
  count: question((viewer, _: object) => {
    const graph = new Graph(state, viewer);
    return Object.fromEntries(KINDS.map((kind) => [kind, graph.nodes(kind).length]));
  }),
};

export type IndexOperations = typeof operations;

exitWithParent();
new RpcPeer(process, operations, console.error);
