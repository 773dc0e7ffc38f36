// Texture coordinates, matching those of MuJoCo's own renderer.

import {
  add,
  along,
  choose,
  clamp,
  div,
  dot,
  first,
  gather,
  inverseLength,
  maxOf,
  minOf,
  mul,
  mulAdd,
  splat,
  splatX,
  splatY,
  splatZ,
  sub,
} from "../../../platform/assembly/simd";
import { betweenCorners, Patch, patch } from "./patch";
import { Raster } from "./raster";
import { END_FACE, Kind, Mapping, Shape } from "./shape";
import { sampleCube, sampleFlat } from "./texture";
import { Quad } from "./tile";

/** A pixel on a curved shape's outline sees it edge on, and without this bound would blur its whole quad. */
const MIN_FACING_COSINE: f32 = 0.3;

@unmanaged
class Coordinates {
  u: v128;
  v: v128;
}

const unwrapped = changetype<Coordinates>(memory.data(offsetof<Coordinates>(), 16));

/** The angle of (x, y) in turns, from -0.5 to 0.5. The polynomial is Abramowitz and Stegun's 4.4.47. */
function turnsOf(x: v128, y: v128): v128 {
  const absX = f32x4.abs(x);
  const absY = f32x4.abs(y);
  const ratio = div(minOf(absX, absY), maxOf(splat(1e-20), maxOf(absX, absY)));
  const square = mul(ratio, ratio);
  const high = mulAdd(mulAdd(splat(0.0208351), square, splat(-0.085133)), square, splat(0.180141));
  const radians = mul(ratio, mulAdd(mulAdd(high, square, splat(-0.3302995)), square, splat(0.999866)));
  const eighth = mul(radians, splat(0.5 / Mathf.PI));
  const quarter = choose(f32x4.gt(absY, absX), sub(splat(0.25), eighth), eighth);
  const half = choose(f32x4.lt(x, splat(0)), sub(splat(0.5), quarter), quarter);
  return choose(f32x4.lt(y, splat(0)), f32x4.neg(half), half);
}

/** Maps [-1, 1] to [0, 1]. */
function rising(value: v128): v128 {
  return mulAdd(value, splat(0.5), splat(0.5));
}

function falling(value: v128): v128 {
  return mulAdd(value, splat(-0.5), splat(0.5));
}

/** Sets `unwrapped`: one copy of the picture covers each face of a box, and goes once around a round shape. */
function unwrap(shape: Shape, face: u32, pointX: v128, pointY: v128, pointZ: v128): void {
  const scale = div(splat(1), shape.half);
  const x = mul(pointX, splatX(scale));
  const y = mul(pointY, splatY(scale));
  const z = mul(pointZ, splatZ(scale));
  if (shape.kind <= Kind.Box) {
    unwrapped.u = face === 0 ? falling(y) : face === 1 ? rising(y) : face === 3 ? falling(x) : rising(x);
    unwrapped.v = face === 4 ? rising(y) : face === 5 ? falling(y) : falling(z);
    return;
  }
  const turn = turnsOf(x, y);
  const around = sub(turn, f32x4.floor(turn));
  const radius = f32x4.sqrt(mulAdd(x, x, mul(y, y)));
  if (shape.kind === Kind.Ellipsoid) {
    unwrapped.u = around;
    unwrapped.v = mulAdd(turnsOf(radius, z), splat(-2), splat(0.5));
  } else if (shape.kind === Kind.Cylinder) {
    unwrapped.u = face === END_FACE ? rising(x) : around;
    unwrapped.v = face === END_FACE ? rising(y) : falling(z);
  } else {
    // A capsule's tube and caps have a copy each.
    const reach = maxOf(splat(1e-9), sub(splatZ(shape.half), splatX(shape.half)));
    const onTube = clamp(pointZ, f32x4.neg(reach), reach);
    const onCap = turnsOf(radius, mul(sub(pointZ, onTube), splatX(scale)));
    const tube = falling(div(onTube, reach));
    unwrapped.u = around;
    unwrapped.v = mulAdd(onCap, splat(-4), tube);
  }
}

/** Copies one lane of a field to every lane. */
function laneOf(record: usize, field: usize, lane: i32): v128 {
  return v128.load32_splat(record + field + (lane << 2));
}

