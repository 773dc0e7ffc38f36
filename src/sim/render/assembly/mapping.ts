// Where a texture lies on a shape, as MuJoCo's own renderer lays it.

import { betweenCorners, Patch, patch } from "./patch";
import { Raster } from "./raster";
import { END_FACE, Kind, Mapping, Shape } from "./shape";
import {
  add,
  all,
  allX,
  allY,
  allZ,
  along,
  choose,
  clamp,
  div,
  dot,
  first,
  gather,
  inverseLength,
  least,
  most,
  mul,
  mulAdd,
  sub,
} from "./simd";
import { sampleCube, sampleFlat } from "./texture";
import { Quad } from "./tile";

/** A cosine. One pixel on a curved shape's outline sees it edge on, and would blur its whole quad. */
const LEAST_FACING: f32 = 0.3;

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
  const ratio = div(least(absX, absY), most(all(1e-20), most(absX, absY)));
  const square = mul(ratio, ratio);
  const high = mulAdd(mulAdd(all(0.0208351), square, all(-0.085133)), square, all(0.180141));
  const radians = mul(ratio, mulAdd(mulAdd(high, square, all(-0.3302995)), square, all(0.999866)));
  const eighth = mul(radians, all(0.5 / Mathf.PI));
  const quarter = choose(f32x4.gt(absY, absX), sub(all(0.25), eighth), eighth);
  const half = choose(f32x4.lt(x, all(0)), sub(all(0.5), quarter), quarter);
  return choose(f32x4.lt(y, all(0)), f32x4.neg(half), half);
}

/** From -1 to 1, onto 0 to 1. */
function rising(value: v128): v128 {
  return mulAdd(value, all(0.5), all(0.5));
}

function falling(value: v128): v128 {
  return mulAdd(value, all(-0.5), all(0.5));
}

/** Sets `unwrapped`: one copy of the picture covers each face of a box, and goes once around a round shape. */
function unwrap(shape: Shape, face: u32, pointX: v128, pointY: v128, pointZ: v128): void {
  const scale = div(all(1), shape.half);
  const x = mul(pointX, allX(scale));
  const y = mul(pointY, allY(scale));
  const z = mul(pointZ, allZ(scale));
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
    unwrapped.v = mulAdd(turnsOf(radius, z), all(-2), all(0.5));
  } else if (shape.kind === Kind.Cylinder) {
    unwrapped.u = face === END_FACE ? rising(x) : around;
    unwrapped.v = face === END_FACE ? rising(y) : falling(z);
  } else {
    // A capsule's tube and caps have a copy each.
    const reach = most(all(1e-9), sub(allZ(shape.half), allX(shape.half)));
    const onTube = clamp(pointZ, f32x4.neg(reach), reach);
    const onCap = turnsOf(radius, mul(sub(pointZ, onTube), allX(scale)));
    const tube = falling(div(onTube, reach));
    unwrapped.u = around;
    unwrapped.v = mulAdd(onCap, all(-4), tube);
  }
}

/** One lane of a field, in every lane. */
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
  if (shape.kind > Kind.Box) facing = least(facing, div(all(-LEAST_FACING), inverseLength(x, y, z)));
  const back = div(dot(normalX, normalY, normalZ, asideX, asideY, asideZ), facing);
  const worldX = sub(asideX, mul(x, back));
  const worldY = sub(asideY, mul(y, back));
  const worldZ = sub(asideZ, mul(z, back));
  const stepX = along(shape.axisX, worldX, worldY, worldZ);
  const stepY = along(shape.axisY, worldX, worldY, worldZ);
  const scale = shape.textureScale;

  if (shape.mapping === Mapping.Planar) {
    const u = mulAdd(patch.x, allX(scale), all(0.5));
    const v = mulAdd(patch.y, allY(scale), all(0.5));
    return sampleFlat(shape.texture, u, v, mul(stepX, allX(scale)), mul(stepY, allY(scale)));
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
    const turn = sub(unwrapped.u, allX(unwrapped.u));
    // A step over a round shape's seam is a small one, not a whole turn.
    const stepU = mul(shape.kind <= Kind.Box ? turn : sub(turn, f32x4.nearest(turn)), allX(scale));
    const stepV = mul(sub(unwrapped.v, allX(unwrapped.v)), allY(scale));
    unwrap(shape, face, patch.x, patch.y, patch.z);
    return sampleFlat(shape.texture, mul(unwrapped.u, allX(scale)), mul(unwrapped.v, allY(scale)), stepU, stepV);
  }
  assert(shape.mapping === Mapping.Cube);
  const reach = f32x4.abs(mul(gather(pointX, pointY, pointZ, pointZ), scale));
  const major = most(allX(reach), most(allY(reach), allZ(reach)));
  const steps = inverseLength(mul(stepX, allX(scale)), mul(stepY, allY(scale)), mul(stepZ, allZ(scale)));
  const blurs = div(all(0.5), mul(steps, major));
  return sampleCube(
    shape.texture,
    mul(patch.x, allX(scale)),
    mul(patch.y, allY(scale)),
    mul(patch.z, allZ(scale)),
    first(most(allY(blurs), allZ(blurs))),
  );
}
