import { once } from "node:events";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { WebSocket } from "ws";
import type { Journal } from "../access/journal.ts";
import type { Principal } from "../access/principals.ts";
import type { Call } from "../access/tool.ts";
import { monotonic } from "../core/clock.ts";
import { ArmatureError, messageOf } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import type { Limits } from "../core/limits.ts";
import { validate } from "../core/parse.ts";
import type { Store } from "../store/store.ts";
import { guestFor, stopperFor } from "./guests.ts";
import { type Hub, hubsOf } from "./pairings.ts";
import { asFarResult, type FarOperations, farCall, LINK_PATH, openTunnel, sender } from "./tunnel.ts";

/** In milliseconds. */
const LOOK_EVERY = 250;
const REDIAL = { first: 250, longest: 15_000 };
const LONGEST_HANDSHAKE = 5000;

export interface DiallerServices {
  store: Store;
  journal: Journal;
  limits: Limits;
  log: Logger;
  /** Through this host's own gate. */
  callAs(call: Omit<Call, "grants" | "endpoint">, tool: string, input: object): Promise<object>;
  abandon(caller: Principal, client: string): void;
}

/** One of a hub's relays, threads or scripts, for as long as one link lasts. */
interface Visitor {
  agent: string;
  client?: string;
  caller: Promise<Principal>;
  id: string;
  leaving: AbortController;
}

/** Keeps this host connected to each hub that its owner has paired it with. */
export class Dialler {
  readonly #services: DiallerServices;
  /** By the hub's secret. */
  readonly #dialling = new Map<string, AbortController>();
  readonly #timer = setInterval(() => this.#look(), LOOK_EVERY);

  constructor(services: DiallerServices) {
    this.#services = services;
  }

  close(): void {
    clearInterval(this.#timer);
    for (const ending of this.#dialling.values()) ending.abort();
  }

  #look(): void {
    let hubs: Hub[] = [];
    try {
      hubs = hubsOf(this.#services.store);
    } catch {
      // With the store unreadable, no pairing can be known to stand.
    }
    for (const [secret, ending] of this.#dialling)
      if (!hubs.some((hub) => hub.secret === secret) && this.#dialling.delete(secret)) ending.abort();
    for (const hub of hubs.filter(({ secret }) => !this.#dialling.has(secret))) {
      const ending = new AbortController();
      this.#dialling.set(hub.secret, ending);
      void this.#keepDialling(hub, ending.signal);
    }
  }

  async #keepDialling(hub: Hub, signal: AbortSignal): Promise<void> {
    const { limits, log } = this.#services;
    for (let pause = REDIAL.first; !signal.aborted; pause = Math.min(REDIAL.longest, 2 * pause)) {
      const socket = new WebSocket(new URL(LINK_PATH, hub.url), {
        headers: { authorization: `Bearer ${hub.secret}` },
        handshakeTimeout: LONGEST_HANDSHAKE,
        maxPayload: 2 * limits.requestBytes,
      });
      const hangUp = (): void => socket.terminate();
      signal.addEventListener("abort", hangUp);
      socket.once("upgrade", ({ socket: stream }) =>
        socket.once("open", () => {
          pause = REDIAL.first;
          this.#serve(hub, socket, stream);
        }),
      );
      socket.on("error", hangUp);
      await once(socket, "close").catch(
        (error) => signal.aborted || log.warn(`The hub ${hub.name} cannot be reached: ${messageOf(error)}`),
      );
      signal.removeEventListener("abort", hangUp);
      await sleep(pause * (0.5 + Math.random()), undefined, { signal }).catch(() => {});
    }
  }

  #serve(hub: Hub, socket: WebSocket, stream: Duplex): void {
    const { store, callAs, abandon, log } = this.#services;
    const visitors = new Set<Visitor>();
    const work = { calls: 0, opened: false };
    const dismiss = (matches: (visitor: Visitor) => boolean): void => {
      for (const visitor of [...visitors].filter(matches)) {
        visitors.delete(visitor);
        visitor.leaving.abort();
        // One that could not be made has opened nothing.
        visitor.caller.then(
          (caller) => abandon(caller, visitor.id),
          () => {},
        );
      }
    };
    const local: FarOperations = {
      call: async (request, cancelled) => {
        const askedAt = monotonic();
        const { agent, agentId, client, tool, input, pictureBytes } = validate(farCall, request, "The hub's call");
        if (tool === "host_call") throw new ArmatureError("forbidden", "A call crosses one link, and no more.");
        if (tool === "stop") {
          const caller = stopperFor(store, hub.name, agent, agentId);
          return asFarResult(await callAs({ caller, askedAt, signal: cancelled, memory: { worlds: [] } }, tool, input));
        }
        const caller = guestFor(this.#services, hub.name, agent, agentId);
        const known = [...visitors].find((one) => one.agent === agent && one.client === client);
        const visitor = Object.assign(known ?? { agent, client, id: newId("link"), leaving: new AbortController() }, {
          caller,
        });
        visitors.add(visitor);
        work.opened ||= tool === "open_channel";
        work.calls++;
        try {
          const signal = AbortSignal.any([cancelled, visitor.leaving.signal]);
          const memory = { worlds: [], client: visitor.id };
          return asFarResult(
            await callAs({ caller: await caller, askedAt, signal, pictureBytes, memory }, tool, input),
          );
        } finally {
          work.calls--;
        }
      },
      abandon(request) {
        const { agent, client } = validate(sender, request, "The hub's call");
        dismiss((visitor) => visitor.agent === agent && (client ?? visitor.client) === visitor.client);
      },
    };
    openTunnel({
      socket,
      stream,
      local,
      isAtWork: () => work.opened || work.calls > 0,
      onBug: (error) => log.error(error),
    });
    socket.once("close", () => dismiss(() => true));
  }
}