/** The texture's colours on `patch`. `lane` is one of the pixels that show it. */
export function findTexture(camera: Raster, shape: Shape, face: u32, quad: Quad, lane: i32): v128 {
  // Follow the rays of one pixel's neighbours to its tangent plane: lane 1 is the step across, and lane 2 down.
  const quadAddress = changetype<usize>(quad);
  const patchAddress = changetype<usize>(patch);
  const x = laneOf(quadAddress, offsetof<Quad>("x"), lane);
  const y = laneOf(quadAddress, offsetof<Quad>("y"), lane);
  const z = laneOf(quadAddress, offsetof<Quad>("z"), lane);
  const normalX = laneOf(patchAddress, offsetof<Patch>("normalX"), lane);
  const normalY = laneOf(patchAddress, offsetof<Patch>("normalY"), lane);
  const normalZ = laneOf(patchAddress, offsetof<Patch>("normalZ"), lane);
  const pixel = div(along(camera.forward, x, y, z), f32x4(1, camera.scaleX, camera.scaleY, 1));
  const asideX = mul(pixel, v128.shuffle<f32>(camera.right, camera.down, 3, 0, 4, 3));
  const asideY = mul(pixel, v128.shuffle<f32>(camera.right, camera.down, 3, 1, 5, 3));
  const asideZ = mul(pixel, v128.shuffle<f32>(camera.right, camera.down, 3, 2, 6, 3));
  let facing = dot(normalX, normalY, normalZ, x, y, z);
  if (shape.kind > Kind.Box) facing = minOf(facing, div(splat(-MIN_FACING_COSINE), inverseLength(x, y, z)));
  const back = div(dot(normalX, normalY, normalZ, asideX, asideY, asideZ), facing);
  const worldX = sub(asideX, mul(x, back));
  const worldY = sub(asideY, mul(y, back));
  const worldZ = sub(asideZ, mul(z, back));
  const stepX = along(shape.axisX, worldX, worldY, worldZ);
  const stepY = along(shape.axisY, worldX, worldY, worldZ);
  const scale = shape.textureScale;

  if (shape.mapping === Mapping.Planar) {
    const u = mulAdd(patch.x, splatX(scale), splat(0.5));
    const v = mulAdd(patch.y, splatY(scale), splat(0.5));
    return sampleFlat(shape.texture, u, v, mul(stepX, splatX(scale)), mul(stepY, splatY(scale)));
  }
  const stepZ = along(shape.axisZ, worldX, worldY, worldZ);
  if (shape.mapping === Mapping.Corners) {
    const uvs = shape.uvs + face * 24;
    const second = along(patch.secondGradient, stepX, stepY, stepZ);
    const third = along(patch.thirdGradient, stepX, stepY, stepZ);
    return sampleFlat(
      shape.texture,
      betweenCorners(uvs, 8, patch.second, patch.third),
      betweenCorners(uvs + 4, 8, patch.second, patch.third),
      sub(betweenCorners(uvs, 8, second, third), v128.load32_splat(uvs)),
      sub(betweenCorners(uvs + 4, 8, second, third), v128.load32_splat(uvs + 4)),
    );
  }
  const pointX = laneOf(patchAddress, offsetof<Patch>("x"), lane);
  const pointY = laneOf(patchAddress, offsetof<Patch>("y"), lane);
  const pointZ = laneOf(patchAddress, offsetof<Patch>("z"), lane);
  if (shape.mapping === Mapping.Wrapped) {
    unwrap(shape, face, add(pointX, stepX), add(pointY, stepY), add(pointZ, stepZ));
    const turn = sub(unwrapped.u, splatX(unwrapped.u));
    // A step over a round shape's seam is a small one, not a whole turn.
    const stepU = mul(shape.kind <= Kind.Box ? turn : sub(turn, f32x4.nearest(turn)), splatX(scale));
    const stepV = mul(sub(unwrapped.v, splatX(unwrapped.v)), splatY(scale));
    unwrap(shape, face, patch.x, patch.y, patch.z);
    return sampleFlat(shape.texture, mul(unwrapped.u, splatX(scale)), mul(unwrapped.v, splatY(scale)), stepU, stepV);
  }
  assert(shape.mapping === Mapping.Cube);
  const reach = f32x4.abs(mul(gather(pointX, pointY, pointZ, pointZ), scale));
  const major = maxOf(splatX(reach), maxOf(splatY(reach), splatZ(reach)));
  const steps = inverseLength(mul(stepX, splatX(scale)), mul(stepY, splatY(scale)), mul(stepZ, splatZ(scale)));
  const blurs = div(splat(0.5), mul(steps, major));
  return sampleCube(
    shape.texture,
    mul(patch.x, splatX(scale)),
    mul(patch.y, splatY(scale)),
    mul(patch.z, splatZ(scale)),
    first(maxOf(splatY(blurs), splatZ(blurs))),
  );
}
