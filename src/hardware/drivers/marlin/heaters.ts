import { ArmatureError } from "../../../platform/errors.ts";
import type { ReplyLines } from "../gcode/reply-lines.ts";
import { machineFault } from "../gcode/supervisor.ts";
import { type Heaters, parseHeaters } from "./codec.ts";
import type { Heater } from "./interpreter.ts";
import type { MarlinSender } from "./sender.ts";

const TOLERANCE_CELSIUS = 2;
/** A lower target depends on the room's temperature, so it is not waited for. Marlin does the same. */
const MIN_WAIT_CELSIUS = 30;
const POLL_MS = 250;
const HEATING_TIMEOUT_MS = 30 * 60_000;
const WATCHDOG_FEED_MS = 5000;
/** If no move or M85 comes for this long, Marlin shuts itself down. */
const WATCHDOG_S = 60;

/** Sets and watches the heaters. It waits by polling, so that the firmware is always free to take a stop. */
export class Thermostat {
  heaters: Heaters = {};
  readonly #replies: ReplyLines;
  readonly #sender: MarlinSender;
  readonly #hasWatchdog: () => boolean;
  readonly #on = new Set<Heater>();
  #fedAt = 0;

  constructor(replies: ReplyLines, sender: MarlinSender, hasWatchdog: () => boolean) {
    this.#replies = replies;
    this.#sender = sender;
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
    await this.#feedWatchdog(signal, ms);
    await this.#sender.send(`${heater === "hotend" ? "M104" : "M140"} S${celsius}`, signal, ms);
    if (!celsius) this.#on.delete(heater);
    if (guarded && !this.#on.size && this.#hasWatchdog()) await this.#sender.send("M85 S0", signal, ms);
  }

  async poll(signal: AbortSignal, ms: number): Promise<void> {
    await this.#sender.send("M105", signal, ms);
    await this.#feedWatchdog(signal, ms);
  }

  /** `reach` also waits for it to cool. */
  async wait(heater: Heater, celsius: number, until: "warm" | "reach", signal: AbortSignal, ms: number): Promise<void> {
    if (celsius < MIN_WAIT_CELSIUS) return;
    const deadline = performance.now() + HEATING_TIMEOUT_MS;
    // Each decision needs several readings in a row, since noise can change a digit.
    for (let arrived = 0, wrongTargets = 0; arrived < 2; ) {
      await this.poll(signal, ms);
      const reading = this.heaters[heater];
      const short = celsius - (reading?.celsius ?? -Infinity);
      wrongTargets = Math.abs((reading?.target ?? 0) - celsius) < 1 ? 0 : wrongTargets + 1;
      arrived = (until === "warm" ? short : Math.abs(short)) <= TOLERANCE_CELSIUS ? arrived + 1 : 0;
      if (wrongTargets > 3) {
        throw machineFault("heat", `Marlin did not keep ${celsius} °C as the ${heater}'s target. Check its own limit.`);
      }
      if (performance.now() > deadline) {
        throw new ArmatureError(
          "timeout",
          `The ${heater} did not reach ${celsius} °C in 30 minutes. Check its heater.`,
        );
      }
      if (!arrived) await this.#replies.pause(POLL_MS, signal);
    }
  }

  async #feedWatchdog(signal: AbortSignal, ms: number): Promise<void> {
    if (!this.#on.size || !this.#hasWatchdog() || performance.now() - this.#fedAt < WATCHDOG_FEED_MS) return;
    this.#fedAt = performance.now();
    await this.#sender.send(`M85 S${WATCHDOG_S}`, signal, ms);
  }
}
