import type { z } from "zod";
import type { Grant, Permission } from "./grants.ts";
import type { Endpoint, Principal } from "./principals.ts";

/** `identity` is any valid secret. */
export type Need = "nothing" | "identity" | Permission;

/** What the relay remembers for its one client, since several may share a credential. */
export interface ClientMemory {
  /** Its worlds, the one that it used last first. */
  worlds: string[];
  /** Whether a call that names no world can mean only one of `worlds`, even while there are none. */
  onlyOwn?: boolean;
  /** An SDK's id for its process. The worlds that it launches close when that ends. */
  script?: string;
  /** Its own id. It keeps a request open under this, whose end tells the host that it has gone. */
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
  /** For a client that has asked to hear of it. */
  progress?(done: number, total: number): void;
  /** The most that a result's pictures may take together, in bytes. */
  pictureBytes?: number;
  /**
   * Asks the user, if the client can. The first call ends here, and the handler runs anew with the answer. After a yes
   * this returns `facts` as they were when the question was put, and after a no, undefined.
   */
  confirm?<Facts>(question: string, about: string, facts: Facts): Facts | undefined;
}

/** Ends a call that waits for its user's answer to the message. It is no failure. */
export class InputRequired extends Error {
  readonly state: unknown;

  constructor(question: string, state: unknown) {
    super(question);
    this.state = state;
  }
}

/** The one declaration that MCP, /control, the command line, the SDK's types and the reference all come from. */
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
  /** For an agent that has read nothing else. */
  description: string;
  input: Input;
  /** Absent for a result with pictures: some clients drop an image that comes with structured content. */
  output?: z.ZodType<Result>;
  /** `reads` changes nothing. `destroys` may lose what cannot be had back. `moves` may move something real. */
  effect: "reads" | "changes" | "destroys" | "moves";
  needs: Needs;
  /** For a tool whose need depends on what is asked. `needs` then decides only who sees it listed. */
  needsFor?(input: z.output<Input>, services: Services, caller: Principal): Need;
  /** What the journal keeps in place of the arguments. */
  recorded?(input: z.output<Input>, memory: ClientMemory): object;
  /** A picture of a simulation touches nothing, so it is drawn while its record is written, and handed over after. */
  onlyDraws?(input: z.output<Input>): boolean;
  /** If its record cannot be written, it goes ahead, and is recorded in the space that it frees. */
  freesDisk?: boolean;
  /** A stop is sent before it is recorded, and is never refused for a limit. */
  stops?(input: z.output<Input>): boolean;
  handler(
    input: z.output<Input>,
    services: Services,
    call: Call<Needs extends "nothing" ? Principal | undefined : Principal>,
  ): Result | Promise<Result>;
}

/** Gives a feature its way to declare tools. `Services` is what the host must hand to their handlers. */
export function toolsOf<Services>(group: string, endpoints: Endpoint[]) {
  return <const Name extends string, Input extends z.ZodObject, Result extends object, const Needs extends Need>(
    tool: Omit<Tool<Services, Name, Input, Result, Needs>, "group" | "endpoints"> & { endpoints?: Endpoint[] },
  ): Tool<Services, Name, Input, Result, Needs> => ({ group, endpoints, ...tool });
}
