import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { ArmatureError } from "../../platform/errors.ts";
import { VERSION } from "../../platform/install.ts";
import type { Home, HostInfo } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { authorization, noAnswer } from "../sdk/call.ts";
import { ensureHost } from "./autostart.ts";
import { holdPresence } from "./presence.ts";

const REVISION = "2026-07-28";

/**
 * The relay's connection to the host endpoint. It looks the host up for each request, and starts one if none is
 * running.
 */
export class Upstream {
  readonly #home: Home;
  readonly #credential: string | undefined;
  #starting?: Promise<HostInfo>;
  #client?: Promise<Client>;
  #presence?: Promise<void>;

  constructor(home: Home, credential: string | undefined) {
    this.#home = home;
    this.#credential = credential;
  }

  client(): Promise<Client> {
    this.#client ??= this.#connect().catch((error) => {
      this.#client = undefined;
      throw error;
    });
    return this.#client;
  }

  /**
   * Keeps a request open to the host under this id. When it closes, as it does even if this process is killed, the host
   * stops and closes the channels that were opened under the id.
   */
  registerClient(id: string): Promise<void> {
    const forget = (): void => {
      this.#presence = undefined;
    };
    const register = async (): Promise<void> =>
      void (await holdPresence((await this.#host()).hostUrl, this.#credential, id, forget));
    this.#presence ??= register().catch((error) => {
      forget();
      throw error;
    });
    return this.#presence;
  }

  async #connect(): Promise<Client> {
    const client = new Client(
      { name: "armature-relay", version: VERSION },
      { versionNegotiation: { mode: { pin: REVISION } } },
    );
    const transport = new StreamableHTTPClientTransport(new URL("/mcp", (await this.#host()).hostUrl), {
      requestInit: { headers: authorization(this.#credential) },
      fetch: (_, request) => this.#send(request),
    });
    await client.connect(transport);
    return client;
  }

  async #send(request: RequestInit | undefined): Promise<Response> {
    const { hostUrl } = await this.#host();
    const response = await fetch(new URL("/mcp", hostUrl), request).catch((error) => {
      throw request?.signal?.aborted ? error : noAnswer(hostUrl, error);
    });
    // The host's own refusals, which come before MCP is spoken.
    const refusal = response.ok ? undefined : (await response.clone().json()).error;
    if (typeof refusal?.code === "string") throw ArmatureError.fromBody(refusal);
    return response;
  }

  async #host(): Promise<HostInfo> {
    const running = runningHost(this.#home.path);
    if (running) return running;
    this.#starting ??= ensureHost(this.#home).finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }
}

/** Unwraps the host's or the relay's error from whatever the MCP client wrapped it in. */
export function causeOf(error: unknown): unknown {
  for (
    let inner = error;
    inner instanceof Error;
    inner = inner.cause ?? (inner as { data?: { cause?: unknown } }).data?.cause
  )
    if (inner instanceof ArmatureError) return inner;
  return error;
}
