import { add, clamp, div, first, inner, maxOf, minOf, splat, splatW } from "../../../platform/assembly/simd";
import { boxCorner, boxMayShow, projectBox } from "./bounds";
import {
  firstPixel,
  NEAR_PLANE_M,
  offsetTo,
  projectDirection,
  projectPoint,
  Raster,
  stepAcross,
  stepDown,
  transform,
} from "./raster";
import { aimRaysAt, fillRound } from "./round";
import { Kind, Shape, shapeAt } from "./shape";
import { clipAndFill, fillTriangle } from "./triangle";

/** The corners of a box's faces -x, +x, -y, +y, -z, +z, anticlockwise from outside. */
const FACES = memory.data<u8>([0, 4, 6, 2, 1, 3, 7, 5, 0, 1, 5, 4, 2, 6, 7, 3, 0, 2, 3, 1, 4, 5, 7, 6]);
const TOP_FACE = 5;

/**
 * A round shape is ray-traced within the back faces of its bounding box, which are visible even from inside the box.
 */
function drawFace(raster: Raster, face: i32, surface: u32, round: bool): void {
  const corners = FACES + (face << 2);
  const a = boxCorner(load<u8>(corners));
  const b = boxCorner(load<u8>(corners + (round ? 3 : 1)));
  const c = boxCorner(load<u8>(corners, 2));
  const d = boxCorner(load<u8>(corners + (round ? 1 : 3)));
  clipAndFill(raster, a, b, c, surface, round);
  clipAndFill(raster, a, c, d, surface, round);
}

/** Covers a camera's whole picture. Above the horizon the nearness is negative, and so loses to the sky. */
function drawEndlessPlane(raster: Raster, shape: Shape): void {
  const normal = shape.axisZ;
  const height: f64 = first(inner(normal, offsetTo(raster, shape.x, shape.y, shape.z)));
  if (!(height < 0)) return;
  const corner = first(inner(normal, add(firstPixel(raster), raster.forward))) / height;
  const right = <f64>raster.width;
  const bottom = <f64>raster.height;
  const across = (right * first(inner(normal, stepAcross(raster)))) / height;
  const down = (bottom * first(inner(normal, stepDown(raster)))) / height;
  const surface = shape.firstSurface + TOP_FACE;
  // One triangle of twice the picture's size holds all of it.
  fillTriangle(
    raster,
    0,
    0,
    corner,
    0,
    2 * bottom,
    corner + 2 * down,
    2 * right,
    0,
    corner + 2 * across,
    surface,
    false,
  );
}

function drawMesh(raster: Raster, shape: Shape, projected: usize): void {
  const x = projectDirection(raster, shape.axisX);
  const y = projectDirection(raster, shape.axisY);
  const z = projectDirection(raster, shape.axisZ);
  const origin = projectPoint(raster, offsetTo(raster, shape.x, shape.y, shape.z));
  const vertices = shape.vertices;
  for (let vertex = 0; vertex < shape.vertexCount; vertex++) {
    const point = transform(x, y, z, origin, v128.load(vertices + vertex * 12));
    v128.store(projected + (vertex << 4), v128.shuffle<f32>(div(point, splatW(point)), point, 0, 1, 2, 7));
  }

  const size = f32x4(<f32>raster.width, <f32>raster.height, 0, 0);
  for (let triangle = 0; triangle < shape.triangleCount; triangle++) {
    const corners = shape.corners + triangle * 12;
    const a = v128.load(projected + (load<u32>(corners) << 4));
    const b = v128.load(projected + (load<u32>(corners, 4) << 4));
    const c = v128.load(projected + (load<u32>(corners, 8) << 4));
    const low = minOf(a, minOf(b, c));
    const high = maxOf(a, maxOf(b, c));
    const surface = shape.firstSurface + triangle;
    if (f32x4.extract_lane(low, 3) < NEAR_PLANE_M) {
      if (f32x4.extract_lane(high, 3) < NEAR_PLANE_M) continue;
      clipAndFill(
        raster,
        transform(x, y, z, origin, v128.load(vertices + load<u32>(corners) * 12)),
        transform(x, y, z, origin, v128.load(vertices + load<u32>(corners, 4) * 12)),
        transform(x, y, z, origin, v128.load(vertices + load<u32>(corners, 8) * 12)),
        surface,
        false,
      );
      continue;
    }
    // Most triangles of a fine mesh fall between the centres of pixels.
    const spans = f32x4.lt(f32x4.ceil(clamp(low, splat(0), size)), f32x4.ceil(clamp(high, splat(0), size)));
    if (i32x4.bitmask(spans) !== 3) continue;
    fillTriangle(
      raster,
      f32x4.extract_lane(a, 0),
      f32x4.extract_lane(a, 1),
      f32x4.extract_lane(a, 2),
      f32x4.extract_lane(b, 0),
      f32x4.extract_lane(b, 1),
      f32x4.extract_lane(b, 2),
      f32x4.extract_lane(c, 0),
      f32x4.extract_lane(c, 1),
      f32x4.extract_lane(c, 2),
      surface,
      false,
    );
  }
}

/** `projected` is scratch memory: 16 bytes per vertex of the largest mesh. */
export function drawShape(raster: Raster, shape: Shape, projected: usize): void {
  if (shape.kind === Kind.EndlessPlane) {
    drawEndlessPlane(raster, shape);
    return;
  }
  projectBox(raster, shape);
  if (!boxMayShow(raster)) return;
  if (shape.kind === Kind.Mesh) {
    drawMesh(raster, shape, projected);
  } else if (shape.kind === Kind.Plane) {
    drawFace(raster, TOP_FACE, shape.firstSurface + TOP_FACE, false);
  } else if (shape.kind === Kind.Box) {
    for (let face = 0; face < 6; face++) drawFace(raster, face, shape.firstSurface + face, false);
  } else {
    aimRaysAt(raster, shape);
    for (let face = 0; face < 6; face++) drawFace(raster, face, shape.firstSurface, true);
    fillRound(raster, shape.firstSurface);
  }
}

export function drawShapes(raster: Raster, shapes: usize, count: i32, projected: usize): void {
  for (let index = 0; index < count; index++) {
    const shape = shapeAt(shapes, index);
    if (raster.surfaces || shape.castsShadow) drawShape(raster, shape, projected);
  }
}
