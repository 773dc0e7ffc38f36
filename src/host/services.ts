import type { Logger } from "pino";
import type { Gate } from "../access/gate.ts";
import type { Journal } from "../access/journal.ts";
import type { Principal } from "../access/principals.ts";
import type { Rates } from "../access/rates.ts";
import type { Call, Tool } from "../access/tool.ts";
import type { AgentChat } from "../chat/agentchat/agentchat.ts";
import type { Rooms } from "../chat/rooms/rooms.ts";
import type { Sandboxes } from "../code/sandboxes.ts";
import type { Channels } from "../control/channels.ts";
import type { UnitSight } from "../control/unit-sight.ts";
import type { Limits } from "../core/limits.ts";
import type { Drive } from "../drive/drive.ts";
import type { ProjectIndex } from "../files/project-index.ts";
import type { FileWriter } from "../files/write.ts";
import type { HubSide } from "../hosts/hub.ts";
import type { Markets } from "../markets/markets.ts";
import type { OutreachServices } from "../outreach/services.ts";
import type { Recordings } from "../recording/recordings.ts";
import type { CommandGrants } from "../sim/command-grants.ts";
import type { Embodiments } from "../sim/embodiments.ts";
import type { Sources } from "../sim/model/compose.ts";
import type { SavedWorlds } from "../sim/saved-worlds.ts";
import type { Sites } from "../sites/sites.ts";
import type { Store } from "../store/store.ts";
import type { Agents } from "../threads/agents.ts";
import type { Threads } from "../threads/threads.ts";
import type { TrialJobs } from "../trials/jobs.ts";
import type { TrialServices } from "../trials/tools.ts";
import type { Pages } from "../workbench/pages.ts";

/** All that tools' handlers work with. Each feature declares the part that it needs. */
export interface Services {
  tools: Tool[];
  limits: Limits;
  log: Logger;
  store: Store;
  gate: Gate;
  sources: Sources;
  threads: Threads;
  agents: Agents;
  embodiments: Embodiments;
  commandGrants: CommandGrants;
  savedWorlds: SavedWorlds;
  sandboxes: Sandboxes;
  trialJobs: TrialJobs;
  home: string;
  channels: Channels;
  projectIndex: ProjectIndex;
  fileWriter: FileWriter;
  recordings: Recordings;
  rooms: Rooms;
  pages: Pages;
  rates: Rates;
  markets: Markets;
  post: OutreachServices["post"];
  drive: Drive;
  sites: Sites;
  journal: Journal;
  hub: HubSide;
  /** Calls a tool of the host endpoint through the gate, for a caller who has not come by HTTP. */
  callAs(call: Omit<Call, "grants" | "endpoint">, tool: string, input: object): Promise<object>;
  /** A relay, page, thread or link has gone: the channels that it opened stop and close, here and on paired hosts. */
  abandon(caller: Principal, client: string): void;
  unitSight: UnitSight;
  agentchat: AgentChat;
  envelopeOf: TrialServices["envelopeOf"];
  close(): Promise<void>;
}
