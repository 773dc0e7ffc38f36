import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { WebSocket } from "ws";
import { z } from "zod";
import { voidedByStop } from "../../hardware/guard/guard.ts";
import { joinOutcomes, STOP_TIMEOUT_MS, type StopOutcome } from "../../hardware/stop/stop-all.ts";
import type { GrantWatcher } from "../../platform/access/grant-watcher.ts";
import { type Grant, grantsOn } from "../../platform/access/grants.ts";
import type { Journal } from "../../platform/access/journal.ts";
import { listPrincipals, type Principal } from "../../platform/access/principals.ts";
import type { Call } from "../../platform/access/tool.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { withPictures } from "../../platform/protocol.ts";
import type { RpcPeer } from "../../platform/rpc.ts";
import type { Store } from "../../platform/store/store.ts";
import {
  authenticateHost,
  isRemotePrincipal,
  joinedHosts,
  type PairedHost,
  pairedHosts,
  stopUnconfirmed,
} from "./pairings.ts";
import { openTunnel, type RemoteOperations, remoteResult } from "./tunnel.ts";

const CHECK_INTERVAL_MS = 100;

/** Longer than a paired host takes to answer a stop, so that its own report on each machine arrives. */
const REMOTE_STOP_TIMEOUT_MS = STOP_TIMEOUT_MS + 1000;

const remoteOutcome = z.object({ stopped: z.array(z.string()), problems: z.array(z.string()).default([]) });

interface ConnectedHost {
  socket: WebSocket;
  rpc: RpcPeer<RemoteOperations>;
  secretHash: string;
  since: string;
  stoppedAt: number;
  calls: number;
  /** By principal id: the grants that its calls have run under. */
  callers: Map<string, { caller: Principal; grants: Set<string> }>;
}

interface HubServices {
  store: Store;
  journal: Journal;
  grantWatcher: GrantWatcher;
  log: Logger;
}

/** The hub's end of each pairing: the hosts that have connected to this one. */
export class HubServer {
  readonly #connected = new Map<string, ConnectedHost>();
  readonly #services: HubServices;

  constructor(services: HubServices) {
    this.#services = services;
  }

  /** Exchanges a pairing code for the secret that the other host has generated. */
  async join(code: string | undefined, secretHash: string): Promise<string> {
    const { store, journal } = this.#services;
    authenticateHost(store, code, "code");
    if (!/^[0-9a-f]{64}$/.test(secretHash))
      throw new ArmatureError("invalid_argument", "Pair with `armature pair --to URL`.");
    const swap = (): string => {
      const { name } = authenticateHost(store, code, "code");
      store.run("UPDATE pairedHosts SET secretHash = ?, expiresAt = NULL WHERE name = ?", secretHash, name);
      return name;
    };
    return journal.recordChange(swap, (name) => ({ action: "host paired", name }));
  }

