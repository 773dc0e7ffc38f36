import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { WebSocket } from "ws";
import { ArmatureError, findNamed, messageOf, quoted } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { checkName } from "../../platform/parse.ts";
import type { Store } from "../../platform/store/store.ts";
import { CODE_TTL_MS, hubsOf, pairedHosts, remotePrincipalName } from "../../services/pairing/pairings.ts";
import { JOIN_PATH } from "../../services/pairing/tunnel.ts";
import { isLoopback } from "../server/authentication.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { ask, confirm, printJson, printResult, printTable } from "./terminal.ts";

const HANDSHAKE_TIMEOUT_MS = 10_000;

/** Letter case, spaces and dashes do not count. */
const normaliseCode = (code: string): string => code.toLowerCase().replace(/[\s-]/g, "");

function checkFree(store: Store, name: string): void {
  if (
    [...pairedHosts(store).filter(({ expiresAt }) => !expiresAt), ...hubsOf(store)].some(
      (one) => one.name.toLowerCase() === name.toLowerCase(),
    )
  )
    throw new ArmatureError(
      "wrong_state",
      `${name} is paired already. Choose another name, or run \`armature unpair ${name}\`.`,
    );
}

/** Inside Store.write. */
function deletePairing(store: Store, name: string): void {
  store.run("DELETE FROM pairedHosts WHERE name = ?", name);
  store.run("DELETE FROM hubs WHERE name = ?", name);
  store.run("DELETE FROM grants WHERE target = ? COLLATE NOCASE", `host:${name}`);
  const suffix = remotePrincipalName(name, "");
  store.run("DELETE FROM principals WHERE substr(name, ?) = ? COLLATE NOCASE", -suffix.length, suffix);
}

async function issueCode(name: string, options: CommonOptions): Promise<void> {
  await confirm(
    `Make a code for the host ${name}. Whoever uses it first gets the calls of those whom you then grant host:${name}.`,
  );
  const code = randomBytes(12)
    .toString("hex")
    .replace(/.{4}(?=.)/g, "$&-");
  await asOwner(options, ({ store, journal }) => {
    const issue = (): void => {
      checkFree(store, name);
      deletePairing(store, name);
      store.run(
        "INSERT INTO pairedHosts VALUES (?, ?, ?)",
        name,
        sha256(normaliseCode(code)),
        Date.now() + CODE_TTL_MS,
      );
    };
    return journal.recordChange(issue, () => ({ action: "pair code", name }));
  });
  return printResult(
    options,
    { name, code },
    `Code: ${code}\nIt works once, within ten minutes. On the other computer, run this with this host's API address:\n  armature pair hub --to https://HOST:7311\nThen, here: armature grant add PRINCIPAL --on host:${name} --verbs call`,
  );
}

function hubAddress(given: string): URL {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url.host))) return new URL(url.origin);
  throw new ArmatureError(
    "invalid_argument",
    `--to takes the hub's API address, as https://HOST:PORT, and not ${quoted(given)}. Plain http is for this computer alone.`,
  );
}

/** Resolves to the name that the hub has for this host. */
async function join(url: URL, code: string, secret: string): Promise<string> {
  const socket = new WebSocket(new URL(`${JOIN_PATH}?secretHash=${sha256(secret)}`, url), {
    headers: { authorization: `Bearer ${encodeURIComponent(code)}` },
    handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
  });
  let refusal: string | undefined;
  socket.on("unexpected-response", async (_, response) => {
    refusal = await text(response)
      .then((body) => JSON.parse(body).error.message)
      .catch(() => undefined);
    socket.terminate();
  });
  const [, name] = await once(socket, "close").catch((error) => {
    throw new ArmatureError(
      "wrong_state",
      refusal ?? `${url.origin} does not answer as a hub (${messageOf(error)}). Nothing was changed.`,
    );
  });
  return String(name);
}

async function pairWithHub(name: string, given: string, options: CommonOptions): Promise<void> {
  const url = hubAddress(given);
  await asOwner(options, async ({ store }) => checkFree(store, name));
  await confirm(
    `This host will stay connected to ${url.origin}, and take its principals' calls as ${remotePrincipalName(name, "NAME")}. They hold no grant until you give one, but each can stop a unit. That hub's owner can act as any of them.`,
  );
  const secret = `cagl_${randomBytes(32).toString("hex")}`;
  const knownAs = await join(url, normaliseCode(await ask("The code from the hub: ")), secret);
  await asOwner(options, ({ store, journal }) => {
    const add = (): void => {
      checkFree(store, name);
      store.run("INSERT INTO hubs VALUES (?, ?, ?)", name, url.origin, secret);
    };
    return journal.recordChange(add, () => ({ action: "pair", name, url: url.origin }));
  });
  return printResult(
    options,
    { name, knownAs },
    `Paired, as ${quoted(knownAs)} there. It connects whenever \`armature host\` runs here. To let one of the hub's principals drive a unit:\n  armature grant add ${remotePrincipalName(name, "NAME")} --on unit:UNIT --verbs open,arm,command,run,read`,
  );
}

function showPairings(options: CommonOptions): Promise<void> {
  return asOwner(options, ({ store }) => {
    const hosts = pairedHosts(store).map(({ name, expiresAt }) => ({ name, paired: expiresAt === null }));
    const hubs = hubsOf(store).map(({ name, url }) => ({ name, url }));
    if (options.json) return printJson({ hosts, hubs });
    const rows = [
      ...hosts.map(({ name, paired }) => [name, paired ? "connects to this host" : "has a code"]),
      ...hubs.map(({ name, url }) => [name, `is the hub at ${url}`]),
    ];
    return printTable(["NAME", "PAIRING"], rows);
  });
}

export function pair(name: string | undefined, options: CommonOptions & { to?: string }): Promise<void> {
  if (name === undefined && options.to === undefined) return showPairings(options);
  const checked = checkName(name ?? "hub");
  return options.to === undefined ? issueCode(checked, options) : pairWithHub(checked, options.to, options);
}

export function unpair(name: string, options: CommonOptions): Promise<void> {
  return asOwner(options, async ({ store, journal }) => {
    findNamed("pairing", name, [...pairedHosts(store), ...hubsOf(store)]);
    await journal.recordChange(
      () => deletePairing(store, name),
      () => ({ action: "unpair", name }),
    );
    await printResult(options, { unpaired: name }, `Unpaired ${name}, with its grants and principals.`);
  });
}
