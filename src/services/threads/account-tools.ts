import { z } from "zod";
import { toolsOf } from "../../platform/access/tool.ts";
import type { Store } from "../../platform/store/store.ts";
import { budgetCommand, creditsOf } from "./budgets.ts";
import { ADD_MODEL, modelsOf } from "./models.ts";

const tool = toolsOf<{ store: Store }>("account", ["api"]);

const note = z.string().optional();

export const accountTools = [
  tool({
    name: "list_models",
    description:
      "Lists the language models that the owner has set up for threads, with their prices in US dollars for a million tokens. The first is the default.",
    input: z.strictObject({}),
    output: z.object({
      models: z.array(
        z.object({
          name: z.string(),
          provider: z.string(),
          id: z.string(),
          inputPrice: z.number(),
          outputPrice: z.number(),
          pictures: z.boolean(),
        }),
      ),
      note,
    }),
    effect: "reads",
    needs: "identity",
    handler(_, { store }) {
      const models = modelsOf(store).map(({ url: _, ...shown }) => shown);
      return { models, note: models.length ? undefined : `Ask the owner, who can run: ${ADD_MODEL}` };
    },
  }),
  tool({
    name: "get_credits",
    description:
      "Gives the owner's budget for your threads' models, what you have used, and what remains, in US dollars.",
    input: z.strictObject({}),
    output: z.object({ budget: z.number().nullable(), used: z.number(), remaining: z.number(), note }),
    effect: "reads",
    needs: "identity",
    handler(_, { store }, { caller }) {
      const credits = creditsOf(store, caller);
      const note = credits.budget === null ? `Ask the owner, who can run: ${budgetCommand(caller)}` : undefined;
      return { ...credits, note };
    },
  }),
];
