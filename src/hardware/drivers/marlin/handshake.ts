import { ArmatureError } from "../../../platform/errors.ts";
import type { Travel } from "../../../robot/profile.ts";
import type { ReplyLines } from "../gcode/reply-lines.ts";
import { disconnected } from "../serial-port.ts";
import { frame, isCardPrinting, isUnknown, parseSoftEndstops } from "./codec.ts";
import type { MarlinSender } from "./sender.ts";

/** A board that resets on opening is in its bootloader, which each byte can prolong: ask seldom. */
const HANDSHAKE_TIMEOUTS_MS = [3000, 6000];
const ANSWER_TIMEOUT_MS = 10_000;

export interface Features {
  emergencyParser: boolean;
  /** Whether M85 restarts its own timer. Where it does not, the timer would run out during a wait for heat. */
  watchdog: boolean;
  /** Its software endstops, if it is built with them. */
  travel?: Travel;
}

/** Finds the firmware, starts the line count, and learns what it can do. */
export async function handshake(replies: ReplyLines, sender: MarlinSender, signal: AbortSignal): Promise<Features> {
  await waitForFirmware(replies);
  await sender.renumber(signal, ANSWER_TIMEOUT_MS);
  if ((await sender.send("M27", signal, ANSWER_TIMEOUT_MS)).some(isCardPrinting))
    throw new ArmatureError("wrong_state", "Marlin has a print from its SD card. Finish or cancel it at the machine.");
  const features = await sender.read("M115", parseFeatures, signal, ANSWER_TIMEOUT_MS);
  sender.hasKeepalive = !(await sender.send("M113 S1", signal, ANSWER_TIMEOUT_MS)).some((line) =>
    isUnknown(line, "M113"),
  );
  const travel = await sender.read(
    "M211",
    (lines) => lines.map(parseSoftEndstops).findLast(Boolean) ?? null,
    signal,
    ANSWER_TIMEOUT_MS,
  );
  // Moves that another sender left queued must end before the machine is called idle.
  await sender.send("M400", signal, ANSWER_TIMEOUT_MS);
  return { ...features, travel: travel ?? undefined };
}

async function waitForFirmware(replies: ReplyLines): Promise<void> {
  for (const wait of HANDSHAKE_TIMEOUTS_MS) {
    replies.write(`\n${frame(0, "M110 N0")}`);
    if (await replies.next((line) => /^(ok|start|echo:|Resend|Error:|wait)/.test(line), wait)) return;
  }
  throw disconnected("nothing answers as Marlin does. Its baud rate may differ, or it may have shut itself down");
}

function parseFeatures(lines: string[]): Features | undefined {
  const name = lines.find((line) => line.includes("FIRMWARE_NAME:"));
  if (!name) return undefined;
  const [major, minor] = /FIRMWARE_NAME:Marlin \D*(\d+)\.(\d+)/.exec(name)?.slice(1).map(Number) ?? [0, 0];
  return { emergencyParser: lines.includes("Cap:EMERGENCY_PARSER:1"), watchdog: major === 2 && minor >= 1 };
}
