// The process that walks and searches the project, so that the host's thread stays free.
import { followParent } from "../../core/child.ts";
import { Link } from "../../core/link.ts";
import type { Sources } from "../../sim/model/compose.ts";
import { Home } from "../../store/home.ts";
import { Store } from "../../store/store.ts";
import { catchUp } from "./folders.ts";
import { Graph, type Holdings } from "./graph.ts";
import { History, type Viewer } from "./history.ts";
import { type Listing, listFiles } from "./list.ts";
import { KINDS } from "./nodes.ts";
import { type GraphQuery, query } from "./query.ts";
import { type Search, search } from "./search.ts";
import { Texts } from "./texts.ts";

interface IndexSetting {
  home: string;
  sources: Sources;
  hostStartedAt: string;
}

let holdings: Holdings;

/** It is answered after every edit that came before it is known. */
function question<Input, Answer>(answer: (viewer: Viewer, input: Input) => Answer) {
  return ({ viewer, input }: { viewer: Viewer; input: Input }) => catchUp().then(() => answer(viewer, input));
}

const operations = {
  async open({ home, sources, hostStartedAt }: IndexSetting): Promise<void> {
    const store = await Store.open(new Home(home));
    holdings = { sources, store, history: new History(store, hostStartedAt), texts: new Texts(sources.limits) };
  },
  list: question((viewer, input: Listing) => listFiles(holdings.sources.project, viewer.patterns, input)),
  query: question((viewer, input: GraphQuery) => query(new Graph(holdings, viewer), input)),
  search: question((viewer, input: Search) => search(new Graph(holdings, viewer), holdings.texts, input)),
  count: question((viewer, _: object) => {
    const graph = new Graph(holdings, viewer);
    return Object.fromEntries(KINDS.map((kind) => [kind, graph.nodes(kind).length]));
  }),
};

export type IndexOperations = typeof operations;

followParent();
new Link(process, operations, console.error);
