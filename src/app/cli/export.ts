import { existsSync, readdirSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { basename, dirname, extname, join, resolve } from "node:path";
import { ArmatureError } from "../../platform/errors.ts";
import { ENGINE } from "../../platform/install.ts";
import { LocalWorkers } from "../../programs/trials/local-workers.ts";
import { type TrialsPlan, TrialsRun, type TrialsSummary } from "../../programs/trials/run.ts";
import type { Trial } from "../../programs/trials/schedule.ts";
import type { FrameOptions } from "../../recording/lerobot/episode.ts";
import { framesIn } from "../../recording/lerobot/layout.ts";
import { type WrittenEpisode, writeMeta } from "../../recording/lerobot/meta.ts";
import { trialDraftState } from "../../recording/trial-draft.ts";
import { RecordingWorkers } from "../../recording/workers.ts";
import { checkPictureSize } from "../../sim/arguments.ts";
import type { CommonOptions } from "./options.ts";
import { print, printJson, showProgress, untilExitSignal } from "./terminal.ts";
import { readPlan } from "./trials.ts";

interface ExportOptions extends CommonOptions, FrameOptions {
  out: string;
  project?: string;
  task?: string;
  workers?: number;
}

type Success = Omit<Trial, "combination"> & { first: number; length: number; digest: string };

async function runAll(plan: TrialsPlan, local: LocalWorkers): Promise<TrialsSummary> {
  const run = new TrialsRun(plan);
  await run.execute(local);
  const summary = run.summary();
  if (summary.error) throw ArmatureError.fromBody(summary.error);
  return summary;
}

async function findSuccesses(plan: TrialsPlan, local: LocalWorkers, fps: number): Promise<Success[]> {
  const found: Success[] = [];
  let first = 0;
  const onTrial: TrialsPlan["onTrial"] = ({ index, seed, swept }, { reason, simSeconds, digest }) => {
    const length = framesIn(simSeconds, fps);
    if (reason !== undefined || !length) return;
    found.push({ index, seed, swept, digest, first, length });
    first += length;
  };
  const { trials, causes } = await runAll({ ...plan, onTrial }, local);
  if (found.length) return found;
  const why = causes[0] ? `The most common cause: ${causes[0].reason}` : "They took no simulated time.";
  throw new ArmatureError("wrong_state", `None of ${trials} trials gave an episode, so nothing was written. ${why}`);
}

/** Runs the trials once to find those that succeed, and then records and renders each of those. */
export async function exportTrials(file: string, options: ExportOptions): Promise<void> {
  const {
    fps,
    width,
    height,
    cameras,
    units,
    workers = availableParallelism(),
    task = basename(file, extname(file)),
  } = options;
  const { plan } = await readPlan(file, options);
  const { limits } = plan.sources;
  const out = resolve(options.out);
  checkPictureSize(options, limits);
  if (existsSync(out) && readdirSync(out).length)
    throw new ArmatureError("invalid_argument", `${out} is not empty. Name a new folder with --out.`);
  await mkdir(dirname(out), { recursive: true });
  const scratch = await mkdtemp(`${out}.partial-`);
  const folder = join(scratch, "dataset");
  const [local, recordingWorkers] = [new LocalWorkers(workers, limits), new RecordingWorkers(workers, limits)];

  const work = async (): Promise<Success[]> => {
    const successes = await findSuccesses(plan, local, fps);
    const episodes: WrittenEpisode[] = [];
    const waiting = successes.entries();
    const exportWaiting = async (): Promise<void> => {
      for (const [episode, { index, first, length, digest }] of waiting) {
        if (process.stderr.isTTY) showProgress(`Episode ${episode + 1} of ${successes.length}`);
        const draft = join(scratch, `${episode}.draft`);
        const onTrial: TrialsPlan["onTrial"] = (_, result) => {
          if (result.digest !== digest) throw new ArmatureError("wrong_state", `Trial ${index} did not repeat.`);
        };
        const record = trialDraftState(draft, plan.input.world);
        await runAll({ ...plan, input: { ...plan.input, only: index }, record, onTrial }, local);
        const job = { draft, folder, episode, first, length, fps, width, height, cameras, units };
        episodes[episode] = { ...(await recordingWorkers.call("writeEpisode", job)), first, length };
        await rm(draft);
      }
    };
    await Promise.all(Array.from({ length: workers }, exportWaiting));
    await writeMeta(folder, episodes, task, fps);
    const origins = successes.map(({ index, seed, swept, digest }) => ({ trial: index, seed, swept, digest }));
    const provenance = { engine: ENGINE, world: plan.input.world, units, episodes: origins };
    await writeFile(join(folder, "meta/armature.json"), `${JSON.stringify(provenance, null, 2)}\n`);
    await rename(folder, out);
    return successes;
  };
  const interrupted = untilExitSignal().then(() => {
    throw new ArmatureError("wrong_state", "The export was cancelled, and nothing was written.");
  });
  try {
    const successes = await Promise.race([work(), interrupted]);
    const frames = successes.reduce((sum, { length }) => sum + length, 0);
    if (process.stderr.isTTY) showProgress("");
    await (options.json
      ? printJson({ folder: out, episodes: successes.length, frames })
      : print(`Wrote ${successes.length} episodes, ${frames} frames, to ${out}.`));
  } finally {
    local.close();
    recordingWorkers.close();
    await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}
