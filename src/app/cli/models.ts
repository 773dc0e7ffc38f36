import { listPrincipals, principalNamed } from "../../platform/access/principals.ts";
import { findNamed, invalid, quoted } from "../../platform/errors.ts";
import { checkName } from "../../platform/parse.ts";
import { printable } from "../../platform/text.ts";
import { creditsOf } from "../../services/threads/budgets.ts";
import { type Model, modelsOf } from "../../services/threads/models.ts";
import { isLoopback } from "../server/authentication.ts";
import { checkKey, keyIn } from "./api-keys.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { askSecret, confirm, print, printJson, printResult, printTable } from "./terminal.ts";

const DEFAULT_URL = { anthropic: "https://api.anthropic.com/v1", "openai-compatible": undefined };

type ModelOptions = CommonOptions & Pick<Model, "provider" | "pictures"> & Partial<Model> & { keyEnv?: string };

/** Errors never quote the input, since it may hold a key. */
function addressOf(given = ""): URL {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash)) return url;
  throw invalid("--url takes the server's address with no password or query, such as http://127.0.0.1:11434/v1.");
}

export async function addModel(given: string, options: ModelOptions): Promise<void> {
  const name = checkName(given);
  const { provider, id = name, pictures, keyEnv } = options;
  const address = addressOf(options.url ?? DEFAULT_URL[provider]);
  const local = isLoopback(address.host);
  const unpriced = local && options.inputPrice === undefined && options.outputPrice === undefined ? 0 : undefined;
  const { inputPrice = unpriced, outputPrice = unpriced } = options;
  if (inputPrice === undefined || outputPrice === undefined)
    throw invalid("Give --input-price and --output-price, in US dollars for a million tokens. Budgets count by them.");
  const url = address.href.replace(/(\/chat\/completions|\/messages)?\/*$/, "");
  const model: Model = { name, provider, id, url, inputPrice, outputPrice, pictures };
  const named = keyEnv === undefined ? undefined : keyIn(keyEnv);
  await confirm(
    `Threads of principals with a budget will send ${url} their messages and all that their tools return, files and camera pictures too. ${quoted(id)} will count as $${inputPrice} for a million tokens in, and $${outputPrice} out. Its key is kept in the home, and a model named ${name} is replaced.`,
  );
  const key = named ?? (await askSecret("Its API key, which is not shown (Enter for none): "));
  checkKey(key, address);
  await asOwner(options, ({ store, journal }) => {
    const sql =
      "INSERT INTO models VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET record = excluded.record, key = excluded.key";
    return journal.recordChange(
      () => store.run(sql, name, JSON.stringify(model), key),
      () => ({ action: "model add", ...model }),
    );
  });
  return printResult(
    options,
    model,
    `Added ${name}. To let a principal's threads use it: armature model budget PRINCIPAL --usd 5`,
  );
}

export function showModels(options: CommonOptions): Promise<void> {
  return asOwner(options, async ({ store }) => {
    const models = modelsOf(store);
    const budgets = listPrincipals(store).map((one) => ({ principal: one.name, ...creditsOf(store, one) }));
    if (options.json) return printJson({ models, budgets });
    await printTable(
      ["NAME", "ID", "URL", "$/M IN", "$/M OUT"],
      models.map((one) => [one.name, printable(one.id), one.url, `${one.inputPrice}`, `${one.outputPrice}`]),
    );
    await print("");
    await printTable(
      ["PRINCIPAL", "BUDGET $", "USED $"],
      budgets.map(({ principal, budget, used }) => [principal, `${budget ?? "none"}`, used.toFixed(4)]),
    );
  });
}

export function removeModel(name: string, options: CommonOptions): Promise<void> {
  return asOwner(options, async ({ store, journal }) => {
    findNamed("model", name, modelsOf(store));
    await journal.recordChange(
      () => store.run("DELETE FROM models WHERE name = ?", name),
      () => ({ action: "model remove", name }),
    );
    await printResult(options, { removed: name }, `Removed ${name}.`);
  });
}

export function setBudget(name: string, options: CommonOptions & { usd?: number; none?: boolean }): Promise<void> {
  return asOwner(options, async ({ store, journal }) => {
    const { usd = null, none } = options;
    if (usd === null && !none) throw invalid("Give --usd and an amount, or --none.");
    const principal = principalNamed(store, name);
    if (usd !== null)
      await confirm(
        `${principal.name}'s threads may send what its tools return to your models, and spend $${usd} in all, of which $${creditsOf(store, principal).used} is used.`,
      );
    const sql = "INSERT INTO budgets VALUES (?, ?, 0) ON CONFLICT DO UPDATE SET budget = excluded.budget";
    await journal.recordChange(
      () => store.run(sql, principal.id, usd),
      () => ({ action: "model budget", name: principal.name, usd }),
    );
    const credits = creditsOf(store, principal);
    await printResult(options, credits, `${principal.name} has $${credits.remaining} left.`);
  });
}
