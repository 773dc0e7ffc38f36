import { z } from "zod";
import { ArmatureError, listed, quoted } from "../../../platform/errors.ts";
import { OVER_LIMIT } from "../../../platform/schemas.ts";
import type { Graph } from "./graph.ts";
import { worldId } from "./history.ts";
import { FIELDS, type GraphNode, KINDS, type Kind, LINKS, type Value, valuesOf } from "./nodes.ts";

const MAX_LIST_ITEMS = 20;

const bound = z.union([z.number(), z.string()]).optional();
const condition = z.union([z.string(), z.number(), z.boolean(), z.strictObject({ min: bound, max: bound })]);
const selection = z.strictObject({
  kind: z.enum(KINDS),
  where: z
    .record(z.string(), condition)
    .default({})
    .describe("By field: a value that it equals or, for a list, holds; or {min, max}. Times are ISO 8601."),
});

export const graphQuery = selection.extend({
  linked: z.array(selection).max(8, OVER_LIMIT).default([]).describe("It must be linked to a node that meets each."),
  inOrder: z.boolean().optional().describe("The linked trials and runs must have happened in the order given."),
  limit: z.int().min(1).max(200, OVER_LIMIT).default(20),
  offset: z.int().min(0).default(0),
});

type Selection = z.output<typeof selection>;
export type GraphQuery = z.output<typeof graphQuery>;

/** Each node comes with the earliest linked nodes that met the query. */
export function query(graph: Graph, { linked, inOrder, limit, offset, ...asked }: GraphQuery) {
  const steps = linked.map((step) => neighbours(asked.kind, step.kind, select(graph, step)));
  const matches = select(graph, asked).flatMap((node) => {
    const evidence: GraphNode[] = [];
    let since = "";
    for (const linkedTo of steps) {
      const next = linkedTo(node).find(({ at }) => !inOrder || at === undefined || String(at) >= since);
      if (!next) return [];
      since = String(next.at ?? since);
      evidence.push(next);
    }
    return [{ node, evidence }];
  });
  return {
    nodes: matches
      .slice(offset, offset + limit)
      .map(({ node, evidence }) => ({ ...brief(node), linked: linked.length ? evidence.map(brief) : undefined })),
    total: matches.length,
    more: matches.length > offset + limit,
  };
}

/** The node with its long lists truncated. A truncated `objects` gets its full count in `objectsInAll`. */
export function brief(node: GraphNode): GraphNode {
  const cut = { ...node };
  for (const [field, value] of Object.entries(node))
    if (Array.isArray(value) && value.length > MAX_LIST_ITEMS)
      Object.assign(cut, { [field]: value.slice(0, MAX_LIST_ITEMS), [`${field}InAll`]: value.length });
  return cut;
}

function select(graph: Graph, { kind, where }: Selection): GraphNode[] {
  const known: readonly string[] = FIELDS[kind];
  const tests = Object.entries(where).map(([field, wanted]) => {
    if (!known.includes(field))
      throw new ArmatureError(
        "invalid_argument",
        `The kind ${kind} has no field ${quoted(field)}. Choose from: ${listed(known)}.`,
      );
    const namesWorld = (field === "id" ? kind : field) === "world" && typeof wanted === "string";
    const meets = testOf(field, namesWorld ? worldId(wanted) : wanted);
    return (node: GraphNode) => valuesOf(node, field).some(meets);
  });
  return graph.nodes(kind).filter((node) => tests.every((test) => test(node)));
}

function testOf(field: string, wanted: z.output<typeof condition>): (value: Value) => boolean {
  const isTime = field === "at" || field === "endedAt";
  const { min, max } = typeof wanted === "object" ? wanted : { min: wanted, max: wanted };
  const [low, high] = [min, max].map((end) => (isTime && end !== undefined ? timeOf(end) : end));
  return (value) => {
    // Otherwise a comparison with the wrong type would look like a valid empty result.
    if ([low, high].some((end) => end !== undefined && typeof end !== typeof value))
      throw new ArmatureError("invalid_argument", `The field ${field} is a ${typeof value}. Compare it with one.`);
    return (low === undefined || value >= low) && (high === undefined || value <= high);
  };
}

function timeOf(given: Value): string {
  const time = new Date(typeof given === "string" && /^\d{4}-\d\d-\d\d/.test(given) ? given : Number.NaN);
  if (!Number.isNaN(time.getTime())) return time.toISOString();
  throw new ArmatureError("invalid_argument", `${quoted(String(given))} is no time. Write it as 2026-03-01T09:00:00Z.`);
}

function linkFields(from: Kind, to: Kind): string[] {
  return FIELDS[from].filter((field) => LINKS[field] === to);
}

/** Gives those of the candidates that a node is linked to, in either direction, the earliest first. */
function neighbours(kind: Kind, other: Kind, candidates: GraphNode[]): (node: GraphNode) => GraphNode[] {
  const [outward, inward] = [linkFields(kind, other), linkFields(other, kind)];
  if (!outward.length && !inward.length) {
    const near = KINDS.filter((one) => linkFields(kind, one).length || linkFields(one, kind).length);
    throw new ArmatureError(
      "invalid_argument",
      `The kind ${kind} has no link to ${other}. It links to: ${listed(near)}.`,
    );
  }
  const byId = new Map(candidates.map((candidate) => [candidate.id as Value, candidate]));
  const byTarget = new Map<Value, GraphNode[]>();
  for (const candidate of candidates.toReversed())
    for (const id of inward.flatMap((field) => valuesOf(candidate, field)))
      if (!byTarget.get(id)?.push(candidate)) byTarget.set(id, [candidate]);
  return (node) => [
    ...outward.flatMap((field) => valuesOf(node, field)).flatMap((id) => byId.get(id) ?? []),
    ...(byTarget.get(node.id) ?? []),
  ];
}
