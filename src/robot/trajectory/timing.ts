import type { JointLimits, Joints } from "../joint-space.ts";

export interface Setpoint {
  position: Joints;
  velocity: Joints;
}

/**
 * Setpoints every `period` seconds along a path, with each joint inside its speed and acceleration limits.
 * Each leg is a trapezoid from rest to rest, so the motion never leaves the lines that were checked.
 * The same object is yielded each time.
 */
export function* timePath(path: Joints[], limits: readonly JointLimits[], period: number): Generator<Setpoint> {
  const setpoint = { position: path[0].slice(), velocity: new Float64Array(limits.length) };
  for (let leg = 1; leg < path.length; leg++) {
    const from = path[leg - 1];
    const travel = path[leg].map((value, joint) => value - from[joint]);
    const profile = trapezoid(travel, limits);
    const ticks = Math.ceil(profile.duration / period);
    for (let tick = 1; tick <= ticks; tick++) {
      const [share, rate] = progress(profile, Math.min(tick * period, profile.duration));
      for (let joint = 0; joint < travel.length; joint++) {
        setpoint.position[joint] = from[joint] + share * travel[joint];
        setpoint.velocity[joint] = rate * travel[joint];
      }
      yield setpoint;
    }
  }
}

/** In shares of the leg, and seconds. */
interface Trapezoid {
  acceleration: number;
  rampTime: number;
  duration: number;
}

function trapezoid(travel: Joints, limits: readonly JointLimits[]): Trapezoid {
  const tightest = (limit: (joint: JointLimits) => number): number =>
    Math.min(1e12, ...limits.map((joint, index) => limit(joint) / Math.abs(travel[index])));
  const acceleration = tightest((joint) => joint.maxAcceleration);
  const speed = Math.min(
    tightest((joint) => joint.maxSpeed),
    Math.sqrt(acceleration),
  );
  const rampTime = speed / acceleration;
  return { acceleration, rampTime, duration: rampTime + 1 / speed };
}

function progress({ acceleration, rampTime, duration }: Trapezoid, time: number): [share: number, rate: number] {
  const left = duration - time;
  if (time < rampTime) return [0.5 * acceleration * time * time, acceleration * time];
  if (left < rampTime) return [1 - 0.5 * acceleration * left * left, acceleration * left];
  return [acceleration * rampTime * (time - rampTime / 2), acceleration * rampTime];
}

/** Where along each leg of a curve its steepest slope is looked for. */
const SLOPE_SAMPLES = [0, 0.25, 0.5, 0.75, 1];

/**
 * As `timePath`, for waypoints that lie evenly along one smooth curve, which is travelled without a halt.
 * It is the Catmull-Rom spline through them, at the one pace that its tightest part allows.
 */
export function* timeCurve(path: Joints[], limits: readonly JointLimits[], period: number): Generator<Setpoint> {
  const legs = path.length - 1;
  // For each leg and joint, the cubic's coefficients over a share of that leg.
  const cubics = path.slice(1).map((to, leg) =>
    limits.map((_, joint) => {
      const at = (index: number): number => path[Math.min(legs, Math.max(0, index))][joint];
      const slopeAt = (index: number): number =>
        (at(index + 1) - at(index - 1)) / (index === 0 || index === legs ? 1 : 2);
      const [rise, first, last] = [to[joint] - at(leg), slopeAt(leg), slopeAt(leg + 1)];
      return [at(leg), first, 3 * rise - 2 * first - last, first + last - 2 * rise];
    }),
  );
  const steepest = new Float64Array(limits.length);
  const paced = limits.map((limit, joint) => {
    let bend = 0;
    for (const cubic of cubics) {
      const [, b, c, d] = cubic[joint];
      for (const t of SLOPE_SAMPLES)
        steepest[joint] = Math.max(steepest[joint], legs * Math.abs(b + t * (2 * c + 3 * d * t)));
      bend = Math.max(bend, legs * legs * Math.max(Math.abs(2 * c), Math.abs(2 * c + 6 * d)));
    }
    // Half of a joint's acceleration goes to changing pace, and half to following the bend.
    const maxAcceleration = limit.maxAcceleration / 2;
    return {
      ...limit,
      maxAcceleration,
      maxSpeed: Math.min(0.99 * limit.maxSpeed, bend ? steepest[joint] * Math.sqrt(maxAcceleration / bend) : Infinity),
    };
  });

  const profile = trapezoid(steepest, paced);
  const setpoint = { position: path[0].slice(), velocity: new Float64Array(limits.length) };
  for (let tick = 1; tick <= Math.ceil(profile.duration / period); tick++) {
    const [share, rate] = progress(profile, Math.min(tick * period, profile.duration));
    const leg = Math.min(legs - 1, Math.floor(share * legs));
    const t = share * legs - leg;
    for (let joint = 0; joint < limits.length; joint++) {
      const cubic = cubics[leg][joint];
      setpoint.position[joint] = cubic[0] + t * (cubic[1] + t * (cubic[2] + t * cubic[3]));
      setpoint.velocity[joint] = rate * legs * (cubic[1] + t * (2 * cubic[2] + 3 * t * cubic[3]));
    }
    yield setpoint;
  }
}
