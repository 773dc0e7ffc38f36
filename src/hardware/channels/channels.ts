import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Gate } from "../../platform/access/gate.ts";
import type { GrantSnapshot } from "../../platform/access/grant-watcher.ts";
import { allows, grantsOn, type Permission, type UnitVerb } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import type { Call } from "../../platform/access/tool.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { KeyedMutex } from "../../platform/mutex.ts";
import { cancelled } from "../../platform/rpc.ts";
import type { Store } from "../../platform/store/store.ts";
import { isArm } from "../../robot/profile.ts";
import type { Embodiments } from "../../sim/host/embodiments.ts";
import { stoppedBecause, stoppedBy } from "../guard/guard.ts";
import { HeatMonitor } from "../heat/monitor.ts";
import { ArmMachine } from "../machines/arm.ts";
import { GcodeMachine, SPOOL_FOLDER } from "../machines/gcode.ts";
import type { Machine } from "../machines/machine.ts";
import type { ProgramServices } from "../machines/program.ts";
import { SimulatedMachine } from "../machines/simulated.ts";
import { prepareLatch } from "../stop/latch.ts";
import { UnitStops } from "../stop/unit-stops.ts";
import { TwinObjectStore } from "../twin/stored-objects.ts";
import { Twin } from "../twin/twin.ts";
import { type ConnectionServices, UnitConnection } from "../units/connection.ts";
import { allUnits, isRegistered, refuseLeader, type Unit, unitNamed } from "../units/registry.ts";
import { Channel, type ChannelNotice, type StartedRun } from "./channel.ts";

/** How often grants and leases are checked, and so the longest that a revocation goes unnoticed. */
const SUPERVISE_INTERVAL_MS = 20;
const MAX_CLOSED_CHANNELS = 100;

export interface ChannelServices extends ProgramServices, Omit<ConnectionServices, "ports"> {
  store: Store;
  gate: Gate;
  embodiments: Embodiments;
  /** `holder` is the id of the principal that holds the unit. */
  announce(notice: ChannelNotice & { unit: string; target: string; holder: string }): void;
}

/** A robot in a running world is the unit `embodimentId/robotId`. A real unit's name has no slash. */
export function simulatedParts(unit: string): { embodimentId: string; robotId: string } | undefined {
  const [, embodimentId, robotId] = /^([^/]*)\/(.*)$/s.exec(unit) ?? [];
  return embodimentId === undefined ? undefined : { embodimentId, robotId };
}

interface Entry {
  channel: Channel;
  /** For a real unit: the id of its record, and its connection. */
  version?: string;
  connection?: UnitConnection;
  /** false while its machine is being opened. */
  ready: boolean;
}

/** The open channels, at most one for each unit. */
export class Channels {
  readonly #services: ChannelServices;
  /** By unit. */
  readonly #open = new Map<string, Entry>();
  readonly #closed = new Map<string, Channel>();
  readonly #closing = new Map<string, Promise<void>>();
  readonly #ports = new KeyedMutex();
  readonly #unitStops: UnitStops;
  readonly #heatMonitor: HeatMonitor;
  readonly #runListeners: ((run: StartedRun) => unknown)[] = [];
  readonly #stopSupervising: () => void;

