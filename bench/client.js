import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Site } from "../test/support/host.ts";

/** Calls tools through an MCP client, and throws their errors. */
export function callerOf(client) {
  return async (name, input = {}) => {
    const { isError, content } = await client.callTool({ name, arguments: input });
    if (isError) throw new Error(`${name} ${JSON.stringify(input)} failed: ${content[0].text}`);
    return { ...JSON.parse(content[0].text), jpeg: content[1] && Buffer.from(content[1].data, "base64") };
  };
}

/** A new principal's client, over HTTP MCP. `call` uses the SDK, and `bare` uses `fetch` alone. */
export async function connect(site, principal) {
  const url = new URL("/mcp", site.info.hostUrl);
  const authorization = `Bearer ${(await site.agent(principal)).credential}`;
  const client = new Client({ name: "armature-bench", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers: { authorization } } }));
  const bare = async (name, input) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } });
    const headers = { authorization, "content-type": "application/json", "mcp-protocol-version": "2025-06-18" };
    const { result } = await (await fetch(url, { method: "POST", headers, body })).json();
    if (result.isError) throw new Error(result.content[0].text);
  };
  return { call: callerOf(client), bare, close: () => client.close() };
}

/** Gives `work` the `call` of a client of a fresh host, that host's process id, and the client's `bare`. */
export async function withHost(options, work) {
  const site = await Site.start(options);
  let client;
  try {
    client = await connect(site, "bench");
    return await work(client.call, site.info.pid, client.bare);
  } finally {
    await client?.close();
    await site.close();
  }
}
