import type { Logger } from "pino";
import type { Gate } from "../../../platform/access/gate.ts";
import type { Limits } from "../../../platform/limits.ts";
import type { AgentChatConfig } from "../../../platform/store/home.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { AccessChecks } from "./access-checks.ts";
import type { SecretFilter } from "./secret-filter.ts";

export interface Clock {
  /** In Unix milliseconds. */
  now(): number;
  /** In milliseconds, for time-outs and pacing, which must not follow a change of the date. */
  monotonic(): number;
  /** Resolves after that many milliseconds, or as soon as the signal aborts. */
  sleep(milliseconds: number, signal: AbortSignal): Promise<void>;
}

/** What the server and the client both work with. */
export interface Context {
  store: Store;
  gate: Gate;
  limits: Limits;
  log: Logger;
  config: AgentChatConfig;
  clock: Clock;
  secretFilter: SecretFilter;
  accessChecks: AccessChecks;
}

/** Fits the longest message with every character escaped, at six bytes each. */
export function maxFrameBytes({ chatMessageBytes }: Limits): number {
  return 6 * chatMessageBytes + 2 ** 20;
}
