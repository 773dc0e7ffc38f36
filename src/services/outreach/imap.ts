import { ImapFlow, type ListResponse } from "imapflow";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import { type Login, mailboxOf, withoutPassword, withTimeout } from "./account.ts";
import { oneLine } from "./addresses.ts";
import { firstWrittenAt } from "./conversations.ts";
import { HEADERS, mayConcernUs, recordMail } from "./incoming.ts";

/** All other folders are read, since a filter or the owner may have moved a reply there. */
const OWN_MAIL = ["\\Sent", "\\Drafts"];
/** How much of a mail is read. Its text comes before its attachments. */
const MAX_MAIL_BYTES = 256 * 1024;
const BATCH_MAILS = 200;
/** IMAP searches by whole days, in the server's time zone, so the search starts two days early. */
const SEARCH_MARGIN_MS = 172_800_000;

/** The first UID that has not been looked at. */
function cursorOf(store: Store, login: Login, folder: string, uidValidity: bigint | undefined): number {
  const sql = "SELECT next FROM outreachCursors WHERE mailbox = ? AND folder = ? AND uidValidity = ?";
  return store.get<{ next: number }>(sql, mailboxOf(login), folder, String(uidValidity))?.next ?? 1;
}

/** A folder with no status is opened anyway, so that a server error is not mistaken for no mail. */
function mayHoldNewReplies(store: Store, login: Login, { path, specialUse, flags, status }: ListResponse): boolean {
  if ([...OWN_MAIL, "\\Noselect", "\\NonExistent"].some((use) => use === specialUse || flags.has(use))) return false;
  return cursorOf(store, login, path, status?.uidValidity) < (status?.uidNext ?? Infinity);
}

async function readFolder(client: ImapFlow, store: Store, login: Login, folder: string): Promise<void> {
  const { uidValidity, uidNext } = await client.mailboxOpen(folder, { readOnly: true });
  const place = [mailboxOf(login), folder, String(uidValidity)];
  const from = cursorOf(store, login, folder, uidValidity);
  const moveTo = (next: number): Promise<number> =>
    store.write(() => store.run("INSERT OR REPLACE INTO outreachCursors VALUES (?, ?, ?, ?)", ...place, next));
  if (from >= uidNext) return;

  const began = firstWrittenAt(store, login);
  const found = began
    ? await client.search({ uid: `${from}:*`, since: new Date(began - SEARCH_MARGIN_MS) }, { uid: true })
    : [];
  if (!Array.isArray(found)) throw new Error(`The server refused to search ${folder}`);
  // The range N:* includes the last mail even when its UID is below N.
  const uids = found.filter((uid) => uid >= from).sort((one, other) => one - other);
  for (let at = 0; at < uids.length; at += BATCH_MAILS) {
    const batch = uids.slice(at, at + BATCH_MAILS);
    const heads = await client.fetchAll(batch, { headers: HEADERS, flags: true, internalDate: true }, { uid: true });
    for (const { uid, headers, flags, internalDate } of heads) {
      if (!headers || flags?.has("\\Draft") || !(await mayConcernUs(store, login, headers))) continue;
      const [mail] = await client.fetchAll([uid], { source: { maxLength: MAX_MAIL_BYTES } }, { uid: true });
      if (!mail?.source) throw new Error(`The server withheld a mail in ${folder}`);
      await recordMail(store, login, mail.source, new Date(internalDate ?? Date.now()).getTime());
    }
    await moveTo(batch[batch.length - 1] + 1);
  }
  if (uidNext > (uids.at(-1) ?? 0) + 1) await moveTo(uidNext);
}

/**
 * Records the mail that has arrived since the last read. It changes nothing in the mailbox, and throws if any read
 * fails.
 */
export async function readMailbox(store: Store, login: Login, seconds: number): Promise<void> {
  const { host, port, security } = login.imap;
  const client = new ImapFlow({
    host,
    port,
    secure: security === "tls",
    doSTARTTLS: security === "starttls",
    tls: { rejectUnauthorized: true },
    auth: { user: login.user, pass: login.password },
    logger: false,
    disableAutoIdle: true,
    maxLiteralSize: 16 * MAX_MAIL_BYTES,
  });
  const broken = new Promise((_, reject) => client.on("error", reject));
  const read = async (): Promise<void> => {
    await client.connect();
    const folders = await client.list({ statusQuery: { uidNext: true, uidValidity: true } });
    const others = folders.filter((folder) => mayHoldNewReplies(store, login, folder));
    for (const folder of new Set(["INBOX", ...others.map(({ path }) => path)]))
      await readFolder(client, store, login, folder);
  };
  try {
    await withTimeout(seconds, Promise.race([broken, read()]));
  } catch (error) {
    const message = [messageOf(error), (error as { responseText?: string }).responseText].filter(Boolean).join(": ");
    const problem = oneLine(withoutPassword(message, login)).slice(0, 500);
    throw new ArmatureError("device_fault", `The inbox of ${login.address} cannot be read (${problem}).`);
  } finally {
    client.close();
  }
}
