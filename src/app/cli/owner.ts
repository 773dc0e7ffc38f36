import { emptyRangeIn } from "../../hardware/guard/limits.ts";
import {
  allGrants,
  combinedLimits,
  type Grant,
  type GrantLimits,
  grantsOn,
  type Terms,
} from "../../platform/access/grants.ts";
import { type NamedSecrets, Owner } from "../../platform/access/owner.ts";
import { findPrincipal, listPrincipals, principalNamed } from "../../platform/access/principals.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { validate } from "../../platform/parse.ts";
import { identifier } from "../../platform/schemas.ts";
import { Home } from "../../platform/store/home.ts";
import { resolveTerms } from "../../services/grant-terms.ts";
import { hubsOf, remotePrincipalName } from "../../services/pairing/pairings.ts";
import type { CommonOptions } from "./options.ts";
import { confirm, print, printJson, printResult, printTable } from "./terminal.ts";
import { withOrdersCancelled } from "./ungranted-orders.ts";

const SECONDS_IN = { s: 1, m: 60, h: 3600, d: 86_400 };

export async function asOwner<Result>(
  { home }: CommonOptions,
  work: (owner: Owner) => Promise<Result>,
): Promise<Result> {
  const owner = await Owner.open(new Home(home));
  try {
    return await work(owner);
  } finally {
    owner.close();
  }
}

function printSecrets(secrets: NamedSecrets, { json }: CommonOptions): Promise<void> {
  if (json) return printJson(secrets);
  return print(
    `name        ${secrets.name}\ncredential  ${secrets.credential}\napiKey      ${secrets.apiKey}\n\nThese are shown only now. The credential is for MCP clients (COMMANDAGI_CREDENTIAL), and the key for the SDKs (COMMANDAGI_API_KEY).`,
  );
}

export function addPrincipal(name: string, options: CommonOptions): Promise<void> {
  return asOwner(options, async (owner) => printSecrets(await owner.addPrincipal(name), options));
}

export function showPrincipals(options: CommonOptions): Promise<void> {
  return asOwner(options, ({ store }) => {
    const principals = listPrincipals(store);
    return options.json
      ? printJson({ principals })
      : printTable(
          ["NAME", "CREATED"],
          principals.map(({ name, createdAt }) => [name, createdAt]),
        );
  });
}

export function removePrincipal(name: string, options: CommonOptions): Promise<void> {
  return asOwner(options, async (owner) => {
    await withOrdersCancelled(owner, options, () => owner.removePrincipal(name));
    await printResult(options, { removed: name }, `Removed ${name}, with its grants, threads and running worlds.`);
  });
}

export function rotatePrincipal(name: string, options: CommonOptions): Promise<void> {
  return asOwner(options, async (owner) => {
    const principal = principalNamed(owner.store, name);
    await confirm(`${principal.name} gets new secrets, with all of its grants. Its old ones stop working.`);
    await printSecrets(await owner.rotateSecrets(name), options);
  });
}

export interface GrantOptions extends CommonOptions {
  on: string;
  verbs: string[];
  expires?: string;
  replace?: boolean;
  maxWorlds?: number;
  maxCpu?: number;
  maxSpeed?: number;
  tools?: string[];
  maxMessages?: number;
  recipients?: string[];
  currency?: string;
  maxOrder?: number;
  maxDaily?: number;
  symbols?: string[];
  box?: GrantLimits["box"];
  joint?: GrantLimits["joints"];
}

export function expiryOf(duration: string | undefined): string | null {
  if (duration === undefined) return null;
  const [, count, unit] = /^(\d{1,5}(?:\.\d+)?) ?([smhd])$/.exec(duration.trim().toLowerCase()) ?? [];
  if (!(Number(count) > 0))
    throw new ArmatureError(
      "invalid_argument",
      `--expires takes a time such as 90s, 30m, 8h or 7d, not ${quoted(duration)}.`,
    );
  return new Date(Date.now() + 1000 * Number(count) * SECONDS_IN[unit as keyof typeof SECONDS_IN]).toISOString();
}

export function limitsText({ limits }: Pick<Terms, "limits">): string {
  const given = Object.entries(limits).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => `${name}=${JSON.stringify(value)}`).join(" ") || "none";
}

