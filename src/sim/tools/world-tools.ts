import { z } from "zod";
import { type Call, type Need, toolsOf } from "../../platform/access/tool.ts";
import { validateArguments } from "../../platform/parse.ts";
import { briefJsonSchema, modelArgs } from "../../platform/schemas.ts";
import { ACTIONS, type ActionName, type WorldAction } from "../actions.ts";
import { address, COMMAND, LAUNCH, READ, seed, worldName } from "../arguments.ts";
import { isModelPath } from "../devices.ts";
import type { Address, Embodiment, Embodiments } from "../host/embodiments.ts";
import type { WorldThreads } from "../host/world-threads.ts";
import { launchResult, robotControls, type WorldDescription, worldDescription } from "../results.ts";
import { cameraTools } from "./camera-tools.ts";
import { motionTools } from "./motion-tools.ts";

export interface WorldServices {
  threads: WorldThreads;
  embodiments: Embodiments;
  recordings: { start(call: Call, where: Address): Promise<string> };
}

const tool = toolsOf<WorldServices>("worlds", ["host", "api"]);

const ACTION_NAMES = Object.keys(ACTIONS) as [ActionName, ...ActionName[]];
const ACTION_NEEDS: Partial<Record<ActionName, Need>> = { stop: "identity", describe: READ, load: LAUNCH };

function describe(
  { embodiments }: WorldServices,
  { signal }: Call,
  embodiment: Embodiment,
  frames?: string[],
): Promise<WorldDescription> {
  return embodiments.use(embodiment, (world) =>
    world.call("describe", { embodimentId: embodiment.embodimentId, frames }, signal),
  );
}

/** The world's schema would be most of list_controls' result, and is available as a resource, so it is left out. */
const BRIEF_LOAD = z.strictObject({
  world: ACTIONS.load.payload.shape.world.extend({ scene: z.looseObject({}).optional() }),
});
const CONTROLS = ACTION_NAMES.map((action) => ({
  channelId: "sim",
  action,
  label: ACTIONS[action].label,
  schema: briefJsonSchema(action === "load" ? BRIEF_LOAD : ACTIONS[action].payload),
}));

