// openpi's messages: MessagePack, with NumPy's arrays as maps whose keys are bytes (openpi_client/msgpack_numpy.py).
import { Packr } from "msgpackr";
import { ArmatureError, listed, quoted } from "../../platform/errors.ts";
import { imageKey } from "../../robot/vector-layout.ts";

/** Rows run from the top, and a pixel's red, green and blue lie together. */
export interface PolicyPicture {
  width: number;
  height: number;
  rgb: Uint8Array;
}

export interface PolicyObservation {
  state: ArrayLike<number>;
  /** By camera. */
  pictures: Record<string, PolicyPicture>;
  prompt?: string;
}

type Renames = Record<string, string>;
type NumberReader = (view: DataView, at: number, littleEndian: boolean) => number;

const packr = new Packr({ useRecords: false, mapsAsObjects: false, structuredClone: false, int64AsType: "number" });
const [NDARRAY, DATA, DTYPE, SHAPE] = ["__ndarray__", "data", "dtype", "shape"].map((key) => Buffer.from(key));

/** By NumPy's kind and size in bytes. */
const READERS: Record<string, NumberReader> = {
  f2: (view, at, little) => view.getFloat16(at, little),
  f4: (view, at, little) => view.getFloat32(at, little),
  f8: (view, at, little) => view.getFloat64(at, little),
  i1: (view, at) => view.getInt8(at),
  i2: (view, at, little) => view.getInt16(at, little),
  i4: (view, at, little) => view.getInt32(at, little),
  i8: (view, at, little) => Number(view.getBigInt64(at, little)),
  u1: (view, at) => view.getUint8(at),
};

function ndarray({ buffer, byteOffset, byteLength }: ArrayBufferView, dtype: string, shape: number[]): unknown {
  return new Map<Buffer, unknown>([
    [NDARRAY, true],
    [DATA, Buffer.from(buffer, byteOffset, byteLength)],
    [DTYPE, dtype],
    [SHAPE, shape],
  ]);
}

export function encodeObservation({ state, pictures, prompt }: PolicyObservation, rename: Renames = {}): Buffer {
  const message = new Map<string, unknown>();
  const add = (key: string, value: unknown): void => {
    const name = rename[key] ?? key;
    if (message.has(name))
      throw new ArmatureError(
        "invalid_argument",
        `Two parts of the observation would be named ${quoted(name)}. Leave a camera out, or ask the owner to rename it.`,
      );
    message.set(name, value);
  };
  add("observation.state", ndarray(Float32Array.from(state), "<f4", [state.length]));
  for (const [camera, { rgb, width, height }] of Object.entries(pictures))
    add(imageKey(camera), ndarray(rgb, "|u1", [height, width, 3]));
  // openpi's servers use their own default prompt when there is none.
  if (prompt !== undefined) add("prompt", prompt);
  return packr.pack(message);
}

function badAnswer(problem: string, details?: Record<string, unknown>): ArmatureError {
  return new ArmatureError("device_fault", `The policy's answer ${problem}`, details);
}

/** A map's entries by their keys as text, whether those are strings or bytes. */
function fieldsOf(value: unknown): Map<string, unknown> {
  const entries = value instanceof Map ? [...value] : [];
  return new Map(
    entries.flatMap(([key, field]) => (typeof key === "string" || Buffer.isBuffer(key) ? [[`${key}`, field]] : [])),
  );
}

interface Tensor {
  shape: number[];
  values: Float64Array;
}

function tensorOfArray(fields: Map<string, unknown>): Tensor {
  const [data, dtype, shape] = ["data", "dtype", "shape"].map((key) => fields.get(key));
  const [, order, type] = /^([<>|])([fiu]\d)$/.exec(typeof dtype === "string" ? dtype : "") ?? [];
  const read = READERS[type];
  if (!read) throw badAnswer("has actions of a type that cannot be read. Send float32 or float64.");
  const bytes = Number(type[1]);
  const isShape =
    Array.isArray(shape) && shape.length <= 8 && shape.every((size) => Number.isInteger(size) && size >= 0);
  if (!isShape || !(data instanceof Uint8Array) || data.length !== bytes * shape.reduce((a, b) => a * b, 1))
    throw badAnswer("has an array whose shape does not match its data. Pack it as openpi's msgpack_numpy does.");
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  return { shape, values: new Float64Array(data.length / bytes).map((_, at) => read(view, at * bytes, order !== ">")) };
}

function numberOf(value: unknown): number {
  const fields = fieldsOf(value);
  const number = fields.has("__npgeneric__") ? fields.get("data") : value;
  if (typeof number !== "number") throw badAnswer("has actions that are not numbers. Send a row for each frame.");
  return number;
}

/** From an array, a list of numbers, or a list of either. */
function tensorOf(value: unknown, isRow = false): Tensor {
  const fields = fieldsOf(value);
  if (fields.has("__ndarray__")) return tensorOfArray(fields);
  if (!Array.isArray(value)) throw badAnswer("has actions that are not an array. Send a row for each frame.");
  const hasRows = !isRow && (Array.isArray(value[0]) || fieldsOf(value[0]).has("__ndarray__"));
  if (!hasRows) return { shape: [value.length], values: Float64Array.from(value, numberOf) };
  const rows = value.map((row) => tensorOf(row, true));
  const [{ shape, values: first }] = rows;
  if (rows.some(({ values }) => values.length !== first.length))
    throw badAnswer("has rows of different lengths. Send the same joints in each.");
  const values = new Float64Array(rows.length * first.length);
  for (const [at, row] of rows.entries()) values.set(row.values, at * first.length);
  return { shape: [rows.length, ...shape], values };
}

function unpack(frame: Uint8Array): unknown {
  try {
    return packr.unpack(frame);
  } catch {
    throw badAnswer("is not MessagePack. The server must speak openpi's protocol.");
  }
}

/** A row of `size` finite numbers for each coming frame. One row may come alone, and a chunk as a batch of one. */
export function decodeActions(frame: Uint8Array, size: number, rename: Renames = {}): Float64Array[] {
  const fields = fieldsOf(unpack(frame));
  const key = rename.actions ?? "actions";
  if (!fields.has(key)) {
    const known = listed([...fields.keys()].map(quoted));
    throw badAnswer(`has no ${quoted(key)}. Its keys are: ${known}. The owner can rename the key.`);
  }
  const { shape, values } = tensorOf(fields.get(key));
  if (shape.at(-1) !== size || !values.length || shape.slice(0, -2).some((batch) => batch !== 1))
    throw badAnswer(
      `has actions of shape [${shape.join(", ")}], and this robot takes one or more rows of ${size}. Use a policy that was trained for this robot.`,
    );
  const bad = values.findIndex((value) => !Number.isFinite(value));
  if (bad >= 0)
    throw badAnswer(`holds ${values[bad]}, which is not a finite number, in row ${Math.floor(bad / size)}.`, {
      notFinite: true,
    });
  return Array.from({ length: values.length / size }, (_, row) => values.subarray(row * size, (row + 1) * size));
}
