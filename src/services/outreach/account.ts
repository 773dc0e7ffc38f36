import { withoutSecrets } from "../../platform/access/accounts.ts";

/** For a grant to send that states no limit of its own. */
export const DEFAULT_DAILY_MESSAGES = 20;

export interface MailServer {
  host: string;
  port: number;
  /** `none` is only for this computer. */
  security: "tls" | "starttls" | "none";
}

export interface MailSettings {
  address: string;
  senderName: string;
  user: string;
  smtp: MailServer;
  imap: MailServer;
}

export interface Login extends MailSettings {
  password: string;
}

/**
 * Identifies the mailbox where replies arrive. It stays the same if the account is added again, as for a new password.
 */
export function mailboxOf({ user, imap }: MailSettings): string {
  return `${user.toLowerCase()} at ${imap.host}`;
}

export function withoutPassword(text: string, { user, password }: Login): string {
  // The second is what AUTH PLAIN encodes.
  return withoutSecrets(text, [password, `\0${user}\0${password}`]);
}

/** Rejects once the time is up. The caller must then close the connection that `work` waits on. */
export function withTimeout<Result>(seconds: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`The server took more than ${seconds} s`)), 1000 * seconds);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
