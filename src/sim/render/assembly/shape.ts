import { add, mul, mulAdd, splatX, splatY, splatZ } from "../../../platform/assembly/simd";

/** In the order of `KINDS` in ../shapes.ts. */
export enum Kind {
  EndlessPlane,
  Plane,
  Box,
  Mesh,
  Ellipsoid,
  Capsule,
  Cylinder,
}

/** In the order of `MAPPINGS` in ../shapes.ts. */
export enum Mapping {
  Planar,
  Wrapped,
  Cube,
  Corners,
}

/**
 * A pixel records the surface that it shows: a face of a shape, or 0 for none. Each shape owns whole blocks of
 * surface numbers, so that a small table leads back from a surface to its shape.
 */
export const SURFACE_BLOCK_BITS: u32 = 10;
/** The face of a cylinder's two ends. Its side is face 0. */
export const END_FACE: u32 = 1;

@unmanaged
export class Shape {
  /** The shape's own axes, in the world. */
  axisX: v128;
  axisY: v128;
  axisZ: v128;
  /** Its bounding box, in its own frame. */
  center: v128;
  half: v128;
  /** Turns a point in its own frame into texture coordinates. */
  textureScale: v128;
  x: f64;
  y: f64;
  z: f64;
  kind: Kind;
  geom: i32;
  firstSurface: u32;
  castsShadow: bool;
  /** Bytes: red, green, blue, alpha. */
  color: u32;
  /** Bytes: specular, shininess, emission. */
  finish: u32;
  texture: usize;
  mapping: Mapping;
  /** Three f32 per vertex. */
  vertices: usize;
  vertexCount: i32;
  /** For each triangle: three u32 vertex numbers; three normals; three u, v pairs. */
  corners: usize;
  normals: usize;
  uvs: usize;
  triangleCount: i32;
}

export const SHAPE_BYTES: usize = (offsetof<Shape>() + 15) & ~15;

export function shapeAt(shapes: usize, index: i32): Shape {
  return changetype<Shape>(shapes + index * SHAPE_BYTES);
}

export function ownerOf(owners: usize, surface: u32): Shape {
  return changetype<Shape>(load<u32>(owners + ((surface >> SURFACE_BLOCK_BITS) << 2)));
}

export function rotateToWorld(shape: Shape, vector: v128): v128 {
  return mulAdd(shape.axisX, splatX(vector), add(mul(shape.axisY, splatY(vector)), mul(shape.axisZ, splatZ(vector))));
}

export function defineShape(shape: Shape, kind: Kind, geom: i32, firstSurface: u32, castsShadow: bool): void {
  memory.fill(changetype<usize>(shape), 0, SHAPE_BYTES);
  shape.kind = kind;
  shape.geom = geom;
  shape.firstSurface = firstSurface;
  shape.castsShadow = castsShadow;
}

export function defineBounds(shape: Shape, x: f32, y: f32, z: f32, halfX: f32, halfY: f32, halfZ: f32): void {
  shape.center = f32x4(x, y, z, 0);
  shape.half = f32x4(halfX, halfY, halfZ, 1);
}

export function defineMaterial(shape: Shape, color: u32, finish: u32): void {
  shape.color = color;
  shape.finish = finish;
}

export function defineMapping(shape: Shape, texture: usize, mapping: Mapping, x: f32, y: f32, z: f32): void {
  shape.texture = texture;
  shape.mapping = mapping;
  shape.textureScale = f32x4(x, y, z, 0);
}

export function defineMesh(
  shape: Shape,
  vertexCount: i32,
  triangleCount: i32,
  vertices: usize,
  corners: usize,
  normals: usize,
  uvs: usize,
): void {
  shape.vertexCount = vertexCount;
  shape.triangleCount = triangleCount;
  shape.vertices = vertices;
  shape.corners = corners;
  shape.normals = normals;
  shape.uvs = uvs;
}

function column(matrix: usize): v128 {
  return f32x4(<f32>load<f64>(matrix), <f32>load<f64>(matrix, 24), <f32>load<f64>(matrix, 48), 0);
}

/** Takes poses from f64 arrays by geom: three numbers of position, nine of row-major rotation. True if any changed. */
export function placeShapes(shapes: usize, count: i32, positions: usize, rotations: usize): bool {
  let changed = false;
  for (let index = 0; index < count; index++) {
    const shape = shapeAt(shapes, index);
    const position = positions + shape.geom * 24;
    const rotation = rotations + shape.geom * 72;
    const x = load<f64>(position);
    const y = load<f64>(position, 8);
    const z = load<f64>(position, 16);
    const axisX = column(rotation);
    const axisY = column(rotation + 8);
    const axisZ = column(rotation + 16);
    const turned = v128.or(v128.xor(axisX, shape.axisX), v128.xor(axisY, shape.axisY));
    if (x !== shape.x || y !== shape.y || z !== shape.z || v128.any_true(turned)) changed = true;
    shape.x = x;
    shape.y = y;
    shape.z = z;
    shape.axisX = axisX;
    shape.axisY = axisY;
    shape.axisZ = axisZ;
  }
  return changed;
}
