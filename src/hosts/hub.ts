import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { WebSocket } from "ws";
import { z } from "zod";
import { type Grant, grantsInForce, grantsOn } from "../access/grants.ts";
import type { Journal } from "../access/journal.ts";
import { listPrincipals, type Principal } from "../access/principals.ts";
import type { Call } from "../access/tool.ts";
import { voided } from "../control/process/guard.ts";
import { joinOutcomes, type StopOutcome } from "../control/stop.ts";
import { STOP_TIMEOUT_MS } from "../control/unit-stops.ts";
import { monotonic } from "../core/clock.ts";
import { ArmatureError, messageOf } from "../core/errors.ts";
import type { Link } from "../core/link.ts";
import { withPictures } from "../core/protocol.ts";
import type { Store } from "../store/store.ts";
import { hostWith, isGuest, joinedHosts, type PairedHost, pairedHosts, unreached } from "./pairings.ts";
import { type FarOperations, farResult, openTunnel } from "./tunnel.ts";

/** In milliseconds. */
const SUPERVISE_EVERY = 100;

/** Longer than a far host takes to answer a stop, so that its own word on a machine gets through. */
const FAR_STOP_TIMEOUT_MS = STOP_TIMEOUT_MS + 1000;

const farOutcome = z.object({ stopped: z.array(z.string()), problems: z.array(z.string()).default([]) });

interface Connected {
  socket: WebSocket;
  link: Link<FarOperations>;
  secretHash: string;
  since: string;
  stoppedAt: number;
  calls: number;
  /** By principal id: the grants that its calls have run under. */
  users: Map<string, { caller: Principal; grants: Set<string> }>;
}

/** The hosts that have dialled in here. */
export class HubSide {
  readonly #connected = new Map<string, Connected>();
  readonly #services: { store: Store; journal: Journal; log: Logger };

  constructor(services: { store: Store; journal: Journal; log: Logger }) {
    this.#services = services;
  }

  /** Swaps a code for the secret that the other host has made. */
  async join(code: string | undefined, secretHash: string): Promise<string> {
    const { store, journal } = this.#services;
    hostWith(store, code, "code");
    if (!/^[0-9a-f]{64}$/.test(secretHash))
      throw new ArmatureError("invalid_argument", "Pair with `armature pair --to URL`.");
    const swap = (): string => {
      const { name } = hostWith(store, code, "code");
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
    const link = openTunnel<FarOperations>({ socket, stream, local, isAtWork: () => host.calls > 0, onBug });
    const host: Connected = {
      socket,
      link,
      secretHash,
      since: new Date().toISOString(),
      stoppedAt: monotonic(),
      calls: 0,
      users: new Map(),
    };
    this.#connected.get(name)?.socket.terminate();
    this.#connected.set(name, host);
    const watch = setInterval(() => this.#supervise(host), SUPERVISE_EVERY);
    socket.once("close", () => {
      clearInterval(watch);
      if (this.#connected.get(name) === host) this.#connected.delete(name);
    });
  }

  onlineSince(name: string): string | undefined {
    return this.#connected.get(name)?.since;
  }

  /** `grant` is absent for a stop. It is sent once, whatever comes of it. */
  async call(
    { caller, memory, askedAt, signal, pictureBytes }: Omit<Call, "grants" | "endpoint">,
    name: string,
    tool: string,
    input: object,
    grant?: Grant,
  ): Promise<object> {
    const host = this.#connected.get(name);
    if (!host) throw new ArmatureError("wrong_state", `${name} is not connected, so nothing was sent. See list_hosts.`);
    // A stop is not held up by its record, and so may have overtaken this.
    if (!grant) host.stoppedAt = monotonic();
    else if (askedAt <= host.stoppedAt) throw voided();
    const user = host.users.get(caller.id) ?? { caller, grants: new Set() };
    if (grant) host.users.set(caller.id, user).get(caller.id)?.grants.add(grant.id);
    const request = {
      agent: caller.name,
      agentId: caller.id,
      client: memory.client,
      tool,
      input: { ...input },
      pictureBytes,
    };
    host.calls++;
    const { fields, pictures } = farResult.parse(
      await host.link.call("call", request, grant && signal).finally(() => host.calls--),
    );
    return withPictures(fields, pictures);
  }

  /** Stops all that a principal can move on paired hosts, or with none, all that any can. A far unit is `UNIT@HOST`. */
  async stopAll(only?: Principal): Promise<StopOutcome> {
    const { store } = this.#services;
    const sent = joinedHosts(store).flatMap(({ name }) => {
      const mayCall = ({ id }: Principal): boolean =>
        !!this.#connected.get(name)?.users.has(id) || grantsOn(store, id, `host:${name}`).length > 0;
      // A call crosses one link, so a hub's principal moves nothing beyond this host.
      const callers = (only ? [only] : listPrincipals(store)).filter((one) => !isGuest(one.name) && mayCall(one));
      return callers.map((caller) => this.#stopAs(caller, name));
    });
    return joinOutcomes(await Promise.all(sent));
  }

  async #stopAs(caller: Principal, name: string): Promise<StopOutcome> {
    const failed = (why: string): StopOutcome => ({ stopped: [], problems: [unreached(name, why)] });
    if (!this.#connected.has(name)) return failed("It is not connected.");
    const call = { caller, memory: { worlds: [] }, askedAt: monotonic(), signal: new AbortController().signal };
    const answered = async (): Promise<StopOutcome> => {
      const { stopped, problems } = farOutcome.parse(await this.call(call, name, "stop", {}));
      return {
        stopped: stopped.map((unit) => `${unit}@${name}`),
        problems: problems.map((problem) => `On ${name}: ${problem}`),
      };
    };
    return Promise.race([
      answered().catch((error) => failed(messageOf(error))),
      sleep(FAR_STOP_TIMEOUT_MS, failed("It has not answered."), { ref: false }),
    ]);
  }

  /** A relay or a thread has ended. */
  abandon(caller: Principal, client: string): void {
    for (const host of this.#connected.values()) if (host.users.has(caller.id)) this.#tell(host, caller, client);
  }

  #tell({ link }: Connected, { name: agent }: Principal, client?: string): void {
    // A broken link ends as much, and more.
    link.call("abandon", { agent, client }).catch(() => {});
  }

  #supervise(host: Connected): void {
    const { store } = this.#services;
    try {
      if (!pairedHosts(store).some(({ secretHash }) => secretHash === host.secretHash)) host.socket.terminate();
      for (const { caller, grants } of host.users.values()) {
        const standing = new Set(grantsInForce(store, caller.id).map(({ id }) => id));
        if ([...grants].every((id) => standing.has(id))) continue;
        host.users.delete(caller.id);
        this.#tell(host, caller);
      }
    } catch {
      // With the store unreadable, no grant can be known to stand.
      host.socket.terminate();
    }
  }
}
