import { ArmatureError } from "../../platform/errors.ts";
import { decodeLoosely } from "../../platform/parse.ts";
import { soupOf, type Triangles, welded } from "./mesh/triangles.ts";

const HEADER_BYTES = 84;
/** A normal and three corners as 32-bit floats, and two spare bytes. */
const FACE_BYTES = 50;
/** MuJoCo's limit. It has none for an OBJ. */
const MAX_STL_FACES = 200_000;
/** MuJoCo's time to cut a face into triangles grows with the square of this. */
export const MAX_FACE_CORNERS = 4096;
const NUMBER = String.raw`[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?`;
const OBJ_PART = /^[ \t]*(o|g|usemtl)(\s|$)/;
const OBJ_VERTEX = /^[ \t]*v[ \t]/;
const WHOLE_OBJ_VERTEX = new RegExp(String.raw`^[ \t]*v(?:[ \t]+${NUMBER}){3}(?:[\s#]|$)`);

export interface Asset {
  extension: string;
  bytes: Uint8Array;
}

/** Converts a file to a form that MuJoCo reads correctly. `name` is for errors. */
export function readableAsset(file: Buffer, extension: string, name: string): Asset {
  if (extension === ".obj") return { extension, bytes: checkedObj(file, name) };
  if (extension !== ".stl") return { extension, bytes: file };
  const stl = binaryStl(file, name);
  if (stl.readUInt32LE(80) <= MAX_STL_FACES) return { extension, bytes: stl };
  return { extension: ".obj", bytes: objOf(welded(soupOf(stlVertices(stl, name)))) };
}

function incompleteMesh(name: string, format: string): ArmatureError {
  return new ArmatureError(
    "invalid_argument",
    `${name} is not a whole ${format} mesh, in binary or UTF-8. It may be cut short, or be a Git LFS pointer. Export or fetch it again.`,
  );
}

function badVertex(name: string, line: number): ArmatureError {
  return new ArmatureError(
    "invalid_argument",
    `${name}, line ${line}: a vertex should be 3 numbers. Use a point for decimals, and spaces between numbers.`,
  );
}

function cornersIn(line: string): number {
  const [kind, ...corners] = line.trim().split(/\s+/);
  return kind === "f" ? corners.length : 0;
}

/** MuJoCo reads a number up to the first character that it does not know, and skips a line that starts with one. */
export function checkedObjLines(file: Buffer, name: string): string[] {
  const lines = decodeLoosely(file).split(/\r\n?|\n/);
  const bad = lines.findIndex((line) => OBJ_VERTEX.test(line) && !WHOLE_OBJ_VERTEX.test(line));
  if (bad >= 0) throw badVertex(name, bad + 1);
  const vast = lines.findIndex((line) => line.length > 2 * MAX_FACE_CORNERS && cornersIn(line) > MAX_FACE_CORNERS);
  if (vast >= 0)
    throw new ArmatureError(
      "limit",
      `${name}, line ${vast + 1}: a face has over ${MAX_FACE_CORNERS} corners. Export the mesh as triangles.`,
    );
  if (!lines.some((line) => OBJ_VERTEX.test(line))) throw incompleteMesh(name, "OBJ");
  return lines;
}

/** Drops the `o`, `g` and `usemtl` lines: given several parts, MuJoCo keeps the faces of only the first. */
function checkedObj(file: Buffer, name: string): Uint8Array {
  const lines = checkedObjLines(file, name).filter((line) => !OBJ_PART.test(line));
  return new TextEncoder().encode(lines.join("\n"));
}

/** Nine coordinates for each face of an STL file, binary or text. */
export function stlVertices(file: Buffer, name: string): Float32Array {
  const stl = binaryStl(file, name);
  const vertices = new Float32Array(9 * stl.readUInt32LE(80));
  const view = new DataView(stl.buffer, stl.byteOffset, stl.byteLength);
  for (let index = 0; index < vertices.length; index++) vertices[index] = view.getFloat32(offsetOf(index), true);
  return vertices;
}

/** MuJoCo reads only the binary form, with nothing after it. CAD programs write both forms, and some pad the end. */
function binaryStl(file: Buffer, name: string): Buffer {
  // In a text file these four bytes give a huge count, so the size check tells the two forms apart.
  const faces = file.length >= HEADER_BYTES ? file.readUInt32LE(80) : 0;
  const declared = HEADER_BYTES + FACE_BYTES * faces;
  if (faces > 0 && declared <= file.length) return file.subarray(0, declared);

  const text = decodeLoosely(file);
  if (!/\bendsolid\b/i.test(text)) throw incompleteMesh(name, "STL");
  const values: number[] = [];
  for (const match of text.matchAll(/(?<!solid[ \t]+)\bvertex\s+(\S+)\s+(\S+)\s+(\S+)/gi)) {
    const corner = match.slice(1).map((word) => Math.fround(Number(word)));
    if (!corner.every(Number.isFinite)) throw badVertex(name, text.slice(0, match.index).split("\n").length);
    values.push(...corner);
  }
  if (values.length === 0 || values.length % 9 !== 0) throw incompleteMesh(name, "STL");
  const binary = Buffer.alloc(HEADER_BYTES + (FACE_BYTES * values.length) / 9);
  binary.writeUInt32LE(values.length / 9, 80);
  for (const [index, value] of values.entries()) binary.writeFloatLE(value, offsetOf(index));
  return binary;
}

/** Where a binary STL holds a coordinate, counting nine for each face. */
function offsetOf(coordinate: number): number {
  return HEADER_BYTES + FACE_BYTES * Math.floor(coordinate / 9) + 12 + 4 * (coordinate % 9);
}

function objOf({ vertices, corners }: Triangles): Uint8Array {
  const lines: string[] = [];
  for (let at = 0; at < vertices.length; at += 3)
    lines.push(`v ${[0, 1, 2].map((axis) => vertices[at + axis].toPrecision(9)).join(" ")}\n`);
  for (let at = 0; at < corners.length; at += 3)
    lines.push(`f ${corners[at] + 1} ${corners[at + 1] + 1} ${corners[at + 2] + 1}\n`);
  return new TextEncoder().encode(lines.join(""));
}
