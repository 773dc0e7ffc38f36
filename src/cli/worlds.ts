import { principalNamed } from "../access/principals.ts";
import { ArmatureError, invalid, quoted } from "../core/errors.ts";
import { printable } from "../core/text.ts";
import { deleteWorld, type StoredWorld, storedWorlds } from "../sim/stored-worlds.ts";
import { homePath } from "../store/home.ts";
import { runningHost } from "../store/host-lock.ts";
import type { Store } from "../store/store.ts";
import { Threads } from "../threads/threads.ts";
import type { Common } from "./options.ts";
import { asOwner } from "./owner.ts";
import { print, printJson, printTable } from "./terminal.ts";

interface WorldsOptions extends Common {
  principal?: string;
  all?: boolean;
}

function worldsOf(store: Store, { home, principal }: WorldsOptions): StoredWorld[] {
  const only = principal === undefined ? undefined : principalNamed(store, principal).name;
  return storedWorlds(store, !!runningHost(homePath(home))).filter((one) => (only ?? one.principal) === one.principal);
}

export function listWorlds(options: WorldsOptions): Promise<void> {
  return asOwner(options, ({ store }) => {
    const worlds = worldsOf(store, options);
    if (options.json) return printJson({ worlds });
    const rows = worlds.map(({ embodimentId, principal, world, launchedAt, status, closesWithScript }) => [
      embodimentId,
      principal,
      printable(world),
      launchedAt,
      status,
      closesWithScript ? "with its script" : "when asked",
    ]);
    return printTable(["ID", "PRINCIPAL", "WORLD", "LAUNCHED", "STATUS", "CLOSES"], rows);
  });
}

/** A running host finds within a second that they are gone, and ends their commands and programs. */
export function closeWorlds(ids: string[], options: WorldsOptions): Promise<void> {
  if (!ids.length && !options.all && options.principal === undefined)
    throw invalid("Give the ids of the worlds to close, or --principal NAME, or --all. See `armature worlds`.");
  return asOwner(options, async ({ store, journal }) => {
    const close = (): string[] => {
      const worlds = worldsOf(store, options).filter(({ embodimentId }) => !ids.length || ids.includes(embodimentId));
      const unknown = ids.find((id) => !worlds.some(({ embodimentId }) => embodimentId === id));
      if (unknown !== undefined)
        throw new ArmatureError(
          "not_found",
          `There is no running world ${quoted(unknown)}, so none was closed. See \`armature worlds\`.`,
        );
      for (const world of worlds) deleteWorld(store, new Threads(store), world);
      return worlds.map(({ embodimentId }) => embodimentId);
    };
    const closed = await journal.recordChange(close, (worlds) => ({ action: "worlds close", worlds }));
    await (options.json ? printJson({ closed }) : print(`Worlds closed: ${closed.length}.`));
  });
}
