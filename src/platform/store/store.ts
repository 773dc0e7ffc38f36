import { existsSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync, type StatementSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { monotonic } from "../clock.ts";
import { ArmatureError, messageOf } from "../errors.ts";
import { PRIVATE_FILE } from "../file-modes.ts";
import { MIB } from "../limits.ts";
import { pollUntil } from "../poll.ts";
import { freeBytes, fullDiskAdvice, useReserveIfFull } from "./disk.ts";
import type { Home } from "./home.ts";
import { MIGRATIONS } from "./migrations.ts";
import { isSqliteError } from "./sqlite-errors.ts";

type Parameter = string | number | Buffer | null;

interface Pending {
  change(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const LOCK_TIMEOUT_MS = 5000;
const RETRY_INTERVAL_MS = 3;

export const DATABASE_FILE = "armature.db";
const SETTINGS = `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
  PRAGMA journal_size_limit = ${4 * MIB}`;
/** Lets a database return free pages to the disk. It takes effect on a new database, or after a VACUUM. */
const SHRINKABLE = "PRAGMA auto_vacuum = INCREMENTAL";
const PAGES_RELEASED_AT_ONCE = 256;

/** SQLite gives its other files the mode of this one. */
export function createPrivately(path: string): string {
  // Opening and closing a file that exists would drop every lock that this process holds on it.
  if (!existsSync(path)) writeFileSync(path, "", { flag: "a", mode: PRIVATE_FILE });
  return path;
}

/** The home's database. The host and the command line may have it open at once. */
export class Store {
  readonly #path: string;
  readonly #database: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  readonly #pending: Pending[] = [];

  static async open(home: Home): Promise<Store> {
    const path = home.file(DATABASE_FILE);
    try {
      return await Store.#connect(path).catch((error) => {
        if (error instanceof ArmatureError) throw error;
        // Even to read, SQLite may have to make a file.
        useReserveIfFull(home.path);
        return Store.#connect(path);
      });
    } catch (error) {
      if (error instanceof ArmatureError) throw error;
      const advice = fullDiskAdvice(home.path) ?? "Use `armature restore`, or name another --home.";
      throw new ArmatureError("internal", `${path} cannot be opened (${messageOf(error)}). ${advice}`);
    }
  }

  static async #connect(path: string): Promise<Store> {
    const isNew = !statSync(createPrivately(path)).size;
    const store = new Store(path);
    try {
      await whenUnlocked(() => store.#database.exec(isNew ? `${SHRINKABLE}; ${SETTINGS}` : SETTINGS));
      if ((await whenUnlocked(() => store.#version())) !== MIGRATIONS.length)
        await store.write(() => store.#migrate(path));
      return store;
    } catch (error) {
      store.#database.close();
      throw error;
    }
  }

  private constructor(path: string) {
    this.#path = path;
    this.#database = new DatabaseSync(path);
  }

  get<Row>(sql: string, ...parameters: Parameter[]): Row | undefined {
    return this.#prepared(sql).get(...parameters) as Row | undefined;
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#prepared(sql).all(...parameters) as Row[];
  }

  /** As `all`, without holding every row at once. The same SQL cannot be used again until the loop has ended. */
  each<Row>(sql: string, ...parameters: Parameter[]): Iterable<Row> {
    return this.#prepared(sql).iterate(...parameters) as Iterable<Row>;
  }

  /** Only inside `write`. Returns how many rows it changed. */
  run(sql: string, ...parameters: Parameter[]): number {
    if (!this.#database.isTransaction) throw new Error("Store.run is only for use inside Store.write.");
    return Number(this.#prepared(sql).run(...parameters).changes);
  }

  /**
   * Applies the change atomically, and resolves once it is on disk. Changes run in call order. Those queued in one turn
   * of the event loop share a commit, since waiting for the disk is most of the cost.
   */
  write<Result>(change: () => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#pending.push({ change, resolve, reject }) === 1) setImmediate(() => void this.#flush());
    });
  }

  /** Resolves once all earlier writes have ended. */
  async drain(): Promise<void> {
    if (this.#pending.length) await this.write(() => {}).catch(() => {});
  }

  /**
   * Moves all committed data from the write-ahead log to the main file. Gives up if the disk is full or readers block
   * it.
   */
  async checkpoint(): Promise<void> {
    await pollUntil(() => this.#tryCheckpoint() !== "busy", LOCK_TIMEOUT_MS, RETRY_INTERVAL_MS);
  }

  /** Gives the space of deleted rows back to the disk, in short transactions. See `makeShrinkable`. */
  async releaseFreePages(): Promise<void> {
    while (this.#pragma("auto_vacuum") && this.#pragma("freelist_count")) {
      await this.write(() => this.#database.exec(`PRAGMA incremental_vacuum(${PAGES_RELEASED_AT_ONCE})`));
      this.#tryCheckpoint();
      await sleep(2 * RETRY_INTERVAL_MS);
    }
  }

  /**
   * A database of format 2 or older never shrinks, until it is rewritten once. No one else can write meanwhile, so
   * that is done only if it holds at most `maxBytes`, and the disk has room. Resolves to whether it can shrink now.
   */
  async makeShrinkable(maxBytes: number): Promise<boolean> {
    if (this.#pragma("auto_vacuum")) return true;
    const bytes = this.#pragma("page_size") * (this.#pragma("page_count") - this.#pragma("freelist_count"));
    if (bytes > maxBytes || 2 * bytes > freeBytes(dirname(this.#path))) return false;
    await whenUnlocked(() => this.#database.exec(`${SHRINKABLE}; VACUUM`));
    await this.checkpoint();
    return true;
  }

  /** Writes a consistent snapshot of the database into an empty file, without blocking writers. */
  copyTo(path: string): void {
    this.#database.prepare("VACUUM INTO ?").run(path);
  }

  close(): void {
    // SQLite does this itself only when the last connection closes.
    this.#tryCheckpoint();
    this.#statements.clear();
    this.#database.close();
  }

  #tryCheckpoint(): "done" | "busy" | "failed" {
    try {
      // PASSIVE does the copying without blocking writers, so that TRUNCATE, which blocks them, is brief.
      this.get("PRAGMA wal_checkpoint(PASSIVE)");
      return this.get<{ busy: number }>("PRAGMA wal_checkpoint(TRUNCATE)")?.busy ? "busy" : "done";
    } catch {
      // What is committed stays in the write-ahead log, where the next reader finds it.
      return "failed";
    }
  }

  #pragma(name: string): number {
    return this.get<{ value: number }>(`SELECT ${name} AS value FROM pragma_${name}`)?.value ?? 0;
  }

  async #flush(): Promise<void> {
    const commit = (): void => {
      this.#database.exec("BEGIN IMMEDIATE");
      this.#commit(this.#pending.splice(0));
    };
    await whenUnlocked(commit).catch((error) => {
      for (const { reject } of this.#pending.splice(0)) reject(error);
    });
  }

  #commit(batch: Pending[]): void {
    try {
      const outcomes = batch.map((pending) => this.#attempt(pending));
      this.#database.exec("COMMIT");
      for (const settle of outcomes) settle();
    } catch (error) {
      for (const { reject } of batch) reject(error);
    } finally {
      if (this.#database.isTransaction) this.#database.exec("ROLLBACK");
    }
  }

  /**
   * Returns a function that settles the caller's promise. Throws if SQLite aborted the whole transaction, as on a full
   * disk.
   */
  #attempt({ change, resolve, reject }: Pending): () => void {
    this.#database.exec("SAVEPOINT change");
    try {
      const result = change();
      this.#database.exec("RELEASE change");
      return () => resolve(result);
    } catch (error) {
      if (!this.#database.isTransaction) throw error;
      this.#database.exec("ROLLBACK TO change; RELEASE change");
      return () => reject(error);
    }
  }

  #prepared(sql: string): StatementSync {
    return this.#statements.getOrInsertComputed(sql, () => this.#database.prepare(sql));
  }

  #version(): number {
    return this.#pragma("user_version");
  }

  #migrate(path: string): void {
    const version = this.#version();
    if (version > MIGRATIONS.length)
      throw new ArmatureError(
        "wrong_state",
        `${path} is in format ${version}, and this Armature reads up to ${MIGRATIONS.length}. Upgrade Armature.`,
      );
    for (const migration of MIGRATIONS.slice(version)) this.#database.exec(migration);
    this.#database.exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
  }
}

/** Retries on a timer. SQLite's busy timeout would block the thread, which must stay free to answer a stop. */
async function whenUnlocked<Result>(attempt: () => Result): Promise<Result> {
  for (const deadline = monotonic() + LOCK_TIMEOUT_MS; ; await sleep(RETRY_INTERVAL_MS)) {
    try {
      return attempt();
    } catch (error) {
      if (!isSqliteError(error, "SQLITE_BUSY")) throw error;
      if (monotonic() > deadline)
        throw new ArmatureError(
          "timeout",
          "Another program has kept the home's database locked. Close it, and try again.",
        );
    }
  }
}
