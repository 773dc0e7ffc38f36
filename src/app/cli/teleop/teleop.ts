import { addAbortListener } from "node:events";
import { Leader, type LeaderUnit } from "../../../hardware/teleop/leader.ts";
import { leaderMapping } from "../../../hardware/teleop/mapping.ts";
import { addressOf } from "../../../hardware/units/open-port.ts";
import { isUnverified, type Unit } from "../../../hardware/units/registry.ts";
import { raisePriority } from "../../../platform/child-process.ts";
import { ArmatureError, findNamed, invalid, listed, messageOf } from "../../../platform/errors.ts";
import { Home } from "../../../platform/store/home.ts";
import { addNames } from "../options.ts";
import { printResult } from "../terminal.ts";
import { isArmUnit } from "../unit/limp-arm.ts";
import { checkFreeForServos } from "../unit/ports.ts";
import { readUnits } from "../unit/registry.ts";
import { onKeys, statusLine, tell } from "./console.ts";
import { type Control, type ControlOptions, withControl } from "./control.ts";
import { Episodes, type RecordOptions } from "./episodes.ts";
import { profileOf } from "./followers.ts";
import { Pair } from "./pair.ts";

type TeleopOptions = ControlOptions & RecordOptions;

const MAX_PAIRS = 2;
const RECORD_ONLY = ["task", "fps", "cameras", "width", "height", "episodeSeconds"] as const;

function checkRecordOptions(options: TeleopOptions): void {
  const stray = options.record === undefined && RECORD_ONLY.find((key) => options[key] !== undefined);
  if (stray) throw invalid(`--${stray.replace(/[A-Z]/g, "-$&").toLowerCase()} is for recording. Add --record DIR.`);
  if (options.record !== undefined && !options.task?.trim())
    throw invalid('A dataset needs its task in words. Add one, such as --task "Put the cube in the tray".');
}

function leaderUnit(name: string, units: Unit[]): LeaderUnit {
  const unit = findNamed("unit", name, units);
  if (!isArmUnit(unit) || !unit.profile.leader)
    throw invalid(`${name} is a ${unit.profile.id}, and not a leader arm. The leader comes first, then the follower.`);
  if (unit.flaws) throw new ArmatureError("wrong_state", `${name} failed \`armature unit verify\`. ${unit.flaws[0]}`);
  return unit;
}

/** Reads it once, so that a leader that does not work is found before anything is asked or armed. */
async function checkLeader(leader: Leader, units: Unit[], options: TeleopOptions): Promise<void> {
  try {
    await checkFreeForServos(await addressOf(leader.unit), units, new Home(options.home));
    await leader.read();
  } catch (error) {
    const { name } = leader.unit;
    throw new ArmatureError("device_fault", `${name} cannot be read. ${messageOf(error)}`);
  }
}

function keysText(isRecording: boolean, isSimulated: boolean): string {
  const recording = ["Space or → begins an episode, and saves it", "← or Backspace discards it"];
  const keys = [...(isRecording ? recording : []), ...(isSimulated ? ["r resets the world"] : [])];
  return [
    ...keys,
    "j frees a follower that is stuck",
    `Esc or q ${isRecording ? "saves it and ends" : "ends"}`,
    "Ctrl-C stops at once.",
  ].join(". ");
}

/** Tells each change of a pair's state, and returns what the status line says of it. */
function watcherOf(pair: Pair, isOneOfTwo: boolean): () => string {
  let told: string | undefined;
  return () => {
    const { state, problem, follower, stream } = pair;
    const news = {
      joining: "is slowly joining its leader.",
      planning: "takes a planned way to its leader.",
      following: "is following.",
      holding: `holds. ${problem}`,
    }[state];
    if (news !== told) tell(`${follower.name} ${news}`);
    told = news;
    const limited = stream.latest?.limited;
    return `${isOneOfTwo ? `${follower.name} ` : ""}${limited ? `limited: ${limited}` : state}`;
  };
}

