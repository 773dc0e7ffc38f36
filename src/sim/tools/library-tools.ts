import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { z } from "zod";
import { toolsOf } from "../../platform/access/tool.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { validate } from "../../platform/parse.ts";
import { address, worldName } from "../arguments.ts";
import { worldDefinition } from "../definition.ts";
import { deviceIds, isModelPath, readDevice } from "../devices.ts";
import type { Embodiments } from "../host/embodiments.ts";
import type { SavedWorlds } from "../host/saved-worlds.ts";
import type { WorldSources } from "../model/compose.ts";
import { isBuiltIn, readWorld, summarize, type WorldSummary, worldNames } from "../world-files.ts";

const tool = toolsOf<{ sources: WorldSources; savedWorlds: SavedWorlds; embodiments: Embodiments }>("worlds", [
  "host",
  "api",
]);

const SAVE = { on: "sim:*", verb: "save" } as const;
const anyObject = z.looseObject({});

/** The tools for worlds and devices that are not running. */
export const libraryTools = [
  tool({
    name: "list_worlds",
    description:
      "Lists the worlds that launch takes by name: the built-in ones and, for a caller with a credential, those in the project's worlds/ folder.",
    input: z.strictObject({}),
    output: z.object({
      worlds: z.array(
        z.object({
          name: z.string(),
          builtIn: z.boolean(),
          description: z.string().optional(),
          problem: z.string().optional(),
        }),
      ),
    }),
    effect: "reads",
    needs: "nothing",
    async handler(_, { sources }, { caller }) {
      const worlds: WorldSummary[] = [];
      const names = worldNames(sources).filter((name) => caller || isBuiltIn(name));
      // One file at a time, so that other calls are answered in between.
      for (const name of names) worlds.push(await yieldToEventLoop(summarize(name, sources)));
      return { worlds };
    },
  }),
  tool({
    name: "get_world",
    description:
      'Gives a world\'s definition: its devices, objects, scenery, cameras and lights. Change it and pass it to save_world to make your own. Example: {"name": "simulation/desk"}.',
    input: z.strictObject({ name: worldName.describe("A name from list_worlds.") }),
    output: z.object({ name: z.string(), builtIn: z.boolean(), definition: anyObject }),
    effect: "reads",
    needs: "nothing",
    handler({ name }, { sources }, { caller }) {
      if (!caller && !isBuiltIn(name))
        throw new ArmatureError(
          "unauthenticated",
          "With no credential, only the built-in worlds can be read. The owner makes one with `armature setup`.",
        );
      if (isModelPath(name))
        throw new ArmatureError(
          "invalid_argument",
          "That is a model's path. Pass it to launch, or choose a name from list_worlds.",
        );
      return { name, builtIn: isBuiltIn(name), definition: readWorld(name, sources) };
    },
  }),
  tool({
    name: "save_world",
    description:
      'Saves a world as worlds/NAME.json in the project, for launch. With no definition it saves your running world exactly as it stands. A definition is in metres and radians, Z up; its schema is the resource armature://world.schema.json. Example: {"name": "cell", "definition": {"devices": [{"id": "arm", "device": "arm6"}], "objects": [{"id": "table", "size": [2, 2, 0.1], "position": [0, 0, -0.05], "fixed": true}, {"id": "block", "size": [0.05, 0.05, 0.05], "position": [0.4, 0, 0.025], "color": "red"}]}}.',
    input: z.strictObject({
      name: z.string().max(1024).describe("Letters, digits, '_', '.' and '-'. One that you saved before is replaced."),
      definition: anyObject.optional(),
      ...address,
    }),
    output: z.object({ name: z.string(), path: z.string(), notes: z.array(z.string()).optional() }),
    effect: "destroys",
    needs: SAVE,
    async handler({ name, definition: given, ...where }, { savedWorlds, embodiments }, call) {
      savedWorlds.checkName(call.caller, name);
      if (!given) {
        const running = await embodiments.useNamed(call, where, (world) => world.call("save", {}, call.signal));
        return savedWorlds.save(call.caller, name, running);
      }
      if (where.embodimentId !== undefined || where.threadId !== undefined)
        throw new ArmatureError("invalid_argument", "Give a definition or a running world, not both.");
      const definition = validate(worldDefinition, given, "definition");
      // Launched once, so that a world that cannot be launched is never saved.
      const trial = await embodiments.open(call.caller, { name, definition });
      trial.close();
      return { ...(await savedWorlds.save(call.caller, name, definition)), notes: trial.launchInfo.notes };
    },
  }),
  tool({
    name: "delete_world",
    description: "Deletes a world that you saved. Running copies of it go on.",
    input: z.strictObject({ name: z.string().max(1024) }),
    output: z.object({ deleted: z.string() }),
    effect: "destroys",
    needs: SAVE,
    handler: async ({ name }, { savedWorlds }, { caller }) => ({ deleted: await savedWorlds.delete(caller, name) }),
  }),
  tool({
    name: "list_devices",
    description:
      "Lists the built-in kinds of machine. The owner can register a real one, and a world can hold an arm that has a model.",
    input: z.strictObject({}),
    output: z.object({ devices: z.array(z.object({ id: z.string(), description: z.string(), protocol: z.string() })) }),
    effect: "reads",
    needs: "nothing",
    handler: () => ({
      devices: deviceIds()
        .map(readDevice)
        .map(({ id, description, protocol }) => ({ id, description, protocol })),
    }),
  }),
  tool({
    name: "get_device",
    description:
      'Gives a device\'s joints with their ranges, speed and acceleration limits and home (radians, or metres for a slide), its gripper and its protocol. Example: {"id": "so101"}.',
    input: z.strictObject({ id: z.string() }),
    output: z.looseObject({ id: z.string(), description: z.string(), protocol: z.string() }),
    effect: "reads",
    needs: "nothing",
    handler: ({ id }) => readDevice(id),
  }),
];