/** The tools for running worlds. */
export const worldTools = [
  tool({
    name: "launch",
    description:
      'Starts a simulated world with real contact physics, and describes it: robots, objects and cameras. Next, call observe to look and ik to move. Its clock stands still between commands. Units are metres, radians and seconds; Z is up; quaternions are [w, x, y, z]. Example: {"world": "simulation/warehouse"}.',
    input: z.strictObject({
      world: worldName,
      seed,
      args: modelArgs.optional().describe("A xacro file's arguments."),
      record: z.boolean().optional().describe("Also start_recording."),
    }),
    output: launchResult,
    effect: "changes",
    needs: LAUNCH,
    async handler({ world: name, seed, args, record }, services, call) {
      const { threads, embodiments, recordings } = services;
      const thread = (): string =>
        call.memory.thread
          ? threads.getOpen(call.caller, call.memory.thread).threadId
          : threads.create(call.caller, { title: name, agentless: true, implicit: true });
      const embodiment = await embodiments.launch(call, { name, seed, args }, thread);
      const { threadId, embodimentId } = embodiment;
      const launchInfo = await embodiments.use(embodiment, async (world) => world.launchInfo);
      const giveUp = async (error: unknown): Promise<never> => {
        await embodiments.close(embodiment);
        throw error;
      };
      const recordingId = record ? await recordings.start(call, { embodimentId }).catch(giveUp) : undefined;
      return { threadId, embodimentId, recordingId, ...launchInfo, ...(await describe(services, call, embodiment)) };
    },
  }),
  tool({
    name: "list_embodiments",
    description: "Lists your running worlds. One that is `saved` was idle, and comes back as it was when you use it.",
    input: z.strictObject({ threadId: z.string().optional().describe("Only those of this thread.") }),
    output: z.object({
      embodiments: z.array(
        z.object({
          embodimentId: z.string(),
          threadId: z.string(),
          world: z.string(),
          launchedAt: z.string(),
          status: z.enum(["loaded", "saved", "lost"]),
        }),
      ),
    }),
    effect: "reads",
    needs: "identity",
    handler: ({ threadId }, { embodiments }, { caller }) => ({
      embodiments: embodiments.list(caller).filter((one) => (threadId ?? one.threadId) === one.threadId),
    }),
  }),
  tool({
    name: "describe_world",
    description:
      "Gives the exact state of a running world: each robot's joints (radians or metres) and tool pose, each object's centre, orientation and full size (metres, in the world's frame, Z up), the cameras, and what touches what.",
    input: z.strictObject({
      frames: z
        .array(z.string())
        .max(1000)
        .optional()
        .describe("Sites or bodies of the robots, whose poses you also want."),
      ...address,
    }),
    output: worldDescription,
    effect: "reads",
    needs: READ,
    handler: ({ frames, ...where }, services, call) =>
      describe(services, call, services.embodiments.find(call, where), frames),
  }),
  ...motionTools,
  ...cameraTools,
  tool({
    name: "list_controls",
    description:
      "Lists the actions that act takes, each with its payload's schema, and each robot's joints, actuators and frames, with their ranges.",
    input: z.strictObject(address),
    output: z.object({
      controls: z.array(
        z.object({
          channelId: z.string(),
          action: z.string(),
          label: z.string(),
          schema: z.looseObject({}) as z.ZodType<object>,
        }),
      ),
      robots: z.array(robotControls),
    }),
    effect: "reads",
    needs: READ,
    handler: async (where, services, call) => ({
      controls: CONTROLS,
      robots: await services.embodiments.useNamed(call, where, (world) => world.call("controls", {})),
    }),
  }),
  tool({
    name: "act",
    description:
      'Does one low-level action in a running world: work the gripper, set joints or actuators, step or run the clock, reset, add a robot. list_controls gives each payload. Examples: {"action": "grip", "payload": {"close": true}}; {"action": "step", "payload": {"n": 500}}; {"action": "reset"}.',
    input: z.strictObject({ action: z.enum(ACTION_NAMES), payload: z.looseObject({}).optional(), ...address }),
    output: z.looseObject({}) as z.ZodType<object>,
    effect: "changes",
    needs: COMMAND,
    needsFor: ({ action }) => ACTION_NEEDS[action] ?? COMMAND,
    stops: ({ action }) => action === "stop",
    async handler({ action: name, payload: given = {}, ...where }, services, call) {
      const payload = validateArguments<unknown>(ACTIONS[name].payload, given, `The payload of ${name}`);
      const action = { name, payload } as WorldAction;
      const embodiment = services.embodiments.find(call, where);
      if (name === "stop" || name === "reset") services.embodiments.endPrograms(embodiment.embodimentId, `a ${name}`);
      if (action.name === "add_robot" && isModelPath(action.payload.device))
        await services.embodiments.moveToOwnWorker(call.caller, embodiment, call.signal);
      if (action.name === "describe") return describe(services, call, embodiment);
      if (action.name !== "load")
        return services.embodiments.use(embodiment, (world) => world.call("act", { action }, call.signal));
      const { world } = action.payload;
      await services.embodiments.replace(call.caller, embodiment, { name: world.name, definition: world.scene });
      return describe(services, call, { ...embodiment, status: "loaded" });
    },
  }),
  tool({
    name: "close_world",
    description: "Ends a running world. Its state is lost, unless you called save_world first.",
    input: z.strictObject(address),
    output: z.object({ closed: z.string() }),
    effect: "destroys",
    needs: "identity",
    async handler(where, { embodiments }, call) {
      const embodiment = embodiments.find(call, where);
      await embodiments.close(embodiment);
      return { closed: embodiment.embodimentId };
    },
  }),
];
