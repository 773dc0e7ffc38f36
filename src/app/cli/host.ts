import { destination, type Logger, pino } from "pino";
import { Home } from "../../platform/store/home.ts";
import { tightenHeap } from "../server/heap.ts";
import { type HostOptions, startHost } from "../server/host.ts";
import type { CommonOptions } from "./options.ts";
import { unsavedIn } from "./shutdown.ts";
import { print, say, untilExitSignal } from "./terminal.ts";

export function standardErrorLog(): Logger {
  const stream = destination({ dest: 2, sync: true, maxLength: 2 ** 20 });
  // A log write that fails on a full disk must not crash the host.
  stream.on("error", () => {});
  return pino({ base: undefined }, stream);
}

export async function runHost(options: CommonOptions & HostOptions): Promise<void> {
  tightenHeap();
  const asked = untilExitSignal();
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
