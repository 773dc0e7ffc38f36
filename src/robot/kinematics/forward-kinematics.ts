import type { Pose } from "../geometry/pose.ts";
import { quatAt } from "../geometry/rotation.ts";
import type { Vec3 } from "../geometry/vector.ts";
import { length, subtract, vec3At } from "../geometry/vector.ts";
import type { Joints } from "../joint-space.ts";

/** A joint's axis in the world, as it lies at the chain's reference joints. */
export interface Screw {
  anchor: Vec3;
  axis: Vec3;
  slides: boolean;
  /** The index of the joint that drives it. */
  joint: number;
  /** Its travel for one unit of that joint's: 1, unless it mimics. */
  ratio: number;
}

/**
 * Forward kinematics of one frame, as a product of exponentials about a reference pose.
 * Whatever else lies between the base and the frame stays as it was in that pose.
 */
export class Chain {
  readonly screws: readonly Screw[];
  readonly reference: Joints;
  /** Set by `evaluate`: the frame's position and quaternion in the world. */
  readonly position = new Float64Array(3);
  readonly quat = new Float64Array(4);
  /** Set by `evaluate`: for each joint, the frame's linear and then angular velocity in the world. */
  readonly jacobian: Float64Array;
  /** The length of the links from the first joint to the frame, in metres. */
  readonly span: number;
  /**
   * Flat, because this is the solver's inner loop. For each screw: its axis, and the way from its anchor to the next
   * one, or to the frame. Then the first anchor, and the frame's quaternion.
   */
  readonly #rest: Float64Array;
  /** Anchor and axis of each screw, where `evaluate` last found them. */
  readonly #moved: Float64Array;

  constructor(screws: readonly Screw[], reference: Joints, frame: Pose) {
    this.screws = screws;
    this.reference = reference;
    const end = 6 * screws.length;
    const rest = new Float64Array(end + 7);
    let span = 0;
    for (let index = 0; index < screws.length; index++) {
      const { anchor, axis } = screws[index];
      const link = subtract(index + 1 < screws.length ? screws[index + 1].anchor : frame.position, anchor);
      span += length(link);
      for (let k = 0; k < 3; k++) {
        rest[6 * index + k] = axis[k];
        rest[6 * index + 3 + k] = link[k];
      }
    }
    rest.set(screws[0]?.anchor ?? frame.position, end);
    rest.set(frame.quat, end + 3);
    this.span = span;
    this.jacobian = new Float64Array(6 * reference.length);
    this.#rest = rest;
    this.#moved = new Float64Array(end);
  }

  poseAt(joints: Joints): Pose {
    this.evaluate(joints);
    return { position: vec3At(this.position, 0), quat: quatAt(this.quat, 0) };
  }

  /** Written out in numbers, which stay in registers: with arrays and calls it takes twice as long. */
  evaluate(joints: Joints): void {
    const { screws, reference, position, quat } = this;
    const rest = this.#rest;
    const moved = this.#moved;
    const end = 6 * screws.length;
    // The next anchor, and the rotation so far.
    let x = rest[end];
    let y = rest[end + 1];
    let z = rest[end + 2];
    let qw = 1;
    let qx = 0;
    let qy = 0;
    let qz = 0;
    for (let index = 0; index < screws.length; index++) {
      const { joint, ratio, slides } = screws[index];
      const at = 6 * index;
      const travel = ratio * (joints[joint] - reference[joint]);
      let vx = rest[at];
      let vy = rest[at + 1];
      let vz = rest[at + 2];
      let tx = 2 * (qy * vz - qz * vy);
      let ty = 2 * (qz * vx - qx * vz);
      let tz = 2 * (qx * vy - qy * vx);
      const ax = vx + qw * tx + qy * tz - qz * ty;
      const ay = vy + qw * ty + qz * tx - qx * tz;
      const az = vz + qw * tz + qx * ty - qy * tx;
      moved[at] = x;
      moved[at + 1] = y;
      moved[at + 2] = z;
      moved[at + 3] = ax;
      moved[at + 4] = ay;
      moved[at + 5] = az;
      if (slides) {
        x += travel * ax;
        y += travel * ay;
        z += travel * az;
      } else {
        // One tangent gives both the sine and the cosine of half the angle. It is rise / run, by ten terms of Lambert's
        // continued fraction, which are exact to rounding within ±π/2 and take a fraction of the time of `Math.tan`.
        let angle = travel / 4;
        if (Math.abs(angle) > Math.PI / 2) angle -= Math.PI * Math.round(angle / Math.PI);
        const s = angle * angle;
        const rise = angle * (654729075 - s * (91891800 - s * (2837835 - s * (25740 - s * 55))));
        const run = 654729075 - s * (310134825 - s * (18918900 - s * (315315 - s * (1485 - s))));
        const share = (2 * run) / (run * run + rise * rise);
        const cosine = share * run - 1;
        const sine = share * rise;
        const w = cosine * qw - sine * (qx * vx + qy * vy + qz * vz);
        qx = cosine * qx + sine * (qw * vx + tx / 2);
        qy = cosine * qy + sine * (qw * vy + ty / 2);
        qz = cosine * qz + sine * (qw * vz + tz / 2);
        qw = w;
      }
      vx = rest[at + 3];
      vy = rest[at + 4];
      vz = rest[at + 5];
      tx = 2 * (qy * vz - qz * vy);
      ty = 2 * (qz * vx - qx * vz);
      tz = 2 * (qx * vy - qy * vx);
      x += vx + qw * tx + qy * tz - qz * ty;
      y += vy + qw * ty + qz * tx - qx * tz;
      z += vz + qw * tz + qx * ty - qy * tx;
    }
    position[0] = x;
    position[1] = y;
    position[2] = z;
    quat[0] = qw;
    quat[1] = qx;
    quat[2] = qy;
    quat[3] = qz;
    multiplyInPlace(quat, rest[end + 3], rest[end + 4], rest[end + 5], rest[end + 6]);
    this.#differentiate();
  }

