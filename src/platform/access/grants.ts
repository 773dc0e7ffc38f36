import picomatch from "picomatch";
import { z } from "zod";
import { monotonic } from "../clock.ts";
import { ArmatureError, listed, quoted } from "../errors.ts";
import { newId } from "../ids.ts";
import { fixedArray, type Range } from "../schemas.ts";
import type { Store } from "../store/store.ts";

const UNIT_VERBS = ["open", "arm", "run", "command", "read", "drop"] as const;
const ACCOUNT_VERBS = ["threads", "drive", "sites"] as const;

/** Each kind of target: what follows its colon (capitals stand for the owner's choice), its verbs, and its limits. */
const KINDS = {
  sim: { only: "*", verbs: [...UNIT_VERBS, "launch", "save"], limits: ["maxWorlds"] },
  code: { only: "*", verbs: ["evaluate", "trials"], limits: ["maxCpuSeconds"] },
  chat: { only: "*", verbs: ["read", "send", "manage"], limits: [] },
  account: { only: "self", verbs: [...ACCOUNT_VERBS, "publish"], limits: [] },
  unit: { only: "NAME", verbs: UNIT_VERBS, limits: ["maxSpeed", "box", "joints"] },
  policy: { only: "NAME", verbs: ["use"], limits: [] },
  host: { only: "NAME", verbs: ["call"], limits: ["tools"] },
  file: { only: "GLOB", verbs: ["read", "write"], limits: [] },
  outreach: { only: "APP", verbs: ["read", "send"], limits: ["maxDailyMessages", "recipients"] },
  market: {
    only: "VENUE",
    verbs: ["read", "order", "cancel"],
    limits: ["currency", "maxOrderValue", "maxDailyValue", "symbols"],
  },
} as const;

type Kind = keyof typeof KINDS;

/** A verb on a target. */
export type Permission = { [K in Kind]: { on: `${K}:${string}`; verb: (typeof KINDS)[K]["verbs"][number] } }[Kind];

export type UnitVerb = (typeof UNIT_VERBS)[number];

const point = fixedArray<[x: number, y: number, z: number]>(3);

export const grantLimits = z
  .strictObject({
    maxSpeed: z.number().min(0.01).max(1).describe("A share of the device's top speed."),
    box: z.strictObject({ min: point, max: point }).describe("Where the tool must stay, in metres."),
    joints: z.record(z.string(), fixedArray<Range>(2)).describe("In radians, by joint."),
    tools: z.array(z.string().max(100)).max(200).describe("The only ones that may be called on a paired host."),
    maxWorlds: z.int().min(1),
    maxCpuSeconds: z.number().positive(),
    maxDailyMessages: z.int().min(1),
    recipients: z
      .array(z.string().max(254))
      .min(1)
      .max(1000)
      .describe("Addresses, whole domains as @example.com, or * for anyone."),
    currency: z.string().max(20).describe("That of the limits on value. Only symbols priced in it may be traded."),
    maxOrderValue: z.number().positive(),
    maxDailyValue: z.number().positive(),
    symbols: z.array(z.string().max(40)).min(1).max(200).describe("Such as BTC/USDT."),
  })
  .partial();

export type GrantLimits = z.infer<typeof grantLimits>;

/** What a grant allows. */
export interface Terms {
  on: string;
  verbs: string[];
  limits: GrantLimits;
  expiresAt: string | null;
}

export interface Grant extends Terms {
  id: string;
  /** The principal's name. */
  principal: string;
}

/** None of these reaches outside the host. */
export const DEFAULT_TERMS: Terms[] = [
  { on: "sim:*", verbs: [...KINDS.sim.verbs] },
  { on: "code:*", verbs: [...KINDS.code.verbs] },
  { on: "chat:*", verbs: ["read", "send"] },
  { on: "account:self", verbs: [...ACCOUNT_VERBS] },
].map((terms) => ({ ...terms, limits: {}, expiresAt: null }));

export function targetKinds(): { target: string; only: string; verbs: readonly string[]; limits: readonly string[] }[] {
  return Object.entries(KINDS).map(([name, kind]) => ({ target: `${name}:${kind.only}`, ...kind }));
}

/** Refuses a target, verb or limit that would mean nothing, so that no grant seems to say more or less than it does. */
export function checkTerms({ on, verbs, limits }: Terms): void {
  const targets = targetKinds();
  const kind = targets.find(({ target, only }) =>
    /^[A-Z]+$/.test(only) ? new RegExp(`^${target.replace(only, ".")}`).test(on) : target === on,
  );
  const refuse = (problem: string, known: readonly string[]): ArmatureError =>
    new ArmatureError("invalid_argument", `${problem}. Choose from: ${listed(known)}.`);
  if (!kind)
    throw refuse(
      `${quoted(on)} is not a target`,
      targets.map(({ target }) => target),
    );
  if (/^file:(\/|!|(.*\/)?\.\.(\/|$))/.test(on))
    throw new ArmatureError(
      "invalid_argument",
      "A file: pattern starts at the project and stays in it, as in file:scripts/**.",
    );
  if (!verbs.length) throw refuse("A grant needs a verb", kind.verbs);
  for (const verb of verbs)
    if (!kind.verbs.includes(verb)) throw refuse(`${on} has no verb ${quoted(verb)}`, kind.verbs);
  for (const [limit, value] of Object.entries(limits))
    if (value !== undefined && !kind.limits.includes(limit)) throw refuse(`${on} has no limit ${limit}`, kind.limits);
}