/** Follows the leaders until a key ends that. It throws the cause of any other end. */
function follow(control: Control, leaders: Leader[], episodes: Episodes | undefined, options: TeleopOptions) {
  const { followers } = control;
  const maps = followers.map((one, at) => leaderMapping(leaders[at].unit, { ...one, profile: profileOf(one) }));
  return control.drive(async (streams, failed) => {
    const { promise: ended, resolve, reject } = Promise.withResolvers<"end" | "reset">();
    const over = new AbortController();
    const signal = AbortSignal.any([failed, over.signal]);
    const pairs = streams.map((stream, at) => new Pair(control, leaders[at], maps[at], followers[at], stream, signal));
    for (const [at, stream] of streams.entries()) stream.on("observation", (seen) => episodes?.observe(at, seen));
    const watchers = pairs.map((pair) => watcherOf(pair, pairs.length > 1));
    let saving: Promise<void> | undefined;

    const beginOrSave = (): void => {
      if (episodes?.seconds !== undefined) saving = episodes.save();
      else if (pairs.every(({ state }) => state === "following")) episodes?.begin();
      else if (episodes) tell("An episode can begin once the follower has joined its leader.");
    };
    const discard = (): void => episodes?.discard();
    const finish = (how: "end" | "reset") => async (): Promise<void> => {
      await Promise.all([saving, episodes?.save()]);
      resolve(how);
    };
    using _failure = addAbortListener(failed, () => reject(failed.reason));
    using _keys = onKeys({
      ...{ space: beginOrSave, right: beginOrSave, left: discard, backspace: discard },
      ...{ escape: finish("end"), q: finish("end"), interrupt: control.interrupt },
      ...(followers[0].embodimentId && { r: finish("reset") }),
      j: () => pairs.map((pair) => pair.rejoin()),
    });
    using _status = statusLine(() => {
      const seconds = episodes?.seconds;
      if ((seconds ?? 0) >= (options.episodeSeconds ?? Infinity)) beginOrSave();
      const recording = seconds === undefined ? [] : `REC ${seconds.toFixed(1)} s`;
      return [recording, watchers.map((watch) => watch())].flat().join(" | ");
    });
    try {
      return await ended;
    } finally {
      over.abort();
      await Promise.all(pairs.map((pair) => pair.settled()));
    }
  });
}

export async function runTeleop(leaderNames: string, followerNames: string, options: TeleopOptions): Promise<void> {
  checkRecordOptions(options);
  const units = await readUnits(options);
  const leaders = addNames(leaderNames).map((name) => new Leader(leaderUnit(name, units)));
  const count = leaders.length;
  if (!count || count > MAX_PAIRS)
    throw invalid("Name one leader, or two with a comma between: the left, then the right.");
  const episodes = options.record === undefined ? undefined : new Episodes(options.record, options);
  const names = [...new Set(followerNames.split(",").map((name) => name.trim()))];
  const plan = (followers: Parameters<typeof leaderMapping>[1][]): string => {
    for (const [at, follower] of followers.entries()) leaderMapping(leaders[at].unit, follower);
    const labels = leaders.map(({ unit }) => unit.name + (isUnverified(unit as Unit) ? " (NOT VERIFIED)" : ""));
    return `Let ${listed(names)} follow ${listed(labels)}. It first moves slowly to the leader's pose.`;
  };

  try {
    for (const leader of leaders) await checkLeader(leader, units, options);
    await withControl({ command: "teleop", names, count, plan }, options, async (control) => {
      const { embodimentId } = control.followers[0];
      await episodes?.open(control);
      raisePriority();
      tell(keysText(!!episodes, !!embodimentId));
      while ((await follow(control, leaders, episodes, options)) === "reset")
        await control.call("act", { embodimentId, action: "reset" }, control.interrupted);
    });
  } finally {
    await Promise.all([episodes?.close(), ...leaders.map((leader) => leader.close())]);
  }
  const { folder: dataset, saved = [], lost = 0 } = episodes ?? {};
  if (lost) process.exitCode = 1;
  const losses = lost ? ` ${lost} more were lost.` : "";
  const text = dataset ? `Saved ${saved.length} episodes in ${dataset}.${losses}` : "Teleoperation has ended.";
  return printResult(options, { dataset, saved, lost }, text);
}
