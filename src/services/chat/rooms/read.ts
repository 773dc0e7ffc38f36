import type { Principal } from "../../../platform/access/principals.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { filters, type MessageFilter, type Page } from "./log.ts";
import { readAccessOf } from "./read-access.ts";
import type { Rooms } from "./rooms.ts";
import type { RosterEntry } from "./roster.ts";
import { EVENTS_ROOM } from "./schemas.ts";

interface ReadRequest {
  caller: Principal;
  signal: AbortSignal;
  room: string;
  since?: number;
  limit: number;
  /** In seconds. */
  wait: number;
}

/** Reads one name's messages. A page is read and marked in one transaction, so two reads never share a message. */
export function readAs(rooms: Rooms, request: ReadRequest, name: string, unreadOnly: boolean): Promise<Page> {
  const { caller, room, since, limit, signal } = request;
  const { log, roster } = rooms;
  const sourceOf = ({ heldSince, readThrough }: RosterEntry): [MessageFilter[], number] => {
    const { audiences } = readAccessOf(rooms.services, caller);
    const addressed = unreadOnly
      ? [filters.broadcast(name), filters.to(name, heldSince)]
      : [filters.broadcast(), filters.to(name, heldSince), filters.directFrom(name, heldSince)];
    return [room === EVENTS_ROOM ? eventsFor(audiences) : addressed, since ?? (unreadOnly ? readThrough : 0)];
  };
  const take = (): Page => {
    if (signal.aborted) throw new ArmatureError("wrong_state", "The call was cancelled, and nothing was marked read.");
    // Reading as another principal's name, with `manage`, marks nothing read.
    if (rooms.actsAsOther(caller, room, name))
      return log.page(room, ...sourceOf(roster.find(room, name) as RosterEntry), limit);
    const page = log.page(room, ...sourceOf(roster.enter(caller, room, name)), limit);
    const through = page.more ? page.messages[page.messages.length - 1].id : log.snapshot(room).lastId;
    if (unreadOnly) roster.markRead(room, name, through);
    return page;
  };
  return waitForMessages(
    rooms,
    request,
    () => rooms.change(room, take),
    () => log.ids(room, ...sourceOf(roster.find(room, name) as RosterEntry), 1).length > 0,
  );
}

/** All that the caller may see of a room. It marks nothing read. */
export function readAll(rooms: Rooms, request: ReadRequest): Promise<Page> {
  const { caller, room, since, limit } = request;
  const visible = (): MessageFilter[] => {
    const { manages, audiences } = readAccessOf(rooms.services, caller);
    if (room === EVENTS_ROOM) return eventsFor(audiences);
    if (manages) return [filters.all()];
    const own = rooms.roster.heldBy(caller, room);
    return [
      filters.broadcast(),
      ...own.flatMap(({ name, heldSince }) => [filters.to(name, heldSince), filters.directFrom(name, heldSince)]),
    ];
  };
  return waitForMessages(
    rooms,
    request,
    async () => rooms.log.page(room, visible(), since, limit),
    () => true,
  );
}

function eventsFor(audiences: string[]): MessageFilter[] {
  return audiences.map((audience) => filters.to(audience));
}

/** `worthTaking` avoids a write when the room's new message is for someone else. */
async function waitForMessages(
  { events }: Rooms,
  { room, wait, signal }: ReadRequest,
  take: () => Promise<Page>,
  worthTaking: () => boolean,
): Promise<Page> {
  if (!wait) return take();
  let [hasNewMessage, over] = [false, false];
  let wake = (): void => {};
  const onMessage = (where: string): void => {
    if (where !== room) return;
    hasNewMessage = true;
    wake();
  };
  const end = (): void => {
    over = true;
    wake();
  };
  const timer = setTimeout(end, 1000 * wait);
  signal.addEventListener("abort", end);
  events.on("message", onMessage);
  try {
    let page = await take();
    while (!page.messages.length && !over) {
      if (!hasNewMessage) await new Promise<void>((resolve) => (wake = resolve));
      hasNewMessage = false;
      if (!over && worthTaking()) page = await take();
    }
    return page;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", end);
    events.off("message", onMessage);
  }
}
