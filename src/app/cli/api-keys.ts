// The keys that the owner gives for other people's servers.
import { invalid } from "../../platform/errors.ts";
import { isLoopback } from "../server/authentication.ts";

export function keyIn(variable: string): string {
  const key = process.env[variable]?.trim();
  if (!key) throw invalid("--key-env takes the name of a variable that is set here, such as ANTHROPIC_API_KEY.");
  return key;
}

/** Refuses a key that cannot go in a header, or cannot be sent safely to this address. */
export function checkKey(key: string, { host, protocol }: URL): void {
  if (!/^[!-~]*$/.test(key)) throw invalid("A key has no spaces, and only ASCII. Nothing was changed.");
  const secure = { "http:": "an https", "ws:": "a wss" }[protocol];
  if (key && secure && !isLoopback(host))
    throw invalid(`The key would cross the network unencrypted. Give ${secure} address. Nothing was changed.`);
}
