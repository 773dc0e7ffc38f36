import { readFileSync } from "node:fs";
import { ArmatureError } from "../../platform/errors.ts";
import { decodeLoosely } from "../../platform/parse.ts";

/** A variable that is blank counts as not set. */
export function givenEnvironment(): { apiKey?: string; credential?: string; baseUrl?: string; room?: string } {
  const read = (name: string): string | undefined => process.env[name]?.trim() || undefined;
  return {
    apiKey: read("COMMANDAGI_API_KEY"),
    credential: read("COMMANDAGI_CREDENTIAL"),
    baseUrl: read("COMMANDAGI_BASE_URL"),
    room: read("AGENT_CHAT_ROOM"),
  };
}

export function givenCredential(file: string | undefined): string | undefined {
  return file ? readCredential(file) : givenEnvironment().credential;
}

export function readCredential(file: string): string {
  const credential = /\bcagp_[0-9a-f]+/.exec(decodeLoosely(readFileSync(file)))?.[0];
  if (credential) return credential;
  throw new ArmatureError("unauthenticated", `${file} holds no credential (cagp_…). Make one with \`armature setup\`.`);
}
