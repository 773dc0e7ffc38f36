import type { Logger } from "pino";
import { tightestLimit } from "../../platform/access/grants.ts";
import { listPrincipals, type Principal } from "../../platform/access/principals.ts";
import type { Call } from "../../platform/access/tool.ts";
import { ArmatureError, listed, quoted } from "../../platform/errors.ts";
import type { FairSemaphore } from "../../platform/fair-semaphore.ts";
import { newId } from "../../platform/ids.ts";
import { overLimit } from "../../platform/limits.ts";
import type { Project } from "../../platform/project/project.ts";
import { cancelled } from "../../platform/rpc.ts";
import type { Store } from "../../platform/store/store.ts";
import type { ModelArgs, WorldDefinition } from "../definition.ts";
import { isModelPath } from "../devices.ts";
import type { WorldSources } from "../model/compose.ts";
import { isBuiltIn, readWorld, withArgs } from "../world-files.ts";
import { LoadedWorld } from "./loaded-world.ts";
import { ScriptWorlds } from "./script-worlds.ts";
import { deleteWorld, type Embodiment } from "./stored-worlds.ts";
import { SHARED_GROUP, WorkerPool } from "./worker-pool.ts";
import { WorldCache } from "./world-cache.ts";
import type { WorldThreads } from "./world-threads.ts";

export type { Embodiment };

export interface Address {
  embodimentId?: string;
  threadId?: string;
}

/** The name of a world to read, or a definition and the name to give it. */
export interface WorldChoice {
  name: string;
  definition?: WorldDefinition;
  seed?: number;
  args?: ModelArgs;
}

/** The running worlds, and their owners. */
export class Embodiments {
  readonly scripts: ScriptWorlds;
  readonly #store: Store;
  readonly #threads: WorldThreads;
  readonly #sources: WorldSources;
  readonly #pool: WorkerPool;
  readonly #cache: WorldCache;
  /** Launches that count against their principals' limits, and are not yet in the store. */
  readonly #launching = new Set<{ principal: string }>();
  readonly #listeners: ((id: string, because: string) => void)[] = [];
  readonly #programs = new Set<{ embodimentId: string; ending: AbortController }>();

  /** `workerEntry` is the program that its workers run, under dist/. */
  constructor(store: Store, threads: WorldThreads, sources: WorldSources, workerEntry: string, log: Logger) {
    this.#store = store;
    this.#threads = threads;
    this.#sources = sources;
    this.#pool = new WorkerPool(sources.limits, workerEntry);
    this.#pool.warm(sources);
    this.#cache = new WorldCache(store, this.#pool, sources, log);
    this.#cache.onRemoval = (id) => this.endPrograms(id, "the closing of its world");
    this.scripts = new ScriptWorlds(store, sources.limits, log, (world) => this.close({ ...world, status: "loaded" }));
  }

  /** The memory budget, in bytes, that all large pictures share. */
  get pictureMemory(): FairSemaphore {
    return this.#pool.pictureMemory;
  }

