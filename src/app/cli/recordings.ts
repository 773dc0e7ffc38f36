import { existsSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { DEFAULT_LIMITS } from "../../platform/limits.ts";
import { Home, homePath } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { printable } from "../../platform/text.ts";
import { RecordingCatalog } from "../../recording/catalog.ts";
import { DRAFT_SUFFIX } from "../../recording/format.ts";
import type { ReplayResult } from "../../recording/worker/replay.ts";
import { RecordingWorkers } from "../../recording/workers.ts";
import type { CommonOptions } from "./options.ts";
import { print, printJson, printTable, say } from "./terminal.ts";

const EXIT = { differs: 1, couldNotRun: 2 };

async function withRecordingWorker<Result>(
  work: (recordingWorkers: RecordingWorkers) => Promise<Result>,
): Promise<Result> {
  const recordingWorkers = new RecordingWorkers(1, DEFAULT_LIMITS);
  return work(recordingWorkers).finally(() => recordingWorkers.close());
}

/** If no host is running, it first finishes the recordings that the last one left unfinished. */
async function withCatalog<Result>(
  options: CommonOptions,
  work: (catalog: RecordingCatalog) => Result | Promise<Result>,
): Promise<Result> {
  const { asOwner } = await import("./owner.ts");
  const { path: home } = new Home(options.home);
  return asOwner(options, async ({ store }) => {
    const catalog = new RecordingCatalog(store, home);
    for (const id of catalog.unfinished())
      if (!runningHost(home)) await withRecordingWorker((recordingWorkers) => catalog.finish(id, recordingWorkers));
    return work(catalog);
  });
}

export async function listRecordings(options: CommonOptions): Promise<void> {
  const recordings = await withCatalog(options, (catalog) => catalog.list());
  if (options.json) return printJson({ recordings });
  const rows = recordings.map(({ recordingId, principal, subject, startedAt, status, seconds, bytes, note }) => {
    const sizes = [seconds?.toFixed(1), bytes && (bytes / 2 ** 20).toFixed(1)].map((size) => size || "");
    return [recordingId, principal, printable(subject), startedAt, status, ...sizes, printable(note ?? "")];
  });
  await printTable(["id", "principal", "of", "started", "status", "seconds", "MiB", "note"], rows);
  say(`Each is ID.mcap in ${join(homePath(options.home), "recordings")}.`);
}

export function removeRecording(id: string, options: CommonOptions): Promise<void> {
  return withCatalog(options, async (catalog) => {
    if (catalog.find(id).status !== "failed") catalog.finished(id);
    await catalog.remove(id);
    await (options.json ? printJson({ deleted: id }) : print(`Deleted ${id}.`));
  });
}

/** Turns a complete draft into its file, and then deletes the draft. */
export async function finishDraft(file: string): Promise<void> {
  const draft = file + DRAFT_SUFFIX;
  const { remark } = await withRecordingWorker((recordingWorkers) =>
    recordingWorkers.call("finish", { draft, file, allowance: Infinity }),
  );
  await rm(draft);
  say(`Recorded to ${file}.${remark ? ` ${remark}` : ""}`);
}

export async function recoverRecording(given: string, options: CommonOptions & { out?: string }): Promise<void> {
  const draft = resolve(given);
  const unnamed = draft.endsWith(DRAFT_SUFFIX)
    ? draft.slice(0, -DRAFT_SUFFIX.length)
    : `${draft.replace(/\.mcap$/i, "")}.recovered.mcap`;
  const file = resolve(options.out ?? unnamed);
  if (existsSync(file)) throw new ArmatureError("invalid_argument", `${file} exists. Name another with --out.`);
  const finished = await withRecordingWorker((recordingWorkers) =>
    recordingWorkers.call("finish", { draft, file, allowance: Infinity }),
  );
  if (options.json) return printJson({ file, ...finished });
  return print(printable(`Wrote ${finished.seconds} s to ${file}. ${finished.remark ?? ""}`.trim()));
}

function describeResult({ seconds, steps, digest, diverged, cutShort, engine, recordedEngine }: ReplayResult): string {
  const after = diverged?.after ? `, after the command ${diverged.after}` : "";
  const lines = [
    engine !== recordedEngine && `The engine differs. It was recorded on ${recordedEngine}, and this is ${engine}.`,
    diverged
      ? `It diverges between ${diverged.from} s and ${diverged.to} s${after}.`
      : `${steps} steps, ${seconds} s, repeat bit for bit. The last state is ${digest}.`,
    cutShort && "The recording was cut short there.",
  ];
  return printable(lines.filter(Boolean).join("\n"));
}

export function isRecordingId(given: string): boolean {
  return /^rec_[0-9a-f]+$/.test(given) && !statSync(given, { throwIfNoEntry: false });
}

/** `given` is a recording's file or id. */
export async function recordingFileOf(given: string, options: CommonOptions): Promise<string> {
  return isRecordingId(given) ? withCatalog(options, (catalog) => catalog.finished(given)) : resolve(given);
}

export async function replayRecording(given: string, options: CommonOptions): Promise<void> {
  try {
    const file = await recordingFileOf(given, options);
    const replayed = await withRecordingWorker((recordingWorkers) => recordingWorkers.call("replay", { file }));
    await (options.json ? printJson(replayed) : print(describeResult(replayed)));
    if (!replayed.identical) process.exitCode = EXIT.differs;
  } catch (error) {
    say(`armature: ${messageOf(error)}`);
    process.exitCode = EXIT.couldNotRun;
  }
}
