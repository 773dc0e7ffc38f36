import { add, cross, first, inner, lengthOf, mul, splat, sub } from "../../../platform/assembly/simd";
import { Axes } from "./axes";
import { Link, posedVector } from "./link";
import { Shape } from "./shape";

const LINK_AXES = changetype<Axes>(memory.data(64, 16));

/** A shape at one lane's pose, in the world. */
@unmanaged
export class Convex extends Axes {
  /** Its angular velocity and its origin's velocity, for half of the lane's interval. */
  spin: v128;
  velocity: v128;
  shape: Shape;

  /** Its velocities are those seen from `carrier`. */
  pose(shape: Shape, lane: i32, carrier: Link): void {
    const link = shape.link;
    this.shape = shape;
    if (link.depth === 0) {
      this.x = shape.x;
      this.y = shape.y;
      this.z = shape.z;
      this.origin = shape.origin;
      this.spin = this.velocity = splat(0);
      return;
    }
    LINK_AXES.x = posedVector(link, 0, lane);
    LINK_AXES.y = posedVector(link, 1, lane);
    LINK_AXES.z = posedVector(link, 2, lane);
    this.orient(LINK_AXES.outward(shape.x), LINK_AXES.outward(shape.z));
    this.origin = add(posedVector(link, 3, lane), LINK_AXES.outward(shape.origin));
    this.spin = sub(posedVector(link, 4, lane), posedVector(carrier, 4, lane));
    this.velocity = add(sub(posedVector(link, 5, lane), posedVector(carrier, 5, lane)), cross(this.spin, this.origin));
  }

  /** The point of its core that is farthest along a direction. */
  support(direction: v128): v128 {
    return add(this.origin, this.outward(this.shape.support(this.inward(direction))));
  }

  /** How far its core reaches along a direction, once each point has gone at its velocity for `time`: 1 or -1. */
  reachAfter(direction: v128, time: f32): f32 {
    const turned = this.inward(add(direction, mul(cross(direction, this.spin), splat(time))));
    const origin = add(this.origin, mul(this.velocity, splat(time)));
    return first(add(inner(origin, direction), inner(this.shape.support(turned), turned)));
  }

  /** The most that its rotation moves any point along a direction. */
  swing(direction: v128): f32 {
    return lengthOf(cross(direction, this.spin)) * this.shape.radius;
  }
}
