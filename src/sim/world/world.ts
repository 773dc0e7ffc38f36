import { ArmatureError, unknownName } from "../../platform/errors.ts";
import { type Envelope, limitedJoints } from "../../robot/limits.ts";
import type { StreamRequest } from "../../robot/streaming/messages.ts";
import type { StreamTracker } from "../../robot/streaming/tracker.ts";
import type { Randomization, Spring, Variation, WorldDefinition, WorldState } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { CompiledWorld } from "../model/compiled-world.ts";
import type { WorldSources } from "../model/compose.ts";
import { setFriction } from "../model/friction.ts";
import { ForceControl } from "../model/gripper/force-control.ts";
import { spinsFast, spinsToWatch, withImplicitfast } from "../model/integrator.ts";
import { allocated } from "../model/memory.ts";
import type { RobotJoint } from "../model/robot-joint.ts";
import type { RobotModel } from "../model/robots.ts";
import { checkCamerasToVary, drawVariation } from "../model/variation.ts";
import { matchWeldRounding } from "../model/weld-rounding.ts";
import { CulledStepper } from "./culling/culled-stepper.ts";
import type { Drawn } from "./drawn.ts";
import { pullSpring } from "./grab-spring-force.ts";
import { setJoints } from "./joints.ts";
import { checkRandomization, type Materials, randomize, restScaledObjects } from "./randomize.ts";
import { restoreState, saveState } from "./state.ts";

/** Is told what a planned command sends to the servos. */
export interface SetpointListener {
  move(arm: { joints: { name: string }[] }): void;
  /** One for each step of the move that last began. */
  setpoint(position: Float64Array): void;
  grip(opening: number): void;
}

/** Is told of everything that is done to a world, so as to record it. It must change nothing. */
export interface WorldObserver {
  beforeStep(world: World): void;
  afterStep(world: World): void;
  wasReset(world: World, state: WorldState | undefined): void;
  command(name: string, payload: unknown): void;
  failed(reason: string): void;
  /** The world has been rebuilt, and this is the new one. */
  follow(world: World): void;
  end(): void;
}

/** Drives one robot's servos towards streamed targets. */
export interface WorldStream {
  readonly tracker: StreamTracker;
  setTargets(request: StreamRequest): void;
  /** Returns false once the robot holds still with no target. */
  beforeStep(): boolean;
}

/** In the order of mjtWarning. */
const ENGINE_FAULTS = [
  "an inertia is close to singular",
  "there are more contacts than the engine has memory for",
  "there are more constraints than the engine has memory for",
  "a position blew up",
  "a velocity blew up",
  "an acceleration blew up",
  "a control is not a usable number",
];

export class UnstableError extends ArmatureError {
  constructor(cause: string) {
    const wayOut =
      "Try a smaller timestep (the action params), softer springs and servos, or shapes that do not overlap.";
    super("device_fault", `simulation unstable: ${cause}. The world is back where it was before. ${wayOut}`, {
      unstable: true,
    });
  }
}

function variationAt({ randomize: ranges }: WorldDefinition, seed?: number, state?: WorldState): Variation | undefined {
  return state || seed === undefined ? state?.variation : drawVariation(ranges, seed);
}

/** One running copy of a world. It knows nothing of wall time. */
export class World {
  readonly definition: WorldDefinition;
  seed: number | undefined;
  readonly principal: WorldSources["principal"];
  readonly compiled: CompiledWorld;
  readonly data: MjData;
  /** In seconds. */
  readonly timestep: number;
  /** The shared model, or a copy if this world has masses or frictions of its own. */
  model: MjModel;
  spring?: Spring;
  /** Limits on every robot, tighter than the model's. */
  envelope: Envelope = { maxSpeed: 1 };
  setpointListener?: SetpointListener;
  observer?: WorldObserver;
  /** By robot id. They are no part of a saved state: a reset or a restored world holds still. */
  readonly streams = new Map<string, WorldStream>();
  /** The masses and frictions that randomisation drew. */
  materials?: Materials;
  /** A copy of the model, made when it is first needed. */
  #ownModel?: MjModel;
  /** Made at the first step. It is null if the model does not allow culling. */
  #stepper?: CulledStepper | null;
  readonly #spins: number[];
  #grippers: ForceControl[];
  #qpos: Float64Array = new Float64Array();
  #controls: Float64Array = new Float64Array();
  #speeds: Float64Array = new Float64Array();

