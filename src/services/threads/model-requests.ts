import { setTimeout as sleep } from "node:timers/promises";
import type { Gate } from "../../platform/access/gate.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Store } from "../../platform/store/store.ts";
import { budgetCommand, budgetProblem, creditsOf, dollars } from "./budgets.ts";
import { ADD_MODEL, costOf, keyOf, type Model, modelsOf } from "./models.ts";
import type { Answer, Prompt, Reply } from "./provider.ts";
import { THREADS, type Thread, type Threads } from "./threads.ts";
import { type Picture, Transcript } from "./transcript.ts";

const MAX_TRIES = 6;
const FIRST_RETRY_DELAY_S = 0.5;
const MAX_RETRY_DELAY_S = 120;
/** Estimates, for requests that the server has not counted. Both err on the high side. */
const CHARACTERS_PER_TOKEN = 3;
const TOKENS_PER_PICTURE = 1600;

export interface RequestServices {
  store: Store;
  gate: Gate;
  threads: Threads;
}

/** The model that a thread may ask now, or why there is none. */
export function modelFor(store: Store, caller: Principal, thread: Thread): Model | string {
  const model = modelsOf(store).find(({ name }) => name === (thread.model ?? name));
  if (!model) {
    const problem = thread.model ? `The model ${quoted(thread.model)} is no longer set up` : "No model is set up";
    const budget = creditsOf(store, caller).budget === null ? `, and then: ${budgetCommand(caller)}` : "";
    return `${problem}. Ask the owner, who can run: ${ADD_MODEL} (see --help for local and OpenAI-compatible servers)${budget}`;
  }
  if ((thread.usd ?? 0) >= (thread.maxUsd ?? Infinity))
    return `This thread has used $${thread.usd}, and its maxUsd is ${thread.maxUsd}. Start another thread`;
  return budgetProblem(store, caller, model) ?? model;
}

/** One thread's requests to its model: each is allowed, charged and recorded before it is sent. */
export class ModelRequests {
  readonly #services: RequestServices;
  readonly #caller: Principal;
  readonly #threadId: string;

  constructor(services: RequestServices, caller: Principal, threadId: string) {
    this.#services = services;
    this.#caller = caller;
    this.#threadId = threadId;
  }

  /** The model's next complete reply, and its turn in the transcript. `basePrompt` is called again for each try. */
  async next(
    basePrompt: () => Omit<Prompt, "messages">,
    pictures: Picture[],
    signal: AbortSignal,
  ): Promise<Reply & { turn: number }> {
    const { store, threads } = this.#services;
    for (let tries = 1; ; tries++) {
      const answer = await this.#try(basePrompt(), pictures, signal);
      signal.throwIfAborted();
      if ("reply" in answer) return { ...answer.reply, turn: answer.turn };
      const { message, retryable, seconds = FIRST_RETRY_DELAY_S * 2 ** (tries - 1) } = answer.failure;
      if (!retryable || tries === MAX_TRIES || seconds > MAX_RETRY_DELAY_S)
        throw new ArmatureError("unreachable", `The model failed (${message}). If that lasts, tell the owner`);
      await store.write(() => threads.record(this.#threadId, { type: "retry", message, seconds }));
      await sleep(1000 * seconds, undefined, { signal });
    }
  }

  async #try(
    basePrompt: Omit<Prompt, "messages">,
    pictures: Picture[],
    signal: AbortSignal,
  ): Promise<Answer & { turn: number }> {
    const { store, gate, threads } = this.#services;
    const [caller, threadId] = [this.#caller, this.#threadId];
    const { ask } = await import("./provider.ts");
    signal.throwIfAborted();
    // Checked and charged in one transaction, so that threads see each other's requests, and a crash forgets none.
    const { model, key, prompt, text, estimate, turn } = await store.write(() => {
      const model = modelFor(store, caller, threads.getOpen(caller, threadId));
      if (typeof model === "string") throw new ArmatureError("limit", model);
      const transcript = new Transcript(store, threadId);
      const shown = model.pictures ? pictures : [];
      const prompt = { ...basePrompt, messages: transcript.messages(shown) };
      const text = JSON.stringify(prompt);
      const characters = shown.reduce((rest, { base64 }) => rest - base64.length, text.length);
      const estimate = Math.ceil(Math.max(0, characters) / CHARACTERS_PER_TOKEN) + shown.length * TOKENS_PER_PICTURE;
      this.#charge(costOf(model, { input: estimate, output: 0 }));
      threads.record(threadId, { type: "model_request", model: model.name });
      return { model, key: keyOf(store, model), prompt, text, estimate, turn: transcript.add({}) };
    });
    let answer: Answer | undefined;
    try {
      const input = { threadId, model: model.name, url: model.url, characters: text.length, sha256: sha256(text) };
      answer = await gate.pass({ caller, tool: "model_request", input, need: THREADS, kind: "change" }, () => {
        signal.throwIfAborted();
        return ask(model, key, prompt, signal);
      });
      return { ...answer, turn };
    } finally {
      await store.write(() => this.#settle(model, estimate, answer));
    }
  }

  /** Replaces the estimated charge with the server's token count. */
  #settle(model: Model, estimate: number, answer: Answer | undefined): void {
    this.#charge(-costOf(model, { input: estimate, output: 0 }));
    if (!answer || ("failure" in answer && answer.failure.refused)) return;
    const { input, output } = answer.tokens;
    const measured = input !== undefined && output !== undefined && input > 0 && output >= 0;
    const tokens = measured
      ? { input, output }
      : { input: estimate, output: Math.ceil(answer.received / CHARACTERS_PER_TOKEN) };
    const usd = costOf(model, tokens);
    this.#charge(usd);
    this.#services.threads.record(this.#threadId, { type: "usage", tokens, usd: dollars(usd), measured });
  }

  #charge(usd: number): void {
    const { store } = this.#services;
    store.run("UPDATE budgets SET used = used + ? WHERE principal = ?", usd, this.#caller.id);
    store.run("UPDATE threadAgents SET usd = usd + ? WHERE thread = ?", usd, this.#threadId);
  }
}
