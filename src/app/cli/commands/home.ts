import type { Command } from "commander";
import { numberFrom } from "../options.ts";
import { run, withJson } from "./declare.ts";

const worlds = () => import("../worlds.ts");
const journal = () => import("../journal.ts");
const backup = () => import("../backup.ts");

export function addHomeCommands(program: Command): void {
  const running = withJson(program, "worlds", "list every principal's running worlds");
  run(running.option("--principal <name>", "only this principal's"), async (options) =>
    (await worlds()).listWorlds(options),
  );
  run(withJson(running, "list", "list them"), async (options) => (await worlds()).listWorlds(options));
  run(
    withJson(running, "close [ids...]", "close these, or all of --principal's; their state is lost").option(
      "--all",
      "close everyone's",
    ),
    async (ids, options) => (await worlds()).closeWorlds(ids, options),
  );

  const record = run(withJson(program, "journal", "print the journal, one JSON object a line"), async (options) =>
    (await journal()).showJournal(options),
  );
  run(
    withJson(record, "verify [archives...]", "check its hash chain and its end, and these archives"),
    async (files, options) => (await journal()).verifyJournal(files, options),
  );
  run(withJson(record, "accept", "accept a journal that was cut short (asks on a terminal)"), async (options) =>
    (await journal()).acceptJournal(options),
  );

  run(
    withJson(program, "archive <file>", "move old records, ended threads, trials and runs to a new file").option(
      "--keep-days <n>",
      "what is newer than this stays",
      numberFrom(0, 36_500),
      30,
    ),
    async (file, options) => (await journal()).archiveHistory(file, options),
  );
  run(
    withJson(program, "backup <file>", "copy the whole home to a new file, also while the host runs"),
    async (file, options) => (await backup()).backUpHome(file, options),
  );
  run(
    withJson(program, "restore <file>", "replace the home with a backup (asks on a terminal)"),
    async (file, options) => (await backup()).restoreHome(file, options),
  );
}
