// The host's part in the owner's stop, from the workbench or from `armature stop`.
import { messageOf } from "../../platform/errors.ts";
import { simulatedParts } from "../channels/channels.ts";
import { stoppedBy } from "../guard/guard.ts";
import { drivableUnits } from "../units/registry.ts";
import { latch } from "./latch.ts";
import { StopBatch, type StopOutcome, type StopServices } from "./stop-all.ts";
import { listenForStops, publishHostStopAddress } from "./stop-socket.ts";

type Services = StopServices & { home: string };

/** Stops every unit, paired host and world, and latches. `stopped` lists the real machines alone. */
export async function stopAsOwner(services: Services): Promise<StopOutcome> {
  const { channels, embodiments, home, store } = services;
  const stops = new StopBatch(services, "The owner");
  stops.toUnits(channels.all().map(({ ownership }) => ownership.unit));
  const warnings = latch(home);
  try {
    stops.toPairedHosts();
    stops.toUnits(drivableUnits(store).map(({ name }) => name));
    stops.toWorlds(embodiments.all(), { listed: false });
  } catch (error) {
    warnings.push(`Units with no open channel may not have stopped. ${messageOf(error)}`);
  }
  const { stopped, problems } = await stops.outcome();
  return { stopped: stopped.filter((unit) => !simulatedParts(unit)), problems: [...warnings, ...problems] };
}

/** `armature stop` reaches real units directly, and worlds and paired hosts through this. Returns what withdraws it. */
export async function serveOwnerStop(services: Services): Promise<() => void> {
  const address = await listenForStops(async () => {
    const stops = new StopBatch(services, "The owner");
    services.channels.abortOpenings(stoppedBy("The owner"));
    stops.toPairedHosts();
    stops.toWorlds(services.embodiments.all(), { listed: false });
    return JSON.stringify(await stops.outcome());
  });
  return publishHostStopAddress(services.home, { ...address, pid: process.pid });
}
