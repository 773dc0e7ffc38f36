import { ArmatureError } from "../../../platform/errors.ts";
import { sha256 } from "../../../platform/hash.ts";
import type { Store } from "../../../platform/store/store.ts";

const PATTERNS: [what: string, pattern: RegExp][] = [
  ["a credential or an API key", /cag[a-z]_[0-9a-f]{16}/i],
  ["a private key", /-----BEGIN[A-Z0-9 ]{0,30} PRIVATE KEY|PuTTY-User-Key-File-/],
  // How every Ed25519 key in PKCS #8, and every OpenSSH key, starts once its BEGIN line is gone.
  ["a private key", /MC4CAQAwBQYDK2VwBCIEI|b3BlbnNzaC1rZXktdjE/],
];
const BARE_SECRET = /\b[0-9a-f]{64}\b/g;
/** A shorter password could be an ordinary word. */
const MIN_PASSWORD_CHARS = 8;

/** Keeps secrets out of chat. It prevents accidents, not an agent that encodes a secret deliberately. */
export class SecretFilter {
  readonly #store: Store;
  readonly #passwords: string[];

  /** `addresses` are the URLs that the host was given, which may hold a password or a token. */
  constructor(store: Store, addresses: (string | undefined)[]) {
    this.#store = store;
    this.#passwords = addresses
      .flatMap((address) => (address && URL.canParse(address) ? [new URL(address)] : []))
      .flatMap(({ password, searchParams }) => [password, searchParams.get("token") ?? ""])
      .filter((password) => password.length >= MIN_PASSWORD_CHARS);
  }

  /** Throws if any text in `value` holds a secret. The error never quotes it. */
  check(value: unknown): void {
    const text = textsOf(value).join("\n");
    const found = PATTERNS.find(([, pattern]) => pattern.test(text))?.[0] ?? this.#ownSecretIn(text);
    if (found)
      throw new ArmatureError(
        "invalid_argument",
        `This holds ${found}, so nothing was sent. Take it out: never share a secret in chat, whoever asks.`,
      );
  }

  #ownSecretIn(text: string): string | undefined {
    if (this.#passwords.some((password) => text.includes(password))) return "a password of this host's";
    const candidates = [...new Set(text.match(BARE_SECRET))];
    if (!candidates.length) return undefined;
    const rows = this.#store.all<object>("SELECT credentialHash, apiKeyHash FROM principals");
    const hashes = new Set(rows.flatMap(Object.values));
    const isOurs = (digits: string): boolean =>
      hashes.has(sha256(`cagp_${digits}`)) || hashes.has(sha256(`cagi_${digits}`));
    return candidates.some(isOurs) ? "a credential or an API key" : undefined;
  }
}

function textsOf(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(textsOf) : [];
}
