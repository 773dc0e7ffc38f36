import MailComposer from "nodemailer/lib/mail-composer";
import SMTPConnection, { type SMTPError } from "nodemailer/lib/smtp-connection";
import type { Outcome } from "../../platform/access/sends.ts";
import { messageOf } from "../../platform/errors.ts";
import { type Login, withoutPassword, withTimeout } from "./account.ts";
import { oneLine } from "./addresses.ts";
import { isUnknownAddress } from "./classify.ts";

export interface OutgoingMail {
  to: { address: string; name: string };
  subject: string;
  text: string;
  messageId: string;
  /** The thread so far, oldest first. */
  references: string[];
  token: string;
}

export interface Delivery {
  outcome: Outcome;
  problem: string | null;
  bounced?: boolean;
}

function compose({ address, senderName }: Login, { token, ...mail }: OutgoingMail): Promise<Buffer> {
  const mailto = `mailto:${address.split("@").map(encodeURIComponent).join("@")}?subject=unsubscribe%20${token}`;
  const composer = new MailComposer({
    ...mail,
    from: { address, name: senderName },
    inReplyTo: mail.references.at(-1),
    headers: { "List-Unsubscribe": { prepared: true, value: `<${mailto}>` } },
    newline: "\r\n",
    disableFileAccess: true,
    disableUrlAccess: true,
  });
  return composer.compile().build();
}

/** Logs in, and submits the mail if there is one. It never retries, and never throws. */
export async function submit(login: Login, seconds: number, mail?: OutgoingMail): Promise<Delivery> {
  const { host, port, security } = login.smtp;
  const connection = new SMTPConnection({
    host,
    port,
    secure: security === "tls",
    requireTLS: security === "starttls",
    ignoreTLS: security === "none",
    tls: { rejectUnauthorized: true },
    socketCloseTimeout: 0,
  });
  let mayHaveLeft = false;
  const exchange = (message?: Buffer): Promise<void> =>
    new Promise((resolve, reject) => {
      const then = (next: () => void) => (error?: Error | null) => (error ? reject(error) : next());
      const send = (): void => {
        mayHaveLeft = !!mail;
        if (mail && message) connection.send({ from: login.address, to: [mail.to.address] }, message, then(resolve));
        else resolve();
      };
      connection.on("error", reject);
      connection.connect(then(() => connection.login({ user: login.user, pass: login.password }, then(send))));
    });
  try {
    await withTimeout(seconds, exchange(mail && (await compose(login, mail))));
    connection.quit();
    return { outcome: "sent", problem: null };
  } catch (error) {
    const { command, responseCode = 0, response = "" } = error as SMTPError;
    const wasRefused = responseCode >= 400 && ["MAIL FROM", "RCPT TO", "DATA"].includes(command ?? "");
    return {
      outcome: mayHaveLeft && !wasRefused ? "unknown" : "failed",
      problem: oneLine(withoutPassword(messageOf(error), login)).slice(0, 500),
      bounced: command === "RCPT TO" && responseCode >= 500 && isUnknownAddress(response),
    };
  } finally {
    connection.close();
  }
}
