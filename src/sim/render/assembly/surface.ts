// The first stage of shading: from each pixel's surface and nearness to its point, normal and colour.

import {
  add,
  along,
  choose,
  clamp,
  cross,
  div,
  dot,
  inner,
  inverseLength,
  mul,
  mulAdd,
  splat,
  splatX,
  splatY,
  splatZ,
  sub,
} from "../../../platform/assembly/simd";
import { findTexture } from "./mapping";
import { betweenCorners, patch } from "./patch";
import { offsetTo, Raster } from "./raster";
import { END_FACE, Kind, ownerOf, Shape } from "./shape";
import { tinted } from "./texture";
import { QUADS_PER_TILE, Quad, quadAt, quadOffset } from "./tile";

function locate(camera: Raster, shape: Shape, quad: Quad): void {
  const origin = offsetTo(camera, shape.x, shape.y, shape.z);
  const x = sub(quad.x, splatX(origin));
  const y = sub(quad.y, splatY(origin));
  const z = sub(quad.z, splatZ(origin));
  patch.x = along(shape.axisX, x, y, z);
  patch.y = along(shape.axisY, x, y, z);
  patch.z = along(shape.axisZ, x, y, z);
}

function setNormal(shape: Shape, x: v128, y: v128, z: v128): void {
  const scale = inverseLength(x, y, z);
  patch.normalX = mul(scale, dot(splatX(shape.axisX), splatX(shape.axisY), splatX(shape.axisZ), x, y, z));
  patch.normalY = mul(scale, dot(splatY(shape.axisX), splatY(shape.axisY), splatY(shape.axisZ), x, y, z));
  patch.normalZ = mul(scale, dot(splatZ(shape.axisX), splatZ(shape.axisY), splatZ(shape.axisZ), x, y, z));
}

function findMeshNormal(shape: Shape, triangle: u32): void {
  const corners = shape.corners + triangle * 12;
  const start = v128.load(shape.vertices + load<u32>(corners) * 12);
  const toSecond = sub(v128.load(shape.vertices + load<u32>(corners, 4) * 12), start);
  const toThird = sub(v128.load(shape.vertices + load<u32>(corners, 8) * 12), start);
  const across = cross(toSecond, toThird);
  const scaled = div(across, inner(across, across));
  patch.secondGradient = cross(toThird, scaled);
  patch.thirdGradient = cross(scaled, toSecond);
  const x = sub(patch.x, splatX(start));
  const y = sub(patch.y, splatY(start));
  const z = sub(patch.z, splatZ(start));
  const second = clamp(along(patch.secondGradient, x, y, z), splat(0), splat(1));
  const third = clamp(along(patch.thirdGradient, x, y, z), splat(0), splat(1));
  patch.second = second;
  patch.third = third;
  const normals = shape.normals + triangle * 36;
  setNormal(
    shape,
    betweenCorners(normals, 12, second, third),
    betweenCorners(normals + 4, 12, second, third),
    betweenCorners(normals + 8, 12, second, third),
  );
}

function findRoundNormal(shape: Shape, face: u32): void {
  const half = shape.half;
  const x = patch.x;
  const y = patch.y;
  const z = patch.z;
  if (shape.kind === Kind.Ellipsoid) {
    const scale = div(splat(1), mul(half, half));
    setNormal(shape, mul(x, splatX(scale)), mul(y, splatY(scale)), mul(z, splatZ(scale)));
  } else if (shape.kind === Kind.Capsule) {
    const reach = sub(splatZ(half), splatX(half));
    setNormal(shape, x, y, sub(z, clamp(z, f32x4.neg(reach), reach)));
  } else if (face === END_FACE) {
    setNormal(shape, splat(0), splat(0), z);
  } else {
    setNormal(shape, x, y, splat(0));
  }
}

export function findFaceNormal(shape: Shape, face: u32): void {
  const axis = v128.load(changetype<usize>(shape) + offsetof<Shape>("axisX") + ((face >> 1) << 4));
  const normal = face & 1 ? axis : f32x4.neg(axis);
  patch.normalX = splatX(normal);
  patch.normalY = splatY(normal);
  patch.normalZ = splatZ(normal);
}

/** Fills in `patch` and returns its colours. `lane` is one of the pixels that show the surface. */
function findPatch(camera: Raster, shape: Shape, face: u32, quad: Quad, lane: i32): v128 {
  if (shape.kind > Kind.Box || shape.texture) inline.always(locate(camera, shape, quad));
  if (shape.kind <= Kind.Box) findFaceNormal(shape, face);
  else if (shape.kind === Kind.Mesh) findMeshNormal(shape, face);
  else findRoundNormal(shape, face);
  const color = i32x4.splat(shape.color);
  return shape.texture ? tinted(findTexture(camera, shape, face, quad, lane), color) : color;
}

/** Sets the points that a quad sees, from the columns, rows and nearness of its pixels. */
export function findPoints(camera: Raster, quad: Quad, xs: v128, ys: v128, nearness: v128): void {
  const depth = div(splat(1), nearness);
  const a = div(sub(xs, splat(camera.centerX)), splat(camera.scaleX));
  const b = div(sub(ys, splat(camera.centerY)), splat(camera.scaleY));
  quad.x = mul(depth, mulAdd(splatX(camera.right), a, mulAdd(splatX(camera.down), b, splatX(camera.forward))));
  quad.y = mul(depth, mulAdd(splatY(camera.right), a, mulAdd(splatY(camera.down), b, splatY(camera.forward))));
  quad.z = mul(depth, mulAdd(splatZ(camera.right), a, mulAdd(splatZ(camera.down), b, splatZ(camera.forward))));
}

/** `lit` is the share of the first light that the whole tile gets, until shadows are cast on it. */
export function findSurfaces(camera: Raster, owners: usize, left: i32, top: i32, lit: f32): void {
  const start: usize = (top * camera.stride + left) << 2;
  for (let index = 0; index < QUADS_PER_TILE; index++) {
    const quad = quadAt(index);
    const at = start + quadOffset(index, camera.stride);
    const xs = add(splat(<f32>(left + ((index & 3) << 2))), f32x4(0, 1, 2, 3));
    const nearness = v128.load(camera.nearness + at);
    inline.always(findPoints(camera, quad, xs, splat(<f32>(top + (index >> 2))), nearness));
    quad.lit = splat(lit);

    const surfaces = v128.load(camera.surfaces + at);
    const covered = i32x4.ne(surfaces, i32x4.splat(0));
    quad.covered = covered;
    let pending = i32x4.bitmask(covered);
    // The first surface fills all four lanes, so that nothing is left from an earlier tile.
    let settled = i32x4.splat(0);
    while (pending) {
      const lane = ctz(pending);
      const surface = load<u32>(camera.surfaces + at + (lane << 2));
      const shape = ownerOf(owners, surface);
      const face = surface - shape.firstSurface;
      const color = inline.always(findPatch(camera, shape, face, quad, lane));
      quad.color = choose(settled, quad.color, color);
      quad.finish = choose(settled, quad.finish, i32x4.splat(shape.finish));
      quad.normalX = choose(settled, quad.normalX, patch.normalX);
      quad.normalY = choose(settled, quad.normalY, patch.normalY);
      quad.normalZ = choose(settled, quad.normalZ, patch.normalZ);
      settled = v128.or(settled, i32x4.eq(surfaces, i32x4.splat(surface)));
      pending &= ~i32x4.bitmask(settled);
    }
  }
}
