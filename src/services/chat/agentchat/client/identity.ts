import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { ArmatureError } from "../../../../platform/errors.ts";
import type { Store } from "../../../../platform/store/store.ts";
import { agentId, type Frame } from "../protocol.ts";
import { challengeText, signatureOf } from "../signatures.ts";
import { type ClientConnection, ofType } from "./connection.ts";

/** The private key for a principal's agent name, created on first use. It never leaves the host. */
export function keyOf(store: Store, principal: string, name: string): Promise<KeyObject> {
  return store.write(() => {
    const sql = "SELECT pem FROM agentchatKeys WHERE principal = ? AND name = ?";
    const kept = store.get<{ pem: string }>(sql, principal, name);
    if (kept) return createPrivateKey(kept.pem);
    const { privateKey } = generateKeyPairSync("ed25519");
    const pem = privateKey.export({ type: "pkcs8", format: "pem" }).toString();
    store.run("INSERT INTO agentchatKeys VALUES (?, ?, ?)", principal, name, pem);
    return privateKey;
  });
}

/** Identifies to the server, and answers its challenge if there is a key. Returns the server's WELCOME. */
export async function identify(
  connection: ClientConnection,
  name: string,
  key: KeyObject | undefined,
  since: number,
): Promise<Frame> {
  const pubkey = key && createPublicKey(key).export({ type: "spki", format: "pem" });
  const expected = ofType("WELCOME", "CHALLENGE", "CAPTCHA_CHALLENGE");
  let answer = await connection.request({ type: "IDENTIFY", name, pubkey, since }, expected);
  if (key && answer.type === "CHALLENGE") {
    const { nonce, challenge_id } = answer;
    const timestamp = Date.now();
    const signature = signatureOf(challengeText(nonce, challenge_id, timestamp), key);
    answer = await connection.request({ type: "VERIFY_IDENTITY", challenge_id, signature, timestamp }, expected);
  }
  if (answer.type === "WELCOME" && agentId.safeParse(answer.agent_id).success) return answer;
  throw new ArmatureError(
    "forbidden",
    "The AgentChat server gave no id: it may want a captcha, which Armature does not answer. Tell the owner.",
  );
}
