import { setTimeout as sleep } from "node:timers/promises";
import { grantsInForce } from "../access/grants.ts";
import type { Principal } from "../access/principals.ts";
import type { ArmatureError } from "../core/errors.ts";
import type { Embodiments } from "../sim/embodiments.ts";
import type { Store } from "../store/store.ts";
import type { Channel } from "./channel.ts";
import { type Channels, LONGEST_STOP, simulatedParts } from "./channels.ts";
import { stoppedBy } from "./process/guard.ts";
import { allUnits } from "./units.ts";

interface Services {
  store: Store;
  channels: Channels;
  embodiments: Embodiments;
}

/** Stops that are sent one by one, each at once, and answered together. */
export class Stops {
  readonly #channels: Channels;
  readonly #cause: ArmatureError;
  readonly #sent = new Map<string, Promise<string | undefined>>();

  constructor(channels: Channels, who: string) {
    this.#channels = channels;
    this.#cause = stoppedBy(who);
  }

  get units(): string[] {
    return [...this.#sent.keys()];
  }

  send(units: string[]): void {
    for (const unit of units) if (!this.#sent.has(unit)) this.#sent.set(unit, this.#channels.stop(unit, this.#cause));
  }

  /** A unit is either in `stopped`, or named in one of `problems`. */
  async outcome(): Promise<{ stopped: string[]; problems: string[] }> {
    const answers = await Promise.all(this.#sent.values());
    return {
      stopped: this.units.filter((_, index) => answers[index] === undefined),
      problems: answers.filter((answer) => answer !== undefined),
    };
  }
}

/** Anyone may stop a real unit by name. With no name that is understood, it stops all that the caller has a grant on. */
export async function stop(
  { store, channels, embodiments }: Services,
  caller: Principal,
  names: (string | undefined)[],
): Promise<{ stopped: string[]; problems?: string[] }> {
  const isOwn = ({ holding }: Channel): boolean => holding.holder.id === caller.id;
  const unitOf = ({ holding }: Channel): string => holding.unit;
  const reachable = channels.all().filter((channel) => isOwn(channel) || !simulatedParts(unitOf(channel)));
  const stops = new Stops(channels, `${caller.name}'s stop`);
  stops.send(reachable.filter(({ id, holding }) => names.includes(id) || names.includes(holding.unit)).map(unitOf));

  const units = allUnits(store).map(({ name }) => name);
  stops.send(units.filter((unit) => names.includes(unit)));
  const worlds = embodiments.list(caller);
  const namedWorlds = worlds.filter(({ embodimentId }) =>
    names.some((name) => name?.split("/")[0] === embodimentId && !channels.of(name)),
  );
  const everything = stops.units.length + namedWorlds.length === 0;
  if (everything) {
    stops.send(reachable.filter(isOwn).map(unitOf));
    const granted = new Set(grantsInForce(store, caller.id).map(({ on }) => on));
    stops.send(units.filter((unit) => granted.has(`unit:${unit}`)));
  }
  const halting = everything ? worlds : namedWorlds;
  const halted = Promise.allSettled(halting.map((world) => embodiments.stop(world)));
  const [{ stopped, problems }] = await Promise.all([
    stops.outcome(),
    Promise.race([halted, sleep(LONGEST_STOP, undefined, { ref: false })]),
  ]);
  for (const { embodimentId } of halting)
    if (!stopped.some((unit) => simulatedParts(unit)?.embodimentId === embodimentId)) stopped.push(embodimentId);
  return { stopped, ...(problems.length > 0 && { problems }) };
}
