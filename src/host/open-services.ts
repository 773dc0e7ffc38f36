import type { Logger } from "pino";
import { Gate } from "../access/gate.ts";
import { grantsInForce } from "../access/grants.ts";
import { Journal } from "../access/journal.ts";
import { Rates } from "../access/rates.ts";
import type { Tool } from "../access/tool.ts";
import { AgentChat, type AgentChatSetting } from "../chat/agentchat/agentchat.ts";
import { Mirror } from "../chat/rooms/mirror.ts";
import { Rooms } from "../chat/rooms/rooms.ts";
import { Sandboxes } from "../code/sandboxes.ts";
import { Channels } from "../control/channels.ts";
import { trialLimitsOf } from "../control/limits.ts";
import { stoppedBy } from "../control/process/guard.ts";
import { logRun } from "../control/run-log.ts";
import { UnitSight } from "../control/unit-sight.ts";
import { unitNamed } from "../control/units.ts";
import type { Switchboard } from "../control/wire.ts";
import { type Limits, MIB } from "../core/limits.ts";
import { Drive } from "../drive/drive.ts";
import { ProjectIndex } from "../files/project-index.ts";
import { FileWriter } from "../files/write.ts";
import { HubSide } from "../hosts/hub.ts";
import { Markets } from "../markets/markets.ts";
import { postOnDemand } from "../outreach/services.ts";
import type { Project } from "../project/project.ts";
import { Recordings } from "../recording/recordings.ts";
import { CommandGrants } from "../sim/command-grants.ts";
import { Embodiments } from "../sim/embodiments.ts";
import { SavedWorlds } from "../sim/saved-worlds.ts";
import { Sites } from "../sites/sites.ts";
import { useReserveIfFull } from "../store/disk.ts";
import type { Home } from "../store/home.ts";
import { Store } from "../store/store.ts";
import { Agents } from "../threads/agents.ts";
import { Threads } from "../threads/threads.ts";
import { TrialJobs } from "../trials/jobs.ts";
import { openWorkforce, type WorkforceOptions } from "../trials/workforce.ts";
import { Pages } from "../workbench/pages.ts";
import { asRefusal, dispatch } from "./dispatch.ts";
import { listingOf, visibleTools } from "./listing.ts";
import type { Services } from "./services.ts";
import { TOOLS } from "./tools.ts";

/** A few seconds' work, once for a home. */
const MAX_REWRITE_AT_START_BYTES = 256 * MIB;

interface Setting {
  home: Home;
  project: Project;
  limits: Limits;
  log: Logger;
  switchboard: Switchboard;
  agentchat: AgentChatSetting;
}

export async function openServices(
  { home, project, limits, log, switchboard, agentchat: network }: Setting,
  options: WorkforceOptions,
): Promise<Services> {
  const store = await Store.open(home);
  await store.makeShrinkable(MAX_REWRITE_AT_START_BYTES).catch((error) => log.error(error));
  const workforce = await openWorkforce(options, limits, (error) => log.error(error));
  const journal = new Journal(store, home);
  const warning = journal.warning();
  if (warning) log.error(warning);
  const gate = new Gate(store, journal, limits, log);
  const sources = { project, limits };
  const threads = new Threads(store);
  const embodiments = new Embodiments(store, threads, sources, log);
  const commandGrants = new CommandGrants(gate, embodiments, log);
  const savedWorlds = new SavedWorlds(store, sources);
  const sandboxes = new Sandboxes(limits);
  const trialJobs = new TrialJobs(store, gate, workforce, log);
  const rooms = new Rooms({ store, gate, limits, log });
  const mirror = process.env.AGENT_CHAT_DIR ? new Mirror(rooms, process.env.AGENT_CHAT_DIR) : undefined;
  const announce = rooms.announce.bind(rooms);
  const channels = new Channels({
    home: home.path,
    switchboard,
    store,
    gate,
    limits,
    sandboxes,
    embodiments,
    announce,
  });
  channels.onRun((run) => logRun(store, run).catch((error) => log.error(error, `${run.id} could not be saved`)));
  const projectIndex = new ProjectIndex(store, home.path, sources);
  const recordings = new Recordings({ home: home.path, store, gate, limits, log, embodiments, channels });
  const markets = new Markets(store, gate, limits);
  const unitSight = new UnitSight(store, channels);
  const agentchat = new AgentChat({ store, gate, limits, log }, { ...network, queue: options.queue });
  const envelopeOf: Services["envelopeOf"] = ({ caller }, name) =>
    trialLimitsOf(unitNamed(store, name), grantsInForce(store, caller.id));
  const close = async (): Promise<void> => {
    useReserveIfFull(home.path);
    await Promise.all([agents.close(), channels.shutDown()]);
    await recordings.close();
    agentchat.close();
    projectIndex.close();
    await markets.close();
    sandboxes.close();
    await trialJobs.close();
    commandGrants.close();
    await embodiments.shutDown();
    await rooms.close();
    await mirror?.close();
    await gate.refusals.close();
    await store.drain();
    await store.checkpoint();
    journal.close();
    store.close();
  };
  // This line fails to compile if a tool needs a service that is not here.
  const tools: Tool<Services>[] = TOOLS;
  const hub = new HubSide({ store, journal, log });
  const agents = new Agents({
    store,
    gate,
    threads,
    embodiments,
    limits,
    log,
    tools,
    callAs: (call, tool, input) => services.callAs(call, tool, input),
    abandon: (caller, client) => services.abandon(caller, client),
    stopChannels: (caller, ids) =>
      channels
        .all()
        .filter(({ id, holding }) => ids.has(id) && holding.holder.id === caller.id)
        .map((channel) => channel.stop(stoppedBy("The end of its thread's work"))),
    asRefusal: (error) => asRefusal(error, log),
    toolsFor: (caller) =>
      visibleTools(services, "host", caller)
        .map(listingOf)
        .map(({ name, description, inputSchema }) => ({ name, description, inputSchema })),
  });
  await agents.recover();
  const services: Services = {
    agents,
    journal,
    hub,
    callAs: (call, tool, input) => dispatch(services, { ...call, endpoint: "host" }, tool, input),
    abandon(caller, client) {
      channels.abandon(caller, client);
      hub.abandon(caller, client);
      trialJobs.cancelOfThread(client);
    },
    tools,
    limits,
    log,
    store,
    gate,
    sources,
    threads,
    embodiments,
    commandGrants,
    savedWorlds,
    sandboxes,
    trialJobs,
    envelopeOf,
    home: home.path,
    channels,
    projectIndex,
    fileWriter: new FileWriter(),
    recordings,
    rooms,
    markets,
    post: postOnDemand({ store, gate, limits }),
    unitSight,
    agentchat,
    pages: new Pages(),
    rates: new Rates(limits),
    drive: new Drive(store, limits),
    sites: new Sites(store),
    close,
  };
  return services;
}
