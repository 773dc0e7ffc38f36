import { once } from "node:events";
import { monotonicSeconds } from "../../../platform/clock.ts";
import { ArmatureError, invalid, listed, quoted } from "../../../platform/errors.ts";
import { printable } from "../../../platform/text.ts";
import { type EpisodeActions, readEpisode } from "../../../recording/lerobot/read-dataset.ts";
import { rounded } from "../../../robot/geometry/rounding.ts";
import { type Component, decodeVector, type VectorLayout } from "../../../robot/vector-layout.ts";
import type { Stream } from "../../sdk/stream.ts";
import { printResult } from "../terminal.ts";
import { gapTo, JOINED_RAD, joinSpeedOf, planTo, stallTest } from "./approach.ts";
import { statusLine, tell } from "./console.ts";
import { type Control, type ControlOptions, withControl } from "./control.ts";
import { type Follower, layoutOf, robotIdsOf } from "./followers.ts";

/** Near enough to the first and the last frame. */
const ARRIVED_RAD = 0.005;
/** An arm that trails the episode by more than this has not repeated it. */
const NOTABLE_LAG_RAD = 0.2;
const MAX_SPANS_SHOWN = 20;
/** Spans with the same reason are joined across a gap this short. */
const SPAN_GAP_FRAMES = 3;
/** The most that the episode moves on between two targets. */
const MAX_STEP_S = 0.05;

type Targets = Record<string, number>[];

interface Report {
  /** The frames in which the guard held an arm short, and why. */
  limited: { from: number; to: number; arm: string; reason: string }[];
  /** The furthest that a goal was from the episode's, in radians. */
  maxLag: number;
}

/** Gives the arms' targets for a row of the episode. It throws for a dataset of another robot. */
function decoderFor(
  { robotType, actionNames }: EpisodeActions,
  arms: (Pick<Follower, "name" | "profile"> & Partial<Follower>)[],
): (action: number[]) => Targets {
  const own = arms.length === 1 ? arms[0].layout : undefined;
  const byProfile = own && !arms[0].profile ? [] : [layoutOf(arms, "lerobot"), layoutOf(arms, "si")];
  const layouts: VectorLayout[] = own ? [own, ...byProfile] : byProfile;
  const names = actionNames.toSorted().join();
  const namesOf = ({ action }: VectorLayout): string[] => action.map(({ name }) => name);
  const layout = layouts.find((one) => one.robotType === robotType && namesOf(one).sort().join() === names);
  if (!layout) {
    const isOld = /^(bi_)?so10[01]_follower$/.test(robotType);
    throw invalid(
      `The dataset is of a ${quoted(robotType)} with the actions ${printable(listed(actionNames))}. ${listed(arms.map(({ name }) => name))} takes those of a ${layouts[0].robotType}: ${listed(namesOf(layouts[0]))}. Nothing moved.${isOld ? " LeRobot wrote that type before it took to degrees, so its numbers may be shares of another arm's travel." : ""}`,
    );
  }
  const components = actionNames.map((name) => layout.action.find((one) => one.name === name) as Component);
  return (action) => {
    const byRobot = decodeVector(components, action);
    return robotIdsOf(layout).map((robot) => byRobot[robot]);
  };
}

/** One run of an episode on arms that are armed. */
class Playback {
  readonly report: Report = { limited: [], maxLag: 0 };
  frame = 0;
  readonly #followers: Follower[];
  readonly #streams: Stream[];
  readonly #signal: AbortSignal;

  constructor(followers: Follower[], streams: Stream[], signal: AbortSignal) {
    this.#followers = followers;
    this.#streams = streams;
    this.#signal = signal;
  }

  /** Sends the targets until the arms arrive or stall. Resolves to the gap that is left. */
  async approach(targets: Targets, speedOf: (follower: Follower) => number): Promise<number> {
    for (const hasStalled = stallTest(); ; ) {
      const gap = await this.#send(targets, speedOf);
      if (gap < ARRIVED_RAD || hasStalled(gap)) return gap;
    }
  }

