import { Command } from "commander";
import { ArmatureError, messageOf, systemCodeOf } from "../../platform/errors.ts";
import { VERSION } from "../../platform/install.ts";
import { addAccessCommands } from "./commands/access.ts";
import { run } from "./commands/declare.ts";
import { addHomeCommands } from "./commands/home.ts";
import { addHostingCommands } from "./commands/hosting.ts";
import { addMachineCommands } from "./commands/machines.ts";
import { addMarketCommands } from "./commands/markets.ts";
import { addOutreachCommands } from "./commands/outreach.ts";
import { addPolicyCommands } from "./commands/policies.ts";
import { addSimulationCommands } from "./commands/simulation.ts";
import { addTeleopCommand } from "./commands/teleop.ts";

const program = new Command("armature")
  .description("Lets agents and engineers drive simulated and real robots over MCP.")
  .version(VERSION)
  .option("--home <dir>", "where grants and the journal live (default: ARMATURE_HOME, then your data folder)")
  .configureHelp({ showGlobalOptions: true });

addHostingCommands(program.commandsGroup("Starting and calling:").helpCommand(true));
addSimulationCommands(program.commandsGroup("Simulation:"));
addMachineCommands(program.commandsGroup("Real machines:"));
addTeleopCommand(program);
addAccessCommands(program.commandsGroup("Who may do what:"));
addPolicyCommands(program);
addHomeCommands(program.commandsGroup("Looking after the home:"));
addOutreachCommands(program.commandsGroup("Mail and markets:"));
addMarketCommands(program);

// A reader such as `head` may leave early.
process.stdout.on("error", (error) => process.exit(systemCodeOf(error) === "EPIPE" ? 0 : 1));

try {
  // Checked before parsing, since the parser's errors would print the secret.
  if (process.argv.some((word) => /^(--[\w-]+=)?cag[pi]_/.test(word)))
    throw new ArmatureError(
      "invalid_argument",
      "A secret is not taken as an argument, where every user of this computer can see it. Set COMMANDAGI_CREDENTIAL or COMMANDAGI_API_KEY, or use --credential-file.",
    );
  // An action on the program itself would take an unknown command for its argument.
  const isBare = process.argv
    .slice(2)
    .every((word, at, words) => /^--home(=|$)/.test(word) || words[at - 1] === "--home");
  if (isBare && process.stdin.isTTY) run(program, async (options) => (await import("./shell.ts")).runShell(options));
  await program.parseAsync();
} catch (error) {
  const expected = error instanceof ArmatureError || systemCodeOf(error) !== undefined;
  console.error("armature:", expected ? messageOf(error) : error);
  process.exitCode = 1;
}
