import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Gate } from "../access/gate.ts";
import { allows, grantsInForce, type Permission, type UnitVerb } from "../access/grants.ts";
import type { Principal } from "../access/principals.ts";
import type { Call } from "../access/tool.ts";
import { ArmatureError, messageOf, quoted } from "../core/errors.ts";
import { cancelled } from "../core/link.ts";
import { isArm } from "../drivers/profile.ts";
import type { Embodiments } from "../sim/embodiments.ts";
import type { Store } from "../store/store.ts";
import { Channel, type News, type StartedRun } from "./channel.ts";
import { rescue } from "./connection.ts";
import { prepareLatch } from "./latch.ts";
import type { Machine } from "./machine.ts";
import { ArmMachine } from "./machines/arm.ts";
import { GcodeMachine, SPOOL } from "./machines/gcode.ts";
import type { ProgramServices } from "./machines/program.ts";
import { SimulatedMachine } from "./machines/simulated.ts";
import { Wired, type WireServices } from "./machines/wired.ts";
import { stoppedBy } from "./process/guard.ts";
import { publishedLines, withdrawLine } from "./stop-line.ts";
import { Twin } from "./twin.ts";
import { allUnits, findUnit, isAlive, type Unit, unitNamed } from "./units.ts";

/** In milliseconds. */
const SUPERVISE_EVERY = 25;
/** In milliseconds: how long a stop is kept from answering. The attempt goes on after that. */
export const LONGEST_STOP = 5000;
const CLOSED_KEPT = 100;

export interface ChannelServices extends ProgramServices, WireServices {
  store: Store;
  gate: Gate;
  embodiments: Embodiments;
  /** `holder` is the id of the principal that holds the unit. */
  announce(news: News & { unit: string; target: string; holder: string }): void;
}

/** A robot in a running world is the unit `embodimentId/robotId`. A real unit's name has no slash. */
export function simulatedParts(unit: string): { embodimentId: string; robotId: string } | undefined {
  const [, embodimentId, robotId] = /^([^/]*)\/(.*)$/s.exec(unit) ?? [];
  return embodimentId === undefined ? undefined : { embodimentId, robotId };
}

function unconfirmed(unit: string, why: string): string {
  return `${unit} may still be at work. Cut its power. ${why}`;
}

/** Every unit's one channel. */
export class Channels {
  readonly #services: ChannelServices;
  /** By unit. `version` is the id of a real unit's record. `ready` is false while its machine is being opened. */
  readonly #open = new Map<string, { channel: Channel; version?: string; ready: boolean }>();
  readonly #closed = new Map<string, Channel>();
  readonly #closing = new Map<string, Promise<void>>();
  readonly #runListeners: ((run: StartedRun) => unknown)[] = [];
  readonly #timer = setInterval(() => this.#supervise(), SUPERVISE_EVERY);

  constructor(services: ChannelServices) {
    this.#services = services;
    prepareLatch(services.home);
    rmSync(join(services.home, SPOOL), { recursive: true, force: true });
    for (const { unit } of publishedLines(services.home)) void this.#stopAbandoned(unit);
    services.embodiments.onInterruption((embodimentId, because) => {
      for (const channel of this.all())
        if (simulatedParts(channel.holding.unit)?.embodimentId === embodimentId)
          channel.stopped(stoppedBy(`In its world, ${because}`));
    });
  }

  /** Hears of each program's start, on any unit. The run neither waits for a listener nor fails with it. */
  onRun(listener: (run: StartedRun) => unknown): void {
    this.#runListeners.push(listener);
  }