/** Only for listing tools: stands for any file. No real path in the project matches it. */
export const ANY_FILE = "file:/";

export function allows(grant: Grant, { on, verb }: Permission): boolean {
  // Only for listing tools: stands for any unit, real or simulated.
  if (on === "unit:*") return /^(unit|sim):/.test(grant.on) && grant.verbs.includes(verb);
  if (on === ANY_FILE) return grant.on.startsWith("file:") && grant.verbs.includes(verb);
  if (on === "host:*") return grant.on.startsWith("host:");
  if (on === "outreach:*" || on === "market:*")
    return grant.on.startsWith(on.slice(0, -1)) && grant.verbs.includes(verb);
  const [pattern, path] = [grant.on, on].map((target) => /^file:(.*)/s.exec(target)?.[1]);
  // As in a shell, * and ** skip names that start with a dot, such as .env and .git.
  const covers = pattern && path ? picomatch.isMatch(path, pattern) : grant.on === on;
  return covers && grant.verbs.includes(verb);
}

type Stated<Name extends keyof GrantLimits> = NonNullable<GrantLimits[Name]>;

const smallest = (values: number[]): number => Math.min(...values);
const union = (lists: string[][]): string[] => [...new Set(lists.flat())];

/** The intersection of the given ranges. If it is empty, its lower end is above its upper. */
export function overlap(...ranges: (Range | undefined)[]): Range {
  const given = ranges.flatMap((range) => (range ? [range] : []));
  return [Math.max(...given.map(([lower]) => lower)), Math.min(...given.map(([, upper]) => upper))];
}

const COMBINE: { [Name in keyof GrantLimits]-?: (stated: Stated<Name>[]) => Stated<Name> } = {
  maxSpeed: smallest,
  box(boxes) {
    const [x, y, z] = [0, 1, 2].map((axis) => overlap(...boxes.map(({ min, max }): Range => [min[axis], max[axis]])));
    return { min: [x[0], y[0], z[0]], max: [x[1], y[1], z[1]] };
  },
  joints: (tables) =>
    Object.fromEntries(
      union(tables.map(Object.keys)).map((joint) => [joint, overlap(...tables.map((table) => table[joint]))]),
    ),
  tools: union,
  maxWorlds: smallest,
  maxCpuSeconds: smallest,
  maxDailyMessages: smallest,
  recipients: union,
  currency: (codes) => codes[codes.length - 1],
  maxOrderValue: smallest,
  maxDailyValue: smallest,
  symbols: union,
};

/**
 * The limits that hold under several grants: the tightest of each, so that one grant never lifts another's. Lists of
 * what is allowed add up, among the grants that have one. Limits on value compare only within one currency.
 */
export function combinedLimits(grants: Pick<Terms, "limits">[]): GrantLimits {
  const combined = Object.entries(COMBINE).flatMap(([name, combine]) => {
    const stated = grants.map(({ limits }) => limits[name as keyof GrantLimits]).filter((one) => one !== undefined);
    return stated.length ? [[name, combine(stated as never)]] : [];
  });
  return Object.fromEntries(combined);
}

export function tightestLimit(grants: Grant[], limit: "maxWorlds" | "maxCpuSeconds"): number {
  return combinedLimits(grants)[limit] ?? Infinity;
}

type Row = Omit<Grant, "verbs" | "limits"> & { verbs: string; limits: string };

const SELECT = `SELECT grants.id, name AS principal, target AS "on", verbs, limits, expiresAt
  FROM grants JOIN principals ON principals.id = principal`;

function fromRow(row: Row): Grant {
  return { ...row, verbs: JSON.parse(row.verbs), limits: JSON.parse(row.limits) };
}

/** By grant id: when it ends on the monotonic clock, worked out when this process first saw it. */
const deadlines = new Map<string, number>();

/** When it expires, on the monotonic clock, so that setting the wall clock back does not lengthen it. */
export function deadlineOf({ id, expiresAt }: Pick<Grant, "id" | "expiresAt">): number {
  if (expiresAt === null) return Infinity;
  const deadline = deadlines.get(id) ?? monotonic() + Date.parse(expiresAt) - Date.now();
  deadlines.set(id, deadline);
  return deadline;
}

function hasTimeLeft(row: Row): boolean {
  return row.expiresAt === null || deadlineOf(row) > monotonic();
}

/** Reads the store at every call, so that the owner's changes apply at once. To check repeatedly, use GrantWatcher. */
export function grantsInForce(store: Store, principalId: string): Grant[] {
  const sql = `${SELECT} WHERE principal = ? AND (expiresAt IS NULL OR expiresAt > ?) ORDER BY grants.rowid`;
  return store.all<Row>(sql, principalId, new Date().toISOString()).filter(hasTimeLeft).map(fromRow);
}

export function grantsOn(store: Store, principalId: string, target: string): Grant[] {
  return grantsInForce(store, principalId).filter(({ on }) => on === target);
}

export function allGrants(store: Store): Grant[] {
  return store.all<Row>(`${SELECT} ORDER BY name, grants.rowid`).map(fromRow);
}

export function insertGrant(store: Store, principal: { id: string; name: string }, terms: Terms): Grant {
  const id = newId("grant");
  const { on, verbs, limits, expiresAt } = terms;
  const values = [id, principal.id, on, JSON.stringify(verbs), JSON.stringify(limits), expiresAt];
  store.run("INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?)", ...values);
  return { id, principal: principal.name, ...terms };
}
