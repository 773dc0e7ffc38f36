import type { Tool as McpTool } from "@modelcontextprotocol/server";
import type { z } from "zod";
import type { Gate } from "../../platform/access/gate.ts";
import type { Endpoint, Principal } from "../../platform/access/principals.ts";
import type { Tool } from "../../platform/access/tool.ts";
import { briefJsonSchema } from "../../platform/schemas.ts";

const listings = new WeakMap<Tool, McpTool>();

export function visibleTools(
  { tools, gate }: { tools: Tool[]; gate: Gate },
  endpoint: Endpoint,
  caller: Principal | undefined,
): Tool[] {
  const meets = gate.meets(caller);
  return tools.filter(({ endpoints, needs }) => endpoints.includes(endpoint) && meets(needs));
}

/** A tool as tools/list gives it. */
export function listingOf(tool: Tool): McpTool {
  const { name, description, effect, input, output } = tool;
  const listing = listings.get(tool) ?? {
    name,
    description,
    inputSchema: schemaOf(input),
    outputSchema: output && schemaOf(output),
    annotations: {
      readOnlyHint: effect === "reads",
      destructiveHint: effect === "destroys" || effect === "moves",
      openWorldHint: effect === "moves",
    },
  };
  listings.set(tool, listing);
  return listing;
}

function schemaOf(schema: z.ZodType): McpTool["inputSchema"] {
  return briefJsonSchema(schema) as McpTool["inputSchema"];
}