  all(): Channel[] {
    return [...this.#open.values()].filter(({ ready }) => ready).map(({ channel }) => channel);
  }

  of(unit: string): Channel | undefined {
    return this.all().find(({ holding }) => holding.unit === unit);
  }

  /** Another principal's simulation gets the same answer as a channel that does not exist. */
  find(caller: Principal, id: string): Channel {
    const channel = this.all().find((one) => one.id === id) ?? this.#closed.get(id);
    if (channel && (!simulatedParts(channel.holding.unit) || channel.holding.holder.id === caller.id)) return channel;
    throw new ArmatureError("not_found", `There is no channel ${quoted(id)}. Get one from open_channel.`);
  }

  heldBy(caller: Principal, id: string): Channel {
    const channel = this.find(caller, id);
    const { holder, unit } = channel.holding;
    if (holder.id === caller.id) return channel;
    throw new ArmatureError(
      "forbidden",
      `${holder.name} holds ${unit}. You may watch it with read_channel, or stop it.`,
    );
  }

  permission(caller: Principal, unit: string, verb: UnitVerb): Permission {
    const simulated = simulatedParts(unit);
    if (!simulated) return { on: `unit:${unitNamed(this.#services.store, unit).name}`, verb };
    this.#services.embodiments.find({ caller, memory: { worlds: [] } }, simulated);
    return { on: "sim:*", verb };
  }

  async open({ caller, memory, signal }: Call, name: string): Promise<Channel> {
    await this.#closing.get(name);
    const { on: target } = this.permission(caller, name, "open");
    const taken = this.#open.get(name)?.channel;
    if (taken) {
      const own = taken.holding.holder.id === caller.id;
      const wayOut = own
        ? `Use that channel, ${taken.id}, or close it first`
        : "You may watch it with read_channel, or ask the owner";
      throw new ArmatureError("wrong_state", `${taken.holding.holder.name} already holds ${name}. ${wayOut}.`, {
        channel: taken.id,
      });
    }
    const simulated = simulatedParts(name);
    const unit = simulated ? undefined : unitNamed(this.#services.store, name);
    const { gate, announce } = this.#services;
    const channel = new Channel(
      { unit: name, holder: caller, target, client: memory.client },
      gate,
      (news) => announce({ ...news, unit: name, target, holder: caller.id }),
      (run) => this.#tellOf(run),
    );
    const machine = unit
      ? this.#machineFor(unit, channel)
      : new SimulatedMachine(this.#services, caller, simulated?.embodimentId ?? "", simulated?.robotId ?? "");
    const entry = { channel, version: unit?.id, ready: false };
    channel.machine = machine;
    this.#open.set(name, entry);
    try {
      await machine.open();
      if (signal.aborted) throw cancelled();
    } catch (error) {
      await machine.close();
      this.#open.delete(name);
      throw error;
    }
    entry.ready = true;
    return channel;
  }

  /** The twin of a real unit, as the owner gave it. The caller closes it. */
  twinOf({ id, twin }: Unit): Twin | undefined {
    const { embodiments, home } = this.#services;
    return (
      twin &&
      new Twin(twin, (definition) => embodiments.openIn(`twin ${id}`, definition, { root: join(home, "units", id) }))
    );
  }

  close(channel: Channel, cause: ArmatureError): Promise<void> {
    const { unit } = channel.holding;
    if (this.#open.get(unit)?.channel !== channel) return this.#closing.get(unit) ?? Promise.resolve();
    this.#open.delete(unit);
    if (this.#closed.set(channel.id, channel).size > CLOSED_KEPT)
      this.#closed.delete(this.#closed.keys().next().value as string);
    const closing = channel.close(cause).finally(() => this.#closing.delete(unit));
    this.#closing.set(unit, closing);
    return closing;
  }

  /** A relay has gone. */
  abandon(caller: Principal, client: string): void {
    for (const channel of this.all())
      if (channel.holding.holder.id === caller.id && channel.holding.client === client)
        void this.close(channel, stoppedBy("Its client's exit"));
  }

  /** Sends the stop at once. Unless the machine is then known to be at rest, it resolves to what the caller must be told. */
  stop(unit: string, cause: ArmatureError): Promise<string | undefined> {
    const channel = this.of(unit);
    const confirm = async (): Promise<string | undefined> => {
      const failure = await channel?.stop(cause);
      // An arm that hears nothing more holds. A G-code machine carries on.
      if (failure && channel?.machine instanceof GcodeMachine) return unconfirmed(unit, failure);
      return this.#stopAbandoned(unit);
    };
    const late = simulatedParts(unit)
      ? undefined
      : unconfirmed(unit, "It has not answered yet. Stop it again to check.");
    return Promise.race([
      confirm().catch((error) => unconfirmed(unit, messageOf(error))),
      sleep(LONGEST_STOP, late, { ref: false }),
    ]);
  }

  async shutDown(): Promise<void> {
    clearInterval(this.#timer);
    await Promise.all([
      ...this.all().map((channel) => this.close(channel, stoppedBy("The host's shutdown"))),
      ...this.#closing.values(),
    ]);
  }

  /**
   * Stops a machine that may still be at work, since its cable was pulled or its process died with the last host.
   * If that fails, it resolves to what the caller must be told.
   */
  async #stopAbandoned(name: string): Promise<string | undefined> {
    const { store, gate, home, announce } = this.#services;
    while (this.#closing.has(name)) await this.#closing.get(name);
    if (!publishedLines(home).some(({ unit, pid }) => unit === name && !isAlive(pid))) return undefined;
    const unit = findUnit(store, name);
    let problem: string | undefined;
    const stopping = async (): Promise<void> => {
      if (unit) await rescue(unit);
      withdrawLine(home, name);
    };
    const report = (error: unknown): void => {
      problem = unconfirmed(name, messageOf(error));
      gate.note({ type: "fault", principal: null, unit: name, message: problem });
      announce({ type: "fault", text: problem, unit: name, target: `unit:${name}`, holder: "" });
    };
    const stopped = stopping().catch(report);
    this.#closing.set(name, stopped);
    await stopped.finally(() => this.#closing.get(name) === stopped && this.#closing.delete(name));
    return problem;
  }

  #tellOf(run: StartedRun): void {
    for (const listener of this.#runListeners) (async () => listener(run))().catch(console.error);
  }

  #machineFor(unit: Unit, channel: Channel): Machine {
    const { profile } = unit;
    const wired = new Wired(unit, this.#services, { channel: channel.id, onStop: (cause) => channel.stopped(cause) });
    return isArm(profile)
      ? new ArmMachine({ ...unit, profile }, wired, this.twinOf(unit), this.#services)
      : new GcodeMachine(profile, wired, this.#services);
  }

  /** The owner's changes are in the store, and reach a moving machine from here. */
  #supervise(): void {
    const { store } = this.#services;
    for (const { channel, version, ready } of this.#open.values()) {
      if (!ready) continue;
      const { holder, target, unit } = channel.holding;
      try {
        const grants = grantsInForce(store, holder.id);
        const exists = version
          ? allUnits(store).some(({ id }) => id === version)
          : store.get("SELECT 1 FROM embodiments WHERE id = ?", simulatedParts(unit)?.embodimentId ?? "");
        channel.supervise(grants);
        if (!exists)
          void this.close(channel, stoppedBy(version ? "The owner's change to it" : "The closing of its world"));
        else if (!grants.some((grant) => allows(grant, { on: target, verb: "open" } as Permission)))
          void this.close(channel, stoppedBy("The end of the grant to open it"));
      } catch {
        // With the store unreadable, no grant can be known to stand.
        channel.supervise([]);
      }
    }
  }
}
