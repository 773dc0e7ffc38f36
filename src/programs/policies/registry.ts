// The policy servers that the owner has named. An agent knows one only by its name.
import { z } from "zod";
import { type Account, accountNamed, accountsOf, secretsOf } from "../../platform/access/accounts.ts";
import type { Permission } from "../../platform/access/grants.ts";
import type { Store } from "../../platform/store/store.ts";

/** Errors never quote the address, since it may hold a key. */
export const policyUrl = z.string().refine((given) => {
  const url = URL.parse(given);
  return !!url && /^wss?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash);
}, "give a ws:// or wss:// address with no password or query, such as ws://127.0.0.1:8000");

const RENAMEABLE = /^(observation\.state|observation\.images\..+|prompt|actions)$/;

/** From one of our keys to the server's. */
export const keyRenames = z.record(z.string(), z.string().min(1).max(200)).superRefine((renames, context) => {
  if (!Object.keys(renames).every((key) => RENAMEABLE.test(key)))
    context.addIssue("the keys are observation.state, observation.images.CAMERA, prompt and actions");
  if (new Set(Object.values(renames)).size < Object.keys(renames).length)
    context.addIssue("two keys would get the same name");
});

export interface PolicySettings {
  url: string;
  rename?: Record<string, string>;
  /** The server has one memory for all of its connections, so its trials must not overlap. */
  oneAtATime?: boolean;
}

/** All that it takes to reach a policy. Never show it to an agent. */
export interface PolicyServer extends PolicySettings {
  /** What messages call it. */
  name: string;
  key?: string;
}

export function policyUse(name: string): Permission {
  return { on: `policy:${name}`, verb: "use" };
}

/** Without their keys. */
export function allPolicies(store: Store): Account<PolicySettings>[] {
  return accountsOf<PolicySettings>(store, "policy");
}

/** Check the caller's grant first: the error for an unknown name lists the others. */
export function policyServerNamed(store: Store, name: string): PolicyServer {
  const account = accountNamed<PolicySettings>(store, "policy", name);
  return { ...account, key: secretsOf(store, account).key };
}
