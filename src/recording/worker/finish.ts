import { open, rename, rm, stat } from "node:fs/promises";
import { ArmatureError, messageOf, systemCodeOf } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import { draftTopicsOf, PARTIAL_SUFFIX, type PackedWorld, secondsOf, TOPICS, timestampOf } from "../format.ts";
import { unpackWorld } from "../packed-world.ts";
import { type Message, RecordingReader } from "./mcap-reader.ts";
import { RecordingWriter, storedBytesOf } from "./mcap-writer.ts";
import { blamingMessage, parseMessage, parseTapeEntry } from "./messages.ts";
import { Playback } from "./playback.ts";

/** After this long with no picture from a unit's camera, its twin is rendered instead. */
const CAMERA_TIMEOUT_S = 2;
/**
 * The share of the space left after the draft that joints, transforms and pictures may use. The rest is for the index.
 */
const USABLE_SHARE = 0.8;

interface FinishJob {
  /** A draft, or any recording that was cut short. */
  draft: string;
  file: string;
  /** The most that the file may take, in bytes. */
  allowance: number;
}

export interface Finished {
  seconds: number;
  bytes: number;
  remark?: string;
}

/** Writes the indexed file, atomically. */
export async function finish(job: FinishJob): Promise<Finished> {
  const partial = job.file + PARTIAL_SUFFIX;
  try {
    const { size } = await stat(job.draft);
    await rm(partial, { force: true });
    const handle = await open(partial, "wx", PRIVATE_FILE);
    const playback = new Playback();
    try {
      const finished = await writeIndexed(
        new RecordingReader(job.draft),
        new RecordingWriter(handle),
        playback,
        size,
        job.allowance,
      );
      await handle.sync();
      await rename(partial, job.file);
      return finished;
    } finally {
      playback.setWorld(undefined);
      await handle.close();
      await rm(partial, { force: true });
    }
  } catch (error) {
    throw systemCodeOf(error) && !(error instanceof ArmatureError)
      ? new ArmatureError("wrong_state", `It could not be finished: ${messageOf(error)}.`)
      : error;
  }
}

async function writeIndexed(
  reader: RecordingReader,
  writer: RecordingWriter,
  playback: Playback,
  size: number,
  allowance: number,
): Promise<Finished> {
  const spare = USABLE_SHARE * (allowance - size);
  let [copied, added, seconds, stamp] = [0, 0, 0, 0n];
  let [ended, thinned, stale] = [false, false, false];
  let [nextPicture, lastRealPicture] = [0, 0];
  let copiedTopics: string[] | undefined;

  const add = async (topic: string, message: object | undefined): Promise<void> => {
    if (!message) return;
    const data = Buffer.from(JSON.stringify({ timestamp: timestampOf(stamp), ...message }));
    added += storedBytesOf(data);
    await writer.add(topic, stamp, data);
  };
  const draw = async (last: boolean): Promise<void> => {
    const { picturesPerSecond, camera } = reader.about;
    const hasRealPicture = reader.about.kind === "real" && camera && seconds - lastRealPicture < CAMERA_TIMEOUT_S;
    if (!picturesPerSecond || hasRealPicture || !stale || (seconds < nextPicture && !last)) return;
    [nextPicture, stale] = [(Math.floor(seconds * picturesPerSecond) + 1) / picturesPerSecond, false];
    await add(TOPICS.renderedPictures, await playback.picture(camera));
  };
  const show = async (last: boolean): Promise<void> => {
    stale = true;
    // Spread the space over the whole recording, so that its end gets as many samples as its start.
    if (!last && added > (spare * copied) / size) {
      thinned = true;
      return;
    }
    await add(TOPICS.joints, playback.joints());
    await add(TOPICS.transforms, playback.transforms(stamp));
    await draw(last);
  };

  /** Returns whether there is anything new to show. */
  const follow = (message: Message): boolean => {
    if (message.topic === TOPICS.tape) {
      const entry = parseTapeEntry(message);
      const moved = playback.apply(entry);
      ended = entry.kind === "end";
      // These take no simulated time, so without this their picture would wait until the clock next moves.
      if (entry.kind === "edit" || entry.kind === "reset") nextPicture = 0;
      return moved;
    }
    const contents = parseMessage<PackedWorld>(message);
    if (message.topic !== TOPICS.world) return false;
    playback.setWorld(unpackWorld(contents, reader.attachments));
    [ended, nextPicture] = [false, 0];
    // A twin is packed in whatever pose it last rehearsed, which is not the unit's.
    return reader.about.kind === "sim";
  };

  await reader.forEachMessage(async (message) => {
    copiedTopics ??= draftTopicsOf(reader.about);
    if (!copiedTopics.includes(message.topic)) return true;
    // First, so that a malformed message is not copied.
    const moved = blamingMessage(() => follow(message));
    if (!copied) await writer.start(reader.about);
    stamp = message.stamp;
    seconds = secondsOf(reader.about, stamp);
    copied += message.data.length;
    await writer.attach(reader.attachments, stamp);
    await writer.add(message.topic, stamp, message.data);
    if (message.topic === TOPICS.realPictures) lastRealPicture = seconds;
    if (moved) await show(false);
    return true;
  });
  if (!copied) {
    const problem = reader.damage ? `damaged (${reader.damage})` : "cut short";
    throw new ArmatureError("invalid_argument", `It was ${problem} before it held anything.`);
  }
  if (thinned) await show(true);
  else await draw(true);
  await writer.end();
  const remarks = [
    !ended && "It was cut short, and is kept up to there.",
    reader.damage && `What follows is damaged (${reader.damage}).`,
    thinned && "To fit its size limit, it has fewer pictures, joints and transforms.",
  ];
  return { seconds, bytes: writer.bytes, remark: remarks.filter(Boolean).join(" ") || undefined };
}
