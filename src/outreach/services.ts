import type { Gate } from "../access/gate.ts";
import type { Permission } from "../access/grants.ts";
import type { Limits } from "../core/limits.ts";
import type { Store } from "../store/store.ts";
import type { Post } from "./post.ts";

export interface OutreachServices {
  store: Store;
  gate: Gate;
  limits: Limits;
  post(): Promise<Post>;
}

/** Loads the post, and with it the mail libraries, when it is first used. */
export function postOnDemand(parts: Omit<OutreachServices, "post">): OutreachServices["post"] {
  let post: Promise<Post> | undefined;
  return () => (post ??= import("./post.ts").then(({ Post }) => new Post(parts)));
}

export function may(verb: "read" | "send", app = "*"): Permission {
  return { on: `outreach:${app}`, verb };
}
