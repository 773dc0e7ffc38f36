import { ArmatureError } from "../../platform/errors.ts";
import { DEFAULT_PORT, LAUNCHING_TOOLS, LOOPBACK } from "../../platform/protocol.ts";
import { homePath } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { type Connection, callTool } from "./call.ts";
import { scriptIdAt } from "./script-connection.ts";
import type { CallOptions, Input, Result, ToolName } from "./types.ts";
import { World } from "./world.ts";

export type { StreamObservation, StreamReady } from "../../robot/streaming/messages.ts";
export type { WorldDefinition } from "../../sim/definition.ts";
export { openStream, type Stream } from "./stream.ts";
export type { CallOptions, Frame, Input, Result, Sim, ToolName } from "./types.ts";
export { ArmatureError, World };

export interface ClientOptions {
  /** Default: COMMANDAGI_API_KEY. */
  apiKey?: string;
  /** Default: COMMANDAGI_BASE_URL, and then the host on this computer. */
  baseUrl?: string;
  /** The home whose host is the default. */
  home?: string;
  /** Leaves the worlds that it launches running when this process ends. By default they close. */
  keepWorlds?: boolean;
}

/** A client of the API endpoint. Each method throws an ArmatureError, whose `code` says what went wrong. */
export class CommandAGI {
  readonly #connection: Connection;
  readonly #keepWorlds: boolean;

  readonly threads = {
    create: (input: Input<"create_thread"> = {}): Promise<Result<"create_thread">> => this.call("create_thread", input),
    get: (threadId: string): Promise<Result<"get_thread">> => this.call("get_thread", { threadId }),
    list: async (): Promise<Result<"list_threads">["threads"]> => (await this.call("list_threads", {})).threads,
    send: (threadId: string, text: string): Promise<Result<"send_message">> =>
      this.call("send_message", { threadId, text }),
    events: async (threadId: string, since = 0): Promise<Result<"thread_events">["events"]> =>
      (await this.call("thread_events", { threadId, since })).events,
    kill: (threadId: string): Promise<Result<"kill_process">> =>
      this.call("kill_process", { pid: `thread:${threadId}` }),
  };

  constructor({
    apiKey = process.env.COMMANDAGI_API_KEY,
    baseUrl = process.env.COMMANDAGI_BASE_URL,
    home,
    keepWorlds = false,
  }: ClientOptions = {}) {
    if (!apiKey?.trim())
      throw new ArmatureError(
        "unauthenticated",
        "There is no API key. Set COMMANDAGI_API_KEY to one from `armature principal add NAME`.",
      );
    const url = baseUrl || runningHost(homePath(home))?.apiUrl || `http://${LOOPBACK}:${DEFAULT_PORT + 1}`;
    this.#connection = { url, secret: apiKey.trim() };
    this.#keepWorlds = keepWorlds;
  }

  get baseUrl(): string {
    return this.#connection.url;
  }

  async call<Name extends ToolName>(
    name: Name,
    input: Input<Name>,
    { signal }: CallOptions = {},
  ): Promise<Result<Name>> {
    const script = LAUNCHING_TOOLS.includes(name) && !this.#keepWorlds ? await scriptIdAt(this.#connection) : undefined;
    return callTool({ ...this.#connection, script }, name, input, signal) as Promise<Result<Name>>;
  }

  async launch(world: string, options: Omit<Input<"launch">, "world"> = {}): Promise<World> {
    return new World(this.#connection, await this.call("launch", { ...options, world }));
  }

  /** Waits until the trials end, however long they take. Aborting cancels them. */
  async trials({ pictures, ...input }: Input<"sim_trials">, options?: CallOptions): Promise<Result<"sim_trials">> {
    let result = await this.call("sim_trials", { ...input, pictures }, options);
    const { id } = result;
    try {
      while (result.status === "running") result = await this.call("get_trials", { id, wait: true, pictures }, options);
      return result;
    } finally {
      if (options?.signal?.aborted) await this.call("cancel_trials", { id });
    }
  }

  whoami(): Promise<Result<"whoami">> {
    return this.call("whoami", {});
  }
}
