import { z } from "zod";
import type { Gate } from "../../platform/access/gate.ts";
import { grantedFile } from "../../platform/access/granted-files.ts";
import { tightestLimit } from "../../platform/access/grants.ts";
import { type Call, toolsOf } from "../../platform/access/tool.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { checkProgramSize } from "../../platform/project/program-source.ts";
import { waitSeconds } from "../../platform/schemas.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Recordings } from "../../recording/recordings.ts";
import type { Envelope } from "../../robot/limits.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import { policyServerNamed, policyUse } from "../policies/registry.ts";
import { controllerOf, trialsArguments } from "./arguments.ts";
import { TRIALS, type TrialJobs } from "./jobs.ts";
import type { TrialsSummary } from "./run.ts";

export interface TrialServices {
  gate: Gate;
  store: Store;
  sources: WorldSources;
  trialJobs: TrialJobs;
  recordings: Recordings;
  /** The limits that hold for a caller on a real unit. */
  envelopeOf(call: Call, unit: string): Envelope;
}

const tool = toolsOf<TrialServices>("code", ["host", "api"]);

const id = z.string().describe("From sim_trials.");
const record = z.boolean().optional().describe("With only: records that trial, for read_recording and the workbench.");
const pictures = z
  .boolean()
  .optional()
  .describe("Adds a picture of the first failure of each cause, in the order of `causes`.");

function shown(
  summary: TrialsSummary,
  withPictures: boolean | undefined,
  { pictureBytes = Infinity }: Call,
): TrialsSummary {
  let room = withPictures ? pictureBytes : 0;
  const causes = summary.causes.map(({ jpeg, ...cause }) => {
    room -= jpeg?.length ?? 0;
    return room >= 0 ? { ...cause, jpeg } : cause;
  });
  const hint =
    summary.status === "running"
      ? "Still running. Call get_trials with this id and wait: true."
      : causes.length && !withPictures
        ? "To see the failures, call get_trials with pictures: true. To get one's logs, call sim_trials again with only: its index."
        : undefined;
  return { ...summary, causes, note: summary.note ?? hint };
}

export const trialTools = [
  tool({
    name: "sim_trials",
    description:
      'Runs a program, as evaluate_code takes it, or a policy, many times in fresh randomised copies of a world. It gives the success rate with its 95% interval, the program\'s metrics, and the failures grouped by cause. If the status is still "running" when it returns, poll get_trials. Example: {"world": "simulation/warehouse", "trials": 50, "code": "await robot.pick(\'parcel_red\'); await robot.place(\'bin_left\')", "success": "world.inside(\'parcel_red\', \'bin_left\')"}.',
    input: trialsArguments.extend({ record, wait: waitSeconds(true), pictures }),
    effect: "changes",
    needs: TRIALS,
    async handler(
      { record, wait, pictures, ...input },
      { gate, store, sources, trialJobs, recordings, envelopeOf },
      call,
    ) {
      const { caller, signal } = call;
      const controller = controllerOf(input, sources.limits, {
        program: (path) => grantedFile(sources.project, path, (need) => gate.check(caller, need)).absolute,
        policy(name) {
          gate.check(caller, policyUse(name));
          return policyServerNamed(store, name);
        },
      });
      checkProgramSize(Buffer.byteLength(input.success ?? ""), sources.limits);
      const envelope = input.limitsOf === undefined ? undefined : envelopeOf(call, input.limitsOf);
      const startRecording = record ? () => recordings.reserveForTrial(caller, input.world) : undefined;
      const plan = {
        startRecording,
        input,
        controller,
        sources,
        envelope,
        maxCpuSeconds: tightestLimit(call.grants, "maxCpuSeconds"),
      };
      const { id, fresh } = trialJobs.start(caller, plan, call.memory.thread);
      const summary = await trialJobs.wait(call, id, wait);
      if (signal.aborted && fresh) trialJobs.cancel(caller, id);
      if (summary.error && summary.completed === 0) throw ArmatureError.fromBody(summary.error);
      return shown(summary, pictures, call);
    },
  }),
  tool({
    name: "get_trials",
    description:
      'Gives the result of a run of sim_trials, or how far it has come. Example: {"id": "trials_1a2b", "wait": true}.',
    input: z.strictObject({ id, wait: waitSeconds(false), pictures }),
    effect: "reads",
    needs: "identity",
    handler: async ({ id, wait, pictures }, { trialJobs }, call) =>
      shown(await trialJobs.wait(call, id, wait), pictures, call),
  }),
  tool({
    name: "cancel_trials",
    description: "Ends a run of sim_trials, and gives the result of the trials that were done.",
    input: z.strictObject({ id, wait: waitSeconds(false) }),
    effect: "destroys",
    needs: "identity",
    async handler({ id, wait }, { trialJobs }, call) {
      trialJobs.cancel(call.caller, id);
      return shown(await trialJobs.wait(call, id, wait), false, call);
    },
  }),
];
