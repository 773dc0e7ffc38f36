import type { z } from "zod";
import type { Grant, Permission } from "./grants.ts";
import type { Endpoint, Principal } from "./principals.ts";

/** `identity` is any valid secret. */
export type Need = "nothing" | "identity" | Permission;

/** Per-client state that the relay sends with each call, since several clients may share a credential. */
export interface ClientMemory {
  /** The client's worlds, most recently used first. */
  worlds: string[];
  /** If set, a call that names no world can only mean one of `worlds`, even when that is empty. */
  onlyOwn?: boolean;
  /** An SDK process's id. The worlds that it launches close when it exits. */
  script?: string;
  /** The client's id. It keeps a request open under this id, so the host can tell when it has gone. */
  client?: string;
  /** Set only by the host, for a thread's agent: the thread that owns the worlds that it launches. */
  thread?: string;
  /** Its AGENT_CHAT_ROOM. */
  room?: string;
  /** Set by a handler: the world that this call used. */
  used?: string;
}

export interface Call<Caller = Principal> {
  caller: Caller;
  endpoint: Endpoint;
  /** The caller's grants that allow this call. */
  grants: Grant[];
  /** When it reached the host, on the monotonic clock. */
  askedAt: number;
  /** Aborts when the caller cancels or goes away. */
  signal: AbortSignal;
  memory: ClientMemory;
  /** Set if the client asked for progress notifications. */
  progress?(done: number, total: number): void;
  /** The most that a result's pictures may take together, in bytes. */
  pictureBytes?: number;
  /**
   * Asks the user, if the client supports that. The first call ends here, and the handler runs again with the answer.
   * Then it returns `facts` as they were when the user was asked, or undefined if the answer was no.
   */
  confirm?<Facts>(question: string, about: string, facts: Facts): Facts | undefined;
}

/** What the host offers callers inside its own process: threads, the workbench and hubs' tunnels. */
export interface ToolHost {
  /** Calls a host endpoint tool through the gate. */
  callAs(call: Omit<Call, "grants" | "endpoint">, tool: string, input: object): Promise<object>;
  /** Call when a client has gone. The channels that it opened stop and close, here and on paired hosts. */
  abandon(caller: Principal, client: string): void;
}

/** Thrown to end a call that needs its user's answer. It is not a failure. */
export class InputRequired extends Error {
  readonly state: unknown;

  constructor(question: string, state: unknown) {
    super(question);
    this.state = state;
  }
}

/** A tool's declaration. MCP, /control, the command line, the SDK's types and the reference are all derived from it. */
export interface Tool<
  Services = never,
  Name extends string = string,
  Input extends z.ZodObject = z.ZodObject,
  Result = object,
  Needs extends Need = Need,
> {
  name: Name;
  group: string;
  endpoints: Endpoint[];
  /** Written for an agent that has read no other documentation. */
  description: string;
  input: Input;
  /** Absent for a result with pictures: some clients drop an image that comes with structured content. */
  output?: z.ZodType<Result>;
  /** `reads` changes nothing. `destroys` may lose something for good. `moves` may move something real. */
  effect: "reads" | "changes" | "destroys" | "moves";
  needs: Needs;
  /** For a tool whose permission depends on its arguments. `needs` then only decides who sees it listed. */
  needsFor?(input: z.output<Input>, services: Services, caller: Principal): Need;
  /** What the journal keeps in place of the arguments. */
  recorded?(input: z.output<Input>, memory: ClientMemory): object;
  /**
   * Drawing a simulation has no side effects, so it may overlap the journal write. The picture is returned after both.
   */
  onlyDraws?(input: z.output<Input>): boolean;
  /** The call is one of a stream's many. The handler takes the stream through the gate once, before it starts. */
  recordsItself?(input: z.output<Input>): boolean;
  /** The tool runs even if its record cannot be written, and is then recorded in the space that it freed. */
  freesDisk?: boolean;
  /** A stop is sent before it is recorded, and is never refused for a limit. */
  stops?(input: z.output<Input>): boolean;
  handler(
    input: z.output<Input>,
    services: Services,
    call: Call<Needs extends "nothing" ? Principal | undefined : Principal>,
  ): Result | Promise<Result>;
}

/** Returns a function that declares a feature's tools. `Services` is what the host must pass to their handlers. */
export function toolsOf<Services>(group: string, endpoints: Endpoint[]) {
  return <const Name extends string, Input extends z.ZodObject, Result extends object, const Needs extends Need>(
    tool: Omit<Tool<Services, Name, Input, Result, Needs>, "group" | "endpoints"> & { endpoints?: Endpoint[] },
  ): Tool<Services, Name, Input, Result, Needs> => ({ group, endpoints, ...tool });
}
