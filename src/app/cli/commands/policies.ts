import type { Command } from "commander";
import { run, withJson } from "./declare.ts";

const commands = () => import("../policies.ts");

export function addPolicyCommands(program: Command): void {
  const policy = program.command("policy").description("the policy servers that agents may be granted");
  run(
    withJson(policy, "add <name>", "name one, or replace one (asks on a terminal)")
      .requiredOption("--url <url>", "a server of openpi's protocol, such as ws://127.0.0.1:8000")
      .option("--rename <ours=theirs...>", "the server's name for a key, as in observation.state=observation/state")
      .option("--key-env <variable>", "copy its API key from this variable (default: it has none)")
      .option("--one-at-a-time", "never run two of its trials at once, since they would share its memory"),
    async (name, options) => (await commands()).addPolicy(name, options),
  );
  run(withJson(policy, "list", "list them"), async (options) => (await commands()).showPolicies(options));
  run(withJson(policy, "remove <name>", "remove one, with its grants"), async (name, options) =>
    (await commands()).removePolicy(name, options),
  );
}
