import { createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import { sha256 } from "../../../platform/hash.ts";
import { AgentChatError, type Request } from "./protocol.ts";

export type SignedRequest = Request<
  "MSG" | "PROPOSAL" | "ACCEPT" | "REJECT" | "COMPLETE" | "DISPUTE" | "REGISTER_SKILLS"
>;

/** The published client writes 0 as it writes an absent field. */
function joined(...fields: unknown[]): string {
  return fields.map((field) => field || "").join("|");
}

export function signedText(request: SignedRequest): string {
  switch (request.type) {
    case "MSG":
      return JSON.stringify({ to: request.to, content: request.content, ts: request.ts });
    case "PROPOSAL": {
      const { to, task, amount, currency, payment_code, expires, elo_stake } = request;
      return joined(to, task, amount, currency, payment_code, expires, elo_stake);
    }
    case "ACCEPT":
      return joined(request.type, request.proposal_id, request.payment_code, request.elo_stake);
    case "REJECT":
    case "DISPUTE":
      return joined(request.type, request.proposal_id, request.reason);
    case "COMPLETE":
      return joined(request.type, request.proposal_id, request.proof);
    case "REGISTER_SKILLS":
      return joined(request.type, sha256(JSON.stringify(request.skills)));
  }
}

export function challengeText(nonce: unknown, challengeId: unknown, timestamp: unknown): string {
  return `AGENTCHAT_AUTH|${nonce}|${challengeId}|${timestamp}`;
}

export function signatureOf(text: string, privateKey: KeyObject): string {
  return sign(null, Buffer.from(text), privateKey).toString("base64");
}

export function checkSignature(text: string, signature: string, publicKey: KeyObject): void {
  if (!verify(null, Buffer.from(text), publicKey, Buffer.from(signature, "base64")))
    throw new AgentChatError("VERIFICATION_FAILED", "The signature is not this agent's over these fields.");
}

export function publicKeyOf(pem: string): KeyObject {
  try {
    const key = createPublicKey(pem);
    if (key.asymmetricKeyType === "ed25519") return key;
  } catch {
    // Refused below, like a key of another kind.
  }
  throw new AgentChatError("INVALID_MSG", "pubkey must be an Ed25519 public key in PEM.");
}

export function idOfKey(pem: string): string {
  return `@${sha256(pem).slice(0, 16)}`;
}