  /** Starts at `state`, or else at the definition's saved state, or else as laid out, randomised if there is a seed. */
  constructor(
    definition: WorldDefinition,
    seed: number | undefined,
    sources: WorldSources,
    state = definition.state,
    variation = variationAt(definition, seed, state),
  ) {
    this.definition = definition;
    this.seed = seed;
    this.principal = sources.principal;
    this.compiled = CompiledWorld.acquire(definition, sources, variation);
    this.model = this.compiled.model;
    this.timestep = this.model.opt.timestep;
    this.#spins = spinsToWatch(this.model);
    this.#grippers = this.compiled.robots
      .filter(({ jaws }) => jaws.length)
      .map(({ jaws }) => new ForceControl(this.model, jaws));
    try {
      this.data = allocated(() => new mujoco.MjData(this.model));
      // A world that has been edited as it ran may have lost a camera with its robot.
      if (!state) checkCamerasToVary(this.compiled, definition.randomize);
      this.reset(state);
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  dispose(): void {
    this.observer?.end();
    // `data` is undefined if its allocation failed.
    this.data?.delete();
    this.#ownModel?.delete();
    this.compiled.release();
  }

  reset(state = this.definition.state): void {
    const { data, compiled, definition, seed } = this;
    mujoco.mj_resetData(compiled.model, data);
    this.#stepper?.forget();
    this.streams.clear();
    for (const part of ["qpos", "ctrl", "act"] as const) data[part].set(compiled.start[part]);
    for (const { id, joints = {} } of definition.devices ?? []) setJoints(compiled.model, data, this.robot(id), joints);
    const ranges = definition.randomize;
    if (ranges) checkRandomization(compiled, ranges);
    this.#setMaterials(
      state || seed === undefined || !ranges ? state?.materials : randomize(compiled, data, ranges, seed).materials,
    );
    this.spring = state?.spring && { ...state.spring };
    if (state) restoreState(this.model, data, state, compiled.key);
    this.observer?.wasReset(this, state);
  }

  /** `data.ctrl`, without the cost of a new view at each step. A view goes empty when the engine's memory grows. */
  get controls(): Float64Array {
    if (!this.#controls.length) this.#controls = this.data.ctrl;
    return this.#controls;
  }

  /** `data.qvel`, likewise. */
  get speeds(): Float64Array {
    if (!this.#speeds.length) this.#speeds = this.data.qvel;
    return this.#speeds;
  }

  /** A robot's joints, with the limits that hold for a move at this share of its top speed. */
  jointsOf(robot: RobotModel, speed?: number): RobotJoint[] {
    return limitedJoints(robot.joints, this.envelope, speed);
  }

  /**
   * Resets the world and draws from `ranges`, around the saved state if the world has one. It must have been made with
   * the variation of the same seed and ranges.
   */
  rerandomize(seed: number, ranges: Randomization | undefined): Drawn {
    const { state } = this.definition;
    this.seed = undefined;
    // Left asleep, an object that is then moved would hang where it was put.
    this.reset(state && ranges ? { ...state, sleep: undefined } : state);
    this.seed = seed;
    if (!ranges) return {};
    if (state) restScaledObjects(this.compiled, this.data, state.variation);
    const { materials, drawn } = randomize(this.compiled, this.data, ranges, seed);
    if (materials) this.#setMaterials({ ...state?.materials, ...materials });
    return drawn;
  }

  save(): WorldState {
    const spring = this.spring && { ...this.spring };
    const { key, variation } = this.compiled;
    return { ...saveState(this.model, this.data, key), materials: this.materials, variation, spring };
  }

  /** From now on a jaw's control is always a position, also past the closed end of its range. */
  disableForceControl(): void {
    this.#grippers = [];
  }

  step(): void {
    if (this.streams.size) for (const [id, stream] of this.streams) if (!stream.beforeStep()) this.streams.delete(id);
    this.observer?.beforeStep(this);
    if (this.spring) pullSpring(this.spring, this.model, this.data, this.posed());
    for (const gripper of this.#grippers) gripper.beforeStep(this.model, this.#positions, this.controls);
    try {
      if (spinsFast(this.#spins, this.speeds, this.timestep)) withImplicitfast(this.model, () => this.#advance());
      else this.#advance();
    } finally {
      for (const gripper of this.#grippers) gripper.afterStep(this.model, this.controls);
    }
    this.observer?.afterStep(this);
  }

  /** MuJoCo handles instability by counting a warning and resetting its state. That must never pass for a result. */
  instability(): UnstableError | undefined {
    const warnings = this.data.warning;
    const counts = ENGINE_FAULTS.map((_, index) => {
      const warning = warnings.get(index);
      const count = warning?.number;
      warning?.delete();
      return count;
    });
    // MuJoCo checks positions and velocities only at the start of a step, so it has not checked the latest ones.
    const sane = (value: number): boolean => Math.abs(value) < mujoco.mjMAXVAL;
    const unseen = this.data.qpos.every(sane) && this.data.qvel.every(sane) ? undefined : "a velocity blew up";
    const cause = ENGINE_FAULTS[counts.findIndex(Boolean)] ?? unseen;
    return cause ? new UnstableError(cause) : undefined;
  }

  /** The scratch data, with the kinematics of this world's present state. */
  posed(): MjData {
    const { scratch } = this.compiled;
    scratch.qpos.set(this.data.qpos);
    mujoco.mj_kinematics(this.model, scratch);
    return scratch;
  }

  robot(id: string | undefined): RobotModel {
    const { robots } = this.compiled;
    const robot = id === undefined ? robots[0] : robots.find((one) => one.id === id);
    if (robot) return robot;
    if (id !== undefined)
      throw unknownName(
        "robot",
        id,
        robots.map((one) => one.id),
      );
    throw new ArmatureError("wrong_state", "This world has no robot. Add one with the action add_robot.");
  }

  /** `data.qpos`, as `controls` is `data.ctrl`. */
  get #positions(): Float64Array {
    if (!this.#qpos.length) this.#qpos = this.data.qpos;
    return this.#qpos;
  }

  #advance(): void {
    if (this.#stepper === undefined) this.#stepper = CulledStepper.of(this.model, this.data) ?? null;
    if (this.#stepper) this.#stepper.step(this.model);
    else mujoco.mj_step(this.model, this.data);
  }

  #setMaterials(materials: Materials | undefined): void {
    const shared = this.compiled.model;
    this.materials = materials;
    this.model = shared;
    if (!materials) return;
    this.#ownModel ??= allocated(() => new mujoco.MjModel(shared));
    const model = this.#ownModel;
    this.model = model;
    for (const field of ["body_mass", "body_inertia", "geom_friction", "geom_priority"] as const)
      model[field].set(shared[field]);
    for (const { id, bodies } of this.compiled.objects) {
      const { mass, friction } = materials[id] ?? {};
      const share = mass === undefined ? 1 : mass / shared.body_subtreemass[bodies[0]];
      for (const body of bodies) {
        model.body_mass[body] *= share;
        for (let axis = 0; axis < 3; axis++) model.body_inertia[3 * body + axis] *= share;
        if (friction !== undefined) setFriction(model, body, friction);
      }
    }
    mujoco.mj_setConst(model, this.compiled.scratch);
    matchWeldRounding(model);
  }
}
