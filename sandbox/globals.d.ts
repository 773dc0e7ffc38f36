// Everything that a program can use. A program is TypeScript or JavaScript, with top-level await and no imports.
// Its value is what it returns, or else its last expression.
// Units are metres, radians and seconds. Z is up. Calls that move or wait return a promise; reads do not.
// Commands run one at a time, in the order that they are called. One that fails rejects with a RobotError.

type Vec3 = [x: number, y: number, z: number];
type Quat = [w: number, x: number, y: number, z: number];
/** A THREE.Vector3 works too. */
type Point = readonly number[] | { x: number; y: number; z: number };
/** [w, x, y, z], or a THREE.Quaternion. */
type Turn = readonly number[] | { w: number; x: number; y: number; z: number };

interface RobotError extends Error {
  /** After `unreachable` and `would_collide`, nothing has moved. `device_fault`: it moved, and did not succeed. */
  code:
    | "unreachable"
    | "would_collide"
    | "device_fault"
    | "wrong_state"
    | "not_found"
    | "invalid_argument"
    | "forbidden";
}

interface MotionOptions {
  /** A share of the top speed, from 0.01 to 1. Default: as fast as allowed. */
  speed?: number;
  /** Default: the first arm. */
  robotId?: string;
}

interface ReachOptions extends MotionOptions {
  /** The tool's whole orientation. */
  quat?: Turn;
  /** The direction in the world that the gripper points along, such as [0, 0, -1] for down. */
  along?: Point;
  /** Another direction in the tool's frame to put along `along`. */
  axis?: Point;
  /** Another site or body to place. */
  frame?: string;
  /** Default 0.001. */
  tolerance?: number;
}

interface Arrival {
  position: Vec3;
  quat: Quat;
  /** The distance from the target. */
  error: number;
  joints: Record<string, number>;
}

/** As for `moveJoints`, or as for `moveTo`. */
type PlanGoal =
  (MotionOptions & { joints: Record<string, number> | readonly number[] }) | (ReachOptions & { target: Point });

interface Plan {
  /** The arm's joints, from where it is to the goal. The straight lines between them are clear. */
  waypoints: Record<string, number>[];
  /** Of the arm's motion, without the time that it takes to settle. */
  duration: number;
}

interface WorldObject {
  id: string;
  /** A word such as parcel, cube or bin. */
  kind: string;
  /** A colour's name. */
  color: string;
  /** The position of its centre. */
  position: Vec3;
  quat: Quat;
  /** Full extents, in its own frame. */
  size: Vec3;
  /** The id of the robot that holds it. */
  heldBy: string | null;
  fixed?: true;
  /** The value of each hinge and slide, if it has any. */
  joints?: Record<string, number>;
  velocity: Vec3;
  /** Every part of it is slower than 2 mm/s and 0.05 rad/s. */
  atRest: boolean;
}

/** An object, its id, or a point on its surface, as `locate` gives. */
type PickTarget = string | WorldObject | Point | { at: Point };

interface PickOptions extends MotionOptions {
  /** The way that the gripper must point. Default: down, or what suits. */
  along?: Point;
  /** Where it will be placed. The grasp is chosen so that `place` can put it there. */
  to?: string | WorldObject | Point;
  /** Newtons at each finger. Default: what the load needs. */
  force?: number;
}

interface Shot {
  /** Default: the first. A name that the world or the unit does not have is an error. */
  camera?: string;
  /** Default 640 by 480. */
  width?: number;
  height?: number;
}

interface Picture extends Required<Shot> {
  /** Three bytes a pixel, row by row from the top left. */
  rgb: Uint8Array;
  /** Along the optical axis. 0 where nothing is seen. */
  depth?: Float32Array;
  /** For each pixel, an index into `ids`, or -1. */
  segmentation?: Int32Array;
  ids?: string[];
  objects: { id: string; box: [left: number, top: number, right: number, bottom: number] }[];
  intrinsics: { fx: number; fy: number; cx: number; cy: number };
  /** X right, Y down, Z forward. */
  pose: { position: Vec3; quat: Quat };
}

interface Robot {
  /** Along a planned path that avoids obstacles. With `move: false` it only solves. */
  moveTo(target: Point, options?: ReachOptions & { move?: boolean }): Promise<Arrival>;
  /** In a straight line. The tool keeps its orientation unless one is given. */
  moveLine(target: Point, options?: ReachOptions): Promise<Arrival>;
  /** Along a planned path. Give some joints by name, or all of them in order. */
  moveJoints(
    joints: Record<string, number> | readonly number[],
    options?: MotionOptions,
  ): Promise<Record<string, number>>;
  /**
   * Sets the newest targets, a jaw's too, and returns at once with the measured joints. The arm follows while time passes,
   * as near as is safe: `limited` says what holds it short. After 0.25 s with no target it brakes and holds.
   */
  stream(
    joints: Record<string, number>,
    options?: MotionOptions,
  ): Promise<{ joints: Record<string, number>; limited?: string }>;
  /** The path that `moveJoints` or `moveTo` would take. Nothing moves, and no time passes. A point is a `target`. */
  plan(goal: PlanGoal | Point, options?: ReachOptions): Promise<Plan>;
  home(options?: MotionOptions): Promise<Record<string, number>>;
  /** `opening` and `gripper` run from 0, closed, to 1, open. It rejects if the gripper cannot get there, unless it has closed on something. */
  grip(
    close: boolean,
    options?: { opening?: number; force?: number; robotId?: string },
  ): Promise<{ gripper: number; holding: string | null; blocked?: string }>;
  /** Grasps from above or the side, and lifts. It rejects unless the object is then held and lifted. */
  pick(object: PickTarget, options?: PickOptions): Promise<{ object: string; position: Vec3 }>;
  /** Sets the held object down in or on another, or on the surface at a point. It rejects unless that is then there, released and at rest. */
  place(
    at: string | WorldObject | Point,
    options?: MotionOptions & { yaw?: number },
  ): Promise<{ object: string; position: Vec3 }>;
  joints(robotId?: string): Record<string, number>;
  tool(robotId?: string): { position: Vec3; quat: Quat; gripper?: number; holding: string | null };
}

interface World {
  object(id: string): WorldObject;
  objects(): WorldObject[];
  /** Whether the centre of `a` is within the sides of `b`, and its lowest point is below the rim. */
  inside(a: string | WorldObject, b: string | WorldObject): boolean;
  /** Pairs of things that touch. A robot's link is named as robot/link. */
  contacts(): [string, string][];
  time(): number;
  /** Up to 100,000 timesteps. Default 1. */
  step(n?: number): Promise<void>;
  observe(options?: Shot & { depth?: boolean; segmentation?: boolean }): Picture;
  /** The point on the surface that a pixel shows. A real arm needs `above`: its height over the table, which may be 0. */
  locate(
    pixel: readonly [u: number, v: number],
    options?: Shot & { above?: number },
  ): { position: Vec3; objectId: string | null };
}

declare const robot: Robot;
declare const world: World;
// biome-ignore lint/suspicious/noExplicitAny: each program knows its own
declare const params: Record<string, any>;
declare const console: Record<"log" | "info" | "warn" | "error" | "debug", (...values: unknown[]) => void>;
/** The math classes of three.js. THREE.Quaternion's constructor takes (x, y, z, w). */
declare const THREE: typeof import("./runtime/three.ts");
/** Waits in the world's time, which Date.now() follows too. Math.random() follows the seed. */
declare function sleep(seconds: number): Promise<void>;
/** sim_trials sums up each metric over its trials. The last value given in a trial counts. */
declare function metric(name: string, value: number | boolean): void;
