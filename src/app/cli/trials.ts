import { accessSync, constants, existsSync, readFileSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { dirname, join, resolve } from "node:path";
import { Presets, SingleBar } from "cli-progress";
import { trialLimitsOf } from "../../hardware/guard/limits.ts";
import { unitNamed } from "../../hardware/units/registry.ts";
import { allGrants } from "../../platform/access/grants.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { ENGINE } from "../../platform/install.ts";
import { DEFAULT_LIMITS, type Limits, overLimit } from "../../platform/limits.ts";
import { decodeText, parseJson, validate } from "../../platform/parse.ts";
import { openProject } from "../../platform/project/project.ts";
import { Home, homePath } from "../../platform/store/home.ts";
import { printable } from "../../platform/text.ts";
import { type PolicyServer, policyServerNamed } from "../../programs/policies/registry.ts";
import { controllerOf, type TrialsArguments, trialsFile } from "../../programs/trials/arguments.ts";
import { type ExecutorOptions, openExecutors } from "../../programs/trials/executors.ts";
import { LocalWorkers } from "../../programs/trials/local-workers.ts";
import { csvOf } from "../../programs/trials/report/csv.ts";
import { reportOf } from "../../programs/trials/report/page.ts";
import { percent } from "../../programs/trials/report/plots.ts";
import { Spool } from "../../programs/trials/report/spool.ts";
import { type TrialsPlan, TrialsRun, type TrialsSummary } from "../../programs/trials/run.ts";
import { DRAFT_SUFFIX } from "../../recording/format.ts";
import { trialDraftState } from "../../recording/trial-draft.ts";
import type { Envelope } from "../../robot/limits.ts";
import type { CommonOptions } from "./options.ts";
import { printJson, untilExitSignal } from "./terminal.ts";

const EXIT = { underRate: 1, couldNotRun: 2 };

export interface TrialsOptions extends CommonOptions, ExecutorOptions {
  project?: string;
  minRate?: number;
  only?: number;
  out?: string;
  csv?: string;
  html?: string;
  record?: string;
}

const warn = (error: Error): void => console.error(`armature: ${error.message}`);

/** The owner's limits, if there is a home. It does not create one. */
export function limitsIn(home: string | undefined): Limits {
  return existsSync(join(homePath(home), "config.json")) ? new Home(home).readConfig().limits : DEFAULT_LIMITS;
}

function readArguments(file: string, limits: Limits): TrialsArguments {
  const { size } = statSync(file);
  if (size > limits.requestBytes)
    throw overLimit("requestBytes", limits.requestBytes, `${file} has ${size} bytes`, "Make it smaller");
  return validate(trialsFile, parseJson(decodeText(readFileSync(file), file), file, limits.jsonDepth), file);
}

/** The command line has no principal, so the limits are those of the unit's latest grant to run. */
async function limitsOfUnit(name: string, options: CommonOptions): Promise<Envelope> {
  const { asOwner } = await import("./owner.ts");
  return asOwner(options, async ({ store }) => trialLimitsOf(unitNamed(store, name), allGrants(store)));
}

async function serverNamed(name: string, options: CommonOptions): Promise<PolicyServer> {
  const { asOwner } = await import("./owner.ts");
  return asOwner(options, async ({ store }) => policyServerNamed(store, name));
}

/** Checks the output paths now, not after an hour of trials. */
function checkOutputs(outputs: (string | undefined)[], inputs: string[]): void {
  const taken = inputs.map((path) => resolve(path));
  for (const path of outputs.flatMap((output) => output ?? [])) {
    if (taken.includes(resolve(path)) || statSync(path, { throwIfNoEntry: false })?.isDirectory())
      throw new ArmatureError(
        "invalid_argument",
        `${path} is a folder, an input or another output. Give each result a file of its own.`,
      );
    accessSync(existsSync(path) ? path : dirname(path), constants.W_OK);
    taken.push(resolve(path));
  }
}

export async function runTrials(file: string, options: TrialsOptions): Promise<void> {
  const spool = new Spool();
  try {
    const { rate, status, error } = await runAndReport(file, options, spool);
    if (status !== "done")
      throw ArmatureError.fromBody(error ?? { code: "wrong_state", message: "The run was cancelled." });
    if (rate >= (options.minRate ?? 0)) return;
    console.error(`The rate is under --min-rate ${options.minRate}.`);
    process.exitCode = EXIT.underRate;
  } catch (error) {
    console.error(`armature: ${printable(messageOf(error))}`);
    process.exitCode = EXIT.couldNotRun;
  } finally {
    spool.close();
  }
  // Exit explicitly: if the queue's server has gone, its client would keep trying to reconnect.
  process.stdout.write("", () => process.exit());
}

/** Also returns `inputs`, the files that the plan was read from. */
export async function readPlan(
  file: string,
  options: Pick<TrialsOptions, "home" | "project" | "only">,
): Promise<{ plan: TrialsPlan; inputs: string[] }> {
  const limits = limitsIn(options.home);
  const given = readArguments(file, limits);
  const input = { ...given, only: options.only ?? given.only };
  const envelope = input.limitsOf === undefined ? undefined : await limitsOfUnit(input.limitsOf, options);
  const project = openProject(options.project ?? ".");
  const inputs = [file];
  const name = input.policy?.name;
  const server = name === undefined ? undefined : await serverNamed(name, options);
  const controller = controllerOf(input, limits, {
    program(path) {
      const places = [...new Set([resolve(dirname(file), path), resolve(project.root, path)])];
      const found = places.find((place) => existsSync(place));
      if (!found) throw new ArmatureError("not_found", `There is no program at ${places.join(" or ")}.`);
      inputs.push(found);
      return found;
    },
    policy: () => server as PolicyServer,
  });
  return { plan: { input, controller, sources: { project, limits }, envelope }, inputs };
}

async function runAndReport(file: string, options: TrialsOptions, spool: Spool): Promise<TrialsSummary> {
  const { plan, inputs } = await readPlan(file, options);
  const { input, controller, sources } = plan;
  const recording = options.record && resolve(options.record);
  const draft = recording && recording + DRAFT_SUFFIX;
  checkOutputs([options.out, options.csv, options.html, recording, draft], inputs);

  const bar = new SingleBar(
    {
      format: "{bar} {value}/{total}, {failed} failed, {eta_formatted} left",
      etaBuffer: 100,
      clearOnComplete: true,
      linewrap: true,
    },
    Presets.shades_classic,
  );
  let failed = 0;
  let drawnNames: string[] | undefined;
  const run = new TrialsRun({
    ...plan,
    record: draft ? trialDraftState(draft, input.world) : undefined,
    onTrial({ index, seed, swept }, { reason, simSeconds, metrics, layout, drawn }) {
      drawnNames ??= drawn && Object.keys(drawn);
      if (options.csv || options.html) spool.add({ index, seed, swept, reason, simSeconds, metrics, layout, drawn });
      failed += +(reason !== undefined);
      bar.increment({ failed });
    },
  });
  if (options.queue && controller.policy) console.error("A policy's trials run on this machine, and not on the queue.");
  const where = run.staysLocal ? { workers: recording ? 1 : options.workers || undefined } : options;
  const { local, executor, close } = await openExecutors(where, sources.limits, warn);
  const stallReason = await executor.stallReason?.();
  if (stallReason) console.error(stallReason);
  void untilExitSignal().then(() => run.cancel());
  bar.start(run.progress.trials, 0, { failed });
  await run.execute(local, executor);
  bar.stop();
  await close();

  const summary = run.summary();
  if (summary.completed === 0) return summary;
  const plain = { ...summary, causes: summary.causes.map(({ jpeg: _, ...cause }) => cause) };
  await printJson(plain);
  console.error(describeResult(summary));
  if (recording) await (await import("./recordings.ts")).finishDraft(recording);
  if (options.out) await writeFile(options.out, `${JSON.stringify(plain, null, 2)}\n`);
  if (options.csv)
    await writeFile(
      options.csv,
      csvOf(spool.rows(), Object.keys(input.sweep ?? {}), Object.keys(summary.metrics), drawnNames ?? []),
    );
  if (options.html) await writeFile(options.html, reportOf(summary, spool.rows(), { ...input, code: controller.code }));
  return summary;
}

function describeResult({ successes, completed, rate, interval, seconds, causes }: TrialsSummary): string {
  const spread = interval ? `95% interval ${interval.map(percent).join(" to ")}` : "all trials start the same";
  const lines = causes.map(({ count, reason, index }) => `  ${count} × ${printable(reason)} [--only ${index}]`);
  return [`${successes} of ${completed} succeeded: ${percent(rate)} (${spread}), in ${seconds} s.`, ...lines].join(
    "\n",
  );
}

export async function runWorker({
  home,
  queue,
  workers = availableParallelism(),
}: CommonOptions & { queue: string; workers?: number }): Promise<void> {
  const asked = untilExitSignal();
  const local = new LocalWorkers(workers, limitsIn(home));
  const leave = await (await import("../../programs/trials/queue.ts")).joinQueue(queue, local, warn);
  console.error(`Running trials from ${new URL(queue).host}, ${workers} at a time, on ${ENGINE}.`);
  await asked;
  await leave();
  local.close();
  process.exit();
}
