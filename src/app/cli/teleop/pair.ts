import { Continuity } from "../../../hardware/teleop/continuity.ts";
import type { Leader } from "../../../hardware/teleop/leader.ts";
import { monotonic } from "../../../platform/clock.ts";
import { messageOf } from "../../../platform/errors.ts";
import type { Stream } from "../../sdk/stream.ts";
import { gapTo, JOINED_RAD, joinSpeedOf, planTo, stallTest } from "./approach.ts";
import { tell } from "./console.ts";
import type { Follower } from "./followers.ts";
import type { OwnerSession } from "./owner-session.ts";

const RECONNECT_INTERVAL_MS = 200;
/** If the guard has kept the follower this far from its leader, it catches up slowly. */
const LEFT_BEHIND_RAD = 1;

type Angles = Record<string, number>;

/** One leader and its follower. */
export class Pair {
  state: "joining" | "planning" | "following" | "holding" = "joining";
  /** Why it is holding. */
  problem?: string;
  readonly follower: Follower;
  readonly stream: Stream;
  readonly #leader: Leader;
  readonly #map: (angles: Angles) => Angles;
  readonly #signal: AbortSignal;
  #continuity = new Continuity();
  readonly #session: OwnerSession;
  readonly #hasStalled = stallTest();
  /** At the first join, and when the operator asks, a follower that is stuck takes a planned way round. */
  #mayPlan = true;
  #reading?: Promise<void>;
  #retryAt = 0;

  /** It reads the leader as each observation arrives, so that the target is ready for the follower's next tick. */
  constructor(
    session: OwnerSession,
    leader: Leader,
    map: (angles: Angles) => Angles,
    follower: Follower,
    stream: Stream,
    signal: AbortSignal,
  ) {
    this.follower = follower;
    this.stream = stream;
    this.#session = session;
    this.#leader = leader;
    this.#map = map;
    this.#signal = signal;
    stream.on("observation", () => {
      if (signal.aborted || monotonic() < this.#retryAt) return;
      this.#reading ??= this.#follow().finally(() => (this.#reading = undefined));
    });
  }

  /** Goes to the leader, wherever it is now. */
  rejoin(): void {
    this.#mayPlan = true;
    this.#continuity.accept();
  }

  /** Resolves once the leader is not being read. */
  async settled(): Promise<void> {
    await this.#reading;
  }

  /** To hold, it sends nothing, and the follower brakes. */
  async #follow(): Promise<void> {
    const { follower, stream } = this;
    const reading = await this.#leader.read().catch((error) => {
      this.#retryAt = monotonic() + RECONNECT_INTERVAL_MS;
      this.#hold(`${this.#leader.unit.name} cannot be read. ${messageOf(error)}`);
    });
    if (!reading || this.#signal.aborted) return;
    const verdict = this.#continuity.judge(reading);
    if (typeof verdict === "object") return this.#hold(`${verdict.hold}, or press j to join it where it is.`);
    const targets = this.#map(reading.joints);
    const gap = gapTo(targets, follower, stream);
    const isLeftBehind = gap > LEFT_BEHIND_RAD && !!stream.latest?.limited;
    if (verdict === "rejoin" || this.state === "holding" || isLeftBehind) this.state = "joining";
    else if (gap < JOINED_RAD) [this.state, this.#mayPlan] = ["following", false];
    this.problem = undefined;
    if (this.#hasStalled(gap) && this.#mayPlan && stream.latest?.limited) return this.#plan(targets);
    stream.send(targets, this.state === "joining" ? joinSpeedOf(follower) : follower.maxSpeed);
  }

  async #plan(targets: Angles): Promise<void> {
    [this.state, this.#mayPlan] = ["planning", false];
    await planTo(this.#session, targets, this.follower, this.stream, this.#signal).catch((error) => {
      if (!this.#signal.aborted) tell(`There is no way to the leader's pose. ${messageOf(error)}`);
    });
    [this.state, this.#continuity] = ["joining", new Continuity()];
  }

  #hold(problem: string): void {
    this.state = "holding";
    this.problem = problem;
  }
}
