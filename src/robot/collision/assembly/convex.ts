import { add, cross, first, inner, lengthOf, mul, splat, sub } from "../../../platform/assembly/simd";
import { Axes } from "./axes";
import { Link, posedVector } from "./link";
import { Shape } from "./shape";

const LINK_AXES = changetype<Axes>(memory.data(64, 16));

/** A shape at one lane's pose, in the world. */
@unmanaged
export class Convex {
  /** Laid out as `Axes`. */
  private x: v128;
  private y: v128;
  private z: v128;
  private origin: v128;
  /** Its angular velocity and its origin's velocity, for half of the lane's interval. */
  spin: v128;
  velocity: v128;
  shape: Shape;

  get axes(): Axes {
    return changetype<Axes>(this);
  }

  /** Its velocities are those seen from `carrier`. */
  pose(shape: Shape, lane: i32, carrier: Link): void {
    const link = shape.link;
    const own = shape.axes;
    const axes = this.axes;
    this.shape = shape;
    if (link.depth === 0) {
      axes.x = own.x;
      axes.y = own.y;
      axes.z = own.z;
      axes.origin = own.origin;
      this.spin = this.velocity = splat(0);
      return;
    }
    LINK_AXES.x = posedVector(link, 0, lane);
    LINK_AXES.y = posedVector(link, 1, lane);
    LINK_AXES.z = posedVector(link, 2, lane);
    axes.orient(LINK_AXES.outward(own.x), LINK_AXES.outward(own.z));
    axes.origin = add(posedVector(link, 3, lane), LINK_AXES.outward(own.origin));
    this.spin = sub(posedVector(link, 4, lane), posedVector(carrier, 4, lane));
    this.velocity = add(sub(posedVector(link, 5, lane), posedVector(carrier, 5, lane)), cross(this.spin, axes.origin));
  }

  /** The point of its core that is farthest along a direction. */
  support(direction: v128): v128 {
    const axes = this.axes;
    return add(axes.origin, axes.outward(this.shape.support(axes.inward(direction))));
  }

  /** How far its core reaches along a direction, once each point has gone at its velocity for `time`: 1 or -1. */
  reachAfter(direction: v128, time: f32): f32 {
    const axes = this.axes;
    const turned = axes.inward(add(direction, mul(cross(direction, this.spin), splat(time))));
    const origin = add(axes.origin, mul(this.velocity, splat(time)));
    return first(add(inner(origin, direction), inner(this.shape.support(turned), turned)));
  }

  /** The most that its rotation moves any point along a direction. */
  swing(direction: v128): f32 {
    return lengthOf(cross(direction, this.spin)) * this.shape.radius;
  }
}
