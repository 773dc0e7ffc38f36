import { isDeepStrictEqual } from "node:util";
import { accountNamed, accountsOf, removeAccount, saveAccount, secretsOf } from "../../platform/access/accounts.ts";
import { invalid, messageOf } from "../../platform/errors.ts";
import { DEFAULT_LIMITS } from "../../platform/limits.ts";
import { checkName } from "../../platform/parse.ts";
import type { Store } from "../../platform/store/store.ts";
import { printable } from "../../platform/text.ts";
import type { MailServer, MailSettings } from "../../services/outreach/account.ts";
import { parseAddress } from "../../services/outreach/addresses.ts";
import { readMailbox } from "../../services/outreach/imap.ts";
import { submit } from "../../services/outreach/smtp.ts";
import { isLoopback } from "../server/authentication.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { askSecret, confirm, printJson, printResult, printTable, say } from "./terminal.ts";

const PORTS = { smtp: { tls: 465, starttls: 587 }, imap: { tls: 993, starttls: 143 } };
const { mailSeconds } = DEFAULT_LIMITS;

type AccountOptions = CommonOptions & { from: string; smtp: string; imap: string; user?: string; passwordEnv?: string };

/** Errors never quote the input, since it may hold a password. */
export function serverOf(protocol: keyof typeof PORTS, given: string): MailServer {
  const form = /^(?:(tls|starttls):\/\/)?([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?$/;
  const [, scheme, name, digits] = form.exec(given.trim().toLowerCase()) ?? [];
  const ports = PORTS[protocol];
  const port = Number(digits ?? (scheme === "starttls" ? ports.starttls : ports.tls));
  if (!name || !URL.canParse(`http://${name}:${port}`) || !port)
    throw invalid(
      `--${protocol} takes HOST or HOST:PORT, such as ${protocol}.example.com:${ports.tls}, with tls:// or starttls:// in front for an unusual port.`,
    );
  const usual = port === ports.tls ? "tls" : isLoopback(name) ? "none" : "starttls";
  return { host: name.replace(/[[\]]/g, ""), port, security: (scheme as MailServer["security"] | undefined) ?? usual };
}

function serverText({ host, port, security }: MailServer): string {
  return `${host}:${port} (${security === "none" ? "no TLS" : security.toUpperCase()})`;
}

async function readOneLastTime(store: Store, login: Parameters<typeof readMailbox>[1]): Promise<void> {
  await readMailbox(store, login, mailSeconds).catch((error) =>
    say(`${messageOf(error)} An opt-out that is waiting for ${login.address} is not on record.`),
  );
}

export async function addAccount(given: string, options: AccountOptions): Promise<void> {
  const name = checkName(given);
  const { address, name: senderName } = parseAddress(options.from);
  const { user = address, passwordEnv } = options;
  const [smtp, imap] = [serverOf("smtp", options.smtp), serverOf("imap", options.imap)];
  const account = { name, address, senderName, user, smtp, imap };
  const named = passwordEnv === undefined ? undefined : process.env[passwordEnv]?.trim();
  if (passwordEnv !== undefined && !named)
    throw invalid("--password-env takes the name of a variable that is set here, such as MAIL_PASSWORD.");
  await confirm(
    `Principals with a grant on outreach:${name} will send mail as ${address} by ${serverText(smtp)}, and read the replies to it from ${serverText(imap)}. The password of ${user} is kept in the home. An account named ${name} is replaced, and its grants end.`,
  );
  const password = named ?? (await askSecret("Its password, which is not shown: "));
  if (!password) throw invalid("An account needs a password. Nothing was changed.");
  const login = { ...account, password };
  const refuse = (problem: string): never => {
    throw invalid(
      `${printable(problem)} Check the server, --user and the password; many providers want an app password. Nothing was changed.`,
    );
  };
  const { problem } = await submit(login, mailSeconds);
  if (problem) refuse(`The login at ${serverText(smtp)} failed (${problem}).`);
  await asOwner(options, async ({ store, journal }) => {
    // This also sets the cursors to the mailbox's current end.
    await readMailbox(store, login, mailSeconds).catch((error) => refuse(messageOf(error)));
    const replaced = accountsOf<MailSettings>(store, "outreach").find((one) => one.name === name);
    const sameMailbox = replaced?.user === user && isDeepStrictEqual(replaced.imap, imap);
    if (replaced && !sameMailbox)
      await readOneLastTime(store, { ...replaced, password: secretsOf(store, replaced).password });
    await journal.recordChange(
      () => saveAccount(store, "outreach", account, { password }),
      () => ({ action: "outreach add", ...account }),
    );
  });
  return printResult(
    options,
    account,
    `Added ${name}. To let a principal use it: armature grant add PRINCIPAL --on outreach:${name} --verbs read,send`,
  );
}

export function showAccounts(options: CommonOptions): Promise<void> {
  return asOwner(options, ({ store }) => {
    const accounts = accountsOf<MailSettings>(store, "outreach");
    if (options.json) return printJson({ accounts });
    return printTable(
      ["NAME", "ADDRESS", "SMTP", "IMAP"],
      accounts.map(({ name, address, smtp, imap }) => [name, address, serverText(smtp), serverText(imap)]),
    );
  });
}

export function removeOutreachAccount(name: string, options: CommonOptions): Promise<void> {
  return asOwner(options, async ({ store, journal }) => {
    const account = accountNamed<MailSettings>(store, "outreach", name);
    const { password } = secretsOf(store, account);
    await journal.recordChange(
      () => removeAccount(store, "outreach", name),
      () => ({ action: "outreach remove", name }),
    );
    await readOneLastTime(store, { ...account, password });
    await printResult(options, { removed: name }, `Removed ${name}, with its grants. Opt-outs stay.`);
  });
}
