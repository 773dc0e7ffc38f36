import { atLine } from "../gcode/refusals.ts";
import { ReplyLines } from "../gcode/reply-lines.ts";
import { machineFault } from "../gcode/supervisor.ts";
import { disconnected, type Port } from "../serial-port.ts";
import { explain, isBanner, parseReport, REALTIME, type Report } from "./codec.ts";

const RX_BYTES = 127;
/** Just under 5 Hz, as GRBL's authors advise. */
const POLL_MS = 205;
/** Counts missed polls, not elapsed time, so that a stall of this process is not blamed on the machine. */
const MAX_MISSED_POLLS = 8;
const MAX_IDLE_POLLS = 10;
const QUERY_TIMEOUT_MS = 2000;
/**
 * A board that resets on opening starts in its bootloader, and each byte can keep it there. So retries are far apart.
 */
const HANDSHAKE_TIMEOUTS_MS = [2500, 4000];

interface Sent {
  bytes: number;
  dwell: number;
  /** Its line number in the program. */
  line?: number;
}

/** Streams lines by counting characters, polls for status, and notices when GRBL fails. */
export class GrblSender {
  readonly replies: ReplyLines;
  onReport: (report: Report) => void = () => {};
  onFault: (fault: Error) => void = () => {};
  onAccepted: (line: number) => void = () => {};
  /** While it homes, GRBL answers no poll. */
  homing = false;
  #unanswered: Sent[] = [];
  #lastLine?: number;
  #timer?: NodeJS.Timeout;
  #polls = 0;
  #pollsUnanswered = 0;
  #idleReports = 0;

  constructor(port: Port) {
    this.replies = new ReplyLines(port);
    this.replies.listen((line) => this.#onLine(line));
  }

  /** Waits for the first report, with or without a banner before it. */
  async handshake(): Promise<void> {
    await this.replies.next(isBanner, POLL_MS);
    for (const wait of HANDSHAKE_TIMEOUTS_MS) {
      this.replies.write(REALTIME.status);
      if (await this.replies.next((line) => isBanner(line) || line.startsWith("<"), wait)) return;
    }
    throw disconnected("nothing answers as GRBL does. Its baud rate may differ, or a limit alarm may await a reset");
  }

  startPolling(): void {
    this.#pollsUnanswered = 0;
    this.#timer ??= setInterval(() => this.#poll(), POLL_MS);
  }

  stopPolling(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** A reset empties GRBL's buffer, and what was in it is never answered. */
  forget(): void {
    this.#unanswered = [];
    this.#lastLine = undefined;
    this.homing = false;
  }

  /** It resolves once the line is written, which is as soon as GRBL's buffer has room for it. */
  async send(text: string, signal: AbortSignal | undefined, dwell: number = 0, line?: number): Promise<void> {
    const bytes = text.length + 1;
    await this.#until(() => this.#unanswered.reduce((sum, sent) => sum + sent.bytes, bytes) <= RX_BYTES, signal);
    signal?.throwIfAborted();
    this.#unanswered.push({ bytes, dwell, line });
    this.replies.write(`${text}\n`);
  }

  /** It resolves when all that was sent has been carried out. */
  async drain(signal: AbortSignal): Promise<void> {
    await this.send("G4P0.01", signal);
    await this.#until(() => this.#unanswered.length === 0, signal);
    this.#lastLine = undefined;
  }

  /** Sends a command, and resolves to the lines that it prints. No other line may be waiting for its answer. */
  async query(command: string, signal?: AbortSignal, ms: number = QUERY_TIMEOUT_MS): Promise<string[]> {
    const lines: string[] = [];
    signal?.throwIfAborted();
    this.replies.write(`${command}\n`);
    const answer = await this.replies.next((line) => lines.push(line) > 0 && /^(ok|error:\d+)$/.test(line), ms, signal);
    if (answer === "ok") return lines;
    if (!answer) throw disconnected(`GRBL did not answer ${command}`);
    throw machineFault("error", `GRBL answered ${command} with ${explain(answer)}. Stop the machine, then try again.`);
  }

  /** Waits for the answer to a poll that is yet to be sent. */
  async nextReport(signal?: AbortSignal): Promise<void> {
    const before = this.#polls;
    const fresh = (line: string): boolean => this.#polls > before && parseReport(line) !== undefined;
    if (!(await this.replies.next(fresh, (MAX_MISSED_POLLS + 2) * POLL_MS, signal))) {
      throw disconnected("GRBL gives no status report in the form of version 1.1");
    }
  }

  /** It needs no time-out: polling raises a fault if the machine is silent, or is idle with a line unanswered. */
  async #until(done: () => boolean, signal?: AbortSignal): Promise<void> {
    while (!done()) await this.replies.next(done, QUERY_TIMEOUT_MS, signal);
  }

  #poll(): void {
    if (this.homing) return;
    if (this.#pollsUnanswered++ === MAX_MISSED_POLLS) {
      this.#fail(disconnected("GRBL has stopped answering"));
      return;
    }
    this.#polls++;
    this.replies.write(REALTIME.status);
  }

  #onLine(line: string): void {
    if (line === "ok" || /^error:\d+$/.test(line)) this.#onAnswer(line);
    else if (/^ALARM:\d+$/.test(line)) {
      this.#fail(machineFault("alarm", `GRBL raised ${explain(line)}. Clear the cause, then home the machine.`));
    } else if (isBanner(line)) {
      this.#fail(machineFault("reset", "GRBL was reset, and its position is not trusted. Home the machine."));
    } else this.#handleReport(parseReport(line));
  }

  #onAnswer(answer: string): void {
    this.#idleReports = 0;
    if (answer !== "ok" && this.#unanswered.length) {
      this.#fail(machineFault("error", `GRBL answered ${explain(answer)}. Check that line, and the cable for noise.`));
    }
    const line = this.#unanswered.shift()?.line;
    if (line === undefined || answer !== "ok") return;
    this.#lastLine = line;
    this.onAccepted(line);
  }

  #handleReport(report: Report | undefined): void {
    if (!report) return;
    this.#pollsUnanswered = 0;
    this.onReport(report);
    const [oldest] = this.#unanswered;
    this.#idleReports = oldest && report.state === "Idle" ? this.#idleReports + 1 : 0;
    if (oldest && this.#idleReports > MAX_IDLE_POLLS + (1000 * oldest.dwell) / POLL_MS) {
      this.#fail(machineFault("lost_reply", "GRBL is idle, but left a line unanswered. Check the cable for noise."));
    }
  }

  #fail(fault: Error): void {
    const line = this.#unanswered[0]?.line ?? this.#lastLine;
    this.onFault(line === undefined ? fault : (atLine(line, fault) as Error));
  }
}
