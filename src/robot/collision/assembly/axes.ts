import { cross, gather, inner, mul, mulAdd, splatX, splatY, splatZ, vectorOf } from "../../../platform/assembly/simd";

/** A pose: an origin and three unit axes, each a vector in the outer frame. */
@unmanaged
export class Axes {
  x: v128;
  y: v128;
  z: v128;
  origin: v128;

  /** A direction in the outer frame, from its parts along these axes. */
  outward(local: v128): v128 {
    return mulAdd(this.x, splatX(local), mulAdd(this.y, splatY(local), mul(this.z, splatZ(local))));
  }

  /** The reverse of `outward`. */
  inward(outer: v128): v128 {
    return gather(inner(this.x, outer), inner(this.y, outer), inner(this.z, outer), f32x4.splat(0));
  }

  at(index: i32): v128 {
    return v128.load(changetype<usize>(this) + 16 * index);
  }

  /** Sets the axes from two of them. */
  orient(x: v128, z: v128): void {
    this.x = x;
    this.y = cross(z, x);
    this.z = z;
  }
}

/** One part of a vector, in every lane. `index` counts the floats of the record from its start. */
export function splatAt<T>(record: T, index: usize): v128 {
  return v128.load32_splat(changetype<usize>(record) + 4 * index);
}

/** A vector from one lane of three quads that lie one after another. */
export function loadAcross(at: usize): v128 {
  return vectorOf(load<f32>(at), load<f32>(at, 16), load<f32>(at, 32));
}

export function storeAcross(at: usize, vector: v128): void {
  v128.store32_lane(at, vector, 0);
  v128.store32_lane(at + 16, vector, 1);
  v128.store32_lane(at + 32, vector, 2);
}
