import { checkGrantOn, DEFAULT_SPEED_SHARE } from "../hardware/guard/limits.ts";
import { isUnverified, refuseLeader, unitNamed } from "../hardware/units/registry.ts";
import { type Account, accountNamed, accountsOf } from "../platform/access/accounts.ts";
import { checkTerms, type Terms } from "../platform/access/grants.ts";
import { invalid, unknownName } from "../platform/errors.ts";
import type { Store } from "../platform/store/store.ts";
import { allPolicies, type PolicySettings } from "../programs/policies/registry.ts";
import { aboutVenue, allVenues, checkGrantOnVenue, type Venue, venueNamed } from "./markets/venues.ts";
import { DEFAULT_DAILY_MESSAGES, type MailSettings } from "./outreach/account.ts";
import { recipientEntry } from "./outreach/addresses.ts";
import { pairedHosts } from "./pairing/pairings.ts";

const MOVING_VERBS = ["arm", "command", "run"];

/** A description of a grant's target, for the owner to read before confirming. */
export interface Target {
  about?: string;
  /** It changes whenever the target does. */
  version?: string;
}

const mailTarget = ({ id, address }: Account<MailSettings>): Target => ({
  about: `REAL email as ${address}`,
  version: id,
});
const venueTarget = (venue: Venue): Target => ({ about: aboutVenue(venue), version: venue.id });
/** It has no address, since an agent that asks for a grant may be shown it. */
const policyTarget = ({ id }: Account<PolicySettings>): Target => ({
  about: "a server that will be sent camera pictures, and whose answers move robots",
  version: id,
});

/** Each mail account, venue and policy that can be granted. */
export function accountTargets(store: Store): ({ on: string } & Target)[] {
  return [
    ...accountsOf<MailSettings>(store, "outreach").map((one) => ({ on: `outreach:${one.name}`, ...mailTarget(one) })),
    ...allVenues(store).map((one) => ({ on: `market:${one.name}`, ...venueTarget(one) })),
    ...allPolicies(store).map((one) => ({ on: `policy:${one.name}`, ...policyTarget(one) })),
  ];
}

type TargetCheck = (store: Store, name: string, terms: Terms) => Target;

/** By kind of target. Each throws if the target does not exist, or if the terms cannot apply to it. */
const TARGET_CHECKS: Record<string, TargetCheck> = {
  unit(store, name, { limits }) {
    const unit = unitNamed(store, name);
    refuseLeader(unit);
    checkGrantOn(unit, limits);
    const unverified = isUnverified(unit) ? ", which is NOT VERIFIED" : "";
    const about = `the ${unit.emulatorPid ? "emulated" : "REAL"} ${unit.profile.id} on ${unit.port}${unverified}`;
    return { about, version: unit.id };
  },

  account(_store, _name, { verbs }) {
    return verbs.includes("publish") ? { about: "whose sites, old and new, are then served BEYOND this computer" } : {};
  },

  host(store, name) {
    const hosts = pairedHosts(store).map((one) => one.name);
    if (!hosts.includes(name)) throw unknownName("paired host", name, hosts);
    return {};
  },

  outreach(store, name) {
    return mailTarget(accountNamed<MailSettings>(store, "outreach", name));
  },

  policy(store, name) {
    return policyTarget(accountNamed<PolicySettings>(store, "policy", name));
  },

  market(store, name, terms) {
    const venue = venueNamed(store, name);
    checkGrantOnVenue(venue, terms);
    return venueTarget(venue);
  },
};

function outreachLimits({ verbs, limits }: Terms): Terms["limits"] {
  const { maxDailyMessages = verbs.includes("send") ? DEFAULT_DAILY_MESSAGES : undefined, recipients } = limits;
  if (verbs.includes("send") && !recipients)
    throw invalid(
      "A grant to send mail must name its recipients: addresses, domains such as @example.com, or * for anyone. Give --recipients, or limits.recipients in a request.",
    );
  return { maxDailyMessages, recipients: recipients?.map(recipientEntry) };
}

/** Fills in the defaults of a grant's terms. Throws for terms that cannot be granted. */
export function resolveTerms(store: Store, asked: Terms): { terms: Terms } & Target {
  checkTerms(asked);
  const [, kind, name] = /^(\w+):(.*)/s.exec(asked.on) ?? [];
  // The tightest limit of all grants applies, so a read-only grant must not get a default speed limit.
  const moves = kind === "unit" && asked.verbs.some((verb) => MOVING_VERBS.includes(verb));
  const limits = moves ? { ...asked.limits, maxSpeed: asked.limits.maxSpeed ?? DEFAULT_SPEED_SHARE } : asked.limits;
  const terms = { ...asked, limits: kind === "outreach" ? outreachLimits(asked) : limits };
  return { terms, ...TARGET_CHECKS[kind]?.(store, name, terms) };
}
