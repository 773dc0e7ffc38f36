import { once } from "node:events";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { WebSocket } from "ws";
import type { Journal } from "../../platform/access/journal.ts";
import type { Principal } from "../../platform/access/principals.ts";
import type { ToolHost } from "../../platform/access/tool.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import type { Limits } from "../../platform/limits.ts";
import { validate } from "../../platform/parse.ts";
import type { Store } from "../../platform/store/store.ts";
import { type Hub, hubsOf } from "./pairings.ts";
import { principalForStop, remotePrincipalFor } from "./remote-principals.ts";
import { openTunnel, type RemoteOperations, remoteCall, sender, TUNNEL_PATH, toRemoteResult } from "./tunnel.ts";

const POLL_INTERVAL_MS = 250;
const RECONNECT_DELAY_MS = { first: 250, longest: 15_000 };
const HANDSHAKE_TIMEOUT_MS = 5000;

export interface HubClientServices extends ToolHost {
  store: Store;
  journal: Journal;
  limits: Limits;
  log: Logger;
}

/** One of a hub's relays, threads or scripts, for the life of one tunnel. */
interface RemoteClient {
  agent: string;
  client?: string;
  caller: Promise<Principal>;
  id: string;
  controller: AbortController;
}

/** Keeps this host connected to each hub that its owner has paired it with. */
export class HubClient {
  readonly #services: HubClientServices;
  /** By the hub's secret. */
  readonly #connections = new Map<string, AbortController>();
  readonly #timer = setInterval(() => this.#syncConnections(), POLL_INTERVAL_MS);

  constructor(services: HubClientServices) {
    this.#services = services;
  }

  close(): void {
    clearInterval(this.#timer);
    for (const controller of this.#connections.values()) controller.abort();
  }

  #syncConnections(): void {
    let hubs: Hub[] = [];
    try {
      hubs = hubsOf(this.#services.store);
    } catch {
      // If the store is unreadable, no pairing can be confirmed, so all are dropped.
    }
    for (const [secret, controller] of this.#connections)
      if (!hubs.some((hub) => hub.secret === secret) && this.#connections.delete(secret)) controller.abort();
    for (const hub of hubs.filter(({ secret }) => !this.#connections.has(secret))) {
      const controller = new AbortController();
      this.#connections.set(hub.secret, controller);
      void this.#stayConnected(hub, controller.signal);
    }
  }

  async #stayConnected(hub: Hub, signal: AbortSignal): Promise<void> {
    const { limits, log } = this.#services;
    for (
      let pause = RECONNECT_DELAY_MS.first;
      !signal.aborted;
      pause = Math.min(RECONNECT_DELAY_MS.longest, 2 * pause)
    ) {
      const socket = new WebSocket(new URL(TUNNEL_PATH, hub.url), {
        headers: { authorization: `Bearer ${hub.secret}` },
        handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
        maxPayload: 2 * limits.requestBytes,
      });
      const disconnect = (): void => socket.terminate();
      signal.addEventListener("abort", disconnect);
      socket.once("upgrade", ({ socket: stream }) =>
        socket.once("open", () => {
          pause = RECONNECT_DELAY_MS.first;
          this.#serve(hub, socket, stream);
        }),
      );
      socket.on("error", disconnect);
      await once(socket, "close").catch(
        (error) => signal.aborted || log.warn(`The hub ${hub.name} cannot be reached: ${messageOf(error)}`),
      );
      signal.removeEventListener("abort", disconnect);
      await sleep(pause * (0.5 + Math.random()), undefined, { signal }).catch(() => {});
    }
  }

  #serve(hub: Hub, socket: WebSocket, stream: Duplex): void {
    const { store, callAs, abandon, log } = this.#services;
    const remotes = new Set<RemoteClient>();
    const work = { calls: 0, opened: false };
    const release = (matches: (remote: RemoteClient) => boolean): void => {
      for (const remote of [...remotes].filter(matches)) {
        remotes.delete(remote);
        remote.controller.abort();
        // If the principal could not be created, it has opened nothing.
        remote.caller.then(
          (caller) => abandon(caller, remote.id),
          () => {},
        );
      }
    };
    const local: RemoteOperations = {
      call: async (request, cancelled) => {
        const askedAt = monotonic();
        const { agent, agentId, client, tool, input, pictureBytes } = validate(remoteCall, request, "The hub's call");
        if (tool === "host_call")
          throw new ArmatureError("forbidden", "A call from a hub cannot be forwarded to another host.");
        if (tool === "stop") {
          const caller = principalForStop(store, hub.name, agent, agentId);
          return toRemoteResult(
            await callAs({ caller, askedAt, signal: cancelled, memory: { worlds: [] } }, tool, input),
          );
        }
        // The tunnel outlives its pairing until the next poll.
        if (!hubsOf(store).some(({ secret }) => secret === hub.secret))
          throw new ArmatureError(
            "wrong_state",
            "That host is not connected any more: its owner has unpaired it. Nothing was done.",
          );
        const caller = remotePrincipalFor(this.#services, hub.name, agent, agentId);
        const known = [...remotes].find((one) => one.agent === agent && one.client === client);
        const remote = Object.assign(
          known ?? { agent, client, id: newId("remote"), controller: new AbortController() },
          {
            caller,
          },
        );
        remotes.add(remote);
        work.opened ||= tool === "open_channel";
        work.calls++;
        try {
          const signal = AbortSignal.any([cancelled, remote.controller.signal]);
          const memory = { worlds: [], client: remote.id };
          return toRemoteResult(
            await callAs({ caller: await caller, askedAt, signal, pictureBytes, memory }, tool, input),
          );
        } finally {
          work.calls--;
        }
      },
      abandon(request) {
        const { agent, client } = validate(sender, request, "The hub's call");
        release((remote) => remote.agent === agent && (client ?? remote.client) === remote.client);
      },
    };
    openTunnel({
      socket,
      stream,
      local,
      isBusy: () => work.opened || work.calls > 0,
      onBug: (error) => log.error(error),
    });
    socket.once("close", () => release(() => true));
  }
}