  constructor(services: ChannelServices) {
    this.#services = services;
    this.#stopSupervising = services.gate.grantWatcher.watch(SUPERVISE_INTERVAL_MS, () => this.#supervise());
    prepareLatch(services.home);
    rmSync(join(services.home, SPOOL_FOLDER), { recursive: true, force: true });
    const onFault = (unit: string, message: string): void => {
      services.gate.note({ type: "fault", principal: null, unit, message });
      services.announce({ type: "fault", text: message, unit, target: `unit:${unit}`, holder: "" });
    };
    const connectionOf = (unit: string): UnitConnection | undefined => this.#open.get(unit)?.connection;
    const shared = { ...services, ports: this.#ports, onFault };
    this.#unitStops = new UnitStops({ ...shared, connectionOf, closed: async (unit) => this.#closing.get(unit) });
    this.#heatMonitor = new HeatMonitor({
      ...shared,
      isAttended: (unit) => !!connectionOf(unit)?.isConnected || this.#closing.has(unit),
    });
    services.embodiments.onInterruption((embodimentId, because) => {
      for (const channel of this.all())
        if (simulatedParts(channel.ownership.unit)?.embodimentId === embodimentId)
          channel.stopped(stoppedBy(`In its world, ${because}`));
    });
  }

  /** Calls `listener` when a program starts on any unit. The run neither waits for it nor fails with it. */
  onRun(listener: (run: StartedRun) => unknown): void {
    this.#runListeners.push(listener);
  }

  all(): Channel[] {
    return [...this.#open.values()].filter(({ ready }) => ready).map(({ channel }) => channel);
  }

  of(unit: string): Channel | undefined {
    return this.all().find(({ ownership }) => ownership.unit === unit);
  }

  /** A channel to another principal's simulated robot is reported as not found. */
  find(caller: Principal, id: string): Channel {
    const channel = this.all().find((one) => one.id === id) ?? this.#closed.get(id);
    if (channel && (!simulatedParts(channel.ownership.unit) || channel.ownership.holder.id === caller.id))
      return channel;
    throw new ArmatureError("not_found", `There is no channel ${quoted(id)}. Get one from open_channel.`);
  }

  /** The unit of a recently closed channel. */
  unitOfClosed(id: string): string | undefined {
    return this.#closed.get(id)?.ownership.unit;
  }

  heldBy(caller: Principal, id: string): Channel {
    const channel = this.find(caller, id);
    const { holder, unit } = channel.ownership;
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
      const own = taken.ownership.holder.id === caller.id;
      const advice = own
        ? `Use that channel, ${taken.id}, or close it first`
        : "You may watch it with read_channel, or ask the owner";
      throw new ArmatureError("wrong_state", `${taken.ownership.holder.name} already holds ${name}. ${advice}.`, {
        channel: taken.id,
      });
    }
    const simulated = simulatedParts(name);
    const unit = simulated ? undefined : unitNamed(this.#services.store, name);
    if (unit) refuseLeader(unit);
    const { gate, store, announce, stopRouter } = this.#services;
    const channel: Channel = new Channel(
      { unit: name, holder: caller, target, client: memory.client },
      {
        gate,
        grants: () => grantsOn(store, caller.id, target),
        notify: (notice) => announce({ ...notice, unit: name, target, holder: caller.id }),
        onRun: (run) => this.#notifyRunListeners(run),
        onGrants: (ids) => unit && stopRouter.setActiveGrants(channel.id, caller.id, ids),
      },
    );
    const hooks = { channel: channel.id, onStop: (cause: ArmatureError) => channel.stopped(cause) };
    const connection = unit && new UnitConnection(unit, { ...this.#services, ports: this.#ports }, hooks);
    const machine =
      unit && connection
        ? this.#machineFor(unit, connection)
        : new SimulatedMachine(this.#services, caller, simulated?.embodimentId ?? "", simulated?.robotId ?? "");
    const entry = { channel, version: unit?.id, connection, ready: false };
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

  /** Makes a real unit's twin, with its stored objects. The caller closes it. */
  twinOf(unit: Unit): Twin | undefined {
    const { embodiments, home, store } = this.#services;
    const { id, twin } = unit;
    const project = { root: join(home, "units", id) };
    return (
      twin &&
      new Twin(
        twin,
        (definition) => embodiments.openIn(`twin ${id}`, definition, project),
        new TwinObjectStore(store, unit),
      )
    );
  }

  close(channel: Channel, cause: ArmatureError): Promise<void> {
    const { unit } = channel.ownership;
    if (this.#open.get(unit)?.channel !== channel) return this.#closing.get(unit) ?? Promise.resolve();
    this.#open.delete(unit);
    if (this.#closed.set(channel.id, channel).size > MAX_CLOSED_CHANNELS)
      this.#closed.delete(this.#closed.keys().next().value as string);
    const closing = channel.close(cause).finally(() => this.#closing.delete(unit));
    this.#closing.set(unit, closing);
    return closing;
  }

  /** Closes the channels of a relay that has exited. */
  abandon(caller: Principal, client: string): void {
    for (const channel of this.all())
      if (channel.ownership.holder.id === caller.id && channel.ownership.client === client)
        void this.close(channel, stoppedBecause("the client that opened it exited"));
  }

  /** Sends the stop at once. Resolves to undefined if the machine is known to be at rest, or else to a warning. */
  stop(unit: string, cause: ArmatureError): Promise<string | undefined> {
    const channel = this.of(unit);
    if (!simulatedParts(unit)) return this.#unitStops.stop(unit, channel, cause);
    return Promise.resolve(channel?.stop(cause));
  }

  /** Frees the ports that are still being opened, for a stop that will open them itself. */
  abortOpenings(cause: ArmatureError): void {
    for (const { connection } of this.#open.values()) connection?.abortOpening(cause);
  }

  async shutDown(): Promise<void> {
    this.#stopSupervising();
    this.#heatMonitor.close();
    await Promise.all([
      ...this.all().map((channel) => this.close(channel, stoppedBecause("the host is shutting down"))),
      ...this.#closing.values(),
      this.#ports.drain(),
    ]);
  }

  #notifyRunListeners(run: StartedRun): void {
    for (const listener of this.#runListeners) (async () => listener(run))().catch(console.error);
  }

  #machineFor(unit: Unit, connection: UnitConnection): Machine {
    const { profile } = unit;
    return isArm(profile)
      ? new ArmMachine({ ...unit, profile }, connection, this.twinOf(unit), this.#services)
      : new GcodeMachine(profile, connection, this.#services);
  }

  /**
   * Applies the owner's changes to the open channels. It also checks when nothing has changed, since a channel may
   * finish arming just after a revocation.
   */
  #supervise(): void {
    let snapshot: GrantSnapshot | undefined;
    for (const { channel, version, ready } of this.#open.values()) {
      if (!ready) continue;
      const { holder, target, unit } = channel.ownership;
      try {
        snapshot ??= this.#services.gate.grantWatcher.snapshot();
        const grants = snapshot.grantsOf(holder.id).filter(({ on }) => on === target);
        const exists = version ? this.#hasUnit(snapshot, version) : this.#hasWorld(snapshot, unit);
        channel.supervise(grants);
        if (!exists)
          void this.close(
            channel,
            stoppedBecause(version ? "the owner changed or removed it" : "its world was closed"),
          );
        else if (!grants.some((grant) => allows(grant, { on: target, verb: "open" } as Permission)))
          void this.close(channel, stoppedBecause("the grant to open it ended"));
      } catch {
        // If the store is unreadable, no grant can be confirmed.
        channel.supervise([]);
      }
    }
  }

  #hasUnit(snapshot: GrantSnapshot, version: string): boolean {
    const units = snapshot.cached("units", () => allUnits(this.#services.store));
    // An emulator can die without a change to the store.
    return units.some((unit) => unit.id === version && isRegistered(unit));
  }

  #hasWorld(snapshot: GrantSnapshot, unit: string): boolean {
    const id = simulatedParts(unit)?.embodimentId ?? "";
    return snapshot.cached(
      `world ${id}`,
      () => !!this.#services.store.get("SELECT 1 FROM embodiments WHERE id = ?", id),
    );
  }
}
