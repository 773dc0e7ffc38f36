// Each command loads its code when it runs, so that none pays for another's libraries.
import { type Command, Option } from "commander";
import { wholeNumber } from "../options.ts";

/** The handler gets the command's arguments, and then its options together with its parents'. */
export function run(command: Command, handler: (...parameters: never[]) => Promise<void>): Command {
  return command.action(() => handler(...([...command.processedArgs, command.optsWithGlobals()] as never[])));
}

export const queueOption = (): Option =>
  new Option("--queue <url>", "run trials through this Valkey or Redis server, as redis://HOST:PORT").env(
    "ARMATURE_QUEUE",
  );
export const workersOption = (min: number): Option =>
  new Option("--workers <n>", "how many trials run here at once (default: one a core)").argParser(
    wholeNumber(min, 1024),
  );

export function withJson(parent: Command, usage: string, description: string): Command {
  return parent.command(usage).description(description).option("--json", "print JSON");
}
