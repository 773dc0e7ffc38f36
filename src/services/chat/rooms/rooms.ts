import { EventEmitter } from "node:events";
import type { Logger } from "pino";
import type { Gate } from "../../../platform/access/gate.ts";
import { OWNER_PRINCIPAL, type Principal } from "../../../platform/access/principals.ts";
import { ArmatureError, listed, quoted } from "../../../platform/errors.ts";
import type { Limits } from "../../../platform/limits.ts";
import type { Store } from "../../../platform/store/store.ts";
import { checkLength } from "../messages.ts";
import { MANAGE_CHAT } from "../permissions.ts";
import { type Body, countOf, RoomLog, type RoomSnapshot } from "./log.ts";
import { audienceOf, readAccessOf } from "./read-access.ts";
import { notYours, Roster } from "./roster.ts";
import { type Agent, EVENTS_ROOM, EVERYONE, HOST_NAME, type Message } from "./schemas.ts";

const MAX_EVENT_CHARS = 500;

export interface RoomServices {
  store: Store;
  gate: Gate;
  limits: Limits;
  log: Logger;
}

export interface UnitEvent {
  unit: string;
  /** The target of the grants that the unit runs under, and the id of the principal that holds it. */
  target: string;
  holder: string;
  type: string;
  text: string;
}

/** Changes to rooms, and their permission checks. Reading is in read.ts. */
export class Rooms {
  readonly services: RoomServices;
  readonly log: RoomLog;
  readonly roster: Roster;
  /** Emitted once the change is on disk. */
  readonly events = new EventEmitter<{ message: [room: string]; change: [room: string] }>().setMaxListeners(0);
  readonly #now: () => number;
  #closed = false;

  constructor(services: RoomServices, now: () => number = Date.now) {
    this.services = services;
    this.#now = now;
    this.log = new RoomLog(services.store);
    this.roster = new Roster(services.store, this.log, services.limits, now);
    for (const room of this.log.unswept()) void this.#sweep(room);
  }

  async change<Result>(room: string, change: () => Result): Promise<Result> {
    const result = await this.services.store.write(change);
    this.events.emit("change", room);
    return result;
  }

  /** Whether the name is another principal's. It throws if so, unless the caller has `manage`. */
  actsAsOther(caller: Principal, room: string, name: string): boolean {
    refuseOwnersName(caller, name);
    const holder = this.roster.find(room, name)?.principal;
    if (!holder || holder === caller.id) return false;
    if (!this.services.gate.meets(caller)(MANAGE_CHAT)) throw notYours(room, name);
    return true;
  }

  join(caller: Principal, room: string, name: string, role?: string): Promise<Agent[]> {
    return this.change(room, () => {
      refuseOwnersName(caller, name);
      this.roster.enter(caller, room, name, role);
      return this.roster.present(room);
    });
  }

  leave(caller: Principal, room: string, name: string): Promise<Agent[]> {
    return this.change(room, () => {
      this.actsAsOther(caller, room, name);
      this.roster.leave(room, name);
      return this.roster.present(room);
    });
  }

  async touch(caller: Principal, room: string, name: string | undefined): Promise<void> {
    if (name && !this.actsAsOther(caller, room, name))
      await this.change(room, () => this.roster.touch(caller, room, name));
  }

  async send(
    caller: Principal,
    room: string,
    from: string,
    to: string,
    body: Body,
  ): Promise<{ message: Message; note?: string }> {
    refuseEventsRoom(room);
    checkLength(body.content, this.services.limits);
    const recipient = !to || to.toLowerCase() === EVERYONE ? null : to;
    const sent = await this.change(room, () => {
      if (!this.actsAsOther(caller, room, from)) this.roster.enter(caller, room, from);
      const note = recipient === null ? undefined : this.#noteOn(room, recipient);
      return { message: this.log.append(room, caller.id, { sender: from, recipient, body, at: this.#now() }), note };
    });
    this.events.emit("message", room);
    return sent;
  }

  /** Never throws or waits, since the event may be a stop. */
  announce({ unit, target, holder, type, text }: UnitEvent): void {
    const audience = audienceOf(target, holder);
    const body: Body = {
      content: `${unit}: ${text.slice(0, MAX_EVENT_CHARS)}`,
      priority: type === "fault" ? "urgent" : "normal",
      expects_reply: false,
      event: { unit, type },
    };
    const message = { sender: HOST_NAME, recipient: audience, body, at: this.#now() };
    this.change(EVENTS_ROOM, () => {
      this.log.create(EVENTS_ROOM);
      this.log.append(EVENTS_ROOM, audience, message);
    }).then(
      () => this.events.emit("message", EVENTS_ROOM),
      (error) => this.services.log.error(error, "A unit's event could not be posted"),
    );
  }

  /** For the events room, it counts only what the caller may read. */
  snapshot(caller: Principal, room: string): RoomSnapshot {
    if (room !== EVENTS_ROOM) return this.log.snapshot(room);
    const { audiences } = readAccessOf(this.services, caller);
    return this.log.snapshot(room, (source) => audiences.includes(source));
  }

  list(caller: Principal): { name: string; agent_count: number; message_count: number }[] {
    return this.log
      .names()
      .map((name) => ({
        name,
        agent_count: this.roster.present(name).length,
        message_count: countOf(this.snapshot(caller, name)),
      }))
      .filter(({ name, message_count }) => name !== EVENTS_ROOM || message_count > 0);
  }

  checkMayClear(caller: Principal, room: string, { tallies }: RoomSnapshot): void {
    refuseEventsRoom(room);
    if (tallies.some(({ source, kept }) => kept && source !== caller.id)) this.services.gate.check(caller, MANAGE_CHAT);
  }

  /** Returns how many messages were deleted. */
  async clear(caller: Principal, room: string, snapshot: RoomSnapshot): Promise<number> {
    this.checkMayClear(caller, room, snapshot);
    const deleted = await this.change(room, () => this.log.clear(room, snapshot));
    void this.#sweep(room);
    return deleted;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.services.store.drain();
  }

  #noteOn(room: string, recipient: string): string | undefined {
    const known = this.roster.find(room, recipient);
    if (known?.principal) return undefined;
    const here = `Here now: ${listed(this.roster.present(room).map(({ name }) => name))}.`;
    if (known || recipient.toLowerCase() === HOST_NAME)
      throw new ArmatureError(
        "not_found",
        `No agent receives messages as ${quoted(recipient)}, so nothing was sent. ${here}`,
      );
    return `Nobody has joined as ${quoted(recipient)} yet. The first who does will get this. ${here}`;
  }

  async #sweep(room: string): Promise<void> {
    const { store, log } = this.services;
    try {
      while (!this.#closed && (await store.write(() => this.log.sweep(room))));
    } catch (error) {
      log.error(error, "Cleared messages stay on the disk until the next start");
    }
  }
}

/** Drops case, width, accents, spaces, punctuation and invisible characters, so that look-alike names compare equal. */
function comparableName(name: string): string {
  return name
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]|\p{Default_Ignorable_Code_Point}/gu, "");
}

/** Not even `manage` allows the owner's name. */
function refuseOwnersName(caller: Principal, name: string): void {
  if (caller.name !== OWNER_PRINCIPAL && comparableName(name) === comparableName(OWNER_PRINCIPAL))
    throw new ArmatureError("forbidden", `The name ${quoted(name)} is reserved for the owner. Choose another.`);
}

function refuseEventsRoom(room: string): void {
  if (room === EVENTS_ROOM)
    throw new ArmatureError("forbidden", `Only the host changes ${EVENTS_ROOM}. Read it, and talk in another room.`);
}
