import type { IncomingMessage, ServerResponse } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  type CallToolResult,
  createMcpHandler,
  type InputRequiredResult,
  isLegacyRequest,
  Server,
  type ServerContext,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import { type ClientMemory, InputRequired } from "../../platform/access/tool.ts";
import { VERSION } from "../../platform/install.ts";
import {
  FIELD_KEY,
  INSTRUCTIONS,
  INSTRUCTIONS_WITHOUT_CREDENTIAL,
  MAX_PICTURE_BYTES,
  MEMORY_KEY,
  mapPictures,
  pictureTypeOf,
} from "../../platform/protocol.ts";
import { dispatch, type IncomingCall, toCallerError } from "./dispatch.ts";
import { confirmerFor, toElicitation, verifyElicitationState } from "./elicitation.ts";
import { registerResources } from "./mcp-resources.ts";
import type { Services } from "./services.ts";
import { listingOf, visibleTools } from "./tool-listing.ts";

const clientMemory = z
  .object({
    worlds: z.array(z.string()).max(1000),
    client: z.string().max(100).optional(),
    onlyOwn: z.boolean().optional(),
    script: z.string().max(100).optional(),
    room: z.string().optional(),
  })
  .catch(() => ({ worlds: [] }));

type Connection = Pick<IncomingCall, "caller" | "endpoint" | "signal" | "askedAt">;

/** Answers one POST to /mcp, in the request's protocol revision. No state is kept between requests. */
export function serveMcp(
  services: Services,
  connection: Connection,
  request: IncomingMessage,
  response: ServerResponse,
  body: unknown,
): Promise<void> {
  // The MCP SDK rejects a client that does not accept both types, and the published CommandAGI SDKs name neither.
  request.headers.accept = "application/json, text/event-stream";
  const create = (): Server => serverFor(services, connection);
  const fetch = async (webRequest: Request): Promise<Response> => {
    if (!(await isLegacyRequest(webRequest, body)))
      return createMcpHandler(create, { legacy: "reject" }).fetch(webRequest, { parsedBody: body });
    // The SDK's own path for older clients always answers with an event stream.
    const streams =
      (body as { params?: { _meta?: { progressToken?: unknown } } })?.params?._meta?.progressToken !== undefined;
    const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: !streams });
    const server = create();
    await server.connect(transport);
    response.once("close", () => void server.close());
    return transport.handleRequest(webRequest, { parsedBody: body });
  };
  return toNodeHandler(
    { fetch },
    { onerror: (error) => services.log.error(error), maxRequestBodySize: services.limits.requestBytes },
  )(request, response, body);
}

function serverFor(services: Services, connection: Connection): Server {
  const { caller, endpoint } = connection;
  const server = new Server(
    { name: "armature", version: VERSION },
    {
      capabilities: { tools: {}, resources: { subscribe: true }, prompts: {}, completions: {}, logging: {} },
      instructions: caller ? INSTRUCTIONS : INSTRUCTIONS_WITHOUT_CREDENTIAL,
      requestState: { verify: verifyElicitationState },
    },
  );
  server.setRequestHandler("tools/list", () => ({ tools: visibleTools(services, endpoint, caller).map(listingOf) }));
  server.setRequestHandler("tools/call", async ({ params }, context) => {
    const remembered = params._meta?.[MEMORY_KEY];
    const memory: ClientMemory = clientMemory.parse(remembered);
    const confirm = confirmerFor(context, caller, params.name);
    const result = await dispatch(
      services,
      { ...connection, memory, pictureBytes: MAX_PICTURE_BYTES, progress: reporterFor(context), confirm },
      params.name,
      params.arguments,
    ).then(toToolResult, async (error): Promise<CallToolResult | InputRequiredResult> => {
      if (error instanceof InputRequired) return toElicitation(error);
      // Text only: an older client would validate structured content against the output schema, and lose the error.
      return { isError: true, content: [asText({ error: toCallerError(error, services.log).toBody() })] };
    });
    return remembered ? { ...result, _meta: { [MEMORY_KEY]: { used: memory.used } } } : result;
  });
  registerResources(server, services, (meta) => ({ ...connection, memory: clientMemory.parse(meta?.[MEMORY_KEY]) }));
  return server;
}

function asText(value: object): CallToolResult["content"][number] {
  return { type: "text", text: JSON.stringify(value) };
}

function toToolResult(result: object): CallToolResult {
  const images: CallToolResult["content"] = [];
  const fields = mapPictures(result, (data, path) => {
    images.push({ type: "image", mimeType: pictureTypeOf(path), data, _meta: { [FIELD_KEY]: path } });
  });
  return { content: [asText(fields), ...images], structuredContent: images.length ? undefined : fields };
}

/** MCP requires that progress only increases. */
function reporterFor({ mcpReq }: ServerContext): IncomingCall["progress"] {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let last = -1;
  return (progress, total) => {
    if (progress <= last) return;
    last = progress;
    // This fails only if the client has gone, which also aborts the call's signal.
    mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, total } }).catch(() => {});
  };
}
