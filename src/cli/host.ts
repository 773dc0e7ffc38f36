import { setFlagsFromString } from "node:v8";
import { destination, type Logger, pino } from "pino";
import { TIGHT_HEAP } from "../core/child.ts";
import { type HostOptions, startHost } from "../host/host.ts";
import { Home } from "../store/home.ts";
import type { Common } from "./options.ts";
import { unsavedIn } from "./shutdown.ts";
import { print, say, untilAskedToEnd } from "./terminal.ts";

export function standardErrorLog(): Logger {
  const stream = destination({ dest: 2, sync: true, maxLength: 2 ** 20 });
  // A full disk must not end the host by way of its log.
  stream.on("error", () => {});
  return pino({ base: undefined }, stream);
}

export async function runHost(options: Common & HostOptions): Promise<void> {
  setFlagsFromString(TIGHT_HEAP);
  const asked = untilAskedToEnd();
  const home = new Home(options.home);
  const { info, project, close } = await startHost(home, options, standardErrorLog());
  await print(
    `Armature is running.\n  agents here  ${info.hostUrl}/mcp\n  API          ${info.apiUrl}\n  project      ${project}\n  home         ${home.path}\nTo watch it in a browser: armature open`,
  );
  await asked;
  await close(async () => {
    const unsaved = await unsavedIn(home);
    if (!unsaved) return;
    say(unsaved);
    process.exitCode = 1;
  });
  process.exit();
}