function askedTerms(options: GrantOptions): Terms {
  const { on, verbs, expires, maxWorlds, maxSpeed, box, tools, recipients, currency, symbols } = options;
  const limits = {
    ...{ maxWorlds, maxSpeed, box, tools, recipients, currency, symbols },
    maxCpuSeconds: options.maxCpu,
    joints: options.joint,
    maxDailyMessages: options.maxMessages,
    maxOrderValue: options.maxOrder,
    maxDailyValue: options.maxDaily,
  };
  return { on, verbs, limits, expiresAt: expiryOf(expires) };
}

/** Describes how a new grant combines with those that its principal already holds on the target. */
function otherGrantsText(terms: Terms, others: Grant[], replace: boolean | undefined): string {
  if (!others.length) return "";
  const held = others.map((grant) => `\n  ${grant.id}  ${grant.verbs.join(",")}  ${limitsText(grant)}`).join("");
  if (replace) return `\nIt replaces:${held}`;
  const limits = combinedLimits([...others, terms]);
  const emptyRange = emptyRangeIn(limits);
  if (emptyRange)
    throw new ArmatureError(
      "invalid_argument",
      `The tightest limits of all grants hold, and with these they would leave ${emptyRange} no room:${held}\nAdd --replace to end them.`,
    );
  return `\nIt already holds:${held}\nVerbs add up, and the tightest limits hold, which will be: ${limitsText({ limits })}\nTo end those grants and keep only the new one, type replace.`;
}

export function addGrant(name: string, options: GrantOptions): Promise<void> {
  const { on, verbs, expires } = options;
  return asOwner(options, async (owner) => {
    // Recomputed each time, so that the grant's duration starts when the owner confirms.
    const settle = (): ReturnType<typeof resolveTerms> => resolveTerms(owner.store, askedTerms(options));
    const { terms, about, version } = settle();
    const [, agent, hub] = /^(.*)@(.*)$/s.exec(name) ?? [];
    const isNewRemote = !findPrincipal(owner.store, name) && hubsOf(owner.store).some((one) => one.name === hub);
    const principal = isNewRemote
      ? { id: "", name: remotePrincipalName(hub, validate(identifier, agent, "Its name")) }
      : principalNamed(owner.store, name);
    const others = grantsOn(owner.store, principal.id, on);
    const answer = await confirm(
      `Grant to  ${principal.name}\non        ${on}${about ? `, ${about}` : ""}\nverbs     ${verbs.join(", ")}\nlimits    ${limitsText(terms)}\nexpires   ${expires ? `in ${expires}` : "never"}${otherGrantsText(terms, others, options.replace)}`,
      others.length ? "replace" : undefined,
    );
    if (isNewRemote) await owner.addRemotePrincipal(name);
    const grant = await owner.addGrant(name, settle().terms, () => {
      if (settle().version !== version)
        throw new ArmatureError("wrong_state", `${on} was changed meanwhile. Nothing was granted.`);
    });
    // Add first and revoke after, so that the limits are never looser than agreed, and the verbs never lapse.
    for (const { id } of options.replace || answer === "replace" ? others : [])
      await withOrdersCancelled(owner, options, () => owner.revokeGrant(id));
    await printResult(options, grant, `Made ${grant.id}.`);
  });
}

export function showGrants(name: string | undefined, options: CommonOptions): Promise<void> {
  return asOwner(options, ({ store }) => {
    const only = name === undefined ? undefined : principalNamed(store, name).name;
    const grants = allGrants(store).filter(({ principal }) => (only ?? principal) === principal);
    if (options.json) return printJson({ grants });
    const expiry = (at: string | null): string => (at && Date.parse(at) <= Date.now() ? "expired" : (at ?? "never"));
    const rows = grants.map((grant) => [
      grant.id,
      grant.principal,
      grant.on,
      grant.verbs.join(","),
      limitsText(grant),
      expiry(grant.expiresAt),
    ]);
    return printTable(["ID", "PRINCIPAL", "ON", "VERBS", "LIMITS", "EXPIRES"], rows);
  });
}

export function revokeGrant(id: string, options: CommonOptions): Promise<void> {
  return asOwner(options, async (owner) => {
    const grant = await withOrdersCancelled(owner, options, () => owner.revokeGrant(id));
    await printResult(options, { revoked: grant }, `Revoked ${grant.principal}'s grant on ${grant.on}.`);
  });
}