  /** It interpolates between frames. After a pause of this process it goes on from where it was, and skips nothing. */
  async play({ actions, fps }: EpisodeActions, decode: (action: number[]) => Targets): Promise<void> {
    const last = actions.length - 1;
    for (let position = 0, before = monotonicSeconds(); position < last; ) {
      this.frame = Math.floor(position);
      const [from, to, share] = [actions[this.frame], actions[this.frame + 1], position - this.frame];
      const gap = await this.#send(
        decode(from.map((value, at) => value + share * (to[at] - value))),
        ({ maxSpeed }) => maxSpeed,
      );
      this.report.maxLag = Math.max(this.report.maxLag, gap);
      this.#noteLimits();
      const now = monotonicSeconds();
      position += fps * Math.min(now - before, MAX_STEP_S);
      before = now;
    }
    this.frame = last;
    await this.approach(decode(actions[last]), ({ maxSpeed }) => maxSpeed);
    this.#noteLimits();
  }

  /** Waits for the next tick, and resolves to the largest gap then. */
  async #send(targets: Targets, speedOf: (follower: Follower) => number): Promise<number> {
    this.#signal.throwIfAborted();
    for (const [at, stream] of this.#streams.entries()) stream.send(targets[at], speedOf(this.#followers[at]));
    await once(this.#streams[0], "observation", { signal: this.#signal }).catch(() => this.#signal.throwIfAborted());
    return Math.max(...this.#streams.map((stream, at) => gapTo(targets[at], this.#followers[at], stream)));
  }

  #noteLimits(): void {
    const { frame, report } = this;
    for (const [at, { latest }] of this.#streams.entries()) {
      const [arm, reason] = [this.#followers[at].name, latest?.limited];
      if (!reason) continue;
      const span = report.limited.findLast((one) => one.arm === arm && one.reason === reason);
      if (span && frame - span.to <= SPAN_GAP_FRAMES) span.to = frame;
      else report.limited.push({ from: frame, to: frame, arm, reason });
    }
  }
}

function play(control: Control, episode: EpisodeActions): Promise<Report> {
  const { followers, drive } = control;
  const decode = decoderFor(episode, followers);
  const start = decode(episode.actions[0]);
  return drive(async (streams, signal) => {
    const playback = new Playback(followers, streams, signal);
    tell("Moving slowly to the episode's first pose. Ctrl-C stops.");
    if ((await playback.approach(start, joinSpeedOf)) > JOINED_RAD) {
      for (const [at, follower] of followers.entries())
        await planTo(control, start[at], follower, streams[at], signal).catch(({ code, message }) => {
          signal.throwIfAborted();
          throw new ArmatureError(code, `The episode's first pose cannot be reached. ${message}`);
        });
      await playback.approach(start, joinSpeedOf);
    }
    tell("Playing.");
    using _status = statusLine(() => `frame ${playback.frame} of ${episode.actions.length}`);
    await playback.play(episode, decode);
    return playback.report;
  });
}

function reportText({ limited, maxLag }: Report): string[] {
  const spans = limited.map(({ from, to, arm, reason }) => `Frames ${from} to ${to}, ${arm}: ${reason}`);
  const more =
    spans.length > MAX_SPANS_SHOWN ? [`And ${spans.length - MAX_SPANS_SHOWN} more, which --json lists.`] : [];
  const advice = limited.length ? "" : " A higher --max-speed may let it keep up.";
  return [
    spans.length ? "The guard limited it:" : "The guard never limited it.",
    ...spans.slice(0, MAX_SPANS_SHOWN),
    ...more,
    ...(maxLag > NOTABLE_LAG_RAD ? [`A joint was up to ${maxLag.toFixed(2)} rad behind the episode.${advice}`] : []),
  ];
}

export async function replayEpisode(
  folder: string,
  options: ControlOptions & { episode?: number; on?: string },
): Promise<void> {
  const { episode: index, on } = options;
  if (index === undefined || on === undefined)
    throw invalid("To replay from a dataset, give both --episode N and --on UNIT_OR_WORLD.");
  const episode = await readEpisode(folder, index);
  const { actions, fps, robotType, task } = episode;
  if (!actions.length) throw invalid(`Episode ${index} has no frames.`);
  const [frames, seconds] = [actions.length, rounded<number>(actions.length / fps, 2)];
  const job = {
    command: "replay",
    names: [...new Set(on.split(",").map((name) => name.trim()))],
    count: robotType.startsWith("bi_") ? 2 : robotType.split("+").length,
    plan(units: Pick<Follower, "name" | "profile">[]): string {
      if (units.length) decoderFor(episode, units);
      return `Replay episode ${index}, ${quoted(task)}, of ${seconds} s, on ${on}. It first moves slowly to the first pose.`;
    },
  };
  const report = await withControl(job, options, (control) => play(control, episode));
  const result = { episode: index, frames, seconds, ...report, maxLag: rounded<number>(report.maxLag, 4) };
  return printResult(options, result, printable([`Played ${frames} frames.`, ...reportText(report)].join("\n")));
}
