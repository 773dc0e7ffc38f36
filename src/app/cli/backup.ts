import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { resolve } from "node:path";
import { isLatched } from "../../hardware/stop/latch.ts";
import { allGrants } from "../../platform/access/grants.ts";
import type { Owner } from "../../platform/access/owner.ts";
import { ArmatureError, listed } from "../../platform/errors.ts";
import { Home, homePath } from "../../platform/store/home.ts";
import { lockHome, runningHost } from "../../platform/store/host-lock.ts";
import { DATABASE_FILE } from "../../platform/store/store.ts";
import { printable } from "../../platform/text.ts";
import { backUp } from "../../services/backup/backup.ts";
import { replaceContents, unpack } from "../../services/backup/restore.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { endHost } from "./shutdown.ts";
import { confirm, print, printJson } from "./terminal.ts";

const hasDatabase = (home: string): boolean => existsSync(resolve(home, DATABASE_FILE));

export async function backUpHome(given: string, options: CommonOptions): Promise<void> {
  if (!hasDatabase(homePath(options.home)))
    throw new ArmatureError("not_found", `${homePath(options.home)} is not a home. Name yours with --home.`);
  const home = new Home(options.home);
  const result = await asOwner(options, ({ store }) => backUp(home, store, resolve(given)));
  if (options.json) return printJson(result);
  const { file, files, unsavedWorlds } = result;
  const unsaved = unsavedWorlds.length ? `\nThese worlds could not be saved in it: ${listed(unsavedWorlds)}.` : "";
  return print(
    printable(
      `Wrote ${file}: the database and ${files} files. It holds the secrets of models, policies, mail accounts and venues, so keep it private.${unsaved}`,
    ),
  );
}

/** One line for each secret and grant that gives access. */
function accessIn({ store }: Owner): Map<string, string> {
  const principals = store.all<{ name: string; credentialHash: string }>("SELECT name, credentialHash FROM principals");
  return new Map([
    ...principals.map(({ name, credentialHash }) => [credentialHash, `the secrets that ${name} had`] as const),
    ...allGrants(store).map(({ id, principal, on }) => [id, `${principal}'s grant on ${on}`] as const),
  ]);
}

async function planOf(home: Home, unpacked: string, file: string): Promise<string> {
  // A home that cannot be opened is the usual reason to restore.
  const current = hasDatabase(home.path)
    ? await asOwner({ home: home.path }, async (owner) => accessIn(owner)).catch(() => undefined)
    : undefined;
  return asOwner({ home: unpacked }, async (owner) => {
    const { problem, records } = owner.journal.verify();
    const at = owner.store.get<{ at: string }>(
      "SELECT entry ->> 'at' AS at FROM journal ORDER BY seq DESC LIMIT 1",
    )?.at;
    const revived = [...accessIn(owner)].flatMap(([key, what]) => (!current || current.has(key) ? [] : what));
    const lines = [
      `Restore  ${file}, whose journal ends with record ${records}${at ? ` at ${at}` : ""}`,
      `into     ${home.path}`,
      problem && `Its journal is damaged. ${problem}`,
      "Every later change is undone, also to grants, opt-outs and what counts towards daily limits. What the home holds now is moved to a folder inside it.",
      revived.length && `These were removed since, and will work again:\n  ${revived.join("\n  ")}`,
      runningHost(home.path) && "The host is shut down first, which stops every unit.",
    ];
    return lines.filter(Boolean).join("\n");
  });
}

export async function restoreHome(given: string, options: CommonOptions): Promise<void> {
  const [home, file] = [new Home(options.home), resolve(given)];
  if (!existsSync(file)) throw new ArmatureError("not_found", `There is no file ${file}. Nothing was changed.`);
  const unpacked = mkdtempSync(home.file(".restoring-"));
  try {
    unpack(file, unpacked);
    await confirm(await planOf(home, unpacked, file));
    await asOwner({ home: unpacked }, ({ journal }) =>
      journal.append({ type: "owner", principal: null, action: "restore", file }),
    );
    const hostEnded = await endHost(home.path);
    const unlock = lockHome(home.path);
    if (!unlock)
      throw new ArmatureError("wrong_state", "A client has started another host. Close the client, and restore again.");
    let replaced: string | undefined;
    try {
      // Only `armature resume` ends the owner's stop.
      replaced = replaceContents(home, unpacked, isLatched(home.path) ? ["stop.latch"] : []);
    } finally {
      unlock();
    }
    if (options.json) return await printJson({ restored: file, replaced, hostEnded });
    const lines = [
      `Restored ${home.path}.`,
      replaced && `What it held is in ${replaced}. Delete that when you no longer need it.`,
      hostEnded && "Start the host again with `armature host`, or let a relay start it.",
    ];
    await print(printable(lines.filter(Boolean).join("\n")));
  } finally {
    rmSync(unpacked, { recursive: true, force: true });
  }
}
