import type { Logger } from "pino";
import type { Principal } from "../../platform/access/principals.ts";
import type { ClientMemory, Tool, ToolHost } from "../../platform/access/tool.ts";
import { monotonic } from "../../platform/clock.ts";
import type { ArmatureError } from "../../platform/errors.ts";
import { MAX_PICTURE_BYTES, mapPictures, pictureTypeOf } from "../../platform/protocol.ts";
import type { Embodiments } from "../../sim/host/embodiments.ts";
import type { Outcome, Picture } from "./transcript.ts";

const MAX_RESULT_CHARS = 50_000;

export interface ToolRunnerServices extends ToolHost {
  tools: Pick<Tool, "name" | "effect">[];
  log: Logger;
  embodiments: Embodiments;
  /** Stops those of these channels that the caller holds. */
  stopChannels(caller: Principal, ids: Set<string>): Promise<unknown>[];
  toCallerError(error: unknown): ArmatureError;
}

export function truncated(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  // Half of a surrogate pair is not valid text, and a provider would refuse every request that held it.
  return `${text.slice(0, maxChars).replace(/[\ud800-\udbff]$/, "")}… (${text.length - maxChars} more characters)`;
}

/** Makes a thread's tool calls as its creator, and tracks what they may have set moving. */
export class ToolRunner {
  readonly #services: ToolRunnerServices;
  readonly #caller: Principal;
  readonly #threadId: string;
  /** Most recently used first. */
  #usedWorlds: string[] = [];
  readonly #changedWorlds = new Set<string | undefined>();
  /** Some may have been opened by the thread's creator. Those are stopped, but stay open. */
  readonly #drivenChannels = new Set<string>();
  #changing: ClientMemory | undefined;

  constructor(services: ToolRunnerServices, caller: Principal, threadId: string) {
    this.#services = services;
    this.#caller = caller;
    this.#threadId = threadId;
  }

  async call(name: string, input: unknown, signal: AbortSignal): Promise<Outcome & { seen: Omit<Picture, "turn">[] }> {
    const { tools, embodiments, callAs, toCallerError } = this.#services;
    const [caller, thread] = [this.#caller, this.#threadId];
    const own = embodiments.list(caller).flatMap((one) => (one.threadId === thread ? one.embodimentId : []));
    // Never empty, or a call that names no world would default to one that the creator is using elsewhere.
    const memory: ClientMemory = { worlds: [...this.#usedWorlds, ...own.reverse(), thread], client: thread, thread };
    const effect = tools.find((tool) => tool.name === name)?.effect;
    const channel = (input as { channel?: unknown } | null)?.channel;
    const drives = effect === "moves" && typeof channel === "string" && !this.#drivenChannels.has(channel);
    if (drives) this.#drivenChannels.add(channel);
    this.#changing = effect === "reads" ? undefined : memory;
    const seen: Omit<Picture, "turn">[] = [];
    try {
      const call = { caller, memory, signal, askedAt: monotonic(), pictureBytes: MAX_PICTURE_BYTES };
      const fields = mapPictures(await callAs(call, name, input as object), (base64, path) => {
        seen.push({ label: `The ${path} of ${name}'s result:`, mediaType: pictureTypeOf(path), base64 });
        return "(a picture; only the latest are shown)";
      });
      return { text: truncated(JSON.stringify(fields), MAX_RESULT_CHARS), failed: false, seen };
    } catch (error) {
      const refusal = toCallerError(error);
      if (drives && ["forbidden", "not_found"].includes(refusal.code)) this.#drivenChannels.delete(channel);
      return { text: truncated(JSON.stringify({ error: refusal.toBody() }), MAX_RESULT_CHARS), failed: true, seen };
    } finally {
      const { used } = memory;
      if (used) this.#usedWorlds = [used, ...this.#usedWorlds.filter((id) => id !== used)];
      this.#changedWorlds.add(this.#changing?.used);
      this.#changing = undefined;
    }
  }

  /** Stops all that it moves, and closes the channels that it opened. */
  async stopAll(): Promise<void> {
    const { abandon, stopChannels, embodiments, log } = this.#services;
    const caller = this.#caller;
    abandon(caller, this.#threadId);
    const stops = stopChannels(caller, this.#drivenChannels);
    const changed = new Set(this.#changedWorlds).add(this.#changing?.used);
    this.#drivenChannels.clear();
    this.#changedWorlds.clear();
    const worlds = embodiments.list(caller).filter(({ embodimentId }) => changed.has(embodimentId));
    for (const stop of await Promise.allSettled([...stops, ...worlds.map((world) => embodiments.stop(world))]))
      if (stop.status === "rejected") log.warn(stop.reason, `A stop for ${this.#threadId} failed`);
  }
}
