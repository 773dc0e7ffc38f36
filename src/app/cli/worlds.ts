import { principalNamed } from "../../platform/access/principals.ts";
import { ArmatureError, invalid, quoted } from "../../platform/errors.ts";
import { homePath } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import type { Store } from "../../platform/store/store.ts";
import { printable } from "../../platform/text.ts";
import { Threads } from "../../services/threads/threads.ts";
import { deleteWorld, type StoredWorld, storedWorlds } from "../../sim/host/stored-worlds.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { printJson, printResult, printTable } from "./terminal.ts";

interface WorldsOptions extends CommonOptions {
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
    await printResult(options, { closed }, `Worlds closed: ${closed.length}.`);
  });
}
