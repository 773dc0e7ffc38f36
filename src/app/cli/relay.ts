import { Console } from "node:console";
import { randomUUID } from "node:crypto";
import {
  type CallToolResult,
  ProtocolError,
  ProtocolErrorCode,
  type RequestMethod,
  type ResultTypeMap,
  Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import type { ClientMemory } from "../../platform/access/tool.ts";
import { MAX_TIMER_MS } from "../../platform/clock.ts";
import { ArmatureError, listed, messageOf, quoted } from "../../platform/errors.ts";
import { VERSION } from "../../platform/install.ts";
import {
  CAPABILITIES_KEY,
  canElicit,
  capabilitiesOf,
  INSTRUCTIONS,
  INSTRUCTIONS_WITHOUT_CREDENTIAL,
  LAUNCHING_TOOLS,
  MEMORY_KEY,
} from "../../platform/protocol.ts";
import { Home } from "../../platform/store/home.ts";
import { givenCredential, givenEnvironment } from "./credential.ts";
import type { CommonOptions } from "./options.ts";
import { causeOf, Upstream } from "./upstream.ts";

const WORLDS_REMEMBERED = 100;
const FORWARDED_METHODS = [
  "resources/list",
  "resources/templates/list",
  "resources/read",
  "prompts/list",
  "prompts/get",
  "completion/complete",
] as const;

export interface RelayOptions extends CommonOptions {
  credentialFile?: string;
  tools?: string[];
}

/** MCP on standard input and output, for one client of any revision. */
export async function runRelay({ home: given, credentialFile, tools: groups }: RelayOptions): Promise<void> {
  // Standard output carries the protocol, so anything that a library prints goes to standard error.
  globalThis.console = new Console(process.stderr);
  const home = new Home(given);
  const credential = givenCredential(credentialFile);
  const hidden = groups ? await toolsOutside(groups) : new Set<string>();
  const upstream = new Upstream(home, credential);
  upstream.client().catch((error) => console.error(messageOf(causeOf(error))));

  const memory: ClientMemory = { worlds: [], onlyOwn: true, client: randomUUID(), room: givenEnvironment().room };
  // Room for a request over the host's limit, so that the host can say so.
  const transport = new StdioServerTransport(process.stdin, process.stdout, {
    maxBufferSize: 4 * home.readConfig().limits.requestBytes,
  });
  serveStdio(() => relayServer(upstream, memory, hidden, credential), {
    transport,
    onerror: (error) => console.error(error.message),
  });
  // Exiting drops the calls in progress, and the host then stops what they were moving.
  process.stdin.once("close", () => process.exit());
}

async function toolsOutside(groups: string[]): Promise<Set<string>> {
  const tools = (await import("../server/tools.ts")).TOOLS.filter(({ endpoints }) => endpoints.includes("host"));
  const known = new Set(tools.map(({ group }) => group));
  const unknown = groups.length ? groups.find((group) => !known.has(group)) : "";
  if (unknown !== undefined)
    throw new ArmatureError(
      "invalid_argument",
      `--tools: there is no group ${quoted(unknown)}. Choose from: ${listed(known)}.`,
    );
  // A client that can move anything can always stop it.
  return new Set(tools.filter(({ group, name }) => !groups.includes(group) && name !== "stop").map(({ name }) => name));
}

function relayServer(
  upstream: Upstream,
  memory: ClientMemory,
  hidden: Set<string>,
  credential: string | undefined,
): Server {
  const server = new Server(
    { name: "armature", version: VERSION },
    {
      capabilities: { tools: {}, resources: {}, prompts: {}, completions: {} },
      instructions: credential ? INSTRUCTIONS : INSTRUCTIONS_WITHOUT_CREDENTIAL,
    },
  );
  const forward = async <Method extends RequestMethod>(
    method: Method,
    params: object | undefined,
    { mcpReq }: ServerContext,
  ): Promise<ResultTypeMap[Method]> => {
    const progressToken = mcpReq._meta?.progressToken;
    const onprogress =
      progressToken === undefined
        ? undefined
        : (progress: object): void =>
            void mcpReq.notify({ method: "notifications/progress", params: { ...progress, progressToken } });
    const client = await upstream.client();
    // The host's elicitation is passed on unchanged. For an older client, the SDK asks the user and calls here again.
    const asks = canElicit(capabilitiesOf(mcpReq.envelope) ?? server.getClientCapabilities());
    const _meta = { [MEMORY_KEY]: memory, [CAPABILITIES_KEY]: asks ? { elicitation: { form: {} } } : {} };
    const answer = { inputResponses: mcpReq.inputResponses, requestState: mcpReq.requestState() };
    return client.request(
      { method, params: { ...params, ...answer, _meta } },
      // The relay's client decides when to give up.
      { signal: mcpReq.signal, timeout: MAX_TIMER_MS, onprogress, allowInputRequired: true },
    );
  };
  const asProtocolError = (error: unknown): never => {
    const cause = causeOf(error);
    throw cause instanceof ArmatureError
      ? new ProtocolError(ProtocolErrorCode.InternalError, cause.message, cause.toBody())
      : error;
  };

  for (const method of FORWARDED_METHODS)
    server.setRequestHandler(method, ({ params }, context) => forward(method, params, context).catch(asProtocolError));
  server.setRequestHandler("tools/list", async (_, context) => {
    const { tools } = await forward("tools/list", {}, context).catch(asProtocolError);
    return { tools: tools.filter(({ name }) => !hidden.has(name)) };
  });
  server.setRequestHandler("tools/call", async ({ params }, context): Promise<CallToolResult> => {
    try {
      if (hidden.has(params.name))
        throw new ArmatureError(
          "not_found",
          `${params.name} is left out by this relay's --tools. Ask the owner to add its group.`,
        );
      if (["open_channel", "host_call"].includes(params.name) && credential)
        await upstream.registerClient(memory.client ?? "");
      const { _meta, ...result } = await forward("tools/call", params, context);
      const used = (_meta?.[MEMORY_KEY] as ClientMemory | undefined)?.used;
      // Using another client's world by its id does not make it this client's default.
      if (used && (LAUNCHING_TOOLS.includes(params.name) || memory.worlds.includes(used)))
        memory.worlds = [used, ...memory.worlds.filter((id) => id !== used)].slice(0, WORLDS_REMEMBERED);
      return result;
    } catch (error) {
      const cause = causeOf(error);
      if (!(cause instanceof ArmatureError)) throw error;
      return { isError: true, content: [{ type: "text", text: JSON.stringify({ error: cause.toBody() }) }] };
    }
  });
  return server;
}
