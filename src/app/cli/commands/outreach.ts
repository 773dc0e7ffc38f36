import type { Command } from "commander";
import { run, withJson } from "./declare.ts";

const commands = (): Promise<typeof import("../outreach.ts")> => import("../outreach.ts");

export function addOutreachCommands(program: Command): void {
  const outreach = program.command("outreach").description("the email accounts that agents may be granted");
  run(
    withJson(outreach, "add <name>", "set one up, or replace one (asks on a terminal)")
      .requiredOption("--from <address>", 'the sender, such as "Ann Lee <ann@example.com>"')
      .requiredOption("--smtp <server>", "where it sends, as HOST or HOST:PORT (default port: 465)")
      .requiredOption("--imap <server>", "where its replies arrive (default port: 993)")
      .option("--user <login>", "for both servers (default: the address)")
      .option("--password-env <variable>", "copy the password from this variable (default: it asks)"),
    async (name, options) => (await commands()).addAccount(name, options),
  );
  run(withJson(outreach, "list", "list them"), async (options) => (await commands()).showAccounts(options));
  run(withJson(outreach, "remove <name>", "remove one, with its grants; opt-outs stay"), async (name, options) =>
    (await commands()).removeOutreachAccount(name, options),
  );
}
