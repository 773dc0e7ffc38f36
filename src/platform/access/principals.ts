import { randomBytes } from "node:crypto";
import { ArmatureError, unknownName } from "../errors.ts";
import { sha256 } from "../hash.ts";
import { newId } from "../ids.ts";
import type { Store } from "../store/store.ts";

export type Endpoint = "host" | "api";

/** Data is owned by the id, so that a new principal with an old name inherits nothing. */
export interface Principal {
  id: string;
  name: string;
}

/** The principal that the owner calls tools as, from the workbench or a command. No other name can contain a space. */
export const OWNER_PRINCIPAL = "the owner";
/** How long a link to the workbench stays valid. */
export const TICKET_TTL_MS = 300_000;

export interface Secrets {
  credential: string;
  apiKey: string;
}

const SECRET_OF = {
  host: { column: "credentialHash", prefix: "cagp_", name: "credential" },
  api: { column: "apiKeyHash", prefix: "cagi_", name: "API key" },
} as const;

/** With 256 random bits there is nothing to guess, so a plain hash is enough to store. */
export function newSecrets(): Secrets {
  const secret = (endpoint: Endpoint): string => SECRET_OF[endpoint].prefix + randomBytes(32).toString("hex");
  return { credential: secret("host"), apiKey: secret("api") };
}

function ownerOfSession(store: Store, credential: string): Principal | undefined {
  const sql = "SELECT 1 FROM ownerSessions WHERE credentialHash = ? AND expiresAt > ?";
  return store.get(sql, sha256(credential), new Date().toISOString())
    ? findPrincipal(store, OWNER_PRINCIPAL)
    : undefined;
}

export function authenticate(store: Store, endpoint: Endpoint, secret: string | undefined): Principal {
  const { column, prefix, name } = SECRET_OF[endpoint];
  const principal =
    secret && store.get<Principal>(`SELECT id, name FROM principals WHERE ${column} = ?`, sha256(secret));
  if (principal) return principal;
  const owner = secret && endpoint === "host" && ownerOfSession(store, secret);
  if (owner) return owner;
  const problem = secret?.startsWith(prefix)
    ? `This ${name} is wrong, or was revoked`
    : `The ${endpoint === "api" ? "API" : "host"} endpoint takes "Authorization: Bearer ${prefix}…", a principal's ${name}`;
  throw new ArmatureError("unauthenticated", `${problem}. The owner makes one with \`armature setup\`.`);
}

/** Only inside Store.write. The new principal has no grants. */
export function insertPrincipal(store: Store, name: string, { credential, apiKey }: Secrets): Principal {
  const id = newId("principal");
  const row = [id, name, sha256(credential), sha256(apiKey), new Date().toISOString()];
  store.run("INSERT INTO principals VALUES (?, ?, ?, ?, ?)", ...row);
  return { id, name };
}

export function listPrincipals(store: Store): (Principal & { createdAt: string })[] {
  return store.all("SELECT id, name, createdAt FROM principals ORDER BY name");
}

export function findPrincipal(store: Store, name: string): Principal | undefined {
  return store.get<Principal>("SELECT id, name FROM principals WHERE name = ?", name);
}

export function principalNamed(store: Store, name: string): Principal {
  const principal = findPrincipal(store, name);
  if (principal) return principal;
  throw unknownName(
    "principal",
    name,
    listPrincipals(store).map((one) => one.name),
  );
}