  list({ id }: Principal): Embodiment[] {
    const sql = `SELECT id AS embodimentId, thread AS threadId, world, launchedAt, snapshot IS NOT NULL AS saved
      FROM embodiments WHERE principal = ? ORDER BY rowid`;
    return this.#store
      .all<Omit<Embodiment, "status"> & { saved: number }>(sql, id)
      .map(({ saved, ...row }) => ({ ...row, status: this.#cache.statusOf(row.embodimentId, saved === 1) }));
  }

  /** Every principal's worlds, for the owner. */
  all(): (Embodiment & { principal: string })[] {
    return listPrincipals(this.#store).flatMap((one) => this.list(one).map((own) => ({ ...own, principal: one.name })));
  }

  /** `thread` gives the id of the thread that will own it, inside the transaction that records it. */
  async launch(call: Call, choice: WorldChoice, thread: () => string): Promise<Embodiment> {
    const { caller, signal } = call;
    // Close lost worlds, or they would make every call that names no world ambiguous.
    for (const embodiment of this.list(caller)) if (embodiment.status === "lost") await this.close(embodiment);
    if (this.#worldLimitError(call)) await this.scripts.makeRoom(caller);
    const refusal = this.#worldLimitError(call);
    if (refusal) throw refusal;
    const reservation = { principal: caller.id };
    this.#launching.add(reservation);
    let world: LoadedWorld | undefined;
    try {
      world = await this.open(caller, choice);
      if (signal.aborted) throw cancelled();
      const [embodimentId, launchedAt] = [newId("emb"), new Date().toISOString()];
      const threadId = await this.#store.write(() => {
        const threadId = thread();
        this.#store.run(
          "INSERT INTO embodiments VALUES (?, ?, ?, ?, ?, NULL)",
          embodimentId,
          threadId,
          caller.id,
          choice.name,
          launchedAt,
        );
        this.#threads.record(threadId, { type: "launched", embodimentId, world: choice.name });
        if (call.memory.script) this.scripts.add(embodimentId, threadId, call.memory.script);
        return threadId;
      });
      await this.#cache.put(embodimentId, world);
      call.memory.used = embodimentId;
      return { embodimentId, threadId, world: choice.name, launchedAt, status: "loaded" };
    } catch (error) {
      world?.close();
      throw error;
    } finally {
      this.#launching.delete(reservation);
    }
  }

  /** Opens a temporary world, which is not listed as an embodiment. The caller closes it. */
  open(caller: Principal, { name, seed, args, definition: given }: WorldChoice): Promise<LoadedWorld> {
    const definition = withArgs(given ?? readWorld(name, this.#sources), args);
    const files = [definition.model, ...(definition.devices ?? []).map(({ device }) => device).filter(isModelPath)];
    const group = !given && isBuiltIn(name) ? SHARED_GROUP : [caller.id, ...new Set(files)].join(" ");
    return LoadedWorld.open(this.#pool, group, { definition, seed }, { ...this.#sources, principal: caller.id });
  }

  /** As `open`, in a given group of workers. A twin's files are in `twinFolder`. The caller closes it. */
  openIn(group: string, definition: WorldDefinition, twinFolder?: Project): Promise<LoadedWorld> {
    const sources = twinFolder ? { ...this.#sources, project: twinFolder, twin: true } : this.#sources;
    return LoadedWorld.open(this.#pool, group, { definition }, sources);
  }

  /** Ends its commands and programs, and holds its robots. */
  async stop(embodiment: Embodiment): Promise<void> {
    this.endPrograms(embodiment.embodimentId, "a stop");
    if (embodiment.status === "loaded")
      await this.use(embodiment, (world) => world.call("act", { action: { name: "stop", payload: {} } }));
  }

  /** `listener` is called whenever a world's programs are ended. */
  onInterruption(listener: (id: string, because: string) => void): void {
    this.#listeners.push(listener);
  }

  onLoad(listener: WorldCache["onLoad"]): void {
    this.#cache.onLoad = listener;
  }

  /** The world that the caller means. Another principal's world gets the same error as one that does not exist. */
  find(call: Pick<Call, "caller" | "memory">, { embodimentId, threadId }: Address): Embodiment {
    const own = this.list(call.caller);
    const named = own.filter(
      (one) => (embodimentId ?? one.embodimentId) === one.embodimentId && (threadId ?? one.threadId) === one.threadId,
    );
    const recalled = call.memory.worlds.flatMap((id) => named.filter((one) => one.embodimentId === id)).slice(0, 1);
    // A client that has launched no world must not default to one that another client of its principal launched.
    const unnamed = embodimentId === undefined && threadId === undefined;
    const candidates =
      recalled.length || (unnamed && (call.memory.onlyOwn || call.memory.worlds.length)) ? recalled : named;
    if (candidates.length === 1) {
      call.memory.used = candidates[0].embodimentId;
      return candidates[0];
    }
    const choices = (list: Embodiment[]): string => listed(list.map((one) => `${one.embodimentId} (${one.world})`));
    if (candidates.length)
      throw new ArmatureError("invalid_argument", `You run several worlds. Give embodimentId: ${choices(candidates)}.`);
    const problem = unnamed
      ? "No world that you launched here is running"
      : `You run no world ${embodimentId === undefined ? "in thread " : ""}${quoted(embodimentId ?? threadId ?? "")}${embodimentId !== undefined && threadId !== undefined ? " in that thread" : ""}`;
    const others = own.length ? `, or give embodimentId: ${choices(own)}` : "";
    throw new ArmatureError("not_found", `${problem}. Call launch, as in {"world": "simulation/warehouse"}${others}.`);
  }

  /** Loads the world if it was idle. A lost world is closed, and the call fails with the cause. */
  async use<Result>(embodiment: Embodiment, work: (world: LoadedWorld) => Promise<Result>): Promise<Result> {
    const { embodimentId: id, status } = embodiment;
    try {
      if (status === "lost") throw this.#cache.lossOf(id);
      return await this.#cache.use(id, work);
    } catch (error) {
      if (status === "lost" || this.#cache.statusOf(id, true) === "lost")
        await this.close({ ...embodiment, status: "lost" });
      throw error;
    }
  }

  useNamed<Result>(call: Call, where: Address, work: (world: LoadedWorld) => Promise<Result>): Promise<Result> {
    return this.use(this.find(call, where), work);
  }

  /** Moves a built-in world to a worker of the caller's own, before a model of theirs is compiled into it. */
  moveToOwnWorker(caller: Principal, embodiment: Embodiment, signal: AbortSignal): Promise<void> {
    return this.untilStopped(embodiment, signal, async (ending) => {
      await this.use(embodiment, async (world) => {
        // Zero steps, only to wait for the commands before it. A stop may arrive while its answer is on the way.
        if (world.group === SHARED_GROUP) await world.call("act", { action: { name: "step", payload: { n: 0 } } });
      });
      await this.#cache.moveToGroup(embodiment.embodimentId, caller.id, ending);
      if (ending.aborted) throw cancelled();
    });
  }

  /** Gives `work` a signal that also aborts when the world is stopped, reset, replaced or closed. */
  async untilStopped<Result>(
    { embodimentId }: Embodiment,
    signal: AbortSignal,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const program = { embodimentId, ending: new AbortController() };
    const cancel = (): void => program.ending.abort();
    this.#programs.add(program);
    signal.addEventListener("abort", cancel);
    if (signal.aborted) cancel();
    try {
      return await work(program.ending.signal);
    } finally {
      this.#programs.delete(program);
      signal.removeEventListener("abort", cancel);
    }
  }

  /** Ends the programs that run on a world, so that none can follow a stop with its next move. */
  endPrograms(id: string, because: string, error?: ArmatureError): void {
    for (const listener of this.#listeners) listener(id, because);
    for (const { embodimentId, ending } of this.#programs)
      if (embodimentId === id)
        ending.abort(error ?? new ArmatureError("wrong_state", `The program was ended by ${because}.`));
  }

  /** Loads another world under the same id. If that fails, the old one goes on. */
  async replace(caller: Principal, { embodimentId, threadId }: Embodiment, choice: WorldChoice): Promise<void> {
    const world = await this.open(caller, choice);
    this.endPrograms(embodimentId, "a load of another world");
    await this.#cache.put(embodimentId, world);
    await this.#store.write(() => {
      if (this.#store.run("UPDATE embodiments SET world = ?, snapshot = NULL WHERE id = ?", choice.name, embodimentId))
        this.#threads.record(threadId, { type: "loaded", embodimentId, world: choice.name });
    });
  }

  async close(embodiment: Pick<Embodiment, "embodimentId" | "threadId" | "status">): Promise<void> {
    const { embodimentId, status } = embodiment;
    if (status !== "lost") this.endPrograms(embodimentId, "the closing of its world");
    await this.#store.write(() => deleteWorld(this.#store, this.#threads, embodiment));
    this.#cache.drop(embodimentId);
  }

  async shutDown(): Promise<void> {
    this.scripts.stop();
    await this.#cache.close();
    await this.#pool.close();
  }

  #worldLimitError({ caller, grants }: Call): ArmatureError | undefined {
    const launching = [...this.#launching].filter(({ principal }) => principal === caller.id).length;
    const running = this.list(caller).length + launching;
    const maxWorlds = this.#sources.limits.worldsPerPrincipal;
    const granted = tightestLimit(grants, "maxWorlds");
    const [problem, wayOut] = [
      `${caller.name} already runs ${running} worlds`,
      "End one with close_world (see list_embodiments)",
    ];
    if (running >= maxWorlds) return overLimit("worldsPerPrincipal", maxWorlds, problem, wayOut);
    if (running < granted) return undefined;
    return new ArmatureError("limit", `${problem}; its grant allows ${granted}. ${wayOut}, or ask the owner.`, {
      limit: "maxWorlds",
    });
  }
}
