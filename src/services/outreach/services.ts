import type { Gate } from "../../platform/access/gate.ts";
import type { Permission } from "../../platform/access/grants.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Mailer } from "./mailer.ts";

export interface OutreachServices {
  store: Store;
  gate: Gate;
  limits: Limits;
  mailer(): Promise<Mailer>;
}

/** Loads the mailer, and with it the mail libraries, on first use. */
export function lazyMailer(parts: Omit<OutreachServices, "mailer">): OutreachServices["mailer"] {
  let mailer: Promise<Mailer> | undefined;
  return () => (mailer ??= import("./mailer.ts").then(({ Mailer }) => new Mailer(parts)));
}

export function may(verb: "read" | "send", app = "*"): Permission {
  return { on: `outreach:${app}`, verb };
}
