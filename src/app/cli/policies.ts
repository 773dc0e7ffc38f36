import { accountNamed, removeAccount, saveAccount } from "../../platform/access/accounts.ts";
import { invalid } from "../../platform/errors.ts";
import { checkName, validate } from "../../platform/parse.ts";
import { printable } from "../../platform/text.ts";
import { allPolicies, keyRenames, type PolicySettings, policyUrl } from "../../programs/policies/registry.ts";
import { checkKey, keyIn } from "./api-keys.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { confirm, printJson, printResult, printTable } from "./terminal.ts";

type PolicyOptions = CommonOptions & { url: string; rename?: string[]; keyEnv?: string; oneAtATime?: boolean };

function renamesOf(pairs: string[]): Record<string, string> {
  const entries = pairs.map((pair) => {
    const [, ours, theirs] = /^([^=]+)=(.+)$/.exec(pair) ?? [];
    if (!ours) throw invalid("--rename takes OURS=THEIRS, such as observation.images.top=observation/image.");
    return [ours, theirs];
  });
  const renames = Object.fromEntries(entries);
  if (Object.keys(renames).length < entries.length) throw invalid("--rename names a key twice. Give each once.");
  return validate(keyRenames, renames, "--rename");
}

function renamesText({ rename = {} }: PolicySettings): string {
  return printable(
    Object.entries(rename)
      .map((pair) => pair.join("="))
      .join(" "),
  );
}

export async function addPolicy(given: string, options: PolicyOptions): Promise<void> {
  const name = checkName(given);
  const address = new URL(validate(policyUrl, options.url, "--url"));
  const rename = options.rename && renamesOf(options.rename);
  const policy = { name, url: address.href, rename, oneAtATime: options.oneAtATime };
  const key = options.keyEnv === undefined ? "" : keyIn(options.keyEnv);
  checkKey(key, address);
  await confirm(
    `Principals with a grant on policy:${name} will send ${policy.url} joint positions, camera pictures and prompts. Its answers will move the robots that they may move, real ones too.${key && " Its key is kept in the home."} A policy named ${name} is replaced, and its grants end.`,
  );
  await asOwner(options, ({ store, journal }) =>
    journal.recordChange(
      () => saveAccount(store, "policy", policy, { key }),
      () => ({ action: "policy add", ...policy }),
    ),
  );
  return printResult(
    options,
    policy,
    `Added ${name}. To let a principal use it: armature grant add PRINCIPAL --on policy:${name} --verbs use`,
  );
}

export function showPolicies(options: CommonOptions): Promise<void> {
  return asOwner(options, ({ store }) => {
    const policies = allPolicies(store);
    if (options.json) return printJson({ policies });
    return printTable(
      ["NAME", "URL", "RENAMES"],
      policies.map((policy) => [policy.name, policy.url, renamesText(policy)]),
    );
  });
}

export function removePolicy(name: string, options: CommonOptions): Promise<void> {
  return asOwner(options, async ({ store, journal }) => {
    accountNamed(store, "policy", name);
    await journal.recordChange(
      () => removeAccount(store, "policy", name),
      () => ({ action: "policy remove", name }),
    );
    await printResult(options, { removed: name }, `Removed ${name}, with its grants.`);
  });
}
