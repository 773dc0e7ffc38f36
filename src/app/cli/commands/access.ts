import { type Command, Option } from "commander";
import { addNames, addRange, boxFrom, numberFrom, wholeNumber, wordList } from "../options.ts";
import { run, withJson } from "./declare.ts";

const owner = () => import("../owner.ts");

export function addAccessCommands(program: Command): void {
  run(
    withJson(
      program,
      "pair [name]",
      "make a code for a host that will connect to this one, or use one; with no name, list (asks on a terminal)",
    ).option("--to <url>", "the API address of the hub that gave the code"),
    async (name, options) => (await import("../pair.ts")).pair(name, options),
  );
  run(withJson(program, "unpair <name>", "end a pairing, with its grants"), async (name, options) =>
    (await import("../pair.ts")).unpair(name, options),
  );

  const models = () => import("../models.ts");
  const model = program.command("model").description("the language models that threads use, and budgets for them");
  run(
    withJson(model, "add <name>", "set one up, or replace one (asks on a terminal)")
      .addOption(
        new Option("--provider <api>", "the API that its server speaks")
          .choices(["anthropic", "openai-compatible"])
          .makeOptionMandatory(),
      )
      .option("--id <id>", "the provider's name for it (default: the name)")
      .option("--url <url>", "such as http://127.0.0.1:11434/v1 (default, for anthropic: its own)")
      .option("--key-env <variable>", "copy the API key from this variable (default: it asks)")
      .option("--input-price <usd>", "for a million input tokens (default, on this computer: 0)", numberFrom(0, 1e6))
      .option("--output-price <usd>", "for a million output tokens", numberFrom(0, 1e6))
      .option("--no-pictures", "it takes only text"),
    async (name, options) => (await models()).addModel(name, options),
  );
  run(withJson(model, "list", "list them, and the budgets"), async (options) => (await models()).showModels(options));
  run(withJson(model, "remove <name>", "remove one"), async (name, options) =>
    (await models()).removeModel(name, options),
  );
  run(
    withJson(model, "budget <principal>", "let its threads use the models (asks on a terminal)")
      .option("--usd <amount>", "what they may spend in all; 0 allows only free models", numberFrom(0, 1e9))
      .addOption(new Option("--none", "take its budget away").conflicts("usd")),
    async (name, options) => (await models()).setBudget(name, options),
  );

  const principal = program.command("principal").description("who may call the host");
  run(withJson(principal, "add <name>", "make one, and print its secrets once"), async (name, options) =>
    (await owner()).addPrincipal(name, options),
  );
  run(withJson(principal, "list", "list them"), async (options) => (await owner()).showPrincipals(options));
  run(
    withJson(principal, "remove <name>", "remove one, with its grants, threads and running worlds"),
    async (name, options) => (await owner()).removePrincipal(name, options),
  );
  run(withJson(principal, "rotate <name>", "replace its secrets (asks on a terminal)"), async (name, options) =>
    (await owner()).rotatePrincipal(name, options),
  );

  const grant = program.command("grant").description("what each principal may do");
  run(
    withJson(grant, "add <principal>", "make a grant (asks on a terminal)")
      .requiredOption("--on <target>", "such as 'sim:*'")
      .requiredOption("--verbs <verbs>", "such as launch,read", wordList)
      .option("--expires <time>", "such as 30m, 8h or 7d (default: never)")
      .option("--replace", "end the principal's other grants on that target")
      .option("--max-speed <share>", "for a unit, a share of its top speed (default: 0.25)", numberFrom(0.01, 1))
      .option("--box <corners>", "for a unit, where its tool must stay, in metres: X,Y,Z,X,Y,Z", boxFrom)
      .option("--joint <range>", "for a unit, a joint's range in radians: NAME=LOW:HIGH; may be repeated", addRange)
      .option("--tools <names>", "for host:NAME, the only tools that may be called", wordList)
      .option("--max-messages <n>", "for outreach:APP, how many in 24 hours", wholeNumber(1, 1e6))
      .option(
        "--recipients <addresses>",
        "for outreach:APP, needed with send: addresses, domains as @example.com, or '*'",
        wordList,
      )
      .option(
        "--currency <code>",
        "for market:VENUE, the currency of --max-order and --max-daily, such as USDT",
        (code) => code.toUpperCase(),
      )
      .option("--max-order <value>", "for market:VENUE, the value of one order", numberFrom(1e-8, 1e12))
      .option("--max-daily <value>", "for market:VENUE, the value of all orders in 24 hours", numberFrom(1e-8, 1e12))
      .option("--symbols <symbols>", "for market:VENUE, the only ones, such as BTC/USDT", addNames)
      .option("--max-worlds <n>", "for sim:*, how many worlds may run at once", wholeNumber(1, 1e6))
      .option("--max-cpu <seconds>", "for code:*, the CPU time of one call", numberFrom(0.01, 1e9)),
    async (name, options) => (await owner()).addGrant(name, options),
  );
  run(withJson(grant, "list [principal]", "list them"), async (name, options) =>
    (await owner()).showGrants(name, options),
  );
  run(withJson(grant, "revoke <id>", "end one"), async (id, options) => (await owner()).revokeGrant(id, options));
}
