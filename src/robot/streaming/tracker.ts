import type { Joints } from "../joint-space.ts";
import { checkSpeed, type Envelope } from "../limits.ts";
import type { GuardModel } from "./boundary.ts";
import { BrakingGuard } from "./braking-guard.ts";
import { STREAM_SILENCE_S, streamLimits } from "./limits.ts";
import { checkedTargets, type StreamJoint, type StreamRequest } from "./messages.ts";
import { TargetFollower } from "./target-follower.ts";
import { Workspace } from "./workspace.ts";

/** How far a link keeps from what is fixed, in metres, unless the envelope says. */
const DEFAULT_MARGIN_M = 0.003;

/** Follows the newest targets within speed and acceleration, and guards every tick. */
export class StreamTracker {
  /** The joints, with their limits in this stream. */
  readonly limits: readonly StreamJoint[];
  /** The goals, and their speeds. */
  readonly positions: Joints;
  readonly velocities: Joints;
  readonly #joints: readonly StreamJoint[];
  readonly #envelope: Envelope;
  readonly #follower: TargetFollower;
  readonly #guard: BrakingGuard;
  #heardAt = -Infinity;

  /** The arm is at rest at `start`. With no `model`, only the joints' limits are kept. */
  constructor(joints: readonly StreamJoint[], envelope: Envelope, start: Joints, model?: GuardModel) {
    this.#joints = joints;
    this.#envelope = envelope;
    this.limits = joints.map((joint) => ({ ...joint, ...streamLimits(joint, this.#share()) }));
    const workspace = model && new Workspace(model, start, envelope.margin ?? DEFAULT_MARGIN_M, envelope.box);
    this.#follower = new TargetFollower(this.limits, start);
    this.#guard = new BrakingGuard(this.limits, start, workspace);
    ({ positions: this.positions, velocities: this.velocities } = this.#guard);
  }

  /** Whether it has no target, and has stopped. */
  get isHolding(): boolean {
    return this.#follower.isIdle && this.velocities.every((speed) => speed === 0);
  }

  /** Why the arm is held short of its targets, if it is. */
  get limited(): string | undefined {
    return this.#guard.blockedBy ?? this.#follower.outOfRange;
  }

  hasTarget(joint: number): boolean {
    return this.#follower.maxSpeedOf(joint) > 0;
  }

  /** It changes nothing if it throws. `time` is in seconds, on the clock that `step` is given. */
  setTargets({ joints, speed }: StreamRequest, time: number): void {
    const share = this.#share(speed);
    const maxSpeeds = this.#joints.map((joint) => streamLimits(joint, share).maxSpeed);
    this.#follower.setTargets(checkedTargets(this.#joints, joints), maxSpeeds, this.positions, time);
    this.#heardAt = time;
  }

  /** Forgets the targets, so that the arm brakes and holds. */
  release(): void {
    this.#follower.forget();
  }

  /** Moves the goals on by one tick, which ends at `time`. */
  step(time: number, periodS: number, measured: Joints): void {
    const [follower, guard] = [this.#follower, this.#guard];
    if (time - this.#heardAt > STREAM_SILENCE_S) follower.forget();
    follower.observe(measured, periodS);
    const wanted = follower.isIdle
      ? undefined
      : follower.speedsAt(this.positions, time - periodS, periodS, !!guard.blockedBy);
    guard.advance(wanted, periodS, (joint) => follower.maxSpeedOf(joint));
  }

  #share(speed?: number): number {
    const { maxSpeed, speedCap = 1 } = this.#envelope;
    return Math.min(checkSpeed(maxSpeed, speed), speedCap);
  }
}
