// LeRobot's dataset format, v3.0, as `lerobot.datasets` reads it.
import type { ParquetWriter } from "hyparquet-writer";

export const FILES_PER_CHUNK = 1000;
export const DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet";

export interface Feature {
  dtype: "float32" | "int64" | "image" | "string";
  shape: number[];
  names: string[] | null;
}

type Schema = ParquetWriter["schema"];

/** Each episode has a file of its own. */
export function episodeFileOf(episode: number): { chunk: number; file: number; path: string } {
  const [chunk, file] = [Math.floor(episode / FILES_PER_CHUNK), episode % FILES_PER_CHUNK];
  const padded = (index: number): string => String(index).padStart(3, "0");
  return { chunk, file, path: `data/chunk-${padded(chunk)}/file-${padded(file)}.parquet` };
}

export function framesIn(seconds: number, fps: number): number {
  return Math.max(0, Math.ceil(seconds * fps - 1e-6));
}

export function scalar(name: string, dtype: Exclude<Feature["dtype"], "image">): Schema {
  const types = {
    float32: { type: "FLOAT" },
    int64: { type: "INT64" },
    string: { type: "BYTE_ARRAY", converted_type: "UTF8" },
  } as const;
  return [{ name, repetition_type: "OPTIONAL", ...types[dtype] }];
}

/** A list column. `inner` is the schema of its items, which must be named "element". */
export function list(name: string, inner: Schema): Schema {
  return [
    { name, repetition_type: "OPTIONAL", converted_type: "LIST", num_children: 1 },
    { name: "list", repetition_type: "REPEATED", num_children: 1 },
    ...inner,
  ];
}

export function image(name: string): Schema {
  return [
    { name, repetition_type: "OPTIONAL", num_children: 2 },
    { name: "bytes", repetition_type: "OPTIONAL", type: "BYTE_ARRAY" },
    ...scalar("path", "string"),
  ];
}

export function tableOf(columns: Schema[]): Schema {
  return [{ name: "root", num_children: columns.length }, ...columns.flat()];
}

export function columnsOf(rows: Record<string, unknown>[]): { name: string; data: unknown[] }[] {
  return Object.keys(rows[0]).map((name) => ({ name, data: rows.map((row) => row[name]) }));
}
