import { deserialize, serialize } from "node:v8";
import { isolatedVm } from "../code/isolated-vm.ts";
import { composeWorld } from "../sim/model/compose.ts";
import { serveParent } from "../sim/worker/serve.ts";
import { type Experiment, Rig, type TrialRequest, type Verdict } from "./trial.ts";

const RIGS_KEPT = 3;

/** By experiment, in the order of last use. */
const rigs = new Map<string, Rig>();

function keep(id: string, rig: Rig): Rig {
  rigs.delete(id);
  rigs.set(id, rig);
  for (const [oldest, { world }] of [...rigs].slice(0, -RIGS_KEPT)) {
    world.dispose();
    rigs.delete(oldest);
  }
  return rig;
}

/** The experiment's bytes come only after a call without them has answered undefined. */
type On<Request> = Request & { id: string; packed?: Uint8Array };

function rigFor({ id, packed }: On<unknown>): Rig | undefined {
  const rig = rigs.get(id) ?? (packed && new Rig(deserialize(packed)));
  return rig && keep(id, rig);
}

/** A trial worker has the physics beside the isolate, and runs one trial at a time. */
const operations = {
  /** Reads the world's files once, checks that all of it can run, and packs it for any worker on any machine. */
  pack({ id, experiment }: { id: string; experiment: Experiment }): Uint8Array {
    isolatedVm();
    const { definition, sources } = experiment;
    const { root, files } = composeWorld(definition, sources);
    // No path on this machine goes with it.
    const composed = { root, files: { ...files, project: undefined } };
    const packed = serialize({
      ...experiment,
      sources: { project: { root: "" }, limits: sources.limits, composed },
    } satisfies Experiment);
    rigFor({ id, packed });
    return packed;
  },

  trial(request: On<TrialRequest>, signal: AbortSignal): Promise<Verdict> | undefined {
    return rigFor(request)?.run(request, signal);
  },

  picture(request: On<{ positions: number[] }>): Promise<Uint8Array> | undefined {
    return rigFor(request)?.picture(request.positions);
  },

  ping(): void {},
};

export type TrialOperations = typeof operations;

serveParent(operations);
