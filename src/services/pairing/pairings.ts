import { sha256 } from "../../platform/access/journal.ts";
import { ArmatureError } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";

/** A host that may dial in here. Until it has, `secretHash` is its code's, which ends at `expiresAt`. */
export interface PairedHost {
  name: string;
  secretHash: string;
  expiresAt: number | null;
}

/** A hub that this host dials. */
export interface Hub {
  name: string;
  url: string;
  secret: string;
}

export const CODE_TTL_MS = 600_000;

/** A code that seems to have been made in the future is void: the clock was set back, and its age is not known. */
export function pairedHosts(store: Store): PairedHost[] {
  const sql = "SELECT * FROM pairedHosts WHERE expiresAt IS NULL OR expiresAt - ? BETWEEN 1 AND ? ORDER BY name";
  return store.all(sql, Date.now(), CODE_TTL_MS);
}

/** Those that have used their code. */
export function joinedHosts(store: Store): PairedHost[] {
  return pairedHosts(store).filter(({ expiresAt }) => expiresAt === null);
}

/** What the caller of a stop is told of a paired host that has not confirmed it. */
export function stopUnconfirmed(host: string, why: string): string {
  return `The stop is not known to have reached the paired host ${host}. ${why} Check its machines.`;
}

export function hubsOf(store: Store): Hub[] {
  return store.all("SELECT * FROM hubs ORDER BY name");
}

export function authenticateHost(store: Store, secret: string | undefined, kind: "code" | "link"): PairedHost {
  const hash = sha256(secret ?? "");
  const host = pairedHosts(store).find(
    ({ secretHash, expiresAt }) => secretHash === hash && (expiresAt === null) === (kind === "link"),
  );
  if (host) return host;
  const problem = kind === "code" ? "That code is wrong, used or too old" : "This host is no longer paired";
  throw new ArmatureError("unauthenticated", `${problem}. Run \`armature pair NAME\` on the hub for a new code.`);
}

/** Each of a hub's principals is one of its own here, so that each has its own grants, channels and worlds. */
export function remotePrincipalName(hub: string, agent: string): string {
  return `${agent}@${hub}`;
}

export function isRemotePrincipal(principal: string): boolean {
  return principal.includes("@");
}
