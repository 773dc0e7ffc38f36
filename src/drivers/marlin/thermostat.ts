import { ArmatureError } from "../../core/errors.ts";
import type { Replies } from "../gcode/replies.ts";
import { machineFault } from "../gcode/supervisor.ts";
import { type Heaters, parseHeaters } from "./codec.ts";
import type { Heater } from "./interpreter.ts";
import type { MarlinLink } from "./link.ts";

/** In °C. */
const NEAR = 2;
/** Below this, in °C, the room decides: Marlin too does not wait for it. */
const COOLEST_TARGET = 30;
/** In milliseconds. */
const POLL = 250;
const LONGEST_WAIT = 30 * 60_000;
const FEEDING = 5000;
/** If no move or M85 comes for this long, Marlin shuts itself down. */
const WATCHDOG_SECONDS = 60;

/** Sets and watches the heaters. It waits by polling, so that the firmware is always free to take a stop. */
export class Thermostat {
  heaters: Heaters = {};
  readonly #replies: Replies;
  readonly #link: MarlinLink;
  readonly #hasWatchdog: () => boolean;
  readonly #on = new Set<Heater>();
  #fedAt = 0;

  constructor(replies: Replies, link: MarlinLink, hasWatchdog: () => boolean) {
    this.#replies = replies;
    this.#link = link;
    this.#hasWatchdog = hasWatchdog;
    replies.listen((line) => {
      this.heaters = { ...this.heaters, ...parseHeaters(line) };
    });
  }

  /** For a stop, or a job's end. */
  noteOff(): void {
    this.#on.clear();
    for (const heater of Object.values(this.heaters)) heater.target = 0;
  }

  async set(heater: Heater, celsius: number, signal: AbortSignal, ms: number): Promise<void> {
    const guarded = this.#on.size > 0;
    if (celsius) this.#on.add(heater);
    if (!guarded) this.#fedAt = -Infinity;
    await this.#feed(signal, ms);
    await this.#link.send(`${heater === "hotend" ? "M104" : "M140"} S${celsius}`, signal, ms);
    if (!celsius) this.#on.delete(heater);
    if (guarded && !this.#on.size && this.#hasWatchdog()) await this.#link.send("M85 S0", signal, ms);
  }

  async poll(signal: AbortSignal, ms: number): Promise<void> {
    await this.#link.send("M105", signal, ms);
    await this.#feed(signal, ms);
  }

  /** `reach` also waits for it to cool. */
  async wait(heater: Heater, celsius: number, until: "warm" | "reach", signal: AbortSignal, ms: number): Promise<void> {
    if (celsius < COOLEST_TARGET) return;
    const deadline = performance.now() + LONGEST_WAIT;
    // Each verdict takes several readings in a row, since noise can change a digit.
    for (let arrived = 0, astray = 0; arrived < 2; ) {
      await this.poll(signal, ms);
      const reading = this.heaters[heater];
      const short = celsius - (reading?.celsius ?? -Infinity);
      astray = Math.abs((reading?.target ?? 0) - celsius) < 1 ? 0 : astray + 1;
      arrived = (until === "warm" ? short : Math.abs(short)) <= NEAR ? arrived + 1 : 0;
      if (astray > 3) {
        throw machineFault("heat", `Marlin did not keep ${celsius} °C as the ${heater}'s target. Check its own limit.`);
      }
      if (performance.now() > deadline) {
        throw new ArmatureError(
          "timeout",
          `The ${heater} did not reach ${celsius} °C in 30 minutes. Check its heater.`,
        );
      }
      if (!arrived) await this.#replies.pause(POLL, signal);
    }
  }

  async #feed(signal: AbortSignal, ms: number): Promise<void> {
    if (!this.#on.size || !this.#hasWatchdog() || performance.now() - this.#fedAt < FEEDING) return;
    this.#fedAt = performance.now();
    await this.#link.send(`M85 S${WATCHDOG_SECONDS}`, signal, ms);
  }
}
