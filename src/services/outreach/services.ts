import type { Gate } from "../../platform/access/gate.ts";
import type { Permission } from "../../platform/access/grants.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Mailer } from "./mailer.ts";

export interface OutreachServices {
  store: Store;
  gate: Gate;
  limits: Limits;
  post(): Promise<Mailer>;
}

/** Loads the mailer, and with it the mail libraries, on first use. */
export function lazyMailer(parts: Omit<OutreachServices, "post">): OutreachServices["post"] {
  let post: Promise<Mailer> | undefined;
  return () => (post ??= import("./mailer.ts").then(({ Mailer }) => new Mailer(parts)));
}

export function may(verb: "read" | "send", app = "*"): Permission {
  return { on: `outreach:${app}`, verb };
}
