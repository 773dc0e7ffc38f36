import { z } from "zod";
import type { Store } from "../store/store.ts";
import { grantsInForce } from "./grants.ts";
import { toolsOf } from "./tool.ts";

const tool = toolsOf<{ store: Store }>("account", ["host", "api"]);

const grants = z.array(
  z.object({
    id: z.string(),
    principal: z.string(),
    on: z.string(),
    verbs: z.array(z.string()),
    limits: z.object({}).loose() as z.ZodType<object>,
    expiresAt: z.string().nullable(),
  }),
);

export const accessTools = [
  tool({
    name: "whoami",
    description: "Says which principal this secret belongs to, and what it has been granted.",
    input: z.strictObject({}),
    output: z.object({ id: z.string(), name: z.string(), grants }),
    effect: "reads",
    needs: "identity",
    handler: (_, { store }, { caller }) => ({ ...caller, grants: grantsInForce(store, caller.id) }),
  }),
  tool({
    name: "list_grants",
    endpoints: ["host"],
    description: "Lists what you may do: each grant's target, verbs, limits and expiry. Only the owner can add one.",
    input: z.strictObject({}),
    output: z.object({ grants }),
    effect: "reads",
    needs: "identity",
    handler: (_, { store }, { caller }) => ({ grants: grantsInForce(store, caller.id) }),
  }),
];