  #differentiate(): void {
    const { screws, position, jacobian } = this;
    const moved = this.#moved;
    for (let index = 0; index < jacobian.length; index++) jacobian[index] = 0;
    for (let index = 0; index < screws.length; index++) {
      const { joint, ratio, slides } = screws[index];
      const at = 6 * index;
      const column = 6 * joint;
      const ax = ratio * moved[at + 3];
      const ay = ratio * moved[at + 4];
      const az = ratio * moved[at + 5];
      const spin = slides ? column : column + 3;
      jacobian[spin] += ax;
      jacobian[spin + 1] += ay;
      jacobian[spin + 2] += az;
      if (slides) continue;
      const rx = position[0] - moved[at];
      const ry = position[1] - moved[at + 1];
      const rz = position[2] - moved[at + 2];
      jacobian[column] += ay * rz - az * ry;
      jacobian[column + 1] += az * rx - ax * rz;
      jacobian[column + 2] += ax * ry - ay * rx;
    }
  }
}

/** A `Chain` as plain data, for a process that has no physics engine. `names` are those of its joints. */
export interface Kinematics {
  names: string[];
  screws: readonly Screw[];
  reference: Joints;
  frame: Pose;
}

/** Gives the function from joints, by name, to the tool's pose. */
export function toolPose({ names, screws, reference, frame }: Kinematics): (joints: Record<string, number>) => Pose {
  const chain = new Chain(screws, reference, frame);
  return (joints) => chain.poseAt(Float64Array.from(names, (name) => joints[name]));
}

/** `rotate` without allocation. */
export function rotateInto(out: Float64Array, outAt: number, q: Float64Array, from: Float64Array, at: number): void {
  const x = from[at];
  const y = from[at + 1];
  const z = from[at + 2];
  const tx = 2 * (q[2] * z - q[3] * y);
  const ty = 2 * (q[3] * x - q[1] * z);
  const tz = 2 * (q[1] * y - q[2] * x);
  out[outAt] = x + q[0] * tx + q[2] * tz - q[3] * ty;
  out[outAt + 1] = y + q[0] * ty + q[3] * tx - q[1] * tz;
  out[outAt + 2] = z + q[0] * tz + q[1] * ty - q[2] * tx;
}

/** `multiply`, in place. */
export function multiplyInPlace(q: Float64Array, w: number, x: number, y: number, z: number): void {
  const qw = q[0];
  const qx = q[1];
  const qy = q[2];
  const qz = q[3];
  q[0] = qw * w - qx * x - qy * y - qz * z;
  q[1] = qw * x + qx * w + qy * z - qz * y;
  q[2] = qw * y - qx * z + qy * w + qz * x;
  q[3] = qw * z + qx * y - qy * x + qz * w;
}
