import type { Logger } from "pino";
import type { UnitCameras } from "../../hardware/cameras/unit-cameras.ts";
import type { Channels } from "../../hardware/channels/channels.ts";
import type { Gate } from "../../platform/access/gate.ts";
import type { Journal } from "../../platform/access/journal.ts";
import type { Principal } from "../../platform/access/principals.ts";
import type { RateLimiter } from "../../platform/access/rate-limiter.ts";
import type { Call, Tool } from "../../platform/access/tool.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Sandboxes } from "../../programs/isolate/sandboxes.ts";
import type { TrialJobs } from "../../programs/trials/jobs.ts";
import type { TrialServices } from "../../programs/trials/tools.ts";
import type { Recordings } from "../../recording/recordings.ts";
import type { AgentChat } from "../../services/chat/agentchat/agentchat.ts";
import type { Rooms } from "../../services/chat/rooms/rooms.ts";
import type { Drive } from "../../services/drive/drive.ts";
import type { ProjectIndex } from "../../services/files/project-index.ts";
import type { FileWriter } from "../../services/files/write.ts";
import type { Markets } from "../../services/markets/markets.ts";
import type { OutreachServices } from "../../services/outreach/services.ts";
import type { HubServer } from "../../services/pairing/hub-server.ts";
import type { Sites } from "../../services/sites/sites.ts";
import type { Agents } from "../../services/threads/agents.ts";
import type { Threads } from "../../services/threads/threads.ts";
import type { CommandGrants } from "../../sim/host/command-grants.ts";
import type { Embodiments } from "../../sim/host/embodiments.ts";
import type { SavedWorlds } from "../../sim/host/saved-worlds.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import type { Pages } from "../workbench/pages.ts";

/** Everything that tool handlers use. Each feature declares the part that it needs. */
export interface Services {
  tools: Tool[];
  limits: Limits;
  log: Logger;
  store: Store;
  gate: Gate;
  sources: WorldSources;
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
  rates: RateLimiter;
  markets: Markets;
  post: OutreachServices["post"];
  drive: Drive;
  sites: Sites;
  journal: Journal;
  hub: HubServer;
  /** Calls a host endpoint tool through the gate, for an in-process caller. */
  callAs(call: Omit<Call, "grants" | "endpoint">, tool: string, input: object): Promise<object>;
  /**
   * Call when a relay, page, thread or tunnel ends. The channels that it opened stop and close, here and on paired
   * hosts.
   */
  abandon(caller: Principal, client: string): void;
  unitSight: UnitCameras;
  agentchat: AgentChat;
  envelopeOf: TrialServices["envelopeOf"];
  close(): Promise<void>;
}
