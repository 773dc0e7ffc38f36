import type { z } from "zod";
import type { roomTools } from "../../services/chat/rooms/tools.ts";
import type { ACTIONS, ActionName } from "../../sim/actions.ts";
import type { HandlingResult, IkResult, PlanResult, WorldDescription } from "../../sim/results.ts";
import type { TOOLS } from "../server/tools.ts";

/** Leaves out the room tools: they are on the host endpoint, and their send_message clashes with the threads'. */
type Tools = { [Tool in Exclude<(typeof TOOLS)[number], (typeof roomTools)[number]> as Tool["name"]]: Tool };

export type ToolName = keyof Tools;
export type Input<Name extends ToolName> = z.input<Tools[Name]["input"]>;
export type Result<Name extends ToolName> = Awaited<ReturnType<Tools[Name]["handler"]>>;
/** A tool's arguments, without those that select the world. */
export type WorldInput<Name extends ToolName> = Omit<Input<Name>, "embodimentId" | "threadId">;

export interface CallOptions {
  /** Aborting it stops the motion that the call began. */
  signal?: AbortSignal;
}

interface ActionResults {
  ik: IkResult;
  move_line: IkResult;
  plan: PlanResult & { simTime: number };
  pick: HandlingResult;
  place: HandlingResult;
  describe: WorldDescription;
  load: WorldDescription;
  grip: { simTime: number; gripper: number; holding: string | null };
}

type ActionInput<Name extends ActionName> = z.input<(typeof ACTIONS)[Name]["payload"]>;
type ActionResult<Name> = Name extends keyof ActionResults
  ? ActionResults[Name]
  : { simTime: number; [field: string]: unknown };

/** A method for each of `act`'s actions. */
export type Sim = {
  [Name in ActionName]: (
    ...call: Partial<ActionInput<Name>> extends ActionInput<Name>
      ? [payload?: ActionInput<Name>, options?: CallOptions]
      : [payload: ActionInput<Name>, options?: CallOptions]
  ) => Promise<ActionResult<Name>>;
};

export interface Frame {
  camera: string;
  simTime: number;
  /** In Unix milliseconds. */
  at: number;
  jpeg: Buffer;
}
