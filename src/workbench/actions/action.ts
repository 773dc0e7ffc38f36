import type { z } from "zod";
import type { Owner } from "../../access/owner.ts";
import type { Channels } from "../../control/channels.ts";
import type { HubSide } from "../../hosts/hub.ts";
import type { Recordings } from "../../recording/recordings.ts";
import type { Embodiments } from "../../sim/embodiments.ts";
import type { Sources } from "../../sim/model/compose.ts";
import type { TrialJobs } from "../../trials/jobs.ts";
import type { Page, Pages } from "../pages.ts";
import type { Showroom } from "../showroom.ts";

/** What the owner's page works with. */
export interface Bench {
  hub: HubSide;
  owner: Owner;
  home: string;
  sources: Sources;
  embodiments: Embodiments;
  channels: Channels;
  trialJobs: TrialJobs;
  recordings: Recordings;
  pages: Pages;
  page: Page;
  showroom: Showroom;
  /** Calls a tool through the gate, as the owner's own principal. The page's closing cancels it. */
  call(tool: string, input: object): Promise<Record<string, unknown>>;
}

export interface Action<Input extends z.ZodType = z.ZodType, Result = unknown> {
  input: Input;
  run(input: z.output<Input>, bench: Bench): Result | Promise<Result>;
}

export function action<Input extends z.ZodType, Result>(
  input: Input,
  run: Action<Input, Result>["run"],
): Action<Input, Result> {
  return { input, run };
}
