import type { ViewerFrame } from "../../../../sim/worker/viewer-feed.ts";

/** Queued frames are played within about this time. */
const MAX_LAG_S = 3;

/** Plays a world's moments at the pace of its own clock, or faster if an agent is far ahead. */
export class Playback {
  readonly #show: (moment: ViewerFrame) => void;
  #queue: ViewerFrame[] = [];
  #last = "";
  #time = 0;
  #speed = 1;
  #frame?: number;

  constructor(show: (moment: ViewerFrame) => void) {
    this.#show = show;
  }

  add(moments: ViewerFrame[]): void {
    const last = JSON.stringify(moments.at(-1));
    if (last === this.#last) return;
    this.#last = last;
    const before = this.#queue.at(-1);
    // After a reset, drop the earlier frames.
    if (!before || moments[0].time < before.time) [this.#queue, this.#time] = [[], moments[0].time];
    this.#queue.push(...moments);
    this.#speed = Math.max(1, (moments[moments.length - 1].time - this.#time) / MAX_LAG_S);
    if (this.#frame === undefined) this.#play(performance.now());
  }

  stop(): void {
    cancelAnimationFrame(this.#frame ?? 0);
  }

  #play(since: number): void {
    this.#frame = requestAnimationFrame((now) => {
      this.#time += (this.#speed * Math.max(0, now - since)) / 1000;
      const ahead = this.#queue.findIndex(({ time }) => time > this.#time);
      const due = this.#queue.splice(0, ahead < 0 ? Infinity : ahead).at(-1);
      if (due) this.#show(due);
      if (this.#queue.length) this.#play(now);
      else this.#frame = undefined;
    });
  }
}
