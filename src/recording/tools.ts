import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Channels } from "../hardware/channels/channels.ts";
import { type Call, toolsOf } from "../platform/access/tool.ts";
import { ArmatureError, listed } from "../platform/errors.ts";
import { waitSeconds } from "../platform/schemas.ts";
import { address, READ } from "../sim/arguments.ts";
import { type Recording, recording, type StoredRecording } from "./catalog.ts";
import { PICTURE_RATE_HZ, SAMPLE_RATE_HZ } from "./format.ts";
import type { Recordings } from "./recordings.ts";

const MAX_COMMANDS_SHOWN = 10;

const tool = toolsOf<{ recordings: Recordings; channels: Channels }>("recordings", ["host", "api"]);
const recordingId = z.string().describe("From start_recording or list_recordings.");

/** Only the host endpoint gets the file's path: a caller on another computer has no use for it. */
function shown({ principal: _, file, ...rest }: StoredRecording, { endpoint }: Call): Recording {
  return { ...rest, file: endpoint === "host" ? file : undefined };
}

function onlyLive({ catalog }: Recordings, { caller }: Call): string {
  const ids = catalog.list(caller).flatMap((one) => (one.status === "recording" ? one.recordingId : []));
  if (ids.length === 1) return ids[0];
  throw ids.length
    ? new ArmatureError("invalid_argument", `You are making several. Give recordingId: ${listed(ids)}.`)
    : new ArmatureError("not_found", "You are recording nothing. See list_recordings for those that have ended.");
}

export const recordingTools = [
  tool({
    name: "start_recording",
    description:
      'Records a running world, or a real unit with an open channel, to an MCAP file: commands, joints, transforms and pictures. It changes nothing in the run, and goes on until stop_recording, or until the world or channel closes. Examples: {}; {"unit": "left_arm"}.',
    input: z.strictObject({
      unit: z.string().optional().describe("An id from list_units, in place of a world."),
      camera: z
        .string()
        .optional()
        .describe('Default: the first of a world, or all of a real unit. "twin" in place of those.'),
      picturesPerSecond: z
        .int()
        .min(0)
        .max(SAMPLE_RATE_HZ)
        .default(PICTURE_RATE_HZ)
        .describe("Use 30 for a dataset of a real unit."),
      ...address,
    }),
    output: recording,
    effect: "changes",
    needs: { on: "unit:*", verb: "read" },
    needsFor: ({ unit }, { channels }, caller) =>
      unit === undefined ? READ : channels.permission(caller, unit, "read"),
    handler: async (request, { recordings }, call) =>
      shown(recordings.catalog.find(await recordings.start(call, request)), call),
  }),
  tool({
    name: "stop_recording",
    description:
      "Ends a recording, and waits for its file. It stops no robot. If the status is still `finishing`, call it again with the id.",
    input: z.strictObject({
      recordingId: recordingId.optional().describe("Needed only if you are making several, or it has ended."),
      wait: waitSeconds(true),
    }),
    output: recording,
    effect: "changes",
    needs: "identity",
    async handler({ recordingId, wait }, { recordings }, call) {
      const { recordingId: id } = recordings.catalog.find(recordingId ?? onlyLive(recordings, call), call.caller);
      await Promise.race([recordings.stop(id), sleep(1000 * wait, undefined, { ref: false })]);
      const ended = shown(recordings.catalog.find(id), call);
      return ended.status === "recording" ? { ...ended, status: "finishing" as const } : ended;
    },
  }),
  tool({
    name: "list_recordings",
    description: "Lists your recordings, the newest first.",
    input: z.strictObject({ limit: z.int().min(1).max(1000).default(20) }),
    output: z.object({ recordings: z.array(recording), more: z.boolean() }),
    effect: "reads",
    needs: "identity",
    handler({ limit }, { recordings }, call) {
      const own = recordings.catalog.list(call.caller, limit + 1);
      return { recordings: own.slice(0, limit).map((one) => shown(one, call)), more: own.length > limit };
    },
  }),
  tool({
    name: "read_recording",
    description:
      'Shows one moment of a finished recording: its picture, the joints, and the last commands before it. Example: {"recordingId": "rec_1a2b", "at": 2.5}.',
    input: z.strictObject({
      recordingId,
      at: z.number().min(0).max(1e9).optional().describe("In seconds from its start. Default: its end."),
    }),
    effect: "reads",
    needs: "identity",
    async handler({ recordingId, at = 1e9 }, { recordings: { catalog, readers } }, { caller }) {
      const file = catalog.finished(recordingId, caller);
      const { time, joints, commands, jpeg } = await readers.call("frame", { file, at, commands: MAX_COMMANDS_SHOWN });
      return { at: time, joints, commands, jpeg };
    },
  }),
  tool({
    name: "delete_recording",
    description: "Deletes one of your recordings for good, to make room for more.",
    input: z.strictObject({ recordingId }),
    output: z.object({ deleted: z.string() }),
    effect: "destroys",
    freesDisk: true,
    needs: "identity",
    async handler({ recordingId }, { recordings }, { caller }) {
      recordings.catalog.find(recordingId, caller);
      await recordings.stop(recordingId);
      await recordings.catalog.remove(recordingId);
      return { deleted: recordingId };
    },
  }),
];
