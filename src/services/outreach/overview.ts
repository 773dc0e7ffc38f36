// What a principal sees over all of its accounts.
import { accountsOf } from "../../platform/access/accounts.ts";
import { allows, combinedLimits, type Grant, type GrantLimits, grantsInForce } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import type { MailSettings } from "./account.ts";
import { conversationOf, conversationsOn, stepOf, summaryOf } from "./conversations.ts";
import type { App, Due, Summary, Totals } from "./schemas.ts";
import { may, type OutreachServices } from "./services.ts";

export const MAX_LISTED = 100;

export async function appsOf({ store, mailer }: OutreachServices, caller: Principal): Promise<App[]> {
  const [sender, grants] = [await mailer(), grantsInForce(store, caller.id)];
  return accountsOf<MailSettings>(store, "outreach")
    .filter(({ name }) => grants.some(({ on }) => on === `outreach:${name}`))
    .map(({ name, address }) => ({
      app: name,
      address,
      sentToday: sender.sentToday(caller, name),
      maySend: sendingLimits(grants.filter((grant) => allows(grant, may("send", name)))),
    }));
}

/** The combined limits of these grants, or an empty list if there are none. */
function sendingLimits(grants: Grant[]): GrantLimits[] {
  return grants.length ? [{ recipients: [], ...combinedLimits(grants) }] : [];
}

export async function dueOf(services: OutreachServices, caller: Principal): Promise<Due> {
  const { store } = services;
  const { all, ...reading } = await survey(services, caller);
  const now = new Date().toISOString();
  const ready = all
    .flatMap(({ conversationId, address, nextStep: step, dueAt }) =>
      step && dueAt && dueAt <= now ? [{ conversationId, address, step, dueAt }] : [],
    )
    .sort((one, other) => Date.parse(one.dueAt) - Date.parse(other.dueAt));
  const due = ready.slice(0, MAX_LISTED).map((one) => ({
    ...one,
    subject: stepOf(store, conversationOf(store, caller, one.conversationId), one.step).subject || null,
  }));
  const waiting = all.filter(({ state }) => state === "paused" || state === "unknown").slice(0, MAX_LISTED);
  return { due, total: ready.length, waiting, ...reading };
}

export async function totalsOf(
  services: OutreachServices,
  caller: Principal,
): Promise<{ totals: Totals; conversations: Summary[]; inboxProblem?: string }> {
  const { all, ...reading } = await survey(services, caller);
  const totals = { states: tally(all.map(({ state }) => state)), results: tally(all.map(({ result }) => result)) };
  return { totals, conversations: all.slice(-MAX_LISTED), ...reading };
}

/** Reads the inboxes of the caller's accounts, and then gives its conversations on them. */
async function survey(
  { store, gate, mailer }: OutreachServices,
  caller: Principal,
): Promise<{ all: Summary[]; inboxProblem?: string }> {
  const meets = gate.meets(caller);
  const apps = accountsOf(store, "outreach").flatMap(({ name }) => (meets(may("read", name)) ? [name] : []));
  const readings = await Promise.all(apps.map(async (name) => (await mailer()).refresh(name)));
  const all = apps.flatMap((name) => conversationsOn(store, caller, name)).map((one) => summaryOf(store, one));
  return { all, ...readings.find((one) => one.inboxProblem) };
}

function tally(names: (string | null)[]): Record<string, number> {
  const totals: Record<string, number> = {};
  for (const name of names) if (name) totals[name] = (totals[name] ?? 0) + 1;
  return totals;
}
