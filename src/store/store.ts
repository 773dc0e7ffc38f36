import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "libsql";
import { ArmatureError, messageOf, systemCodeOf } from "../core/errors.ts";
import { type Home, PRIVATE_FILE } from "./home.ts";
import { MIGRATIONS } from "./migrations.ts";

type Parameter = string | number | Buffer | null;

interface Pending {
  change(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** In milliseconds. */
const LONGEST_WAIT = 5000;
const RETRY_EVERY = 3;

/** SQLite gives its other files the mode of this one. */
export function createPrivately(path: string): string {
  // Opening and closing a file that exists would drop every lock that this process holds on it.
  if (!existsSync(path)) writeFileSync(path, "", { flag: "a", mode: PRIVATE_FILE });
  return path;
}

/** The home's database. The host and the command line may have it open at once. */
export class Store {
  readonly #database: Database.Database;
  readonly #statements = new Map<string, Database.Statement<unknown[]>>();
  readonly #pending: Pending[] = [];

  static async open(home: Home): Promise<Store> {
    const path = createPrivately(home.file("armature.db"));
    const store = new Store(new Database(path));
    try {
      await whenUnlocked(() =>
        store.#database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"),
      );
      if ((await whenUnlocked(() => store.#version())) !== MIGRATIONS.length)
        await store.write(() => store.#migrate(path));
      return store;
    } catch (error) {
      store.close();
      if (error instanceof ArmatureError) throw error;
      throw new ArmatureError(
        "internal",
        `${path} cannot be opened (${messageOf(error)}). Restore it from a backup, or name another --home.`,
      );
    }
  }

  private constructor(database: Database.Database) {
    this.#database = database;
  }

  get<Row>(sql: string, ...parameters: Parameter[]): Row | undefined {
    const statement = this.#prepared(sql);
    // libsql adds a field of its own.
    const { _metadata, ...row } = (statement.get(parameters) ?? {}) as Record<string, unknown>;
    return _metadata ? (row as Row) : undefined;
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#prepared(sql).all(parameters) as Row[];
  }

  /** As `all`, without holding every row at once. The same SQL cannot be used again until the loop has ended. */
  *each<Row>(sql: string, ...parameters: Parameter[]): Generator<Row> {
    const rows = this.#prepared(sql).iterate(parameters);
    try {
      for (let next = rows.next(); !next.done; next = rows.next()) yield next.value as Row;
    } finally {
      // libsql cannot end a statement early, and until it ends this connection sees no later write.
      while (!rows.next().done);
    }
  }

  /** Only inside `write`. Returns how many rows it changed. */
  run(sql: string, ...parameters: Parameter[]): number {
    if (!this.#database.inTransaction) throw new Error("Store.run is only for use inside Store.write.");
    return this.#prepared(sql).run(parameters).changes;
  }

  /**
   * All of the change or none, on the disk when the promise resolves. Changes are made in the order of their calls.
   * Those of one turn of the event loop share a commit, since the wait for the disk is most of the cost.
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

  close(): void {
    this.#statements.clear();
    this.#database.close();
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
      if (this.#database.inTransaction) this.#database.exec("ROLLBACK");
    }
  }

  /** Returns what tells its caller. It throws if SQLite has given up the whole transaction, as on a full disk. */
  #attempt({ change, resolve, reject }: Pending): () => void {
    this.#database.exec("SAVEPOINT change");
    try {
      const result = change();
      this.#database.exec("RELEASE change");
      return () => resolve(result);
    } catch (error) {
      if (!this.#database.inTransaction) throw error;
      this.#database.exec("ROLLBACK TO change; RELEASE change");
      return () => reject(error);
    }
  }

  #prepared(sql: string): Database.Statement<unknown[]> {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #version(): number {
    return this.get<{ user_version: number }>("SELECT user_version FROM pragma_user_version")?.user_version ?? 0;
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

/** SQLite's own way to wait for a lock blocks the thread, and the host must always be free to answer a stop. */
async function whenUnlocked<Result>(attempt: () => Result): Promise<Result> {
  for (const deadline = Date.now() + LONGEST_WAIT; ; await sleep(RETRY_EVERY)) {
    try {
      return attempt();
    } catch (error) {
      if (!systemCodeOf(error)?.startsWith("SQLITE_BUSY")) throw error;
      if (Date.now() > deadline)
        throw new ArmatureError(
          "timeout",
          "Another program has kept the home's database locked. Close it, and try again.",
        );
    }
  }
}
