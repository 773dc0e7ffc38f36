import { mkdirSync, readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { isIPv6 } from "node:net";
import type { Logger } from "pino";
import { serveOwnerStop } from "../../hardware/stop/owner-stop.ts";
import { writeAtomically } from "../../platform/atomic-write.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import { openProject, type Project } from "../../platform/project/project.ts";
import { LOOPBACK } from "../../platform/protocol.ts";
import type { Home, HostInfo } from "../../platform/store/home.ts";
import { HOST_FILE, lockHome } from "../../platform/store/host-lock.ts";
import type { ExecutorOptions } from "../../programs/trials/executors.ts";
import { externalServerAt } from "../../services/chat/agentchat/agentchat.ts";
import { HubClient } from "../../services/pairing/hub-client.ts";
import { isLoopback } from "./authentication.ts";
import { CameraSockets } from "./camera-sockets.ts";
import { FrameSockets } from "./frame-sockets.ts";
import { FrontServer } from "./front-server.ts";
import { startHousekeeping } from "./housekeeping.ts";
import { requestListener } from "./http.ts";
import { listenOn, ONLY_WEBSOCKET_UPGRADES } from "./listen.ts";
import { openServices } from "./open-services.ts";
import { pairingRoutes } from "./pairing-routes.ts";
import { SocketRouter } from "./socket-router.ts";
import { StreamSockets } from "./stream-sockets.ts";
import { workbenchServer } from "./workbench-server.ts";

export interface HostOptions extends ExecutorOptions {
  project?: string;
  /** The first of three consecutive ports. 0 picks free ones. */
  port: number;
  /** Take free ports if these are in use. */
  anyPort?: boolean;
  /** These four are for the API endpoint. */
  bind?: string;
  tlsCert?: string;
  tlsKey?: string;
  behindProxy?: boolean;
  /** Where a proxy serves the sites' port. */
  sitesUrl?: string;
}

export interface Host {
  info: HostInfo;
  project: string;
  /** Saves the running worlds, for the next host on this home. `lastStep` runs while the home is still locked. */
  close(lastStep?: () => Promise<void>): Promise<void>;
}

export async function startHost(home: Home, options: HostOptions, log: Logger): Promise<Host> {
  const { limits, agentchat, project: recorded } = home.readConfig();
  const project = projectOf(home, options.project ?? recorded);
  const { bind = LOOPBACK, behindProxy = false } = options;
  const tls = tlsOf(options);
  const externalUrl = externalServerAt(process.env.AGENTCHAT_URL);
  const unlock = lockHome(home.path);
  if (!unlock)
    throw new ArmatureError(
      "wrong_state",
      `A host is already running on ${home.path}; ${HOST_FILE} there gives its pid and ports. Use it, or name another --home.`,
    );

  const cleanups: (() => unknown)[] = [];
  const close: Host["close"] = async (lastStep) => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
    await lastStep?.();
    unlock();
  };
  const listen = async (server: Server, port: number, address: string, anyPort = options.anyPort): Promise<number> => {
    cleanups.push(() => server.close().closeAllConnections());
    return listenOn(server, port, address, anyPort);
  };
  try {
    const frontServer = new FrontServer(home.path);
    cleanups.push(() => frontServer.close());
    const services = await openServices(
      { home, project, limits, agentchat: { config: agentchat, externalUrl }, log, stopRouter: frontServer },
      options,
    );
    cleanups.push(services.close);
    cleanups.push(await serveOwnerStop(services));

    cleanups.push(startHousekeeping(home, log));

    const hostBinding = { endpoint: "host", exposed: false } as const;
    const hostServer = createServer(ONLY_WEBSOCKET_UPGRADES, requestListener(services, hostBinding));
    const hostSockets = new SocketRouter(services, hostBinding, [
      new StreamSockets(services),
      new CameraSockets(services),
    ]);
    hostServer.on("upgrade", (request, socket, head) => void hostSockets.upgrade(request, socket, head));
    cleanups.push(() => hostSockets.close());
    const apiBinding = { endpoint: "api", exposed: behindProxy || !isLoopback(bind) } as const;
    const apiOptions = { ...tls, ...ONLY_WEBSOCKET_UPGRADES };
    const apiServer = tls
      ? createTlsServer(apiOptions, requestListener(services, apiBinding))
      : createServer(apiOptions, requestListener(services, apiBinding));
    const sockets = new SocketRouter(services, apiBinding, [
      new FrameSockets(services),
      services.agentchat.sockets,
      ...pairingRoutes(services),
    ]);
    apiServer.on("upgrade", (request, socket, head) => void sockets.upgrade(request, socket, head));
    cleanups.push(() => sockets.close());
    const hubClient = new HubClient(services);
    cleanups.push(() => hubClient.close());
    const workbench = workbenchServer(services, home);
    cleanups.push(workbench.close);

    const apiHost = bind === "0.0.0.0" || bind === "::" ? LOOPBACK : isIPv6(bind) ? `[${bind}]` : bind;
    const apiOrigin = (port: number): string => `${tls ? "https" : "http"}://${apiHost}:${port}`;
    const serveSites = async (): Promise<string> => {
      const listener = (await import("./site-server.ts")).siteListener(services, apiBinding);
      const server = tls ? createTlsServer(tls, listener) : createServer(listener);
      const port = await listen(server, options.port && options.port + 3, bind, !options.sitesUrl);
      return options.sitesUrl?.replace(/\/+$/, "") ?? apiOrigin(port);
    };
    let sitesOrigin: Promise<string> | undefined;
    services.sites.exposed = apiBinding.exposed || !!options.sitesUrl;
    services.sites.origin = () => (sitesOrigin ??= serveSites());
    if (services.sites.any) await services.sites.origin();
    const info = {
      pid: process.pid,
      hostUrl: `http://${LOOPBACK}:${await frontServer.listen(options.port, !!options.anyPort, await listen(hostServer, 0, LOOPBACK))}`,
      apiUrl: apiOrigin(await listen(apiServer, options.port && options.port + 1, bind)),
      workbenchUrl: `http://${LOOPBACK}:${await listen(workbench.server, options.port && options.port + 2, LOOPBACK)}`,
    };
    cleanups.push(() => services.embodiments.scripts.stop());
    await writeAtomically(home.file(HOST_FILE), `${JSON.stringify(info, null, 2)}\n`, PRIVATE_FILE);
    return { info, project: project.root, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** The default is never the working directory, which is wherever a client happened to start the host. */
function projectOf(home: Home, given: string | undefined): Project {
  if (given === undefined) mkdirSync(home.file("project"), { recursive: true });
  return openProject(given ?? home.file("project"), home.path);
}

function tlsOf({
  bind = LOOPBACK,
  tlsCert,
  tlsKey,
  behindProxy,
}: HostOptions): { cert: Buffer; key: Buffer } | undefined {
  if (tlsCert && tlsKey) return { cert: readFileSync(tlsCert), key: readFileSync(tlsKey) };
  if (tlsCert || tlsKey) throw new ArmatureError("invalid_argument", "Give both --tls-cert and --tls-key.");
  if (isLoopback(bind) || behindProxy) return undefined;
  throw new ArmatureError(
    "invalid_argument",
    `On ${bind}, API keys would cross the network unencrypted. Give --tls-cert and --tls-key, or --behind-proxy if a proxy provides TLS.`,
  );
}
