import { type Dirent, type FSWatcher, readdirSync, statfsSync, watch } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { statsOf } from "../../../platform/project/resolve-path.ts";
import { isUnchanged, type Stamp } from "../versions.ts";

/**
 * ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs, by their numbers in statfs(2). On these, Linux queues an event
 * before the edit returns. macOS reports edits late, and network disks not at all, so there the disk is checked each
 * time.
 */
const SYNCHRONOUS_FILE_SYSTEMS = new Set([
  0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630,
]);
/** Linux drops events past 16,384, and Node does not report that. After this many, all cached folders are dropped. */
const MAX_TRUSTED_EVENTS = 1000;
/** The account's other programs need watches too. */
const MAX_WATCHED_FOLDERS = 4096;

/** One folder's entries, and the cached stamps of its files. */
export class Folder {
  readonly entries: Dirent[] = [];
  readonly stamp: Stamp;
  readonly watcher?: FSWatcher;
  stale = false;
  readonly #absolute: string;
  readonly #files = new Map<string, Stamp>();

  constructor(absolute: string, stamp: Stamp, onEvent?: () => void) {
    this.#absolute = absolute;
    this.stamp = stamp;
    try {
      if (onEvent && process.platform === "linux" && SYNCHRONOUS_FILE_SYSTEMS.has(statfsSync(absolute).type))
        this.watcher = watch(absolute, (event, name) => {
          onEvent();
          if (event === "change" && name) this.#files.delete(name);
          else this.stale = true;
        }).on("error", () => (this.stale = true));
    } catch {
      // The account has no watches left.
    }
    try {
      this.entries = readdirSync(absolute, { withFileTypes: true });
    } catch {
      // It has just gone, or the host's account may not read it.
      this.stale = true;
    }
  }

  /** Undefined unless it is a regular file with no other hard link. */
  stampOf(name: string): Stamp | undefined {
    const known = this.#files.get(name);
    if (known) return known;
    const stats = statsOf(`${this.#absolute}/${name}`);
    if (!stats?.isFile() || stats.nlink > 1) return undefined;
    // A whole Stats, with its four Dates, is too much to keep for each file.
    const { ino, size, mtimeMs, ctimeMs } = stats;
    const stamp = { ino, size, mtimeMs, ctimeMs };
    this.#files.set(name, stamp);
    return stamp;
  }
}

const watched = new Map<string, Folder>();
let events = 0;

/** Processes the events of every edit made before now. */
export async function catchUp(): Promise<void> {
  // The first turn may end a poll that began before the edit.
  await nextTurn();
  await nextTurn();
  for (const [absolute, folder] of watched)
    if (folder.stale || events >= MAX_TRUSTED_EVENTS) {
      folder.watcher?.close();
      watched.delete(absolute);
    }
  events = 0;
}

/** The stamp shows whether the path now leads to a different folder, as when a parent has been replaced. */
export function folderAt(absolute: string, stamp: Stamp): Folder {
  const known = watched.get(absolute);
  if (known && isUnchanged(known.stamp, stamp)) return known;
  known?.watcher?.close();
  watched.delete(absolute);
  const folder = new Folder(absolute, stamp, watched.size < MAX_WATCHED_FOLDERS ? () => events++ : undefined);
  if (folder.watcher) watched.set(absolute, folder);
  return folder;
}
