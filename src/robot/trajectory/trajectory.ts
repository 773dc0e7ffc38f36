import { copyOf, type JointLimits, type Joints } from "../joint-space.ts";
import { endOf, type Path } from "./path.ts";
import { fastestPhases, type Phase } from "./path-speeds.ts";

export interface Setpoint {
  position: Joints;
  velocity: Joints;
}

/** The fastest motion along a path, from rest to rest, within each joint's speed and acceleration. */
export class Trajectory {
  /** In seconds. */
  readonly duration: number;
  readonly end: Joints;
  readonly #phases: Phase[];

  constructor(path: Path, limits: readonly JointLimits[]) {
    this.#phases = fastestPhases(path, limits);
    this.duration = this.#phases.reduce((sum, { durationS }) => sum + durationS, 0);
    this.end = endOf(path);
  }

  /**
   * One for the end of each period, leaving out the first `from` and any after the first `to`. The last of them all is
   * `end`, at rest. The same object is yielded each time.
   */
  *setpoints(periodS: number, from = 0, to = Infinity): Generator<Setpoint, void> {
    const [position, velocity] = [copyOf(this.end), new Float64Array(this.end.length)];
    const setpoint = { position, velocity };
    let [tick, beganS] = [from + 1, 0];
    for (const phase of this.#phases) {
      for (; tick <= to && tick * periodS < beganS + phase.durationS; tick++) {
        sample(phase, tick * periodS - beganS, setpoint);
        yield setpoint;
      }
      beganS += phase.durationS;
    }
    if (tick > to) return;
    position.set(this.end);
    velocity.fill(0);
    yield setpoint;
  }

  /** For how many seconds it is the same motion as one along a path that begins with the same pieces. */
  timeSharedWith(other: Trajectory): number {
    let sharedS = 0;
    for (const [index, { acceleration, durationS }] of this.#phases.entries()) {
      const theirs = other.#phases[index];
      if (!theirs || Math.abs(theirs.acceleration - acceleration) > 1e-9 * Math.abs(acceleration)) break;
      sharedS += Math.min(durationS, theirs.durationS);
      if (theirs.durationS !== durationS) break;
    }
    return sharedS;
  }
}

function sample(phase: Phase, elapsedS: number, { position, velocity }: Setpoint): void {
  const { cubics } = phase;
  const rate = phase.rate + phase.acceleration * elapsedS;
  const share = phase.share + ((phase.rate + rate) / 2) * elapsedS;
  for (let joint = 0, at = 0; joint < position.length; joint++, at += 4) {
    position[joint] = cubics[at] + share * (cubics[at + 1] + share * (cubics[at + 2] + share * cubics[at + 3]));
    velocity[joint] = rate * (cubics[at + 1] + share * (2 * cubics[at + 2] + 3 * share * cubics[at + 3]));
  }
}
