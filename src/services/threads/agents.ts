import { allows } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { overLimit } from "../../platform/limits.ts";
import { Agent, type AgentServices } from "./agent.ts";
import { modelFor } from "./model-requests.ts";
import { THREADS } from "./threads.ts";
import { Transcript } from "./transcript.ts";

const CHECK_INTERVAL_MS = 100;

/** The agents that have run since the host started. Idle ones are kept, since what they started may still be moving. */
export class Agents {
  readonly #services: AgentServices;
  /** By principal id, with the hash of the key that started them, and then by thread. */
  readonly #byPrincipal = new Map<string, { caller: Principal; keyHash?: string; agents: Map<string, Agent> }>();
  /** By thread. */
  readonly #halting = new Map<string, Promise<void>>();
  readonly #stopWatching: () => void;

  constructor(services: AgentServices) {
    this.#services = services;
    this.#stopWatching = services.gate.grantWatcher.watch(CHECK_INTERVAL_MS, () => this.#supervise());
  }

  /** Marks threads that were working when the last host ended as interrupted. None resumes by itself. */
  async recover(): Promise<void> {
    const { store, threads } = this.#services;
    const working = store.all<{ thread: string }>("SELECT thread FROM threadAgents WHERE status = 'working'");
    if (!working.length) return;
    await store.write(() => {
      for (const { thread } of working) threads.mark(thread, "interrupted", "The host ended while it was working");
    });
  }

  /** Starts a thread's agent, unless it is already working or cannot start. The thread's status and note say which. */
  async wake(caller: Principal, threadId: string): Promise<void> {
    const { store, threads } = this.#services;
    await this.#halting.get(threadId);
    const starts = await store.write(() => {
      const thread = threads.get(caller, threadId);
      if (["open", "working", "ended"].includes(thread.status)) return false;
      if (thread.status === "idle" && new Transcript(store, threadId).answered) return false;
      const model = modelFor(store, caller, thread);
      const obstacle = typeof model === "string" ? model : this.#overLimitReason(caller);
      threads.mark(threadId, obstacle ? "waiting" : "working", obstacle);
      return !obstacle;
    });
    if (!starts) return;
    const group = this.#byPrincipal.get(caller.id) ?? { caller, keyHash: this.#keyHashOf(caller), agents: new Map() };
    const agent = group.agents.get(threadId) ?? new Agent(this.#services, caller, threadId);
    this.#byPrincipal.set(caller.id, group);
    group.agents.set(threadId, agent);
    agent.start();
  }

  /** The stop is sent before this returns. `note` marks the thread as stopped. */
  halt(caller: Principal, threadId: string, note?: string): Promise<void> {
    const { store, threads, log } = this.#services;
    const group = this.#byPrincipal.get(caller.id);
    const agent = group?.agents.get(threadId);
    if (!agent) return this.#halting.get(threadId) ?? Promise.resolve();
    group?.agents.delete(threadId);
    if (!group?.agents.size) this.#byPrincipal.delete(caller.id);
    const halting = agent
      .halt()
      .then(() => (note ? store.write(() => threads.mark(threadId, "stopped", note)) : undefined))
      .catch((error) => log.error(error, `${threadId} could not be saved`))
      .finally(() => this.#halting.delete(threadId));
    this.#halting.set(threadId, halting);
    return halting;
  }

  async close(): Promise<void> {
    this.#stopWatching();
    for (const { caller, agents } of this.#byPrincipal.values())
      for (const id of agents.keys()) void this.halt(caller, id);
    await Promise.all(this.#halting.values());
  }

  #overLimitReason({ id, name }: Principal): string | undefined {
    const { store, limits } = this.#services;
    const sql = `SELECT thread FROM threadAgents CROSS JOIN threads ON id = thread WHERE status = 'working' AND principal = ?`;
    const max = limits.agentsPerPrincipal;
    if (store.all(sql, id).length < max) return undefined;
    return overLimit("agentsPerPrincipal", max, `${name} has ${max} threads working`, "Wait for one").message;
  }

  #keyHashOf({ id }: Principal): string | undefined {
    const sql = "SELECT apiKeyHash FROM principals WHERE id = ?";
    return this.#services.store.get<{ apiKeyHash: string }>(sql, id)?.apiKeyHash;
  }

  #supervise(): void {
    for (const { caller, keyHash, agents } of this.#byPrincipal.values()) {
      const loss = this.#accessLostReason(caller, keyHash);
      if (loss) for (const id of agents.keys()) void this.halt(caller, id, loss);
    }
  }

  #accessLostReason(caller: Principal, keyHash: string | undefined): string | undefined {
    try {
      const { gate } = this.#services;
      const { cached, grantsOf } = gate.grantWatcher.snapshot();
      // The gate words the refusal.
      if (!grantsOf(caller.id).some((grant) => allows(grant, THREADS))) gate.check(caller, THREADS);
      return cached(`key ${caller.id}`, () => this.#keyHashOf(caller)) === keyHash
        ? undefined
        : "The key that started it was replaced";
    } catch (error) {
      return this.#services.toCallerError(error).message;
    }
  }
}
