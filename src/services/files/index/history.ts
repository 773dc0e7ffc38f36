import type { Store } from "../../../platform/store/store.ts";
import type { TrialsSummary } from "../../../programs/trials/run.ts";
import { isModelPath } from "../../../sim/devices.ts";
import { shortName } from "../../../sim/world-files.ts";
import type { GraphNode } from "./nodes.ts";

/** What one caller may read. */
export interface Viewer {
  principal: string;
  /** The patterns of its grants to read files. */
  patterns: string[];
  /** The real units that it may read. */
  units: string[];
  /** Whether it may read its own simulations. */
  simulations: boolean;
}

interface RunRow {
  id: string;
  program: string;
  unit: string;
  world: string | null;
  path: string | null;
  name: string | null;
  status: string;
  startedAt: string;
  endedAt: string | null;
}

const VISIBLE = "unit IN (SELECT value FROM json_each(?)) OR (principal = ? AND world IS NOT NULL)";

function visibleTo({ principal, units, simulations }: Viewer): [string, string | null] {
  return [JSON.stringify(units), simulations ? principal : null];
}

/** The canonical name of a world, which has several spellings. */
export function worldId(name: string): string {
  return isModelPath(name) ? name : shortName(name);
}

/** The trials and runs in the store, the newest first. */
export class History {
  readonly #store: Store;
  readonly #hostStartedAt: string;
  /** A summary holds pictures, so one that has ended is parsed only once. */
  readonly #ended = new Map<string, GraphNode>();

  constructor(store: Store, hostStartedAt: string) {
    this.#store = store;
    this.#hostStartedAt = hostStartedAt;
  }

  trials({ principal }: Viewer): GraphNode[] {
    return this.#store
      .all<{ id: string }>("SELECT id FROM trials WHERE principal = ? ORDER BY savedAt DESC", principal)
      .flatMap(({ id }) => this.#ended.get(id) ?? this.#readTrials(id));
  }

  *runs(viewer: Viewer, mayRead: (path: string) => boolean): Generator<GraphNode> {
    const sql = `SELECT runs.*, name FROM runs LEFT JOIN principals ON principals.id = principal
      WHERE ${VISIBLE} ORDER BY runs.rowid DESC`;
    for (const row of this.#store.each<RunRow>(sql, ...visibleTo(viewer)))
      yield {
        kind: "run",
        id: row.id,
        program: row.program,
        unit: row.unit,
        world: row.world === null ? undefined : worldId(row.world),
        path: row.path !== null && mayRead(row.path) ? row.path : undefined,
        principal: row.name ?? undefined,
        status: this.#statusOf(row.status, row.startedAt),
        at: row.startedAt,
        endedAt: row.endedAt ?? undefined,
      };
  }

  /** A robot in a running world is here once it has run a program. */
  *simulatedUnits(viewer: Viewer): Generator<GraphNode> {
    const sql = `SELECT unit, world FROM runs WHERE (${VISIBLE}) AND world IS NOT NULL
      GROUP BY unit ORDER BY max(rowid) DESC`;
    for (const { unit, world } of this.#store.each<{ unit: string; world: string }>(sql, ...visibleTo(viewer)))
      yield { kind: "unit", id: unit, real: false, world: worldId(world) };
  }

  #readTrials(id: string): GraphNode[] {
    const sql = "SELECT program, savedAt, summary FROM trials WHERE id = ?";
    const row = this.#store.get<{ program: string; savedAt: string; summary: string }>(sql, id);
    if (!row) return [];
    const { world, status, trials, successes, rate }: TrialsSummary = JSON.parse(row.summary);
    const node: GraphNode = {
      kind: "trials",
      id,
      program: row.program,
      world: worldId(world),
      status: this.#statusOf(status, row.savedAt),
      passed: status === "done" && successes === trials,
      trials,
      successes,
      // The rate of a few trials that ran before a cancellation says nothing of the program.
      rate: status === "done" ? rate : undefined,
      at: row.savedAt,
    };
    if (node.status !== "running") this.#ended.set(id, node);
    return [node];
  }

  /** A killed host never recorded the end of what was running. */
  #statusOf(status: string, since: string): string {
    return status === "running" && since < this.#hostStartedAt ? "failed" : status;
  }
}
