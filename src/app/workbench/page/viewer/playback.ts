import type { ViewerFrame } from "../../../../sim/worker/viewer-feed.ts";

/** Queued frames are played within about this time. */
const MAX_LAG_S = 3;

/** Plays a world's frames at the pace of its own clock, or faster if an agent is far ahead. */
export class Playback {
  readonly #show: (viewerFrame: ViewerFrame) => void;
  #queue: ViewerFrame[] = [];
  #last = "";
  #time = 0;
  #speed = 1;
  #frame?: number;

  constructor(show: (viewerFrame: ViewerFrame) => void) {
    this.#show = show;
  }

  add(viewerFrames: ViewerFrame[]): void {
    const last = JSON.stringify(viewerFrames.at(-1));
    if (last === this.#last) return;
    this.#last = last;
    const before = this.#queue.at(-1);
    // After a reset, drop the earlier frames.
    if (!before || viewerFrames[0].time < before.time) [this.#queue, this.#time] = [[], viewerFrames[0].time];
    this.#queue.push(...viewerFrames);
    this.#speed = Math.max(1, (viewerFrames[viewerFrames.length - 1].time - this.#time) / MAX_LAG_S);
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
