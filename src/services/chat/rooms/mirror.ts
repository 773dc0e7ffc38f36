import { lstat, mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { writeAtomically } from "../../../platform/atomic-write.ts";
import { PRIVATE_FILE } from "../../../platform/file-modes.ts";
import { filters } from "./log.ts";
import { addToArray, renameToBackup, stampOf } from "./mirror-file.ts";
import type { Rooms } from "./rooms.ts";

/** Changes within this time are written together. */
const DEBOUNCE_MS = 50;
const IDLE_CHECK_INTERVAL_MS = 15_000;
const PAGE_MESSAGES = 200;

/** What a room's messages.json held when the host last wrote it. */
interface Written {
  path: string;
  stamp?: string;
  lastId: number;
  clearedThrough: number;
}

/** Percent-encodes whatever is unsafe in a folder's name on any system. No two rooms get the same folder. */
function folderOf(room: string): string {
  const unsafe = /[%/\\:*?"<>|]|^\.|\.$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))./gi;
  return room.replace(unsafe, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** Keeps a copy of each room in a folder, for people and scripts to read. No call waits for it, or fails with it. */
export class Mirror {
  readonly #rooms: Rooms;
  readonly #root: string;
  readonly #stale = new Set<string>();
  /** The text of each agents.json. */
  readonly #lists = new Map<string, string>();
  readonly #failing = new Set<string>();
  readonly #timer = setInterval(() => this.#recheck(), IDLE_CHECK_INTERVAL_MS).unref();
  #working?: Promise<void>;

  constructor(rooms: Rooms, folder: string) {
    this.#rooms = rooms;
    this.#root = resolve(folder);
    rooms.events.on("change", (room) => this.#mark(room));
    for (const room of rooms.log.names()) this.#mark(room);
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#working;
  }

  /** An idle agent drops off the list without any event, so the lists are polled. */
  #recheck(): void {
    for (const [room, list] of this.#lists) if (list !== "[]") this.#mark(room);
    for (const room of this.#failing) this.#mark(room);
  }

  #mark(room: string): void {
    this.#stale.add(room);
    this.#working ??= this.#work();
  }

  async #work(): Promise<void> {
    for (; this.#stale.size; await sleep(DEBOUNCE_MS))
      for (const room of [...this.#stale]) {
        this.#stale.delete(room);
        try {
          await this.#copy(room);
          this.#failing.delete(room);
        } catch (error) {
          if (!this.#failing.has(room)) this.#rooms.services.log.error(error, "AGENT_CHAT_DIR cannot be written");
          this.#failing.add(room);
        }
      }
    this.#working = undefined;
  }

  async #copy(room: string): Promise<void> {
    const row = this.#rooms.services.store.get<{ mirror: string }>("SELECT mirror FROM rooms WHERE name = ?", room);
    if (!row) return;
    const folder = join(this.#root, folderOf(room));
    await mkdir(folder, { recursive: true, mode: 0o700 });
    if ((await lstat(folder)).isSymbolicLink()) throw new Error(`${folder} is a link, which is not followed.`);
    await this.#copyMessages(room, join(folder, "messages.json"), JSON.parse(row.mirror));

    const [list, path] = [JSON.stringify(this.#rooms.roster.present(room), null, 2), join(folder, "agents.json")];
    if (list !== this.#lists.get(room) || !(await stampOf(path)))
      await writeAtomically(path, `${list}\n`, PRIVATE_FILE);
    this.#lists.set(room, list);
  }

  async #copyMessages(room: string, path: string, written: Written | null): Promise<void> {
    const { log, services } = this.#rooms;
    const clearedThrough = log.clearedThrough(room);
    const record = (lastId: number, stamp?: string): Promise<number> => {
      const mirror = JSON.stringify({ path, stamp, lastId, clearedThrough } satisfies Written);
      return services.store.write(() => services.store.run("UPDATE rooms SET mirror = ? WHERE name = ?", mirror, room));
    };
    if (written?.path !== path) {
      await renameToBackup(path);
      await record(0);
    }
    const stamp = await stampOf(path);
    const intact =
      written?.path === path && stamp && written.stamp === stamp && written.clearedThrough === clearedThrough;
    let lastId = intact ? written.lastId : 0;
    const end = log.snapshot(room).lastId;
    if (intact && lastId >= end) return;
    function* pages(): Generator<object[]> {
      while (lastId < end) {
        const { messages } = log.page(room, [filters.all()], lastId, PAGE_MESSAGES);
        lastId = messages.at(-1)?.id ?? end;
        yield messages;
      }
    }
    await addToArray(path, pages(), !intact);
    await record(lastId, await stampOf(path));
  }
}
