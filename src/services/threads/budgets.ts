import type { Principal } from "../../platform/access/principals.ts";
import type { Store } from "../../platform/store/store.ts";
import { shellQuote } from "../../platform/text.ts";
import type { Model } from "./models.ts";

/** In US dollars. With no budget a principal may use no model, and with one of 0, only those that cost nothing. */
export interface Credits {
  budget: number | null;
  used: number;
  remaining: number;
}

/** Rounds to a billionth, which hides floating-point noise. */
export function dollars(amount: number): number {
  return Math.round(amount * 1e9) / 1e9;
}

export function creditsOf(store: Store, { id }: Principal): Credits {
  const row = store.get<Omit<Credits, "remaining">>("SELECT budget, used FROM budgets WHERE principal = ?", id);
  const { budget = null, used = 0 } = row ?? {};
  return { budget, used: dollars(used), remaining: dollars(Math.max(0, (budget ?? 0) - used)) };
}

export function budgetCommand({ name }: Principal, usd = 5): string {
  return `armature model budget ${shellQuote(name)} --usd ${usd}`;
}

/** Why the principal may not ask this model now, if it may not. */
export function budgetProblem(store: Store, caller: Principal, model: Model): string | undefined {
  const { budget, used, remaining } = creditsOf(store, caller);
  if (budget !== null && (remaining > 0 || model.inputPrice + model.outputPrice === 0)) return undefined;
  const problem = budget === null ? "has no budget for models" : `has used $${used} of a budget of $${budget}`;
  return `${caller.name} ${problem}. Ask the owner, who can run: ${budgetCommand(caller, Math.ceil(used) + 5)}`;
}
