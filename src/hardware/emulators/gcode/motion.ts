// The motors of an emulated machine. It shares no geometry with the drivers, so that they cannot share a mistake.

/** Only a feed hold is slowed by it: moves otherwise start and end at full speed. */
const DECELERATION_MM_PER_S2 = 500;

interface Move {
  target: number[];
  length: number;
  /** In mm/min. It is asked for as the move runs, since overrides change it. */
  feed: () => number;
  pointAt: (share: number) => number[];
}

export interface Curve {
  axes: number[];
  centre: number[];
  clockwise: boolean;
}

export interface MotionState {
  position: number[];
  moving: boolean;
  /** Moves in the planner, the one under way included. */
  queued: number;
  /** How many moves have run to their end, and a running hash of those ends. */
  moves: number;
  hash: number;
  /** The highest feed at which any has run, in mm/min. */
  topFeed: number;
}

export class EmulatedMotion {
  position = [0, 0, 0];
  /** In mm/min. */
  speed = 0;
  holding = false;
  readonly queue: Move[] = [];
  #covered = 0;
  #totals = { moves: 0, hash: 0, topFeed: 0 };

  get moving(): boolean {
    return this.queue.length > 0 && (!this.holding || this.speed > 0);
  }

  /** Where the last planned move ends. */
  get planned(): number[] {
    return this.queue.at(-1)?.target ?? this.position;
  }

  /** `minLength` gives a duration to a move of something other than the three axes, such as the extruder. */
  addLine(target: number[], feed: () => number, minLength: number = 0): void {
    const start = this.planned;
    const length = Math.hypot(...target.map((value, axis) => value - start[axis])) || minLength;
    if (length > 1e-9) this.queue.push({ target, length, feed, pointAt: (share) => mix(start, target, share) });
  }

  addArc(target: number[], feed: () => number, { axes: [u, v], centre, clockwise }: Curve): void {
    const start = this.planned;
    const [su, sv, eu, ev] = [start[u] - centre[0], start[v] - centre[1], target[u] - centre[0], target[v] - centre[1]];
    let angle = Math.atan2(su * ev - sv * eu, su * eu + sv * ev);
    if (clockwise && angle >= -5e-7) angle -= 2 * Math.PI;
    if (!clockwise && angle <= 5e-7) angle += 2 * Math.PI;
    const pointAt = (share: number): number[] => {
      const point = mix(start, target, share);
      point[u] = centre[0] + su * Math.cos(angle * share) - sv * Math.sin(angle * share);
      point[v] = centre[1] + su * Math.sin(angle * share) + sv * Math.cos(angle * share);
      return point;
    };
    this.queue.push({ target, length: Math.abs(angle) * Math.hypot(su, sv), feed, pointAt });
  }

  advance(seconds: number): void {
    let left = seconds;
    if (this.holding) {
      const slowed = Math.max(0, this.speed - 60 * DECELERATION_MM_PER_S2 * seconds);
      const distance = (this.speed ** 2 - slowed ** 2) / 3600 / (2 * DECELERATION_MM_PER_S2);
      for (let rest = distance; rest > 0 && this.queue.length; ) rest = this.#travel(rest);
      this.speed = slowed;
    }
    while (!this.holding && left > 0 && this.queue.length) {
      this.speed = this.queue[0].feed();
      this.#totals.topFeed = Math.max(this.#totals.topFeed, this.speed);
      left = (60 * this.#travel((left * this.speed) / 60)) / this.speed;
    }
    if (!this.queue.length) this.speed = 0;
  }

  /** Stops instantly, and discards the planned moves. */
  abandon(): void {
    this.queue.length = this.#covered = this.speed = 0;
    this.holding = false;
  }

  state(): MotionState {
    const position = this.position.map((value) => Math.round(value * 1e4) / 1e4 + 0);
    return { position, moving: this.moving, queued: this.queue.length, ...this.#totals };
  }

  /** Advances along the first move, and returns the distance that is left over. */
  #travel(distance: number): number {
    const move = this.queue[0];
    const spare = this.#covered + distance - move.length;
    if (spare < 0) {
      this.#covered += distance;
      this.position = move.pointAt(this.#covered / move.length);
      return 0;
    }
    this.queue.shift();
    this.#covered = 0;
    this.position = move.target;
    this.#totals.moves++;
    this.#totals.hash = hashMove(this.#totals.hash, move.target);
    return spare;
  }
}

/** FNV-1a over a move's end, in whole micrometres. The hash of no moves is 0. */
export function hashMove(hash: number, end: number[]): number {
  return end.reduce((sum, value) => Math.imul(sum ^ Math.round(1000 * value), 0x01000193) >>> 0, hash);
}

function mix(start: number[], end: number[], share: number): number[] {
  return start.map((value, axis) => value + share * (end[axis] - value));
}
