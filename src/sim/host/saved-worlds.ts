import { readFileSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Principal } from "../../platform/access/principals.ts";
import { writeAtomically } from "../../platform/atomic-write.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { overLimit } from "../../platform/limits.ts";
import { Mutex } from "../../platform/mutex.ts";
import { validate } from "../../platform/parse.ts";
import { realPathIn } from "../../platform/project/project.ts";
import { identifier } from "../../platform/schemas.ts";
import type { Store } from "../../platform/store/store.ts";
import type { WorldDefinition } from "../definition.ts";
import { isModelPath } from "../devices.ts";
import type { WorldSources } from "../model/compose.ts";
import { formatWorld, isBuiltIn, projectWorlds, shortName, WORLDS_FOLDER } from "../world-files.ts";

const savedName = identifier.refine(
  (name) => !isModelPath(name) && !/\.(json|schema)$/i.test(name),
  "leave out the file extension",
);

/** Writes worlds into the project's worlds/. The store knows who saved each, and only they may replace it. */
export class SavedWorlds {
  readonly #store: Store;
  readonly #sources: WorldSources;
  readonly #mutex = new Mutex();

  constructor(store: Store, sources: WorldSources) {
    this.#store = store;
    this.#sources = sources;
  }

  /** The name as it will be saved. It throws if the caller may not write there. */
  checkName(caller: Principal, given: string): string {
    if (isBuiltIn(given)) throw notYours(given, "is built in");
    const name = validate(savedName, shortName(given), `The name ${quoted(given)}`);
    // On some file systems two names that differ only in case are one file.
    const existing = [...projectWorlds(this.#sources)].filter(([other]) => other.toLowerCase() === name.toLowerCase());
    for (const [other, file] of existing) {
      const saved = this.#recordOf(file);
      if (saved?.principal !== caller.id) throw notYours(other, "was saved by someone else");
      if (saved.sha256 !== sha256(readFileSync(this.#pathOf(file), "utf8")))
        throw notYours(other, "has been edited since you saved it");
      if (other !== name) throw notYours(other, "exists, and differs from that name only in letter case");
    }
    return name;
  }

  async save(caller: Principal, given: string, definition: WorldDefinition): Promise<{ name: string; path: string }> {
    const { project, limits } = this.#sources;
    const text = formatWorld(definition);
    if (Buffer.byteLength(text) > limits.requestBytes)
      throw overLimit(
        "requestBytes",
        limits.requestBytes,
        "The world's file would be too large to launch",
        "Make it smaller",
      );
    await mkdir(join(project.root, WORLDS_FOLDER), { recursive: true });
    // One at a time, so that two callers cannot both find a name free.
    return this.#mutex.run(async () => {
      const name = this.checkName(caller, given);
      const path = this.#pathOf(`${name}.json`);
      const limit = limits.savedWorldsPerPrincipal;
      const sql = "SELECT count(*) AS count FROM savedWorlds WHERE principal = ? AND path != ?";
      if ((this.#store.get<{ count: number }>(sql, caller.id, path)?.count ?? 0) >= limit)
        throw overLimit(
          "savedWorldsPerPrincipal",
          limit,
          `${caller.name} has saved ${limit} worlds`,
          "Use delete_world",
        );
      await writeAtomically(path, text);
      await this.#store.write(() =>
        this.#store.run("REPLACE INTO savedWorlds VALUES (?, ?, ?)", path, sha256(text), caller.id),
      );
      return { name, path: `${WORLDS_FOLDER}/${name}.json` };
    });
  }

  delete(caller: Principal, given: string): Promise<string> {
    return this.#mutex.run(async () => {
      const name = this.checkName(caller, given);
      if (this.#recordOf(`${name}.json`)?.principal !== caller.id)
        throw new ArmatureError("not_found", `You have saved no world ${quoted(name)}. See list_worlds.`);
      const path = this.#pathOf(`${name}.json`);
      await rm(path, { force: true });
      await this.#store.write(() => this.#store.run("DELETE FROM savedWorlds WHERE path = ?", path));
      return name;
    });
  }

  #pathOf(file: string): string {
    const { project } = this.#sources;
    const folder = join(project.root, WORLDS_FOLDER);
    if ((realPathIn(project, WORLDS_FOLDER) ?? folder) === folder) return join(folder, file);
    throw new ArmatureError("forbidden", "The project's worlds/ is a link. Ask the owner to make it a folder.");
  }

  #recordOf(file: string): { principal: string; sha256: string } | undefined {
    return this.#store.get("SELECT * FROM savedWorlds WHERE path = ?", this.#pathOf(file));
  }
}

function notYours(name: string, why: string): ArmatureError {
  return new ArmatureError(
    "forbidden",
    `The world ${name} ${why}, so it cannot be replaced or deleted. Choose another name.`,
  );
}
