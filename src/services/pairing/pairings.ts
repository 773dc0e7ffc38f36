import { ArmatureError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Store } from "../../platform/store/store.ts";

/**
 * A host that may connect to this one. Until it has joined, `secretHash` is the hash of its code, which expires at
 * `expiresAt`.
 */
export interface PairedHost {
  name: string;
  secretHash: string;
  expiresAt: number | null;
}

/** A hub that this host connects to. */
export interface Hub {
  name: string;
  url: string;
  secret: string;
}

export const CODE_TTL_MS = 600_000;

/** Leaves out expired codes, and codes issued in the future: the clock was set back, so their age is unknown. */
export function pairedHosts(store: Store): PairedHost[] {
  const sql = "SELECT * FROM pairedHosts WHERE expiresAt IS NULL OR expiresAt - ? BETWEEN 1 AND ? ORDER BY name";
  return store.all(sql, Date.now(), CODE_TTL_MS);
}

/** The hosts that have used their code. */
export function joinedHosts(store: Store): PairedHost[] {
  return pairedHosts(store).filter(({ expiresAt }) => expiresAt === null);
}

/** The message for a paired host that has not confirmed a stop. */
export function stopUnconfirmed(host: string, why: string): string {
  return `The stop is not known to have reached the paired host ${host}. ${why} Check its machines.`;
}

export function hubsOf(store: Store): Hub[] {
  return store.all("SELECT * FROM hubs ORDER BY name");
}

export function authenticateHost(store: Store, secret: string | undefined, kind: "code" | "secret"): PairedHost {
  const hash = sha256(secret ?? "");
  const host = pairedHosts(store).find(
    ({ secretHash, expiresAt }) => secretHash === hash && (expiresAt === null) === (kind === "secret"),
  );
  if (host) return host;
  const problem = kind === "code" ? "That code is wrong, used or too old" : "This host is no longer paired";
  throw new ArmatureError("unauthenticated", `${problem}. Run \`armature pair NAME\` on the hub for a new code.`);
}

/** Each of a hub's principals gets a separate local principal, with its own grants, channels and worlds. */
export function remotePrincipalName(hub: string, agent: string): string {
  return `${agent}@${hub}`;
}

export function isRemotePrincipal(principal: string): boolean {
  return principal.includes("@");
}
