import { z } from "zod";
import { action } from "./action.ts";

const MAX_LISTED = 200;
const COMMANDS_SHOWN = 30;
const id = z.string();

export const recordingActions = {
  recordings: action(z.strictObject({}), (_, { recordings }) => recordings.catalog.list(undefined, MAX_LISTED)),

  recordingFrame: action(z.strictObject({ id, at: z.number().min(0) }), async ({ id, at }, { recordings }) => {
    const file = recordings.catalog.finished(id);
    const { jpeg, ...frame } = await recordings.readers.call("frame", { file, at, commands: COMMANDS_SHOWN });
    return { ...frame, jpeg: jpeg && Buffer.from(jpeg).toString("base64") };
  }),

  recordingScene: action(z.strictObject({ id, scene: z.string().regex(/^\d+$/) }), ({ id, scene }, { recordings }) =>
    recordings.readers.call("viewerScene", { file: recordings.catalog.finished(id), scene }),
  ),

  stopRecording: action(z.strictObject({ id }), ({ id }, { recordings }) => recordings.stop(id, "The owner ended it.")),
};
