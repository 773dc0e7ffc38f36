import { grantsInForce } from "../../platform/access/grants.ts";
import type { Call } from "../../platform/access/tool.ts";
import { LazyWorker } from "../../platform/lazy-worker.ts";
import type { Store } from "../../platform/store/store.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import type { Viewer } from "./index/history.ts";
import type { IndexOperations } from "./index/main.ts";

type Question = Exclude<keyof IndexOperations, "open">;

function viewerOf(store: Store, principal: string): Viewer {
  const targets = grantsInForce(store, principal).flatMap(({ on, verbs }) => (verbs.includes("read") ? on : []));
  const after = (prefix: string): string[] =>
    targets.flatMap((on) => (on.startsWith(prefix) ? on.slice(prefix.length) : []));
  return { principal, patterns: after("file:"), units: after("unit:"), simulations: targets.includes("sim:*") };
}

/** The host's side of the index. */
export class ProjectIndex {
  readonly #store: Store;
  readonly #worker: LazyWorker<IndexOperations>;

  constructor(store: Store, home: string, sources: WorldSources) {
    this.#store = store;
    const options = { home, sources, hostStartedAt: new Date().toISOString() };
    const lost = "The project's index ended before it answered. Call again.";
    this.#worker = new LazyWorker<IndexOperations>(
      { entry: "services/files/index/main.js", exitMessage: lost, open: (rpc) => rpc.call("open", options) },
      sources.limits,
    );
  }

  async ask<Name extends Question>(
    question: Name,
    input: Parameters<IndexOperations[Name]>[0]["input"],
    { caller, signal }: Call,
  ): Promise<Awaited<ReturnType<IndexOperations[Name]>>> {
    // A run that the caller has seen end may still be on its way to the disk.
    await this.#store.drain();
    return await this.#worker.use((rpc) =>
      rpc.call(question, { viewer: viewerOf(this.#store, caller.id), input } as never, signal),
    );
  }

  close(): void {
    this.#worker.close();
  }
}
