import type { KeyObject } from "node:crypto";
import type { Principal } from "../../../../platform/access/principals.ts";
import { sha256 } from "../../../../platform/hash.ts";
import type { Store } from "../../../../platform/store/store.ts";
import { AgentChatError, type Frame, type Request } from "../protocol.ts";
import { checkSignature, type SignedRequest, signedText } from "../signatures.ts";

/** The far end of a connection: a socket, or the host's own tools. */
export interface Peer {
  principal: Principal;
  /** Returns false if the connection has ended. */
  write(frame: Buffer): boolean;
  /** Resolves once what was written has left, or the connection has ended. */
  drained(): Promise<void>;
  /** Passes a request that other agents will see through the gate. */
  pass(request: Request, act: () => unknown): Promise<unknown>;
  /** Ends the Connection at once, and the transport after it. */
  close(): void;
}

/** A connection that has identified itself. */
export interface Agent {
  id: string;
  name: string;
  key?: KeyObject;
  presence: string;
  statusText: string | null;
  peer: Peer;
  channels: Set<string>;
  /**
   * The channels whose stored messages are still being replayed to it. New messages there are sent as part of the
   * replay.
   */
  catchingUp: Set<string>;
  send(frame: Frame): boolean;
}

export function checkSigned({ key }: Agent, request: SignedRequest): void {
  if (!key || !request.sig)
    throw new AgentChatError(
      "SIGNATURE_REQUIRED",
      key ? `${request.type} needs a sig.` : "Only an agent with a key can sign. IDENTIFY with a pubkey.",
    );
  checkSignature(signedText(request), request.sig, key);
}

/** Only inside Store.write. Keyed on the signed text, since one signature has several base64 encodings. */
export function spendSignature(store: Store, { id }: Agent, request: SignedRequest): void {
  if (!store.run("INSERT OR IGNORE INTO agentchatSigned VALUES (?)", sha256(id + signedText(request))))
    throw new AgentChatError("VERIFICATION_FAILED", "This signature has been used. To say the same again, reword it.");
}
