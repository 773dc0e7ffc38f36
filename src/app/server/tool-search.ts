import { z } from "zod";
import type { Gate } from "../../platform/access/gate.ts";
import { type Tool, toolsOf } from "../../platform/access/tool.ts";
import { OVER_LIMIT } from "../../platform/schemas.ts";
import { listingOf, visibleTools } from "./tool-listing.ts";

/** A word in a tool's name counts this many times as much as one in its description. */
const NAME_WEIGHT = 3;

function stemsOf(text: string): Set<string> {
  return new Set(
    (text.toLowerCase().match(/[\p{L}\d]+/gu) ?? []).map((word) => word.replace(/(?<=...)(ing|e[sd]?|s)$/, "")),
  );
}

/** Best match first. Rarer words count for more. */
function rank(tools: Tool[], query: string): Tool[] {
  const entries = tools.map((tool) => ({
    tool,
    name: stemsOf(tool.name),
    all: stemsOf(`${tool.name} ${tool.group} ${tool.description}`),
    score: 0,
  }));
  for (const stem of stemsOf(query)) {
    const matches = entries.filter(({ all }) => all.has(stem));
    const rarity = Math.log(1 + entries.length / matches.length);
    for (const entry of matches) entry.score += rarity * (entry.name.has(stem) ? 1 + NAME_WEIGHT / entry.name.size : 1);
  }
  return entries
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ tool }) => tool);
}

export const searchTools = toolsOf<{ tools: Tool[]; gate: Gate }>("account", ["host", "api"])({
  name: "search_tools",
  description:
    'Finds the tools that you may use for a job, the best first, with their arguments. Example: {"query": "take a picture"}.',
  input: z.strictObject({ query: z.string().max(1000, OVER_LIMIT), limit: z.int().min(1).default(10) }),
  output: z.object({
    tools: z.array(z.object({ name: z.string(), description: z.string(), inputSchema: z.looseObject({}) })),
  }),
  effect: "reads",
  needs: "identity",
  handler: ({ query, limit }, services, { endpoint, caller }) => ({
    tools: rank(visibleTools(services, endpoint, caller), query)
      .slice(0, limit)
      .map((tool) => ({ name: tool.name, description: tool.description, inputSchema: listingOf(tool).inputSchema })),
  }),
});
