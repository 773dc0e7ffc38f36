import type { IncomingMessage } from "node:http";
import { authenticate, type Endpoint, type Principal } from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";
import type { Services } from "./services.ts";

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\]|::1)(:\d+)?$/i;

export interface EndpointBinding {
  endpoint: Endpoint;
  /** Whether clients may reach it by a name other than loopback. */
  exposed: boolean;
}

export function isLoopback(host: string): boolean {
  return LOOPBACK.test(host);
}

export function bearerOf({ headers: { authorization } }: IncomingMessage): string | undefined {
  return authorization === undefined ? undefined : (/^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? "");
}

/** Returns the caller. Throws for a wrong secret, and for a request that a web page could have made. */
export async function authenticateRequest(
  { store, gate }: Services,
  binding: EndpointBinding,
  request: IncomingMessage,
  secret: string | undefined,
): Promise<Principal | undefined> {
  try {
    checkOrigin(binding, request);
    return binding.endpoint === "host" && secret === undefined
      ? undefined
      : authenticate(store, binding.endpoint, secret);
  } catch (error) {
    if (error instanceof ArmatureError) await gate.refusals.add(null, null, error);
    throw error;
  }
}

/** Refuses requests from web pages. A page sends an Origin header, or after DNS rebinding, its own name as Host. */
export function checkOrigin(
  { endpoint, exposed }: EndpointBinding,
  { headers: { host = "", origin } }: IncomingMessage,
): void {
  if (!exposed && !isLoopback(host))
    throw new ArmatureError("forbidden", "The Host header must name this computer: use 127.0.0.1 or localhost.");
  if (origin === undefined) return;
  const from = origin.replace(/^https?:\/\//, "");
  if (endpoint === "host" || !(isLoopback(from) || from === host))
    throw new ArmatureError(
      "forbidden",
      "Requests from web pages are refused. Call from a program, with no Origin header.",
    );
}
