import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OlderStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as OlderHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { BARE_ENV, BIN } from "./host.ts";

const identity = { name: "test", version: "1" };

const SDKS = {
  "2.x": {
    create: (options) => new Client(identity, { ...options, versionNegotiation: { mode: { pin: "2026-07-28" } } }),
    Http: StreamableHTTPClientTransport,
    Stdio: StdioClientTransport,
    elicit: "elicitation/create",
  },
  "1.x": {
    create: (options) => new OlderClient(identity, options),
    Http: OlderHttp,
    Stdio: OlderStdio,
    elicit: ElicitRequestSchema,
  },
};

function httpTo(sdk, origin, secret) {
  const headers = secret ? { authorization: `Bearer ${secret}` } : {};
  return new SDKS[sdk].Http(new URL("/mcp", origin), { requestInit: { headers } });
}

function relayTo(sdk, site, credential, extra, variables) {
  const env = { ...BARE_ENV, ...variables, ...(credential && { COMMANDAGI_CREDENTIAL: credential }) };
  const args = [BIN, "mcp", "--home", site.home, ...extra];
  return new SDKS[sdk].Stdio({ command: process.execPath, args, env, cwd: site.folder, stderr: "ignore" });
}

async function connected(sdk, transport, ask) {
  const client = SDKS[sdk].create(ask && { capabilities: { elicitation: {} } });
  if (ask) client.setRequestHandler(SDKS[sdk].elicit, ({ params }) => ask(params));
  await client.connect(transport);
  return client;
}

export function overHttp(sdk, origin, secret) {
  return connected(sdk, httpTo(sdk, origin, secret));
}

export function overRelay(sdk, site, credential, ...extra) {
  return connected(sdk, relayTo(sdk, site, credential, extra));
}

/** `ask` answers for the user. Without it the client does not support elicitation. `env` is the relay's. */
export function askingClient(sdk, site, credential, { http, env, ask }) {
  return connected(
    sdk,
    http ? httpTo(sdk, site.info.hostUrl, credential) : relayTo(sdk, site, credential, [], env),
    ask,
  );
}

/** A call's JSON text, whether it is a result or an error. */
export async function jsonOf(client, name, input = {}) {
  return JSON.parse((await client.callTool({ name, arguments: input })).content[0].text);
}
