import { messageOf } from "../../../platform/errors.ts";
import type { ReplyLines } from "../gcode/reply-lines.ts";
import { machineFault } from "../gcode/supervisor.ts";
import { disconnected } from "../serial-port.ts";
import { type Heaters, isCardPrinting, isHalt, isStart, parseHeaters, parsePosition } from "./codec.ts";
import type { MarlinSender } from "./sender.ts";

/** Sent without line numbers: with no emergency parser, only unnumbered lines act early. */
const QUICK_STOP = "M108\nM410\n";
/** A laser is often wired to the fan's output. */
export const TOOLS_OFF = ["M5", "M107"];
const HEATERS_OFF = ["M104 S0", "M140 S0"];
const ALL_OFF = [...TOOLS_OFF, ...HEATERS_OFF];
/** Marlin discards moves for a second after M410. */
const DISCARD_MS = 1100;
const ANSWER_TIMEOUT_MS = 3000;
const BOOT_TIMEOUT_MS = 4000;
const UNANSWERED = "Marlin did not answer the stop, so the machine may still be running";

/**
 * M27 asks about a print from the SD card, which would continue after M410. It goes before M5, which waits for rest.
 */
function stopCommands(moving: boolean): string {
  return `\n${moving ? QUICK_STOP : ""}M27\n${ALL_OFF.join("\n")}\n`;
}

/** For a board that has had no handshake, and that may be restarting because its port was opened. */
export async function haltUnconnected(replies: ReplyLines, sender: MarlinSender): Promise<void> {
  replies.write(stopCommands(true));
  const sign = await replies.next((line) => isStart(line) || /^(ok|echo:|Error:|Resend)/.test(line), BOOT_TIMEOUT_MS);
  if (sign === undefined) {
    replies.write("\nM112\n");
    throw disconnected(UNANSWERED);
  }
  // A restart turns everything off.
  if (!isStart(sign) && !isHalt(sign)) await halt(replies, sender, true);
}

/**
 * Stops the motors if they may be `moving`, and turns everything off. If that is not confirmed, it sends M112. Resolves
 * to whether the motors were stopped, which loses the position.
 */
export async function halt(replies: ReplyLines, sender: MarlinSender, moving: boolean): Promise<boolean> {
  const start = performance.now();
  const shutdown = new AbortController();
  const { signal } = shutdown;
  let fromCard = false;
  const stopListening = replies.listen((line) => {
    if (isHalt(line)) shutdown.abort();
    if (fromCard || !isCardPrinting(line)) return;
    fromCard = true;
    // Only now, since some builds park the head at M25 even when idle. M524 would home X and Y.
    replies.write(`\nM25\n${QUICK_STOP}`);
  });
  replies.write(stopCommands(moving));
  try {
    // A garbled line empties the firmware's buffer, or was itself the stop.
    const garbled = (line: string): boolean =>
      /^Resend|Unknown command: "(?!M(5|108|410|107|104 S0|140 S0|27)")/.test(line);
    if (moving && (await replies.next(garbled, DISCARD_MS, signal))) {
      replies.write(stopCommands(true));
      await replies.pause(DISCARD_MS, signal);
    }
    await sender.renumber(signal, ANSWER_TIMEOUT_MS);
    for (const command of [...TOOLS_OFF, "M400"]) await sender.send(command, signal, ANSWER_TIMEOUT_MS);
    if (fromCard) await checkStill(replies, sender, signal);
    await turnHeatersOff(sender, signal, ANSWER_TIMEOUT_MS);
    return moving || fromCard;
  } catch (error) {
    // A firmware that has shut itself down has turned its heaters and motors off.
    if (signal.aborted) return true;
    replies.write("\nM112\n");
    if (replies.lastReplyAt < start) throw disconnected(UNANSWERED);
    throw machineFault(
      "halted",
      `Marlin did not confirm the stop, so it was sent M112. Switch the machine off and on. (${messageOf(error)})`,
    );
  } finally {
    stopListening();
  }
}

/** If the print was not paused, the head moves again once moves are no longer discarded. */
async function checkStill(replies: ReplyLines, sender: MarlinSender, signal: AbortSignal): Promise<void> {
  const before = await readPosition(sender, signal, ANSWER_TIMEOUT_MS);
  await replies.pause(DISCARD_MS, signal);
  if (String(await readPosition(sender, signal, ANSWER_TIMEOUT_MS)) !== String(before))
    throw new Error("Its print from the SD card went on.");
}

export function readPosition(sender: MarlinSender, signal: AbortSignal, ms: number): Promise<number[]> {
  return sender.read("M114", (lines) => lines.map(parsePosition).findLast(Boolean), signal, ms);
}

/** For a machine at rest. It reads the targets back, and only then ends the firmware's inactivity timer. */
export async function turnHeatersOff(sender: MarlinSender, signal: AbortSignal, ms: number): Promise<void> {
  for (const command of HEATERS_OFF) await sender.send(command, signal, ms);
  const targets = await sender.read(
    "M105",
    (lines) => targetsOf(lines.map(parseHeaters).findLast(Boolean)),
    signal,
    ms,
  );
  if (targets.some(Boolean)) throw machineFault("heat", "A heater stayed on when it was told to turn off.");
  await sender.send("M85 S0", signal, ms);
}

function targetsOf(heaters: Heaters | undefined): number[] {
  return Object.values(heaters ?? {}).map(({ target }) => target);
}
