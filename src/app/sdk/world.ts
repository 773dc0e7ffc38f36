import { on } from "node:events";
import { WebSocket } from "ws";
import { ArmatureError } from "../../platform/errors.ts";
import { ACTIONS } from "../../sim/actions.ts";
import { authorization, type Connection, callTool } from "./call.ts";
import type { CallOptions, Frame, Result, Sim, ToolName, WorldInput } from "./types.ts";

/** One running world. `await using` closes it. */
export class World implements AsyncDisposable {
  readonly threadId: string;
  readonly embodimentId: string;
  /** The world as it started. */
  readonly launched: Result<"launch">;
  readonly sim: Sim;
  readonly #connection: Connection;

  constructor(connection: Connection, launched: Result<"launch">) {
    this.#connection = connection;
    this.threadId = launched.threadId;
    this.embodimentId = launched.embodimentId;
    this.launched = launched;
    const methodFor = (action: string) => (payload?: object, options?: CallOptions) =>
      this.call("act", { action, payload } as WorldInput<"act">, options);
    this.sim = Object.fromEntries(Object.keys(ACTIONS).map((action) => [action, methodFor(action)])) as unknown as Sim;
  }

  /** Any tool that takes an `embodimentId`. */
  call<Name extends ToolName>(
    name: Name,
    input: WorldInput<Name>,
    { signal }: CallOptions = {},
  ): Promise<Result<Name>> {
    return callTool(this.#connection, name, { ...input, embodimentId: this.embodimentId }, signal) as Promise<
      Result<Name>
    >;
  }

  describe(input: WorldInput<"describe_world"> = {}): Promise<Result<"describe_world">> {
    return this.call("describe_world", input);
  }

  /** The JPEG alone. Every picture is drawn when it is asked for, so it is always `fresh`. */
  async observe({ fresh: _, ...input }: WorldInput<"observe"> & { fresh?: boolean } = {}): Promise<Uint8Array> {
    return (await this.call("observe", input)).jpeg;
  }

  locate(input: WorldInput<"locate">): Promise<Result<"locate">> {
    return this.call("locate", input);
  }

  /** Runs a program on this world. */
  evaluate(code: string, input: Omit<WorldInput<"evaluate_code">, "code"> = {}): Promise<Result<"evaluate_code">> {
    return this.call("evaluate_code", { ...input, code });
  }

  save(name: string): Promise<Result<"save_world">> {
    return this.call("save_world", { name });
  }

  /** Pictures as the world goes on, until it closes or the loop is left. */
  async *frames({ camera }: { camera?: string } = {}): AsyncGenerator<Frame> {
    const url = new URL(
      `${this.#connection.url.replace(/^http/, "ws").replace(/\/+$/, "")}/rt/thread/${this.threadId}`,
    );
    if (camera) url.searchParams.set("camera", camera);
    const socket = new WebSocket(url, { headers: authorization(this.#connection.secret) });
    try {
      for await (const [data] of on(socket, "message", { close: ["close"], highWaterMark: 4 })) {
        const { t, error, embodimentId, camera, simTime, at, url } = JSON.parse(String(data));
        if (t === "error") throw ArmatureError.fromBody(error);
        if (embodimentId === this.embodimentId)
          yield { camera, simTime, at, jpeg: Buffer.from(url.split(",")[1], "base64") };
      }
    } finally {
      socket.terminate();
    }
  }

  /** Closing twice is no error. */
  async close(): Promise<void> {
    await this.call("close_world", {}).catch((error) => {
      if (error.code !== "not_found") throw error;
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
