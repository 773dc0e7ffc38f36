import { ArmatureError } from "../../platform/errors.ts";
import type { Command } from "../../robot/commands.ts";
import type { RehearsedSegment } from "../../sim/twin/rehearse.ts";
import type { ArmStatus } from "../port-process/arm-loop.ts";

export function openingPercent({ gripper }: ArmStatus): string {
  return `${Math.round(100 * (gripper?.opening ?? 0))}%`;
}

/** Throws unless the real jaws did in a segment what the twin's did: opened, took hold, or kept their load. */
export function checkGripper(
  { name }: Command,
  { segment, holding }: Pick<RehearsedSegment, "segment" | "holding">,
  before: ArmStatus,
  after: ArmStatus & { blocked?: boolean },
): void {
  const fault = (message: string): ArmatureError =>
    new ArmatureError("device_fault", message, { object: holding ?? undefined });
  if (segment.kind === "grip" && after.blocked && segment.opening > (after.gripper?.opening ?? 0))
    throw fault(
      `The jaws were blocked at ${openingPercent(after)} as they opened, and may still hold what they had. Free them.`,
    );
  if (!holding || after.gripper?.holding) return;
  const lookAgain = `Look again, and tell the twin where ${holding} is with set_object.`;
  const handles = name === "pick" || name === "place";
  if (segment.kind === "grip" && handles)
    throw fault(`The grasp failed: the jaws closed to ${openingPercent(after)} and met nothing. ${lookAgain}`);
  if (segment.kind === "move" && (handles || before.gripper?.holding))
    throw fault(`${holding} was dropped: the jaws are at ${openingPercent(after)} with no load. ${lookAgain}`);
}
