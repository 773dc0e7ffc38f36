import { Continuity } from "../../../hardware/teleop/continuity.ts";
import type { Leader } from "../../../hardware/teleop/leader.ts";
import { monotonic } from "../../../platform/clock.ts";
import { messageOf } from "../../../platform/errors.ts";
import type { Stream } from "../../sdk/stream.ts";
import { gapTo, JOINED_RAD, joinSpeedOf } from "./approach.ts";
import type { Follower } from "./followers.ts";

const RECONNECT_INTERVAL_MS = 200;
/** If the guard has kept the follower this far from its leader, it catches up slowly. */
const LEFT_BEHIND_RAD = 1;

type Angles = Record<string, number>;

/** One leader and its follower. */
export class Pair {
  state: "joining" | "following" | "holding" = "joining";
  /** Why it is holding. */
  problem?: string;
  readonly follower: Follower;
  readonly stream: Stream;
  readonly #leader: Leader;
  readonly #map: (angles: Angles) => Angles;
  readonly #signal: AbortSignal;
  readonly #continuity = new Continuity();
  #reading?: Promise<void>;
  #retryAt = 0;

  /** It reads the leader as each observation arrives, so that the target is ready for the follower's next tick. */
  constructor(
    leader: Leader,
    map: (angles: Angles) => Angles,
    follower: Follower,
    stream: Stream,
    signal: AbortSignal,
  ) {
    this.follower = follower;
    this.stream = stream;
    this.#leader = leader;
    this.#map = map;
    this.#signal = signal;
    stream.on("observation", () => {
      if (signal.aborted || monotonic() < this.#retryAt) return;
      this.#reading ??= this.#follow().finally(() => (this.#reading = undefined));
    });
  }

  /** Ends a hold, wherever the leader is now. */
  rejoin(): void {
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
    else if (gap < JOINED_RAD) this.state = "following";
    this.problem = undefined;
    stream.send(targets, this.state === "joining" ? joinSpeedOf(follower) : follower.maxSpeed);
  }

  #hold(problem: string): void {
    this.state = "holding";
    this.problem = problem;
  }
}
