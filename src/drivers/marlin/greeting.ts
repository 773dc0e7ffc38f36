import { ArmatureError } from "../../core/errors.ts";
import type { Travel } from "../../robot/profile.ts";
import type { Replies } from "../gcode/replies.ts";
import { disconnected } from "../port.ts";
import { frame, isCardPrinting, isUnknown, parseSoftEndstops } from "./codec.ts";
import type { MarlinLink } from "./link.ts";

/** In milliseconds. A board that resets on opening is in its bootloader, which each byte can prolong: ask seldom. */
const GREETING_WAITS = [3000, 6000];
const LONGEST_ANSWER = 10_000;

export interface Features {
  emergencyParser: boolean;
  /** Whether M85 restarts its own timer. Where it does not, the timer would run out during a wait for heat. */
  watchdog: boolean;
  /** Its software endstops, if it is built with them. */
  travel?: Travel;
}

/** Finds the firmware, starts the line count, and learns what it can do. */
export async function greet(replies: Replies, link: MarlinLink, signal: AbortSignal): Promise<Features> {
  await awaitLife(replies);
  await link.renumber(signal, LONGEST_ANSWER);
  if ((await link.send("M27", signal, LONGEST_ANSWER)).some(isCardPrinting))
    throw new ArmatureError("wrong_state", "Marlin has a print from its SD card. Finish or cancel it at the machine.");
  const features = await link.read("M115", parseFeatures, signal, LONGEST_ANSWER);
  link.hasKeepalive = !(await link.send("M113 S1", signal, LONGEST_ANSWER)).some((line) => isUnknown(line, "M113"));
  const travel = await link.read(
    "M211",
    (lines) => lines.map(parseSoftEndstops).findLast(Boolean) ?? null,
    signal,
    LONGEST_ANSWER,
  );
  // Moves that another sender left queued must end before the machine is called idle.
  await link.send("M400", signal, LONGEST_ANSWER);
  return { ...features, travel: travel ?? undefined };
}

async function awaitLife(replies: Replies): Promise<void> {
  for (const wait of GREETING_WAITS) {
    replies.say(`\n${frame(0, "M110 N0")}`);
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
