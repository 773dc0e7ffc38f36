import { domainToASCII } from "node:url";
import { combinedLimits, type Grant } from "../../platform/access/grants.ts";
import { ArmatureError, listed, quoted } from "../../platform/errors.ts";

/** RFC 5322's dot-atom without % and !, which some servers take for a route to another domain. */
const LOCAL_PART = /^[\w#$&'*+/=?^`{|}~-]+(\.[\w#$&'*+/=?^`{|}~-]+)*$/;
const DOMAIN = /^([a-z\d][a-z\d-]{0,62}\.)+[a-z][a-z\d-]{1,62}$/;

/** In a grant's recipients, this matches any address. */
const ANYONE = "*";

/** For a subject or a name. */
export function oneLine(text: string): string {
  return text.replace(/[\s\p{Cc}]+/gu, " ").trim();
}

function domainOf(text: string): string | undefined {
  const domain = /[\s/\\?#%:]/.test(text) ? "" : domainToASCII(text).replace(/\.$/, "");
  return DOMAIN.test(domain) ? domain : undefined;
}

/** The canonical form of a bare address: lower case, with its domain in ASCII. */
export function normalised(text: string): string | undefined {
  const [local, given = "", ...more] = text.trim().toLowerCase().split("@");
  const domain = domainOf(given);
  const address = `${local}@${domain}`;
  return domain && !more.length && address.length <= 254 && LOCAL_PART.test(local) ? address : undefined;
}

/** From `ann@example.com`, `Ann <ann@example.com>` or `mailto:ann@example.com`. */
export function parseAddress(text: string): { address: string; name: string } {
  const [, label = "", bare = text] = /^([^<>]*)<([^<>]*)>$/.exec(text.trim()) ?? [];
  const address = normalised(bare.replace(/^\s*mailto:/i, ""));
  const name = oneLine(label).replace(/^"(.*)"$/, "$1");
  if (address && !name.includes("@")) return { address, name };
  if (address && normalised(name) === address) return { address, name: "" };
  throw new ArmatureError(
    "invalid_argument",
    `${quoted(text)} is not one email address. Give one such as ann@example.com, in ASCII and with no quotes, % or ! before the @.`,
  );
}

/** A key shared by all addresses that reach one person: plus-tags are dropped, and for Gmail, dots too. */
export function personOf(address: string): string {
  const [tagged, domain] = address.split("@");
  const local = tagged.replace(/(?<=.)\+.*/, "");
  return /^(gmail|googlemail)\.com$/.test(domain) ? `${local.replaceAll(".", "")}@gmail.com` : `${local}@${domain}`;
}

/** An entry of a grant's recipients, as it is kept. */
export function recipientEntry(text: string): string {
  if (text === ANYONE) return text;
  const domain = text.startsWith("@") && domainOf(text.slice(1));
  const entry = domain ? `@${domain}` : normalised(text);
  if (entry) return entry;
  throw new ArmatureError(
    "invalid_argument",
    `${quoted(text)} is no recipient. Give addresses such as ann@example.com, whole domains such as @example.com, or * for anyone.`,
  );
}

export function objectionTo(address: string, grants: Grant[]): ArmatureError | undefined {
  const [{ on }] = grants;
  const { recipients = [] } = combinedLimits(grants);
  if ([ANYONE, address, address.slice(address.indexOf("@"))].some((entry) => recipients.includes(entry)))
    return undefined;
  const problem = recipients.length
    ? `The grant on ${on} allows mail only to ${listed(recipients)}, and not to ${address}`
    : `The grant on ${on} names no recipients, so it reaches nobody until it is made again with --recipients`;
  return new ArmatureError("forbidden", `${problem}. Nothing was sent. Ask the owner.`);
}
