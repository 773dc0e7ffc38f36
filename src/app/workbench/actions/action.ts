import type { z } from "zod";
import type { Cameras } from "../../../hardware/cameras/cameras.ts";
import type { Channels } from "../../../hardware/channels/channels.ts";
import type { Owner } from "../../../platform/access/owner.ts";
import type { TrialJobs } from "../../../programs/trials/jobs.ts";
import type { Recordings } from "../../../recording/recordings.ts";
import type { HubServer } from "../../../services/pairing/hub-server.ts";
import type { Embodiments } from "../../../sim/host/embodiments.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";
import type { Page, Pages } from "../pages.ts";
import type { WorldViews } from "../world-views.ts";

/** What the page's actions can use. */
export interface ActionContext {
  hub: HubServer;
  owner: Owner;
  home: string;
  sources: WorldSources;
  embodiments: Embodiments;
  channels: Channels;
  cameras: Cameras;
  trialJobs: TrialJobs;
  recordings: Recordings;
  pages: Pages;
  page: Page;
  worldViews: WorldViews;
  /** Calls a tool through the gate, as the owner's principal. Closing the page cancels it. */
  call(tool: string, input: object): Promise<Record<string, unknown>>;
}

export interface Action<Input extends z.ZodType = z.ZodType, Result = unknown> {
  input: Input;
  run(input: z.output<Input>, context: ActionContext): Result | Promise<Result>;
}

export function action<Input extends z.ZodType, Result>(
  input: Input,
  run: Action<Input, Result>["run"],
): Action<Input, Result> {
  return { input, run };
}
