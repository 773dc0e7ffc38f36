import { ArmatureError } from "../../../platform/errors.ts";
import { Mutex } from "../../../platform/mutex.ts";
import type { ReplyLines } from "../gcode/reply-lines.ts";
import { machineFault } from "../gcode/supervisor.ts";
import { disconnected } from "../serial-port.ts";
import { frame, isOk, isTemperatureOk, parseResend } from "./codec.ts";

const PROBE = "M105";
const RENUMBER = "M110 N0";
/** Stray `ok`s can put the sender a few lines ahead of the firmware. */
const LINES_KEPT = 16;
const MAX_RESENDS = 8;
const MAX_SILENT_PROBES = 2;
const MAX_READINGS = 8;
const FIRST_PROBE_MS = 250;
const OK_AFTER_RESEND_MS = 25;
const KEEPALIVE_TIMEOUT_MS = 2500;
const NO_KEEPALIVE_TIMEOUT_MS = 60_000;

/**
 * Sends numbered lines one at a time, so that each runs exactly once over a noisy cable. An `ok` is unreliable: noise
 * can lose one, or produce two from the halves of a broken line. So only line numbers are trusted. A line is sent again
 * only when the firmware asks for it. When an answer is late, M105 is sent under the next number: the firmware then
 * either asks for the line that it missed, or reports temperatures, which shows that all earlier lines are done.
 */
export class MarlinSender {
  /** Whether the firmware says `busy` while a command blocks. */
  hasKeepalive = true;
  readonly #replies: ReplyLines;
  readonly #kept = new Map<number, string>();
  #last = 0;
  readonly #mutex = new Mutex();

  constructor(replies: ReplyLines) {
    this.#replies = replies;
  }

  /** Starts the count again. No earlier line is ever sent after this. */
  renumber(signal: AbortSignal, ms: number): Promise<void> {
    return this.#mutex.run(async () => {
      this.#kept.clear();
      this.#last = -1;
      this.#keep(RENUMBER);
      this.#keep(PROBE);
      await this.#deliver(0, signal, ms);
      this.#kept.delete(0);
    });
  }

  /** Resolves to the lines that were received meanwhile. `ms` is how long the command may keep the firmware busy. */
  send(command: string, signal: AbortSignal, ms: number): Promise<string[]> {
    return this.#mutex.run(() => {
      signal.throwIfAborted();
      return this.#deliver(this.#keep(command), signal, ms);
    });
  }

  /** Replies have no checksum, so it asks until two readings in a row agree. */
  async read<Value>(
    command: string,
    parse: (lines: string[]) => Value | undefined,
    signal: AbortSignal,
    ms: number,
  ): Promise<Value> {
    let previous: string | undefined;
    for (let attempt = 0; attempt < MAX_READINGS; attempt++) {
      const value = parse(await this.send(command, signal, ms));
      if (value === undefined) continue;
      if (JSON.stringify(value) === previous) return value;
      previous = JSON.stringify(value);
    }
    throw machineFault("reply", `Marlin's answer to ${command} cannot be read. Check the cable for noise.`);
  }

  #keep(command: string): number {
    this.#kept.set(++this.#last, command);
    if (this.#last > LINES_KEPT) this.#kept.delete(this.#last - LINES_KEPT);
    return this.#last;
  }

  async #deliver(first: number, signal: AbortSignal, ms: number): Promise<string[]> {
    const received: string[] = [];
    const deadline = performance.now() + ms;
    let [next, retries, silences, late] = [first, 0, 0, false];
    for (;;) {
      signal.throwIfAborted();
      if (next > this.#last) this.#keep(PROBE);
      const command = String(this.#kept.get(next));
      // The extra line feed ends the previous line, in case its own was lost.
      this.#replies.write((late ? "\n" : "") + frame(next, command));
      const sentAt = performance.now();
      const answer = await this.#answer(command, late, deadline, received, signal);
      if (answer === "ok" && next === this.#last) return received;
      silences = this.#replies.lastReplyAt < sentAt ? silences + 1 : 0;
      if (silences > MAX_SILENT_PROBES) throw disconnected("Marlin has stopped answering");
      if (answer !== "ok" && ++retries > MAX_RESENDS) {
        throw machineFault("noise", `Marlin did not take one line in ${MAX_RESENDS} tries. Check the cable for noise.`);
      }
      late = answer === "late";
      if (typeof answer !== "number") next++;
      else if (this.#kept.has(answer)) next = answer;
      else next = this.#kept.has(0) ? 0 : this.#last + 1;
    }
  }

  /** Resolves to a line number if the firmware asks to be sent everything from that line again. */
  async #answer(
    command: string,
    probing: boolean,
    deadline: number,
    received: string[],
    signal: AbortSignal,
  ): Promise<"ok" | "late" | number> {
    const isAnswer = (line: string): boolean => isOk(line) && isTemperatureOk(line) === (command === PROBE);
    const timeoutMs = this.hasKeepalive ? KEEPALIVE_TIMEOUT_MS : NO_KEEPALIVE_TIMEOUT_MS;
    let wanted: number | undefined;
    let wait = probing ? timeoutMs : FIRST_PROBE_MS;
    const decides = (line: string): boolean => {
      if (received.length < 100) received.push(line);
      wanted = parseResend(line);
      return wanted !== undefined || isAnswer(line) || line.includes("busy:");
    };
    for (;;) {
      const left = deadline - performance.now();
      if (left <= 0)
        throw new ArmatureError("timeout", "Marlin stayed busy for too long. Look at the machine, then stop it.");
      const line = await this.#replies.next(decides, Math.min(wait, left), signal);
      if (wanted !== undefined) {
        // Most builds follow the request with an `ok` that accepts nothing.
        await this.#replies.pause(OK_AFTER_RESEND_MS, signal);
        return wanted;
      }
      if (line && isAnswer(line)) return "ok";
      if (!line && wait <= left) return "late";
      if (line) wait = timeoutMs;
    }
  }
}
