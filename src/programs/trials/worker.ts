import { deserialize, serialize } from "node:v8";
import { composeWorld } from "../../sim/model/compose.ts";
import { serveParent } from "../../sim/worker/serve.ts";
import { isolatedVm } from "../isolate/isolated-vm.ts";
import { type Experiment, type TrialRequest, type TrialResult, TrialRunner } from "./runner.ts";

const MAX_CACHED_RUNNERS = 3;

/** By experiment, in the order of last use. */
const runners = new Map<string, TrialRunner>();

function keep(id: string, runner: TrialRunner): TrialRunner {
  runners.delete(id);
  runners.set(id, runner);
  for (const [oldest, { world }] of [...runners].slice(0, -MAX_CACHED_RUNNERS)) {
    world.dispose();
    runners.delete(oldest);
  }
  return runner;
}

/**
 * The host first calls without `packed`. If the worker lacks the experiment it answers undefined, and gets the bytes.
 */
type On<Request> = Request & { id: string; packed?: Uint8Array };

function runnerFor({ id, packed }: On<unknown>): TrialRunner | undefined {
  const runner = runners.get(id) ?? (packed && new TrialRunner(deserialize(packed)));
  return runner && keep(id, runner);
}

/** A trial worker runs the physics and the program's isolate in one process, one trial at a time. */
const operations = {
  /** Reads the world's files once, checks that all of it can run, and packs it for any worker on any machine. */
  pack({ id, experiment }: { id: string; experiment: Experiment }): Uint8Array {
    isolatedVm();
    const { definition, sources } = experiment;
    const { root, files } = composeWorld(definition, sources);
    // Leave out this machine's paths.
    const composed = { root, files: { ...files, project: undefined } };
    const packed = serialize({
      ...experiment,
      sources: { project: { root: "" }, limits: sources.limits, composed },
    } satisfies Experiment);
    runnerFor({ id, packed });
    return packed;
  },

  trial(request: On<TrialRequest>, signal: AbortSignal): Promise<TrialResult> | undefined {
    return runnerFor(request)?.run(request, signal);
  },

  picture(request: On<{ seed: number; positions: number[] }>): Promise<Uint8Array> | undefined {
    return runnerFor(request)?.picture(request.seed, request.positions);
  },

  ping(): void {},
};

export type TrialOperations = typeof operations;

serveParent(operations);
