// The sources of a real arm's actions: a rehearsed move, and a grip.
import { ArmatureError } from "../../platform/errors.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { Joints } from "../../robot/joint-space.ts";
import { positionsOf } from "../../robot/observation.ts";
import type { Steps } from "../../robot/robot.ts";
import { SQUEEZE_RAD } from "../../robot/streaming/limits.ts";
import { RestDetector } from "../../robot/trajectory/rest-detector.ts";
import { SAMPLE_PERIOD_S } from "../../robot/trajectory/segments.ts";
import { settle } from "../../robot/trajectory/settling.ts";
import type { RealRobot } from "./real-robot.ts";

const ARRIVED_RAD = 0.004;
const SETTLING = { maxOffset: 0.06, deadband: ARRIVED_RAD, maxCorrections: 3, timeoutS: 1.5, speedShare: 0.5 };
/** A joint that ends farther than this from its target has a following error. */
const MAX_SHORTFALL_RAD = SETTLING.maxOffset / 2;
/** A joint is at rest once it has stayed within this many encoder steps for this long. */
const REST = { encoderSteps: 1.5, seconds: 0.08 };

/** What it returns is asked once a period, and is true while these joints are at rest. */
function restTest(robot: RealRobot, joints: number[]): () => boolean {
  const detector = new RestDetector(joints.map((joint) => REST.encoderSteps * robot.encoderSteps[joint]));
  return () => {
    detector.add(positionsOf(robot.getObservation(), joints), robot.periodS);
    return detector.hasRestedFor(REST.seconds);
  };
}

/** Plays the samples of a move, and settles at the last. */
export function* follow(robot: RealRobot, joints: number[], samples: Joints[]): Steps<void> {
  // A goal that leads its joint is holding it up against gravity. Starting from the measured pose would let it sag.
  const leads = Float64Array.from(joints, (joint, at) => {
    const lead = (robot.goals[joint] ?? samples[0][at]) - samples[0][at];
    return Math.abs(lead) > 3 * robot.encoderSteps[joint] ? lead : 0;
  });
  const last = samples.length - 1;
  for (let sample = 0, advance = 1; sample < last; advance = robot.periodS / SAMPLE_PERIOD_S) {
    sample = Math.min(last, sample + advance);
    const [from, to] = [samples[Math.floor(sample)], samples[Math.ceil(sample)]];
    robot.sendAction({
      joints,
      positions: leads.map((lead, at) => from[at] + (to[at] - from[at]) * (sample % 1) + lead),
    });
    yield;
  }

  const end = samples[last];
  const isCloseEnough = (present: Joints): boolean =>
    end.every((target, at) => Math.abs(target - present[at]) <= ARRIVED_RAD);
  const settling = { ...SETTLING, restTest: () => restTest(robot, joints), isCloseEnough };
  const present = yield* settle(
    robot,
    joints,
    end,
    settling,
    leads.map((lead, at) => end[at] + lead),
  );
  const short = end.findIndex((target, at) => Math.abs(target - present[at]) > MAX_SHORTFALL_RAD);
  if (short >= 0) throw stalled(robot.description.joints[joints[short]].name, end[short] - present[short]);
}

export function stalled(joint: string, behind: number): ArmatureError {
  return new ArmatureError(
    "device_fault",
    `Following error: ${joint} is ${Math.abs(behind).toFixed(3)} rad from where it should be. It may have hit something, or be overloaded. The arm holds, and no longer pushes. Check it, and arm again.`,
    { fault: "following", joint },
  );
}

/** Moves a jaw until it arrives, or is blocked. It then keeps a squeeze on what blocked it, and pushes no further. */
export function* grip(robot: RealRobot, jaw: number, target: number): Steps<{ blocked: boolean }> {
  const isAtRest = restTest(robot, [jaw]);
  for (let goal = robot.goals[jaw] ?? target; ; ) {
    const [sent] = robot.sendAction({ joints: [jaw], positions: Float64Array.of(goal) }).positions;
    yield;
    const position = robot.getObservation().positions[jaw];
    goal = clamp(target, position - SQUEEZE_RAD, position + SQUEEZE_RAD);
    if (isAtRest() && Math.abs(sent - goal) < 2 * robot.encoderSteps[jaw])
      return { blocked: Math.abs(target - position) > SQUEEZE_RAD / 2 };
  }
}
