import { ArmatureError } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Command } from "../../robot/commands.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { distance as distanceBetween } from "../../robot/geometry/vector.ts";
import type { Joints } from "../../robot/joint-space.ts";
import type { Kinematics } from "../../robot/kinematics/forward-kinematics.ts";
import type { Envelope } from "../../robot/limits.ts";
import { SAMPLE_PERIOD_S, type Segment } from "../../robot/trajectory/segments.ts";
import type { WorldState } from "../definition.ts";
import { poseJaws } from "../model/gripper/jaws.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { type Contact, findContacts, poseOfFrame } from "../model/tree.ts";
import { runCommand } from "../skills/run-command.ts";
import { Arm } from "../world/arm.ts";
import { jointValues } from "../world/describe.ts";
import { heldObjects } from "../world/held-objects.ts";
import type { SetpointListener, World } from "../world/world.ts";
import { applyEstimate, type StateEstimate, setJointsWithLoad } from "./state-estimate.ts";

const OVERLAP_M = 0.001;
const MAX_CLEARANCE_M = 0.05;
const PATH_STEP_M = 0.005;
const OUT_OF_RANGE_RAD = 0.001;
/** The share of its top speed at which an arm leaves a pose that is in collision or past a limit. */
const RECOVERY_SPEED_SHARE = 0.2;
const STEPS_PER_INSPECTION = 10;

export interface RehearsalRequest extends StateEstimate {
  command: Command;
  envelope: Envelope;
}

/** A segment, and the twin's state after it. */
export interface RehearsedSegment {
  segment: Segment;
  state?: WorldState;
  holding: string | null;
}

export interface Rehearsal {
  segments: RehearsedSegment[];
  result: unknown;
  joints: Record<string, number>;
  seconds: number;
  /** The smallest gap between a link and anything but what it grasps, in metres, up to 0.05. */
  clearance?: number;
  /** Where the tool went. */
  path?: Vec3[];
}

export function kinematicsOf(world: World, estimate: StateEstimate): Kinematics {
  const robot = applyEstimate(world, estimate);
  const { joints, chain, present } = new Arm(world, robot, robot.tool);
  return {
    names: joints.map(({ name }) => name),
    screws: chain.screws,
    reference: present,
    frame: chain.poseAt(present),
  };
}

/**
 * Records the setpoints of a command that runs on the twin. A real arm at rest may lie where its model cannot: folded
 * into itself, or past a limit. Physics would throw the twin out of that pose, so such a segment runs without it.
 */
class SegmentRecorder implements SetpointListener {
  readonly segments: RehearsedSegment[] = [];
  /** Whether this segment starts from such a pose. */
  kinematicOnly: boolean;
  readonly #world: World;
  readonly #robot: RobotModel;
  #load: WorldObject[] = [];
  #steps = 0;

  constructor(world: World, robot: RobotModel) {
    this.#world = world;
    this.#robot = robot;
    this.kinematicOnly = this.#isMisplaced();
  }

  move({ joints }: { joints: { name: string }[] }): void {
    this.#begin({ kind: "move", names: joints.map(({ name }) => name), samples: [] });
  }

