import { randomBytes } from "node:crypto";
import type { Permission } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError, findNamed, quoted } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import { rangeUnder } from "../drive/drive.ts";

export const SITES = { on: "account:self", verb: "sites" } as const;
const PUBLISH = { on: "account:self", verb: "publish" } as const;

const MAX_SITES = 100;
const MAX_FILES = 10_000;

export interface Site {
  /** Its address, which is as hard to guess as a secret. */
  siteId: string;
  name: string;
  /** The drive's folder that it was last deployed from. */
  path: string | null;
  deployedAt: string | null;
}

/** Copies of drive folders, for anyone who has their address. */
export class Sites {
  /** Resolves to where they are served. The host sets it, and opens the port only when it is first called. */
  origin: () => Promise<string> = () => Promise.reject(new ArmatureError("wrong_state", "The host is still starting."));
  /** Whether they can be reached from beyond this computer. The host sets it. */
  exposed = false;
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** What a principal must hold to deploy a site, and for as long as one is served. */
  get needs(): Permission[] {
    return this.exposed ? [SITES, PUBLISH] : [SITES];
  }

  get any(): boolean {
    return !!this.#store.get("SELECT 1 FROM sites");
  }

  list({ id }: Principal): Site[] {
    return this.#store.all(
      "SELECT id AS siteId, name, path, deployedAt FROM sites WHERE principal = ? ORDER BY name",
      id,
    );
  }

  /** By its id or its name. Another principal's gets the same answer as one that does not exist. */
  find(caller: Principal, given: string): Site {
    const own = this.list(caller);
    return own.find(({ siteId }) => siteId === given) ?? findNamed("site of yours", given, own);
  }

  create(caller: Principal, name: string, path: string | null): Promise<Site> {
    return this.#store.write(() => {
      const own = this.list(caller);
      if (own.some((site) => site.name === name))
        throw new ArmatureError(
          "wrong_state",
          `You already have a site ${name}. Use deploy_site, or choose another name.`,
        );
      if (own.length >= MAX_SITES)
        throw new ArmatureError("limit", `You have ${MAX_SITES} sites. Delete one with delete_site.`);
      this.#store.run(
        "INSERT INTO sites VALUES (?, ?, ?, ?, NULL)",
        randomBytes(16).toString("hex"),
        caller.id,
        name,
        path,
      );
      return this.find(caller, name);
    });
  }

  /** All of its files change in one transaction. */
  deploy(caller: Principal, given: string, folder: string | undefined): Promise<Site & { files: number }> {
    const store = this.#store;
    return store.write(() => {
      const { siteId, path: last } = this.find(caller, given);
      const path = folder ?? last;
      // The root would publish every private file.
      if (!path)
        throw new ArmatureError("invalid_argument", "Give path: the folder of your drive to publish, such as reports.");
      const [after, before] = rangeUnder(path);
      store.run("DELETE FROM siteFiles WHERE site = ?", siteId);
      const sql = `INSERT INTO siteFiles SELECT ?1, substr(path, length(?2) + 1), content FROM driveFiles
        WHERE principal = ?3 AND path > ?2 AND path < ?4 AND NOT instr(substr(path, length(?2)), '/.') LIMIT ${MAX_FILES + 1}`;
      const files = store.run(sql, siteId, after, caller.id, before);
      if (!files)
        throw new ArmatureError(
          "not_found",
          `Your drive has nothing to publish under ${quoted(path)}. The site is as it was.`,
        );
      if (files > MAX_FILES)
        throw new ArmatureError("limit", `A site takes ${MAX_FILES} files. Publish a smaller folder.`);
      store.run("UPDATE sites SET path = ?, deployedAt = ? WHERE id = ?", path, new Date().toISOString(), siteId);
      return { ...this.find(caller, siteId), files };
    });
  }

  async delete(caller: Principal, given: string): Promise<void> {
    await this.#store.write(() => this.#store.run("DELETE FROM sites WHERE id = ?", this.find(caller, given).siteId));
  }

  /** The id of a published file's contents, and the site's principal. */
  lookUp(siteId: string, path: string): { content: number; principal: string } | undefined {
    return this.#store.get(
      "SELECT content, principal FROM siteFiles JOIN sites ON id = site WHERE site = ? AND siteFiles.path = ?",
      siteId,
      path,
    );
  }
}