  accept({ name, secretHash }: PairedHost, socket: WebSocket, stream: Duplex): void {
    const onBug = (error: unknown): void => this.#services.log.error(error);
    const refuse = (): never => {
      throw new ArmatureError("forbidden", "A paired host cannot call its hub.");
    };
    const local = { call: refuse, abandon: refuse };
    const rpc = openTunnel<RemoteOperations>({ socket, stream, local, isBusy: () => host.calls > 0, onBug });
    const host: ConnectedHost = {
      socket,
      rpc,
      secretHash,
      since: new Date().toISOString(),
      stoppedAt: monotonic(),
      calls: 0,
      callers: new Map(),
    };
    this.#connected.get(name)?.socket.terminate();
    this.#connected.set(name, host);
    const stopWatching = this.#services.grantWatcher.watch(CHECK_INTERVAL_MS, () => this.#supervise(host));
    socket.once("close", () => {
      stopWatching();
      if (this.#connected.get(name) === host) this.#connected.delete(name);
    });
  }

  onlineSince(name: string): string | undefined {
    return this.#connected.get(name)?.since;
  }

  /** Calls a tool on a paired host, exactly once whatever the outcome. `grant` is absent for a stop. */
  async call(
    { caller, memory, askedAt, signal, pictureBytes }: Omit<Call, "grants" | "endpoint">,
    name: string,
    tool: string,
    input: object,
    grant?: Grant,
  ): Promise<object> {
    const host = this.#connected.get(name);
    if (!host) throw new ArmatureError("wrong_state", `${name} is not connected, so nothing was sent. See list_hosts.`);
    // A stop does not wait for its journal record, so it may have overtaken this call.
    if (!grant) host.stoppedAt = monotonic();
    else if (askedAt <= host.stoppedAt) throw voidedByStop();
    const entry = host.callers.get(caller.id) ?? { caller, grants: new Set() };
    if (grant) host.callers.set(caller.id, entry).get(caller.id)?.grants.add(grant.id);
    const request = {
      agent: caller.name,
      agentId: caller.id,
      client: memory.client,
      tool,
      input: { ...input },
      pictureBytes,
    };
    host.calls++;
    const { fields, pictures } = remoteResult.parse(
      await host.rpc.call("call", request, grant && signal).finally(() => host.calls--),
    );
    return withPictures(fields, pictures);
  }

  /**
   * Stops everything on paired hosts that `only` can move, or by default, that any principal can. Remote units are
   * named `UNIT@HOST`.
   */
  async stopAll(only?: Principal): Promise<StopOutcome> {
    const { store } = this.#services;
    const sent = joinedHosts(store).flatMap(({ name }) => {
      const mayCall = ({ id }: Principal): boolean =>
        !!this.#connected.get(name)?.callers.has(id) || grantsOn(store, id, `host:${name}`).length > 0;
      // Calls are never forwarded twice, so a remote principal moves nothing beyond this host.
      const callers = (only ? [only] : listPrincipals(store)).filter(
        (one) => !isRemotePrincipal(one.name) && mayCall(one),
      );
      return callers.map((caller) => this.#stopAs(caller, name));
    });
    return joinOutcomes(await Promise.all(sent));
  }

  async #stopAs(caller: Principal, name: string): Promise<StopOutcome> {
    const failed = (why: string): StopOutcome => ({ stopped: [], problems: [stopUnconfirmed(name, why)] });
    if (!this.#connected.has(name)) return failed("It is not connected.");
    const call = { caller, memory: { worlds: [] }, askedAt: monotonic(), signal: new AbortController().signal };
    const answered = async (): Promise<StopOutcome> => {
      const { stopped, problems } = remoteOutcome.parse(await this.call(call, name, "stop", {}));
      return {
        stopped: stopped.map((unit) => `${unit}@${name}`),
        problems: problems.map((problem) => `On ${name}: ${problem}`),
      };
    };
    return Promise.race([
      answered().catch((error) => failed(messageOf(error))),
      sleep(REMOTE_STOP_TIMEOUT_MS, failed("It has not answered."), { ref: false }),
    ]);
  }

  /** Tells paired hosts that a relay or a thread has ended. */
  abandon(caller: Principal, client: string): void {
    for (const host of this.#connected.values())
      if (host.callers.has(caller.id)) this.#sendAbandon(host, caller, client);
  }

  #sendAbandon({ rpc }: ConnectedHost, { name: agent }: Principal, client?: string): void {
    // If the tunnel is broken, the other host has already ended all of its clients.
    rpc.call("abandon", { agent, client }).catch(() => {});
  }

  #supervise(host: ConnectedHost): void {
    const { store, grantWatcher } = this.#services;
    try {
      const { cached, grantsOf } = grantWatcher.snapshot();
      const paired = cached("paired hosts", () => pairedHosts(store));
      if (!paired.some(({ secretHash }) => secretHash === host.secretHash)) host.socket.terminate();
      for (const { caller, grants } of host.callers.values()) {
        const current = new Set(grantsOf(caller.id).map(({ id }) => id));
        if ([...grants].every((id) => current.has(id))) continue;
        host.callers.delete(caller.id);
        this.#sendAbandon(host, caller);
      }
    } catch {
      // If the store is unreadable, no grant can be confirmed.
      host.socket.terminate();
    }
  }
}
