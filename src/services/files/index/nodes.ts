/** Each kind of node, with its fields. */
export const FIELDS = {
  world: ["id", "builtIn", "description", "devices", "objects", "path", "problem"],
  device: ["id", "description", "protocol"],
  unit: ["id", "real", "device", "world"],
  file: ["id", "bytes"],
  program: ["id", "paths"],
  trials: ["id", "program", "world", "status", "passed", "trials", "successes", "rate", "at"],
  run: ["id", "program", "unit", "world", "path", "principal", "status", "at", "endedAt"],
} as const;

export type Kind = keyof typeof FIELDS;
export const KINDS = Object.keys(FIELDS) as [Kind, ...Kind[]];

export type Value = string | number | boolean;
export type GraphNode = { kind: Kind; id: string; [field: string]: Value | string[] | undefined };

/** The fields that hold the ids of other nodes, with the kind of those. */
export const LINKS: Record<string, Kind> = {
  world: "world",
  device: "device",
  devices: "device",
  unit: "unit",
  program: "program",
  path: "file",
  paths: "file",
};

export function valuesOf(node: GraphNode, field: string): Value[] {
  const value = node[field];
  return Array.isArray(value) ? value : value === undefined ? [] : [value];
}
