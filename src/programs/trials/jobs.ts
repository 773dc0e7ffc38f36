import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Gate } from "../../platform/access/gate.ts";
import type { Principal } from "../../platform/access/principals.ts";
import type { Call } from "../../platform/access/tool.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { overLimit } from "../../platform/limits.ts";
import { withBase64 } from "../../platform/protocol.ts";
import type { Store } from "../../platform/store/store.ts";
import { policyUse } from "../policies/registry.ts";
import type { Controller } from "./arguments.ts";
import type { Executors } from "./executors.ts";
import { type TrialsPlan, TrialsRun, type TrialsSummary } from "./run.ts";

export const TRIALS = { on: "code:*", verb: "trials" } as const;

/** How often a waiting caller gets progress, and a running job's grant is checked. */
const POLL_INTERVAL_MS = 250;

interface Job {
  owner: Principal;
  /** The thread whose agent started it. */
  thread?: string;
  /** A hash of the request. */
  key: string;
  run: TrialsRun;
  /** Resolves once its summary is in the store. */
  ended: Promise<void>;
}

/** The host's runs of trials. Running ones are in memory, and finished ones in the store. */
export class TrialJobs {
  readonly #jobs = new Map<string, Job>();
  readonly #store: Store;
  readonly #gate: Gate;
  readonly #executors: Executors;
  readonly #log: Logger;

  constructor(store: Store, gate: Gate, executors: Executors, log: Logger) {
    this.#store = store;
    this.#gate = gate;
    this.#executors = executors;
    this.#log = log;
  }

  /** A repeated request joins the run that is still going, since the caller's client may have timed out and retried. */
  start(owner: Principal, plan: TrialsPlan, thread?: string): { id: string; fresh: boolean } {
    const key = sha256(JSON.stringify([plan.input, plan.controller, !!plan.startRecording]));
    const own = [...this.#jobs.values()].filter((job) => job.owner.id === owner.id && job.run.running);
    const same = own.find((job) => job.key === key);
    if (same) return { id: same.run.id, fresh: false };
    const limit = plan.sources.limits.trialRunsPerPrincipal;
    if (own.length >= limit)
      throw overLimit(
        "trialRunsPerPrincipal",
        limit,
        `${owner.name} has ${limit} runs of trials under way`,
        `Wait, or use cancel_trials on one of ${own.map(({ run }) => run.id).join(", ")}`,
      );
    const run = new TrialsRun({ ...plan, sources: { ...plan.sources, principal: owner.id } });
    this.#jobs.set(run.id, { owner, thread, key, run, ended: this.#runToEnd(owner, run, plan.controller) });
    return { id: run.id, fresh: true };
  }

  /** The summary, as soon as the run ends, or after `seconds`. */
  async wait(
    { caller, signal, progress }: Pick<Call, "caller" | "signal" | "progress">,
    id: string,
    seconds: number,
  ): Promise<TrialsSummary> {
    const job = this.#own(caller, id);
    for (
      const deadline = monotonic() + 1000 * seconds;
      job && this.#jobs.has(id) && !signal.aborted && monotonic() < deadline;
    ) {
      progress?.(job.run.progress.completed, job.run.progress.trials);
      await Promise.race([job.ended, sleep(Math.max(0, Math.min(POLL_INTERVAL_MS, deadline - monotonic())))]);
    }
    if (!job) return this.#stored(caller, id);
    const stallReason =
      job.run.running && !job.run.staysLocal ? await this.#executors.executor.stallReason?.() : undefined;
    return { ...job.run.summary(), note: stallReason };
  }

  cancel(caller: Principal, id: string): void {
    this.#own(caller, id)?.run.cancel();
  }

  cancelOfThread(threadId: string): void {
    for (const { thread, run } of this.#jobs.values()) if (thread === threadId) run.cancel();
  }

  async close(): Promise<void> {
    for (const { run } of this.#jobs.values()) run.cancel();
    await this.#executors.close();
    await Promise.all([...this.#jobs.values()].map(({ ended }) => ended));
  }

  #own(caller: Principal, id: string): Job | undefined {
    const job = this.#jobs.get(id);
    return job?.owner.id === caller.id ? job : undefined;
  }

  async #runToEnd(owner: Principal, run: TrialsRun, { code, policy }: Controller): Promise<void> {
    const program = sha256(code ?? `policy:${policy.server.name}`);
    const needs = policy ? [TRIALS, policyUse(policy.server.name)] : [TRIALS];
    const watch = setInterval(() => {
      if (!needs.every(this.#gate.meets(owner)))
        run.fail(new ArmatureError("forbidden", "The grant for these trials has ended. Ask the owner."));
    }, POLL_INTERVAL_MS);
    const save = (): Promise<unknown> =>
      this.#store
        .write(() => {
          const sql = "REPLACE INTO trials SELECT ?, id, ?, ?, ? FROM principals WHERE id = ?";
          this.#store.run(
            sql,
            run.id,
            program,
            new Date().toISOString(),
            JSON.stringify(withBase64(run.summary())),
            owner.id,
          );
        })
        .catch((error) => this.#log.error(error, `${run.id} could not be saved`));
    await save();
    await run.execute(this.#executors.local, this.#executors.executor);
    clearInterval(watch);
    await save();
    this.#jobs.delete(run.id);
  }

  #stored(caller: Principal, id: string): TrialsSummary {
    const row = this.#store.get<{ summary: string }>(
      "SELECT summary FROM trials WHERE id = ? AND principal = ?",
      id,
      caller.id,
    );
    if (!row)
      throw new ArmatureError("not_found", `You have no trials ${quoted(id)}. Use the id that sim_trials gave.`);
    const summary: TrialsSummary = JSON.parse(row.summary);
    for (const cause of summary.causes) cause.jpeg &&= Buffer.from(String(cause.jpeg), "base64");
    if (summary.status !== "running") return summary;
    return {
      ...summary,
      status: "failed",
      error: { code: "wrong_state", message: "The host ended before these trials did. Run them again." },
    };
  }
}
