// Where an export's episodes come from: trials files, and recordings.
import { randomUUID } from "node:crypto";
import { open, rm } from "node:fs/promises";
import { basename, extname, join } from "node:path";
import { MCAP_MAGIC } from "@mcap/core";
import { ArmatureError, invalid, messageOf } from "../../../platform/errors.ts";
import type { LocalWorkers } from "../../../programs/trials/local-workers.ts";
import { type TrialsPlan, TrialsRun } from "../../../programs/trials/run.ts";
import type { TrialResult } from "../../../programs/trials/runner.ts";
import type { Exported } from "../../../recording/export/job.ts";
import type { StagedEpisode } from "../../../recording/lerobot/episode-writer.ts";
import { trialDraftState } from "../../../recording/trial-draft.ts";
import type { CommonOptions } from "../options.ts";
import { isRecordingId, recordingFileOf } from "../recordings.ts";
import { readPlan } from "../trials.ts";

export interface Source {
  /** As the user gave it. */
  name: string;
  /** What its episodes do, unless --task says. */
  task: string;
  /** A recording's file, or else the plan of a trials file. */
  from: string | TrialsPlan;
}

/** Where a trials file's episodes are made, and where they go. */
export interface Pipeline {
  trialWorkers: LocalWorkers;
  staging: string;
  stage(recording: string): Promise<Exported>;
  /** Episodes are numbered in the order of these calls. */
  add(episode: StagedEpisode, origin: object): Promise<void>;
}

async function isMcap(file: string): Promise<boolean> {
  try {
    await using handle = await open(file);
    const { buffer } = await handle.read(Buffer.alloc(MCAP_MAGIC.length));
    return MCAP_MAGIC.every((byte, index) => buffer[index] === byte);
  } catch (error) {
    throw invalid(`${file} cannot be read (${messageOf(error)}). Name a trials file, or a recording's file or id.`);
  }
}

export async function readSource(name: string, options: CommonOptions & { project?: string }): Promise<Source> {
  const task = basename(name, extname(name));
  if (isRecordingId(name) || (await isMcap(name))) return { name, task, from: await recordingFileOf(name, options) };
  const { plan } = await readPlan(name, options);
  return { name, task: plan.input.policy?.prompt ?? task, from: plan };
}

/**
 * Each trial runs once, and is recorded, since a policy may not answer the same way twice. One that succeeds is
 * rendered before its worker takes another, so that few drafts are on the disk at once.
 */
export async function exportTrials(plan: TrialsPlan, pipeline: Pipeline): Promise<string[]> {
  const { trialWorkers, staging } = pipeline;
  const { world } = plan.input;
  const staged = new WeakMap<TrialResult, StagedEpisode[]>();
  let added: Promise<void> | undefined;
  const run = new TrialsRun({
    ...plan,
    async recordEach(runTrial) {
      const draft = join(staging, `${randomUUID()}.draft`);
      const result = await runTrial(trialDraftState(draft, world));
      if (result.reason === undefined) staged.set(result, (await pipeline.stage(draft)).episodes);
      await rm(draft, { force: true });
      await added;
      return result;
    },
    onTrial({ index, seed, swept }, result) {
      for (const episode of staged.get(result) ?? []) {
        added = pipeline.add(episode, { world, trial: index, seed, swept, digest: result.digest });
        added.catch((error) => run.fail(error));
      }
    },
  });
  await run.execute(trialWorkers);
  await added;
  const { error, trials, successes, causes } = run.summary();
  if (error) throw ArmatureError.fromBody(error);
  const why = causes[0] ? `The most common cause: ${causes[0].reason}` : "They took no simulated time.";
  if (!added) throw new ArmatureError("wrong_state", `None of ${trials} trials gave an episode. ${why}`);
  return successes < trials ? [`${trials - successes} of ${trials} trials failed, and are left out. ${why}`] : [];
}
