import type { Logger } from "pino";
import { Cameras } from "../../hardware/cameras/cameras.ts";
import { UnitCameras } from "../../hardware/cameras/unit-cameras.ts";
import { Channels } from "../../hardware/channels/channels.ts";
import { logRun } from "../../hardware/channels/run-log.ts";
import { stoppedBecause } from "../../hardware/guard/guard.ts";
import { trialLimitsOf } from "../../hardware/guard/limits.ts";
import type { StopRouter } from "../../hardware/port-process/handle.ts";
import { unitNamed } from "../../hardware/units/registry.ts";
import { Gate } from "../../platform/access/gate.ts";
import { grantsInForce } from "../../platform/access/grants.ts";
import { Journal } from "../../platform/access/journal.ts";
import { endOwnerSessions } from "../../platform/access/owner-sessions.ts";
import { OWNER_PRINCIPAL } from "../../platform/access/principals.ts";
import { RateLimiter } from "../../platform/access/rate-limiter.ts";
import type { Tool } from "../../platform/access/tool.ts";
import { type Limits, MIB } from "../../platform/limits.ts";
import type { Project } from "../../platform/project/project.ts";
import { useReserveIfFull } from "../../platform/store/disk.ts";
import type { Home } from "../../platform/store/home.ts";
import { Store } from "../../platform/store/store.ts";
import { Sandboxes } from "../../programs/isolate/sandboxes.ts";
import { policySource } from "../../programs/policies/unit-policies.ts";
import { type ExecutorOptions, openExecutors } from "../../programs/trials/executors.ts";
import { TrialJobs } from "../../programs/trials/jobs.ts";
import { Recordings } from "../../recording/recordings.ts";
import { AgentChat, type AgentChatOptions } from "../../services/chat/agentchat/agentchat.ts";
import { Mirror } from "../../services/chat/rooms/mirror.ts";
import { Rooms } from "../../services/chat/rooms/rooms.ts";
import { Drive } from "../../services/drive/drive.ts";
import { ProjectIndex } from "../../services/files/project-index.ts";
import { FileWriter } from "../../services/files/write.ts";
import { Markets } from "../../services/markets/markets.ts";
import { lazyMailer } from "../../services/outreach/services.ts";
import { HubServer } from "../../services/pairing/hub-server.ts";
import { Sites } from "../../services/sites/sites.ts";
import { Agents } from "../../services/threads/agents.ts";
import { Threads } from "../../services/threads/threads.ts";
import { CommandGrants } from "../../sim/host/command-grants.ts";
import { Embodiments } from "../../sim/host/embodiments.ts";
import { SavedWorlds } from "../../sim/host/saved-worlds.ts";
import { Pages } from "../workbench/pages.ts";
import { dispatch, toCallerError } from "./dispatch.ts";
import type { Services } from "./services.ts";
import { listingOf, visibleTools } from "./tool-listing.ts";
import { TOOLS } from "./tools.ts";

/** Rewriting this much takes a few seconds, and happens once for each home. */
const MAX_REWRITE_AT_START_BYTES = 256 * MIB;

interface ServiceOptions {
  home: Home;
  project: Project;
  limits: Limits;
  log: Logger;
  stopRouter: StopRouter;
  agentchat: AgentChatOptions;
}

export async function openServices(
  { home, project, limits, log, stopRouter, agentchat: agentchatOptions }: ServiceOptions,
  options: ExecutorOptions,
): Promise<Services> {
  const store = await Store.open(home);
  await store.makeShrinkable(MAX_REWRITE_AT_START_BYTES).catch((error) => log.error(error));
  const executors = await openExecutors(options, limits, (error) => log.error(error));
  const journal = new Journal(store, home);
  const warning = journal.warning();
  if (warning) log.error(warning);
  // Each belonged to the last host.
  await endOwnerSessions(store, journal).catch((error) => log.error(error));
  const gate = new Gate(store, journal, limits, log);
  const sources = { project, limits };
  const threads = new Threads(store);
  const embodiments = new Embodiments(store, threads, sources, "app/world-worker.js", log);
  const commandGrants = new CommandGrants(gate, embodiments, log);
  const savedWorlds = new SavedWorlds(store, sources);
  const sandboxes = new Sandboxes(limits);
  const trialJobs = new TrialJobs(store, gate, executors, log);
  const rooms = new Rooms({ store, gate, limits, log });
  const mirror = process.env.AGENT_CHAT_DIR ? new Mirror(rooms, process.env.AGENT_CHAT_DIR) : undefined;
  const announce = rooms.announce.bind(rooms);
  const cameras = new Cameras(limits);
  const channels = new Channels({
    home: home.path,
    stopRouter,
    store,
    gate,
    limits,
    sandboxes,
    embodiments,
    cameras,
    announce,
  });
  channels.onRun((run) => logRun(store, run).catch((error) => log.error(error, `${run.id} could not be saved`)));
  const projectIndex = new ProjectIndex(store, home.path, sources);
  const recordings = new Recordings({ home: home.path, store, gate, limits, log, embodiments, channels, cameras });
  const markets = new Markets(store, gate, limits);
  const unitCameras = new UnitCameras({ store, limits, channels, cameras, embodiments });
  const agentchat = new AgentChat({ store, gate, limits, log }, { ...agentchatOptions, queue: options.queue });
  const envelopeOf: Services["envelopeOf"] = ({ caller }, name) =>
    trialLimitsOf(unitNamed(store, name), grantsInForce(store, caller.id));
  const close = async (): Promise<void> => {
    useReserveIfFull(home.path);
    await Promise.all([agents.close(), channels.shutDown()]);
    await recordings.close();
    cameras.close();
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
  const hub = new HubServer({ store, journal, grantWatcher: gate.grantWatcher, log });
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
        .filter(({ id, ownership }) => ids.has(id) && ownership.holder.id === caller.id)
        .map((channel) => channel.stop(stoppedBecause("its thread's work ended"))),
    toCallerError: (error) => toCallerError(error, log),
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
      if (caller.name === OWNER_PRINCIPAL) endOwnerSessions(store, journal, client).catch((error) => log.error(error));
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
    mailer: lazyMailer({ store, gate, limits }),
    cameras,
    unitCameras,
    policySource: (channel, policy) => policySource({ store, gate, limits, unitCameras }, channel, policy),
    agentchat,
    pages: new Pages(),
    rateLimiter: new RateLimiter(limits),
    drive: new Drive(store, limits),
    sites: new Sites(store),
    close,
  };
  return services;
}
