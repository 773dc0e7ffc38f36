import { ArmatureError } from "../../core/errors.ts";
import type { ArmReading } from "../../drivers/contracts.ts";
import type { JointLimits } from "../../robot/joint-space.ts";
import { clamp } from "../../robot/geometry/pose.ts";
import { SAMPLE_PERIOD_S } from "../../robot/trajectory/segments.ts";

/** All in radians. */
const ARRIVED = 0.004;
/** A servo under load stops short of its goal, which is then moved on by up to this. */
const LARGEST_TRIM = 0.06;
/** A jaw that is this far behind its goal, and still, has met something. It is left this far behind, which is its squeeze. */
export const SQUEEZE = 0.1;
/** In seconds. */
const STILL_FOR = 0.08;
const LONGEST_SETTLING = 1.5;
const MAX_TRIMS = 3;

export interface Tick {
  reading: ArmReading;
  /** Since the last one, in seconds. */
  elapsed: number;
}

/** Each `yield` gives the goals to write, by the joint's index, and gets what was then measured. */
export type Motion<Result> = Generator<Map<number, number>, Result, Tick>;

/** One joint that a motion drives. */
export interface Axis extends JointLimits {
  name: string;
  index: number;
  goal: number;
  /** The angle of an encoder step. */
  step: number;
}

/** Whatever is wanted, the goal stays in range and moves no faster than the joint may. */
function slew(axes: Axis[], wanted: number[], elapsed: number): Map<number, number> {
  for (const [at, axis] of axes.entries()) {
    const reach = axis.maxSpeed * elapsed;
    const allowed = clamp(wanted[at], Math.min(axis.lower, axis.goal), Math.max(axis.upper, axis.goal));
    axis.goal = clamp(allowed, axis.goal - reach, axis.goal + reach);
  }
  return new Map(axes.map(({ index, goal }) => [index, goal]));
}

/** Counts how long joints have stayed within an encoder step. */
function stillness(axes: Axis[]): (tick: Tick) => boolean {
  let [anchor, still] = [axes.map(() => Number.NaN), 0];
  return ({ reading, elapsed }) => {
    const positions = axes.map(({ index }) => reading.positions[index]);
    if (axes.every(({ step }, at) => Math.abs(positions[at] - anchor[at]) < 1.5 * step)) still += elapsed;
    else [anchor, still] = [positions, 0];
    return still >= STILL_FOR;
  };
}

export function* follow(axes: Axis[], samples: Float64Array[]): Motion<void> {
  // A goal that leads its joint is holding it up against gravity. Starting from the measured pose would let it sag.
  const trims = axes.map(({ goal, step }, at) =>
    Math.abs(goal - samples[0][at]) > 3 * step ? goal - samples[0][at] : 0,
  );
  const end = samples[samples.length - 1];
  let elapsed = SAMPLE_PERIOD_S;
  for (let time = 0; time < samples.length - 1; ) {
    time = Math.min(samples.length - 1, time + elapsed / SAMPLE_PERIOD_S);
    const [from, to] = [samples[Math.floor(time)], samples[Math.ceil(time)]];
    const wanted = trims.map((trim, at) => from[at] + (to[at] - from[at]) * (time % 1) + trim);
    ({ elapsed } = yield slew(axes, wanted, elapsed));
  }

  for (let round = 0, waited = 0, isStill = stillness(axes); ; ) {
    const wanted = trims.map((trim, at) => end[at] + trim);
    const before = axes.map(({ goal }) => goal);
    const goals = slew(axes, wanted, elapsed / 2);
    const tick = yield axes.some(({ goal }, at) => goal !== before[at]) ? goals : new Map();
    ({ elapsed } = tick);
    waited += elapsed;
    if (!isStill(tick) && waited < LONGEST_SETTLING) continue;
    const shortfalls = axes.map(({ index }, at) => end[at] - tick.reading.positions[index]);
    if (shortfalls.every((short) => Math.abs(short) <= ARRIVED)) return;
    if (round++ === MAX_TRIMS || waited >= LONGEST_SETTLING) return checkArrival(axes, shortfalls);
    for (const [at, short] of shortfalls.entries())
      if (Math.abs(short) > ARRIVED) trims[at] = clamp(trims[at] + short, -LARGEST_TRIM, LARGEST_TRIM);
    isStill = stillness(axes);
  }
}

function checkArrival(axes: Axis[], shortfalls: number[]): void {
  const worst = shortfalls.findIndex((short) => Math.abs(short) > LARGEST_TRIM / 2);
  if (worst >= 0) throw stalled(axes[worst].name, shortfalls[worst]);
}

export function stalled(joint: string, behind: number): ArmatureError {
  return new ArmatureError(
    "device_fault",
    `Following error: ${joint} is ${Math.abs(behind).toFixed(3)} rad from where it should be. It may have hit something, or be overloaded. The arm holds, and no longer pushes. Check it, and arm again.`,
    { fault: "following", joint },
  );
}

/** Moves a jaw until it arrives, or is blocked. It then keeps a squeeze on what blocked it, and pushes no further. */
export function* grip(jaw: Axis, target: number): Motion<{ blocked: boolean }> {
  const isStill = stillness([jaw]);
  for (let elapsed = SAMPLE_PERIOD_S, position: number | undefined; ; ) {
    const wanted = position === undefined ? jaw.goal : clamp(target, position - SQUEEZE, position + SQUEEZE);
    const tick = yield slew([jaw], [wanted], elapsed);
    ({ elapsed } = tick);
    position = tick.reading.positions[jaw.index];
    if (isStill(tick) && Math.abs(jaw.goal - clamp(target, position - SQUEEZE, position + SQUEEZE)) < 2 * jaw.step)
      return { blocked: Math.abs(target - position) > SQUEEZE / 2 };
  }
}
