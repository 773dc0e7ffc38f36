import { setTimeout as sleep } from "node:timers/promises";
import { type Grant, grantsInForce } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { type ArmatureError, messageOf } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Embodiment, Embodiments } from "../../sim/host/embodiments.ts";
import type { Channel } from "../channels/channel.ts";
import { type Channels, simulatedParts } from "../channels/channels.ts";
import { stoppedBy } from "../guard/guard.ts";
import { drivableUnits } from "../units/registry.ts";
import { unconfirmed } from "./not-stopped-warning.ts";

/** The longest that a stop's caller waits for a machine's answer. The attempt goes on after that. */
export const STOP_TIMEOUT_MS = 5000;
const NO_ANSWER = "has not answered yet. Stop it again to check.";

/** Each thing that a stop was sent to is either in `stopped`, or named in one of `problems`. */
export interface StopOutcome {
  stopped: string[];
  problems: string[];
}

export interface StopServices {
  store: Store;
  channels: Channels;
  embodiments: Embodiments;
  /** Stops what a principal can move on paired hosts. With no principal, what anyone can. */
  hub: { stopAll(caller?: Principal): Promise<StopOutcome> };
}

export function joinOutcomes(outcomes: StopOutcome[]): StopOutcome {
  return {
    stopped: [...new Set(outcomes.flatMap(({ stopped }) => stopped))],
    problems: [...new Set(outcomes.flatMap(({ problems }) => problems))],
  };
}

/** Several stops, each sent at once, whose results are reported together. */
export class StopBatch {
  readonly #services: StopServices;
  readonly #cause: ArmatureError;
  /** By unit or world. */
  readonly #sent = new Map<string, Promise<StopOutcome>>();
  #remote?: Promise<StopOutcome>;

  constructor(services: StopServices, who: string) {
    this.#services = services;
    this.#cause = stoppedBy(who);
  }

  get count(): number {
    return this.#sent.size;
  }

  toUnits(units: string[]): void {
    for (const unit of units) {
      if (this.#sent.has(unit)) continue;
      const ifLate = simulatedParts(unit) ? `${unit} ${NO_ANSWER}` : unconfirmed(unit, `It ${NO_ANSWER}`);
      this.#add(unit, this.#services.channels.stop(unit, this.#cause), ifLate);
    }
  }

  /** Unless `listed`, a world is named only if it may not have stopped. */
  toWorlds(worlds: Embodiment[], { listed = true } = {}): void {
    for (const world of worlds) {
      const { embodimentId } = world;
      const failed = (error: unknown): string => `${embodimentId} may not have stopped. ${messageOf(error)}`;
      const answer = this.#services.embodiments.stop(world).then(() => undefined, failed);
      this.#add(embodimentId, answer, `${embodimentId} ${NO_ANSWER}`, listed);
    }
  }

  toPairedHosts(caller?: Principal): void {
    this.#remote = this.#services.hub
      .stopAll(caller)
      .catch((error) => ({ stopped: [], problems: [`The stop did not reach the paired hosts. ${messageOf(error)}`] }));
  }

  /** A world is listed only if none of its robots is. */
  async outcome(): Promise<StopOutcome> {
    const { stopped, problems } = joinOutcomes(
      await Promise.all([...this.#sent.values(), ...(this.#remote ? [this.#remote] : [])]),
    );
    const covered = new Set(stopped.map((unit) => simulatedParts(unit)?.embodimentId));
    return { stopped: stopped.filter((name) => !covered.has(name)), problems };
  }

  #add(name: string, answer: Promise<string | undefined>, ifLate: string, listed = true): void {
    const late = sleep(STOP_TIMEOUT_MS, ifLate, { ref: false });
    const outcome = Promise.race([answer, late]).then((problem) =>
      problem === undefined ? { stopped: listed ? [name] : [], problems: [] } : { stopped: [], problems: [problem] },
    );
    this.#sent.set(name, outcome);
  }
}

/** Anyone may stop a real unit by name. If no name is recognised, it stops all that the caller has a grant on. */
export async function stop(
  services: StopServices,
  caller: Principal,
  given: (string | undefined)[],
): Promise<{ stopped: string[]; problems?: string[] }> {
  const { store, channels, embodiments } = services;
  const names = given.map((name) => (name && channels.unitOfClosed(name)) ?? name);
  const isOwn = ({ ownership }: Channel): boolean => ownership.holder.id === caller.id;
  const unitOf = ({ ownership }: Channel): string => ownership.unit;
  const reachable = channels.all().filter((channel) => isOwn(channel) || !simulatedParts(unitOf(channel)));
  const stops = new StopBatch(services, `${caller.name}'s stop`);
  stops.toUnits(
    reachable.filter(({ id, ownership }) => names.includes(id) || names.includes(ownership.unit)).map(unitOf),
  );

  const units = drivableUnits(store).map(({ name }) => name);
  stops.toUnits(units.filter((unit) => names.includes(unit)));
  const worlds = embodiments.list(caller);
  stops.toWorlds(
    worlds.filter(({ embodimentId }) =>
      names.some((name) => name?.split("/")[0] === embodimentId && !channels.of(name)),
    ),
  );
  // Naming a closed channel, whose world may be gone too, is no reason to stop everything else.
  if (stops.count === 0 && names.every((name, at) => name === given[at])) {
    stops.toUnits(reachable.filter(isOwn).map(unitOf));
    // A caller who may only read a unit does not interrupt another program's job on it, unless it names the unit.
    const reaches = ({ on, verbs }: Grant, unit: string): boolean =>
      on === `unit:${unit}` && (!!channels.of(unit) || verbs.some((verb) => verb !== "read"));
    const grants = grantsInForce(store, caller.id);
    stops.toUnits(units.filter((unit) => grants.some((grant) => reaches(grant, unit))));
    stops.toPairedHosts(caller);
    stops.toWorlds(worlds);
  }
  const { stopped, problems } = await stops.outcome();
  return { stopped, ...(problems.length > 0 && { problems }) };
}
