import { messageOf } from "../../core/errors.ts";
import type { Replies } from "../gcode/replies.ts";
import { machineFault } from "../gcode/supervisor.ts";
import { disconnected } from "../port.ts";
import { type Heaters, isCardPrinting, isHalt, isStart, parseHeaters, parsePosition } from "./codec.ts";
import type { MarlinLink } from "./link.ts";

/** Unnumbered, since without the emergency parser only such lines act early. */
const QUICK_STOP = "M108\nM410\n";
/** A laser is often wired to the fan's output. */
export const TOOLS_OFF = ["M5", "M107"];
const HEATERS_OFF = ["M104 S0", "M140 S0"];
const ALL_OFF = [...TOOLS_OFF, ...HEATERS_OFF];
/** In milliseconds. Marlin discards moves for a second after M410. */
const DISCARDING = 1100;
const LONGEST_ANSWER = 3000;
const BOOT_TIMEOUT_MS = 4000;
const UNANSWERED = "Marlin did not answer the stop, so the machine may still be running";

/** M27 asks whether it prints from its SD card, which would go on after M410. It is first, as M5 waits for rest. */
function ordersFor(moving: boolean): string {
  return `\n${moving ? QUICK_STOP : ""}M27\n${ALL_OFF.join("\n")}\n`;
}

/** For a board that has not been greeted, and that may be restarting because its port was opened. */
export async function rescue(replies: Replies, link: MarlinLink): Promise<void> {
  replies.say(ordersFor(true));
  const sign = await replies.next((line) => isStart(line) || /^(ok|echo:|Error:|Resend)/.test(line), BOOT_TIMEOUT_MS);
  if (sign === undefined) {
    replies.say("\nM112\n");
    throw disconnected(UNANSWERED);
  }
  // A restart turns everything off.
  if (!isStart(sign) && !isHalt(sign)) await halt(replies, link, true);
}

/**
 * Stops the motors if they may be `moving`, and turns everything off. If that is not confirmed, it sends M112.
 * It tells whether the motors were stopped, which loses the position.
 */
export async function halt(replies: Replies, link: MarlinLink, moving: boolean): Promise<boolean> {
  const start = performance.now();
  const shutdown = new AbortController();
  const { signal } = shutdown;
  let fromCard = false;
  const deafen = replies.listen((line) => {
    if (isHalt(line)) shutdown.abort();
    if (fromCard || !isCardPrinting(line)) return;
    fromCard = true;
    // Only now, since some builds park the head at M25 even when idle. M524 would home X and Y.
    replies.say(`\nM25\n${QUICK_STOP}`);
  });
  replies.say(ordersFor(moving));
  try {
    // A garbled line empties the firmware's buffer, or was itself the stop.
    const garbled = (line: string): boolean =>
      /^Resend|Unknown command: "(?!M(5|108|410|107|104 S0|140 S0|27)")/.test(line);
    if (moving && (await replies.next(garbled, DISCARDING, signal))) {
      replies.say(ordersFor(true));
      await replies.pause(DISCARDING, signal);
    }
    await link.renumber(signal, LONGEST_ANSWER);
    for (const command of [...TOOLS_OFF, "M400"]) await link.send(command, signal, LONGEST_ANSWER);
    if (fromCard) await checkStill(replies, link, signal);
    await turnHeatersOff(link, signal, LONGEST_ANSWER);
    return moving || fromCard;
  } catch (error) {
    // A firmware that has shut itself down has turned its heaters and motors off.
    if (signal.aborted) return true;
    replies.say("\nM112\n");
    if (replies.lastHeard < start) throw disconnected(UNANSWERED);
    throw machineFault(
      "halted",
      `Marlin did not confirm the stop, so it was sent M112. Switch the machine off and on. (${messageOf(error)})`,
    );
  } finally {
    deafen();
  }
}

/** A print that was not paused shows itself once moves are no longer discarded. */
async function checkStill(replies: Replies, link: MarlinLink, signal: AbortSignal): Promise<void> {
  const before = await readPosition(link, signal, LONGEST_ANSWER);
  await replies.pause(DISCARDING, signal);
  if (String(await readPosition(link, signal, LONGEST_ANSWER)) !== String(before))
    throw new Error("Its print from the SD card went on.");
}

export function readPosition(link: MarlinLink, signal: AbortSignal, ms: number): Promise<number[]> {
  return link.read("M114", (lines) => lines.map(parsePosition).findLast(Boolean), signal, ms);
}

/** For a machine at rest. It reads the targets back, and only then ends the firmware's inactivity timer. */
export async function turnHeatersOff(link: MarlinLink, signal: AbortSignal, ms: number): Promise<void> {
  for (const command of HEATERS_OFF) await link.send(command, signal, ms);
  const targets = await link.read("M105", (lines) => targetsOf(lines.map(parseHeaters).findLast(Boolean)), signal, ms);
  if (targets.some(Boolean)) throw machineFault("heat", "A heater stayed on when it was told to turn off.");
  await link.send("M85 S0", signal, ms);
}

function targetsOf(heaters: Heaters | undefined): number[] {
  return Object.values(heaters ?? {}).map(({ target }) => target);
}
