import { sha256 } from "../../platform/hash.ts";
import type { Store } from "../../platform/store/store.ts";
import type { ObjectDefinition, WorldState } from "../../sim/definition.ts";
import type { Unit } from "../units/registry.ts";

/** The objects that agents have added to a twin, and their state. */
export interface TwinContents {
  objects: ObjectDefinition[];
  /** Where loose objects were last thought to be, and what the arm held. */
  state?: WorldState;
}

/** `version` is the id that the unit had, and `world` the SHA-256 of its twin's world. */
type Stored = TwinContents & { version: string; world: string };

/** Stores a twin's contents with its unit, so that they outlive a channel and the host. */
export class TwinObjectStore {
  readonly #store: Store;
  readonly #unit: Unit;
  readonly #world: string;

  constructor(store: Store, unit: Unit) {
    this.#store = store;
    this.#unit = unit;
    this.#world = sha256(JSON.stringify(unit.twin));
  }

  load(): TwinContents {
    const { name, id, twin } = this.#unit;
    const row = this.#store.get<{ record: string }>("SELECT record FROM twinObjects WHERE unit = ?", name);
    if (!row) return { objects: [] };
    const { objects, state, version, world }: Stored = JSON.parse(row.record);
    if (version === id) return { objects, state };
    // The unit has changed since, so drop the arm's state. If its world has changed too, the owner's objects win.
    const ownersObjects = twin?.objects ?? [];
    const isSameWorld = world === this.#world;
    const kept = objects.filter((object) => isSameWorld || !ownersObjects.some((own) => own.id === object.id));
    return { objects: kept, state: state && withObjectsAlone(state, isSameWorld ? [...kept, ...ownersObjects] : kept) };
  }

  async save(contents: TwinContents): Promise<void> {
    const { name, id: version } = this.#unit;
    const record = JSON.stringify({ ...contents, version, world: this.#world } satisfies Stored);
    // Nothing is kept for a unit that was removed meanwhile.
    const sql = "REPLACE INTO twinObjects SELECT name, ? FROM units WHERE name = ?";
    await this.#store.write(() => this.#store.run(sql, record, name));
  }
}

/** A state that places these objects, and leaves the robots as they start. */
export function withObjectsAlone({ time, joints }: WorldState, objects: ObjectDefinition[]): WorldState {
  const ids = new Set(objects.map(({ id }) => id));
  return { time, joints: Object.fromEntries(Object.entries(joints).filter(([name]) => ids.has(name))), actuators: {} };
}

/** Call it inside Store.write. */
export function forgetTwinObjects(store: Store, unit: string): void {
  store.run("DELETE FROM twinObjects WHERE unit = ?", unit);
}
