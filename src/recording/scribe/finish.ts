import { open, rename, rm, stat } from "node:fs/promises";
import { ArmatureError, messageOf, systemCodeOf } from "../../core/errors.ts";
import { PRIVATE_FILE } from "../../store/home.ts";
import { DRAFT_TOPICS, PARTIAL_SUFFIX, type PackedWorld, secondsOf, TOPICS, timestampOf } from "../format.ts";
import { unpackWorld } from "../packed-world.ts";
import { Book, costOf } from "./book.ts";
import { entryOf, interpret, parsed } from "./contents.ts";
import { Puppet } from "./puppet.ts";
import { type Message, Reel } from "./reel.ts";

/** In seconds: after this long with no picture from a unit's camera, its twin is drawn. */
const CAMERA_PATIENCE = 2;
/** Of the room that the draft leaves. The rest is for the index. */
const USABLE = 0.8;
const KEPT = new Set<string>(Object.values(DRAFT_TOPICS));

interface Job {
  /** Or any recording that was cut short. */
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

/** Writes the indexed file. It appears whole, or not at all. */
export async function finish(job: Job): Promise<Finished> {
  const partial = job.file + PARTIAL_SUFFIX;
  try {
    const { size } = await stat(job.draft);
    await rm(partial, { force: true });
    const handle = await open(partial, "wx", PRIVATE_FILE);
    const puppet = new Puppet();
    try {
      const finished = await develop(new Reel(job.draft), new Book(handle), puppet, size, job.allowance);
      await handle.sync();
      await rename(partial, job.file);
      return finished;
    } finally {
      puppet.become(undefined);
      await handle.close();
      await rm(partial, { force: true });
    }
  } catch (error) {
    throw systemCodeOf(error) && !(error instanceof ArmatureError)
      ? new ArmatureError("wrong_state", `It could not be finished: ${messageOf(error)}.`)
      : error;
  }
}

async function develop(reel: Reel, book: Book, puppet: Puppet, size: number, allowance: number): Promise<Finished> {
  const spare = USABLE * (allowance - size);
  let [copied, added, seconds, stamp] = [0, 0, 0, 0n];
  let [ended, thinned, stale] = [false, false, false];
  let [nextPicture, lastPhotograph] = [0, 0];

  const add = async (topic: string, message: object | undefined): Promise<void> => {
    if (!message) return;
    const data = Buffer.from(JSON.stringify({ timestamp: timestampOf(stamp), ...message }));
    added += costOf(data);
    await book.add(topic, stamp, data);
  };
  const draw = async (last: boolean): Promise<void> => {
    const { picturesPerSecond, camera } = reel.about;
    const filmed = reel.about.kind === "real" && camera && seconds - lastPhotograph < CAMERA_PATIENCE;
    if (!picturesPerSecond || filmed || !stale || (seconds < nextPicture && !last)) return;
    [nextPicture, stale] = [(Math.floor(seconds * picturesPerSecond) + 1) / picturesPerSecond, false];
    await add(TOPICS.renderings, await puppet.picture(camera));
  };
  const show = async (last: boolean): Promise<void> => {
    stale = true;
    // The room is spread over the whole recording, so that its end is as well shown as its start.
    if (!last && added > (spare * copied) / size) {
      thinned = true;
      return;
    }
    await add(TOPICS.joints, puppet.joints());
    await add(TOPICS.transforms, puppet.transforms(stamp));
    await draw(last);
  };

  /** Returns whether there is anything new to show. */
  const follow = (message: Message): boolean => {
    if (message.topic === TOPICS.tape) {
      const entry = entryOf(message);
      const moved = puppet.take(entry);
      ended = entry.kind === "end";
      // These take no time, and each would otherwise wait for a picture until the clock next moves.
      if (entry.kind === "edit" || entry.kind === "reset") nextPicture = 0;
      return moved;
    }
    const contents = parsed<PackedWorld>(message);
    if (message.topic !== TOPICS.world) return false;
    puppet.become(unpackWorld(contents, reel.attachments));
    [ended, nextPicture] = [false, 0];
    // A twin is packed in whatever pose it last rehearsed.
    return reel.about.kind === "sim";
  };

  await reel.play(async (message) => {
    if (!KEPT.has(message.topic)) return true;
    // First, so that a malformed message is not copied.
    const moved = interpret(() => follow(message));
    if (!copied) await book.start(reel.about);
    stamp = message.stamp;
    seconds = secondsOf(reel.about, stamp);
    copied += message.data.length;
    await book.attach(reel.attachments, stamp);
    await book.add(message.topic, stamp, message.data);
    if (message.topic === TOPICS.photographs) lastPhotograph = seconds;
    if (moved) await show(false);
    return true;
  });
  if (!copied) {
    const problem = reel.damage ? `damaged (${reel.damage})` : "cut short";
    throw new ArmatureError("invalid_argument", `It was ${problem} before it held anything.`);
  }
  if (thinned) await show(true);
  else await draw(true);
  await book.end();
  const remarks = [
    !ended && "It was cut short, and is kept up to there.",
    reel.damage && `What follows is damaged (${reel.damage}).`,
    thinned && "To fit its room, it has fewer pictures, joints and transforms.",
  ];
  return { seconds, bytes: book.bytes, remark: remarks.filter(Boolean).join(" ") || undefined };
}
