import { setTimeout as sleep } from "node:timers/promises";
import { grantsInForce } from "../access/grants.ts";
import type { Principal } from "../access/principals.ts";
import type { Embodiments } from "../sim/embodiments.ts";
import type { Store } from "../store/store.ts";
import type { Channel } from "./channel.ts";
import { type Channels, simulatedParts } from "./channels.ts";
import { stoppedBy } from "./process/guard.ts";
import { allUnits } from "./units.ts";

/** In milliseconds. The stop has been sent by then; only the news that the machine is at rest is not waited for. */
const LONGEST_WAIT = 5000;

interface Services {
  store: Store;
  channels: Channels;
  embodiments: Embodiments;
}

/** Anyone may stop a real unit by name. With no name that is understood, it stops all that the caller has a grant on. */
export async function stop(
  { store, channels, embodiments }: Services,
  caller: Principal,
  names: (string | undefined)[],
): Promise<{ stopped: string[]; problems?: string[] }> {
  const isOwn = ({ holding }: Channel): boolean => holding.holder.id === caller.id;
  const reachable = channels.all().filter((channel) => isOwn(channel) || !simulatedParts(channel.holding.unit));
  const named = reachable.filter(({ id, holding }) => names.includes(id) || names.includes(holding.unit));
  const cause = stoppedBy(`${caller.name}'s stop`);
  const halts = new Map(named.map((channel) => [channel.holding.unit, channel.stop(cause)]));

  const units = allUnits(store).map(({ name }) => name);
  const worlds = embodiments.list(caller);
  const namedWorlds = worlds.filter(({ embodimentId }) =>
    names.some((name) => name?.split("/")[0] === embodimentId && !channels.of(name)),
  );
  const stopped = new Set([
    ...named.map(({ holding }) => holding.unit),
    ...units.filter((unit) => names.includes(unit)),
  ]);
  const everything = stopped.size + namedWorlds.length === 0;
  if (everything) {
    const granted = new Set(grantsInForce(store, caller.id).map(({ on }) => on));
    for (const unit of units) if (granted.has(`unit:${unit}`)) stopped.add(unit);
    for (const channel of reachable.filter((one) => isOwn(one) || stopped.has(one.holding.unit))) {
      halts.set(channel.holding.unit, channel.stop(cause));
      stopped.add(channel.holding.unit);
    }
  }
  for (const world of everything ? worlds : namedWorlds) {
    halts.set(world.embodimentId, embodiments.stop(world));
    if (![...stopped].some((unit) => simulatedParts(unit)?.embodimentId === world.embodimentId))
      stopped.add(world.embodimentId);
  }
  const problems: string[] = [];
  const rescues = units
    .filter((unit) => stopped.has(unit))
    .map(async (unit) => {
      await halts.get(unit);
      const problem = await channels.stopAbandoned(unit);
      if (!problem) return;
      stopped.delete(unit);
      problems.push(problem);
    });
  const settled = Promise.allSettled([...halts.values(), ...rescues]);
  await Promise.race([settled, sleep(LONGEST_WAIT, undefined, { ref: false })]);
  return { stopped: [...stopped], ...(problems.length > 0 && { problems }) };
}
