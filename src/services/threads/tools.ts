import { z } from "zod";
import type { Gate } from "../../platform/access/gate.ts";
import { toolsOf } from "../../platform/access/tool.ts";
import { ArmatureError, findNamed } from "../../platform/errors.ts";
import { OVER_LIMIT } from "../../platform/schemas.ts";
import type { Store } from "../../platform/store/store.ts";
import { LAUNCH, seed, worldName } from "../../sim/arguments.ts";
import type { Embodiments } from "../../sim/host/embodiments.ts";
import type { Agents } from "./agents.ts";
import { modelsOf } from "./models.ts";
import { STATUSES, THREADS, type Threads } from "./threads.ts";

const tool = toolsOf<{ store: Store; gate: Gate; threads: Threads; agents: Agents; embodiments: Embodiments }>(
  "threads",
  ["api"],
);

const statusFields = { status: z.enum(STATUSES), note: z.string().optional() };
const threadId = z.string();
const pageSize = z.int().min(1).max(1000, OVER_LIMIT).default(100);
const launched = z.object({ embodimentId: z.string() });
const thread = z.object({
  threadId,
  title: z.string().optional(),
  intent: z.string().optional(),
  agentless: z.boolean(),
  ...statusFields,
  model: z.string().optional(),
  maxSteps: z.number().optional(),
  maxUsd: z.number().optional(),
  steps: z.number().optional(),
  usd: z.number().optional(),
  createdAt: z.string(),
});

export const threadTools = [
  tool({
    name: "create_thread",
    description:
      'Starts a thread, which owns worlds and keeps their events. With an intent, an agent works on it with your grants: follow it with get_thread, and steer it with send_message. With snapshotId it also launches that world. Examples: {"intent": "Sort the parcels by colour"}; {"agentless": true, "snapshotId": "simulation/warehouse"}.',
    input: z.strictObject({
      agentless: z.boolean().optional().describe("true: you drive it yourself."),
      snapshotId: worldName.optional(),
      seed,
      title: z.string().max(1000, OVER_LIMIT).optional(),
      intent: z.string().max(100_000, OVER_LIMIT).optional().describe("What its agent is to do."),
      model: z.string().optional().describe("A name from list_models. The default is the first."),
      maxSteps: z.int().min(1).optional().describe("The most replies of the model in a row."),
      maxUsd: z.number().positive().optional().describe("The most that this thread may use of your budget."),
    }),
    output: z.object({ threadId, launched: launched.optional(), ...statusFields }),
    effect: "changes",
    needs: THREADS,
    async handler({ snapshotId, seed, ...details }, { store, gate, threads, agents, embodiments }, call) {
      const { caller } = call;
      const agentless = details.agentless ?? !details.intent;
      if (details.model !== undefined) findNamed("model", details.model, modelsOf(store));
      const create = (): string => threads.create(caller, { ...details, agentless });
      const world =
        snapshotId === undefined
          ? undefined
          : await embodiments.launch(
              { ...call, grants: gate.check(caller, LAUNCH) },
              { name: snapshotId, seed },
              create,
            );
      const threadId = world?.threadId ?? (await store.write(create));
      if (details.intent && !agentless) await agents.wake(caller, threadId);
      const { status, note } = threads.get(caller, threadId);
      return { threadId, launched: world && { embodimentId: world.embodimentId }, status, note };
    },
  }),
  tool({
    name: "launch_embodiment",
    description: "Launches a world into a thread that you already have. To start from nothing, use launch.",
    input: z.strictObject({ snapshotId: worldName, threadId, seed }),
    output: launched.extend({ threadId }),
    effect: "changes",
    needs: LAUNCH,
    async handler({ snapshotId, threadId, seed }, { threads, embodiments }, call) {
      const thread = (): string => threads.getOpen(call.caller, threadId).threadId;
      thread();
      const { embodimentId } = await embodiments.launch(call, { name: snapshotId, seed }, thread);
      return { threadId, embodimentId };
    },
  }),
  tool({
    name: "send_message",
    description:
      "Adds a message to one of your threads. Its agent reads it at its next step, or starts again if it was not working. To stop it at once, use kill_process.",
    input: z.strictObject({ threadId, text: z.string().regex(/\S/, "say something").max(100_000, OVER_LIMIT) }),
    output: z.object({ threadId, ...statusFields }),
    effect: "changes",
    needs: THREADS,
    async handler({ threadId, text }, { store, threads, agents }, { caller }) {
      await store.write(() => threads.addUserMessage(threads.getOpen(caller, threadId), text));
      await agents.wake(caller, threadId);
      const { status, note } = threads.get(caller, threadId);
      return { threadId, status, note };
    },
  }),
  tool({
    name: "list_threads",
    description: "Lists your threads, the newest first.",
    input: z.strictObject({ limit: pageSize, offset: z.int().min(0).default(0) }),
    output: z.object({ threads: z.array(thread) }),
    effect: "reads",
    needs: THREADS,
    handler: ({ limit, offset }, { threads }, { caller }) => ({ threads: threads.list(caller, limit, offset) }),
  }),
  tool({
    name: "get_thread",
    description:
      "Shows one of your threads, with the ids of its running worlds, and its agent's status, spending and last message.",
    input: z.strictObject({ threadId }),
    output: thread.extend({ report: z.string().optional(), embodiments: z.array(z.string()) }),
    effect: "reads",
    needs: THREADS,
    handler: ({ threadId }, { threads, embodiments }, { caller }) => ({
      ...threads.get(caller, threadId),
      report: threads.report(threadId),
      embodiments: embodiments.list(caller).flatMap((one) => (one.threadId === threadId ? one.embodimentId : [])),
    }),
  }),
  tool({
    name: "thread_events",
    description: "Lists what has happened in one of your threads, the oldest first.",
    input: z.strictObject({
      threadId,
      since: z.int().min(0).default(0).describe("The last seq that you have."),
      limit: pageSize,
    }),
    output: z.object({ events: z.array(z.looseObject({ seq: z.number(), at: z.string(), type: z.string() })) }),
    effect: "reads",
    needs: THREADS,
    handler: ({ threadId, since, limit }, { threads }, { caller }) => ({
      events: threads.events(threads.get(caller, threadId).threadId, since, limit),
    }),
  }),
  tool({
    name: "kill_process",
    description:
      'Ends one of your threads, stops what its agent moves, and closes its worlds. Example: {"pid": "thread:thread_1a2b"}.',
    input: z.strictObject({ pid: z.string().describe('"thread:" and then the thread\'s id.') }),
    output: z.object({ killed: z.string() }),
    effect: "destroys",
    needs: "identity",
    stops: () => true,
    async handler({ pid }, { store, threads, agents, embodiments }, { caller }) {
      if (!pid.startsWith("thread:"))
        throw new ArmatureError("invalid_argument", 'pid is "thread:" and then an id from list_threads.');
      const { threadId } = threads.get(caller, pid.slice("thread:".length));
      // Stop first, without waiting for the disk.
      void agents.halt(caller, threadId);
      // Ended before its worlds close, so that nothing can be launched into it meanwhile.
      await store.write(() => threads.end(threadId));
      // Again, in case a message has restarted it since.
      void agents.halt(caller, threadId);
      for (const one of embodiments.list(caller)) if (one.threadId === threadId) await embodiments.close(one);
      return { killed: pid };
    },
  }),
];