  setpoint(position: Joints): void {
    const { segment } = this.segments[this.segments.length - 1];
    if (segment.kind !== "move") return;
    // The last sample is kept up to date, so that the move ends on its last setpoint.
    segment.samples[Math.ceil((this.#steps++ * this.#world.timestep) / SAMPLE_PERIOD_S - 1e-6)] = position.slice();
    if (this.kinematicOnly)
      setJointsWithLoad(
        this.#world,
        this.#robot,
        Object.fromEntries(segment.names.map((name, joint) => [name, position[joint]])),
        this.#load,
      );
  }

  grip(opening: number): void {
    this.#begin({ kind: "grip", opening });
  }

  step(): void {
    const { model, data, timestep, controls } = this.#world;
    if (this.kinematicOnly) data.time += timestep;
    else this.#world.step();
    if (this.kinematicOnly && this.segments.at(-1)?.segment.kind === "grip")
      poseJaws(model, data, this.#robot, ({ actuator }) => controls[actuator.control]);
  }

  end(): void {
    const world = this.#world;
    this.#load = heldObjects(world, world.posed(), this.#robot);
    const last = this.segments.at(-1);
    if (last) Object.assign(last, { state: world.save(), holding: this.#load[0]?.id ?? null });
  }

  /** The robot's contacts with itself and with the world, except those between the gripper and what it may grasp. */
  unwantedContacts(within: number): Contact[] {
    const { model, compiled } = this.#world;
    const { bodies: own, gripperBodies } = this.#robot;
    const mayTouch = (body: number): boolean => {
      const owner = compiled.owners.get(body);
      return gripperBodies.has(body) || (!!owner && "kind" in owner && owner.qpos !== undefined);
    };
    return findContacts(model, this.#world.posed(), within).filter(
      ({ bodies }) => bodies.some((body) => own.has(body) && model.body_weldid[body] !== 0) && !bodies.every(mayTouch),
    );
  }

  #begin(segment: Segment): void {
    this.end();
    this.kinematicOnly &&= this.#isMisplaced();
    this.#steps = 0;
    this.segments.push({ segment, holding: null });
  }

  #isMisplaced(): boolean {
    const positions: Float64Array = this.#world.data.qpos;
    const outside = this.#robot.joints.some(
      ({ qpos, lower, upper }) =>
        positions[qpos] < lower - OUT_OF_RANGE_RAD || positions[qpos] > upper + OUT_OF_RANGE_RAD,
    );
    return outside || this.unwantedContacts(0).some(({ distance }) => distance < -OVERLAP_M);
  }
}

export function rehearse(world: World, request: RehearsalRequest, limits: Limits): Rehearsal {
  const robot = applyEstimate(world, request);
  const recorder = new SegmentRecorder(world, robot);
  const began: number = world.data.time;
  const touchedAtStart = new Set(recorder.unwantedContacts(OVERLAP_M).map(({ bodies }) => bodies.join()));
  world.envelope = {
    ...request.envelope,
    speedCap: Math.min(request.envelope.speedCap ?? 1, recorder.kinematicOnly ? RECOVERY_SPEED_SHARE : 1),
  };
  world.setpointListener = recorder;
  let clearance: number | undefined;
  const path: Vec3[] = [];

  const inspect = (): void => {
    const { position } = poseOfFrame(world.posed(), robot.tool);
    if (!path.length || distanceBetween(position, path[path.length - 1]) > PATH_STEP_M) path.push(rounded(position, 4));
    const fault = world.instability();
    if (fault) throw fault;
    for (const { bodies, geoms, distance } of recorder.unwantedContacts(MAX_CLEARANCE_M)) {
      if (touchedAtStart.has(bodies.join())) continue;
      if (!bodies.every((body) => robot.bodies.has(body))) clearance = Math.min(clearance ?? Infinity, distance);
      if (distance >= 0 || recorder.kinematicOnly) continue;
      const between = geoms.map((geom) => world.compiled.labelOf(geom));
      throw new ArmatureError(
        "would_collide",
        `In rehearsal ${between[0]} hit ${between[1]}. Nothing moved. Leave more room.`,
        { between },
      );
    }
  };
  try {
    const steps = runCommand(world, request.command, limits);
    let next = steps.next();
    for (let count = 1; !next.done; count++, next = steps.next()) {
      recorder.step();
      if (count % STEPS_PER_INSPECTION === 0) inspect();
    }
    inspect();
    recorder.end();
    // A move to where the arm already is has no setpoints.
    const segments = recorder.segments.filter(({ segment }) => segment.kind === "grip" || segment.samples.length > 0);
    const moved = segments.length > 0;
    return {
      segments,
      result: next.value,
      joints: jointValues(world, robot),
      seconds: world.data.time - began,
      path,
      clearance: moved ? (clearance ?? MAX_CLEARANCE_M) : undefined,
    };
  } catch (error) {
    if (!(error instanceof ArmatureError) || error.code !== "device_fault") throw error;
    throw new ArmatureError("would_collide", `It failed in rehearsal, so nothing moved. On the twin: ${error.message}`);
  } finally {
    world.setpointListener = undefined;
  }
}
