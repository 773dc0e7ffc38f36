// Parquet tables, with the schemas that pyarrow gives LeRobot's.
import { asyncBufferFromFile, type ParquetReadOptions, parquetReadObjects } from "hyparquet";
import { type ParquetWriter, parquetWriteBuffer } from "hyparquet-writer";

type Schema = ParquetWriter["schema"];
export type Row = Record<string, unknown>;

const TYPES = {
  float32: { type: "FLOAT" },
  float64: { type: "DOUBLE" },
  int64: { type: "INT64" },
  string: { type: "BYTE_ARRAY", converted_type: "UTF8" },
} as const;

export function scalar(name: string, dtype: keyof typeof TYPES): Schema {
  return [{ name, repetition_type: "OPTIONAL", ...TYPES[dtype] }];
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

export function columnsOf(rows: Row[]): { name: string; data: unknown[] }[] {
  return Object.keys(rows[0]).map((name) => ({ name, data: rows.map((row) => row[name]) }));
}

function schemaOf(name: string, value: unknown): Schema {
  if (Array.isArray(value)) return list(name, schemaOf("element", value[0]));
  return scalar(name, typeof value === "bigint" ? "int64" : typeof value === "string" ? "string" : "float64");
}

/** A small table, whose first row gives the columns' types. */
export function encodeTable(rows: Row[], kvMetadata?: { key: string; value: string }[]): Uint8Array {
  const schema = tableOf(Object.entries(rows[0]).map(([name, value]) => schemaOf(name, value)));
  return new Uint8Array(parquetWriteBuffer({ columnData: columnsOf(rows), schema, kvMetadata, statistics: false }));
}

export async function readTable(
  path: string,
  part: Pick<ParquetReadOptions, "columns" | "rowStart" | "rowEnd"> = {},
): Promise<Row[]> {
  return parquetReadObjects({ file: await asyncBufferFromFile(path), ...part });
}
