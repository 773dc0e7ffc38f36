import type { Logger } from "pino";
import { ArmatureError, messageOf } from "../errors.ts";
import { sha256 } from "../hash.ts";
import { type Limits, overLimit } from "../limits.ts";
import type { Store } from "../store/store.ts";
import { shellQuote } from "../text.ts";
import { GrantWatcher } from "./grant-watcher.ts";
import { allows, type Grant, grantsInForce } from "./grants.ts";
import type { Event, Journal } from "./journal.ts";
import type { Principal } from "./principals.ts";
import { RefusalLog } from "./refusal-log.ts";
import { InputRequired, type Need } from "./tool.ts";

/** Longer arguments are recorded as a prefix and a hash. */
const MAX_ARGUMENTS_CHARS = 2000;

export interface GateRequest {
  caller: Principal | undefined;
  tool: string;
  input: object;
  need: Need;
  kind: "read" | "draw" | "change" | "free" | "stop" | "stream";
}

/** Every call passes here: check the grant, write the record, and only then send. */
export class Gate {
  readonly refusals = new RefusalLog((event) => this.#recordIfAble(event));
  /** For work that has passed the gate, and must end when its grant does. */
  readonly grantWatcher: GrantWatcher;
  readonly #store: Store;
  readonly #journal: Journal;
  readonly #limits: Limits;
  readonly #log: Logger;
  /** By principal id. */
  readonly #pendingCalls = new Map<string, number>();

  constructor(store: Store, journal: Journal, limits: Limits, log: Logger) {
    this.grantWatcher = new GrantWatcher(store);
    this.#store = store;
    this.#journal = journal;
    this.#limits = limits;
    this.#log = log;
  }

  async pass<Result>(request: GateRequest, send: (grants: Grant[]) => Result | Promise<Result>): Promise<Result> {
    const { caller, tool, need, kind } = request;
    let grants: Grant[];
    try {
      grants = this.check(caller, need);
      if (caller && kind !== "stop") this.#checkLoad(caller);
    } catch (error) {
      if (error instanceof ArmatureError) await this.refusals.add(caller?.name ?? null, tool, error);
      throw error;
    }
    // Anonymous calls read only public data. Recording them would let anyone fill the disk.
    if (!caller) return send(grants);
    if (kind === "stream") return this.#passUnrecorded(caller, tool, () => send(grants));

    const event: Event = {
      type: "call",
      principal: caller.name,
      tool,
      grant: grants.at(-1)?.id,
      ...excerpt(request.input),
    };
    if (kind === "stop") return Promise.resolve(send(grants)).finally(() => void this.#recordIfAble(event));

    let call: number | undefined;
    this.#count(caller, +1);
    try {
      const drawing = kind === "draw" ? Promise.resolve(grants).then(send) : undefined;
      // A failure is thrown by the await below, unless the grant has ended by then.
      drawing?.catch(() => {});
      // On a full disk, callers can still read and free space, but cannot change or move anything.
      call = await (kind === "change" ? this.#record(event) : this.#recordIfAble(event));
      // Check again: the grant may have been revoked while the record was being written.
      grants = this.check(caller, need);
      const result = await (drawing ?? send(grants));
      if (kind === "free" && !call) await this.#recordIfAble(event);
      return result;
    } catch (error) {
      const code = error instanceof ArmatureError ? error.code : error instanceof InputRequired ? "asked" : "internal";
      const message = messageOf(error).slice(0, 300);
      if (call) await this.#recordIfAble({ type: "failed", principal: caller.name, tool, call, code, message });
      throw error;
    } finally {
      this.#count(caller, -1);
    }
  }

  /** Records, after the fact, something that the host did by itself, such as a stop. */
  note(event: Event): void {
    void this.#recordIfAble(event);
  }

  /** Returns the caller's grants that meet the need, or throws. */
  check(caller: Principal | undefined, need: Need): Grant[] {
    if (need === "nothing") return [];
    const { id, name } = this.identified(caller);
    if (need === "identity") return [];
    const grants = grantsInForce(this.#store, id).filter((grant) => allows(grant, need));
    if (grants.length) return grants;
    const command = `armature grant add ${name} --on ${shellQuote(need.on)} --verbs ${need.verb}`;
    const message = `${name} holds no grant with the verb "${need.verb}" on ${need.on}. Ask the owner, who can run: ${command}`;
    throw new ArmatureError("forbidden", message, { ...need });
  }

  identified(caller: Principal | undefined): Principal {
    if (caller) return caller;
    throw new ArmatureError("unauthenticated", "This needs a credential. Ask the owner to run `armature setup`.");
  }

  /** Returns a test for whether the caller's current grants meet a need. */
  meets(caller: Principal | undefined): (need: Need) => boolean {
    const grants = caller ? grantsInForce(this.#store, caller.id) : [];
    return (need) =>
      need === "nothing" || (need === "identity" ? !!caller : grants.some((grant) => allows(grant, need)));
  }

  /** Only a refusal leaves a record, and those are summed up when they come fast. */
  async #passUnrecorded<Result>(
    caller: Principal,
    tool: string,
    send: () => Result | Promise<Result>,
  ): Promise<Result> {
    this.#count(caller, +1);
    try {
      return await send();
    } catch (error) {
      if (error instanceof ArmatureError) await this.refusals.add(caller.name, tool, error);
      throw error;
    } finally {
      this.#count(caller, -1);
    }
  }

  #checkLoad({ id, name }: Principal): void {
    const max = this.#limits.callsPerPrincipal;
    if ((this.#pendingCalls.get(id) ?? 0) >= max)
      throw overLimit("callsPerPrincipal", max, `${name} has ${max} calls unanswered`, "Wait for them");
  }

  #count({ id }: Principal, change: number): void {
    this.#pendingCalls.set(id, (this.#pendingCalls.get(id) ?? 0) + change);
  }

  #record(event: Event): Promise<number> {
    return this.#journal.append(event).catch((error) => {
      this.#log.error(error, "The journal cannot be written");
      const problem = `The journal cannot be written (${messageOf(error)}), so nothing was done`;
      throw new ArmatureError(
        "internal",
        `${problem}. If the disk is full, delete_recording frees some of it. Ask the owner to run \`armature doctor\`.`,
      );
    });
  }

  #recordIfAble(event: Event): Promise<number | undefined> {
    return this.#record(event).catch(() => undefined);
  }
}

function excerpt(input: object): object {
  const text = JSON.stringify(input);
  if (text.length <= MAX_ARGUMENTS_CHARS) return { arguments: input };
  return { argumentsStart: text.slice(0, MAX_ARGUMENTS_CHARS), argumentsSha256: sha256(text) };
}
