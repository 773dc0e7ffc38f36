import { statSync } from "node:fs";
import { resolve } from "node:path";
import { describeGap } from "../../platform/access/hash-chain.ts";
import { MIB } from "../../platform/limits.ts";
import { useReserveIfFull } from "../../platform/store/disk.ts";
import { Home } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { DATABASE_FILE } from "../../platform/store/store.ts";
import { printable } from "../../platform/text.ts";
import { archive, checkArchive } from "../../services/backup/archive.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { confirm, print, printJson, printResult } from "./terminal.ts";

const DAY_MS = 86_400_000;
/** The most that is rewritten while a host runs, whose writes wait meanwhile. */
const MAX_LIVE_REWRITE_BYTES = 32 * MIB;

export function showJournal(options: CommonOptions): Promise<void> {
  return asOwner(options, async ({ journal }) => {
    for (const record of journal.records()) await print(printable(JSON.stringify(record)));
  });
}

export function verifyJournal(files: string[], options: CommonOptions): Promise<void> {
  return asOwner(options, async ({ journal }) => {
    const checked: Awaited<ReturnType<typeof checkArchive>>[] = [];
    for (const file of files) checked.push(await checkArchive(journal, file));
    const { records, hash, accepted = [], ...own } = journal.verify();
    const problem = [...checked, own].find((one) => one.problem)?.problem;
    const unchecked = journal.archives().filter(({ sha256 }) => !checked.some((one) => one.sha256 === sha256));
    const notes = [
      ...accepted.map((gap) => `${describeGap(gap)} The owner has accepted that.`),
      ...unchecked.map(
        ({ file, after, seq }) =>
          `Not checked, since it was not named: the archive ${file}${seq > after.seq ? `, with records ${after.seq + 1} to ${seq}` : ""}.`,
      ),
    ];
    if (problem) process.exitCode = 1;
    if (options.json)
      return printJson({ ok: !problem, records, hash, problem, notes: notes.length ? notes : undefined });
    const verdict = problem
      ? `The journal is damaged. ${problem}`
      : `The journal is ${accepted.length ? "otherwise " : ""}whole: ${records} records, ending in ${hash}.`;
    return print(printable([...notes, verdict].join("\n")));
  });
}

export function acceptJournal(options: CommonOptions): Promise<void> {
  return asOwner(options, async ({ journal }) => {
    const gap = journal.truncation();
    if (gap) {
      await confirm(
        `${describeGap(gap)}\nWhat was changed after record ${gap.lastKept} is undone: a principal that you removed or a grant that you revoked may work again, and opt-outs, mail and orders may be forgotten. Check \`armature principal list\` and \`armature grant list\` first.\nThe gap stays on record, and real units can be armed again.`,
      );
      await journal.acceptGaps();
    }
    await printResult(
      options,
      { accepted: !!gap },
      gap ? "Accepted. Real units can be armed again." : "The journal is not cut short.",
    );
  });
}

export function archiveHistory(given: string, options: CommonOptions & { keepDays: number }): Promise<void> {
  const home = new Home(options.home);
  return asOwner(options, async (owner) => {
    const { store } = owner;
    const databaseBytes = (): number => statSync(home.file(DATABASE_FILE)).size;
    useReserveIfFull(home.path);
    await store.checkpoint();
    const bytesBefore = databaseBytes();
    const archived = await archive(owner, resolve(given), new Date(Date.now() - DAY_MS * options.keepDays));
    const shrinks = await store.makeShrinkable(runningHost(home.path) ? MAX_LIVE_REWRITE_BYTES : Infinity);
    await store.checkpoint();
    const freedBytes = Math.max(0, bytesBefore - databaseBytes());
    const note = shrinks
      ? undefined
      : "The database will use the freed space again, and keeps its size: release 0.1.0 made it. To shrink it, run this once more with the host shut down, and with room on the disk for two copies of what is left.";
    if (options.json) return printJson({ ...(archived ?? { file: null }), freedBytes, note });
    const lines = [
      archived
        ? `Moved ${archived.records} records, ${archived.threads} threads, ${archived.trials} runs of trials and ${archived.runs} runs of programs to ${archived.file}.`
        : `Nothing is older than ${options.keepDays} days, so no file was written.`,
      archived?.problem && `The records were damaged before that, and are archived as they were. ${archived.problem}`,
      note ?? `The home is ${(freedBytes / MIB).toFixed(1)} MiB smaller.`,
    ];
    return print(printable(lines.filter(Boolean).join("\n")));
  });
}
