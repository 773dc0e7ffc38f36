// A v128 holds either one quantity for four pixels or poses (a "quad"), or one vector as x, y, z and a spare lane.

export function splat(value: f32): v128 {
  return f32x4.splat(value);
}

export function add(a: v128, b: v128): v128 {
  return f32x4.add(a, b);
}

export function sub(a: v128, b: v128): v128 {
  return f32x4.sub(a, b);
}

export function mul(a: v128, b: v128): v128 {
  return f32x4.mul(a, b);
}

export function div(a: v128, b: v128): v128 {
  return f32x4.div(a, b);
}

export function mulAdd(a: v128, b: v128, addend: v128): v128 {
  return f32x4.add(f32x4.mul(a, b), addend);
}

/** A NaN in `value` gives `bound`. */
export function minOf(bound: v128, value: v128): v128 {
  return f32x4.pmin(bound, value);
}

/** A NaN in `value` gives `bound`. */
export function maxOf(bound: v128, value: v128): v128 {
  return f32x4.pmax(bound, value);
}

/** A NaN gives `low`, so the result is safe to make an address from. */
export function clamp(value: v128, low: v128, high: v128): v128 {
  return f32x4.pmin(high, f32x4.pmax(low, value));
}

export function choose(mask: v128, ifSet: v128, otherwise: v128): v128 {
  return v128.bitselect(ifSet, otherwise, mask);
}

export function absOf(lanes: v128): v128 {
  return f32x4.abs(lanes);
}

export function vectorOf(x: f32, y: f32, z: f32): v128 {
  return f32x4(x, y, z, 0);
}

export function dot(ax: v128, ay: v128, az: v128, bx: v128, by: v128, bz: v128): v128 {
  return f32x4.add(f32x4.add(f32x4.mul(ax, bx), f32x4.mul(ay, by)), f32x4.mul(az, bz));
}

export function inverseLength(x: v128, y: v128, z: v128): v128 {
  return div(splat(1), f32x4.sqrt(maxOf(splat(1e-30), dot(x, y, z, x, y, z))));
}

export function splatX(vector: v128): v128 {
  return v128.shuffle<f32>(vector, vector, 0, 0, 0, 0);
}

export function splatY(vector: v128): v128 {
  return v128.shuffle<f32>(vector, vector, 1, 1, 1, 1);
}

export function splatZ(vector: v128): v128 {
  return v128.shuffle<f32>(vector, vector, 2, 2, 2, 2);
}

export function splatW(vector: v128): v128 {
  return v128.shuffle<f32>(vector, vector, 3, 3, 3, 3);
}

export function first(lanes: v128): f32 {
  return f32x4.extract_lane(lanes, 0);
}

/** The dot product of one vector with each of a quad's four. */
export function along(vector: v128, x: v128, y: v128, z: v128): v128 {
  return dot(splatX(vector), splatY(vector), splatZ(vector), x, y, z);
}

/** The dot product of two vectors, in every lane. */
export function inner(a: v128, b: v128): v128 {
  const product = mul(a, b);
  return add(add(splatX(product), splatY(product)), splatZ(product));
}

export function lengthOf(vector: v128): f32 {
  return sqrt(first(inner(vector, vector)));
}

function rolled(vector: v128): v128 {
  return v128.shuffle<f32>(vector, vector, 1, 2, 0, 3);
}

export function cross(a: v128, b: v128): v128 {
  return rolled(sub(mul(a, rolled(b)), mul(rolled(a), b)));
}

/** The first lane of each argument. */
export function gather(x: v128, y: v128, z: v128, w: v128): v128 {
  return v128.shuffle<f32>(v128.shuffle<f32>(x, y, 0, 4, 1, 5), v128.shuffle<f32>(z, w, 0, 4, 1, 5), 0, 1, 4, 5);
}

export function swapHalves(lanes: v128): v128 {
  return v128.shuffle<f32>(lanes, lanes, 2, 3, 0, 1);
}

export function swapPairs(lanes: v128): v128 {
  return v128.shuffle<f32>(lanes, lanes, 1, 0, 3, 2);
}

/** The smallest lane, in every lane. */
export function minLane(lanes: v128): v128 {
  const pairs = minOf(lanes, swapHalves(lanes));
  return minOf(pairs, swapPairs(pairs));
}

export function maxLane(lanes: v128): v128 {
  return f32x4.neg(minLane(f32x4.neg(lanes)));
}
