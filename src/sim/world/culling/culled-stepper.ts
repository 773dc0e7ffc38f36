import { type MjData, type MjModel, mujoco } from "../../engine.ts";
import { range } from "../../model/tree.ts";
import { type BodyPair, BodyPairs, type SolidBody, solidBodiesOf } from "./body-pairs.ts";

/** How many steps one choice of bodies is meant to serve. Like the next two, it changes the speed and not the result. */
const HORIZON_STEPS = 8;
/** A number of `qpos` may go this many times as far as its present speed would take it, and this much farther. */
const SPEED_ALLOWANCE = 1.1;
const MIN_LEEWAY = 0.002;

const { mjENBL_SLEEP, mjENBL_ENERGY, mjENBL_FWDINV, mjENBL_INVDISCRETE, mjENBL_DIAGEXACT } = mujoco.mjtEnableBit;
/** The other flags let shapes meet that are not near each other at the start of the step. */
const HARMLESS_FLAGS = [mjENBL_SLEEP, mjENBL_ENERGY, mjENBL_FWDINV, mjENBL_INVDISCRETE, mjENBL_DIAGEXACT].reduce(
  (flags, { value }) => flags | value,
  0,
);
const NO_CONTACTS = mujoco.mjtDisableBit.mjDSBL_CONTACT.value;

/** MuJoCo allows a change to the shapes' masks, provided that their body's masks change with them. */
const MASKS = ["body_contype", "body_conaffinity", "geom_contype", "geom_conaffinity"] as const;

/** Views of MuJoCo's arrays. They go empty when the engine's memory grows. */
interface Views {
  model: MjModel;
  options: MjModel["opt"];
  /** The model's own `disableflags`. */
  disabled: number;
  masks: Int32Array[];
  qpos: Float64Array;
  /** These three hold each number's bits, as two words. */
  qvel: Int32Array;
  jointForces: Int32Array;
  bodyForces: Int32Array;
  /** By tree: negative if it is awake, or else the next of the trees that fell asleep with it. */
  asleep: Int32Array;
  positions: Float64Array;
  rotations: Float64Array;
}

/** Where a kinematic tree's share of each array starts and ends. */
interface Tree {
  id: number;
  qpos: Span;
  dofs: Span;
  forces: Span;
}
type Span = { start: number; end: number };

/**
 * Steps the physics with collisions switched off for every body that cannot be touching anything. MuJoCo would
 * otherwise search among all of them at each step. The contacts are the same, so the result is too, bit for bit.
 *
 * The bodies are chosen every few steps, for a range of `qpos`. A step that starts outside that range, or in which a
 * sleeping body is pushed, has all collisions on.
 */
export class CulledStepper {
  readonly #data: MjData;
  readonly #bodies: SolidBody[];
  readonly #pairs: BodyPairs;
  readonly #trees: Tree[];
  /** In the order of MASKS: the model's own, and those with only the chosen bodies. */
  readonly #fullMasks: Int32Array[];
  readonly #culledMasks: Int32Array[];
  /** By body: 1 if it is chosen. */
  readonly #chosen: Uint8Array;
  /** The choice holds while `qpos` is within the leeway of the centre, and the sleepers are left alone. */
  readonly #centre: Float64Array;
  readonly #leeway: Float64Array;
  #sleepers: Tree[] = [];
  #nothingTouches = false;
  #stepsLeft = 0;
  #views: Views;

  /** Undefined for a model in which `qpos` at the start of a step does not decide the contacts, or which is too large. */
  static of(model: MjModel, data: MjData): CulledStepper | undefined {
    const { integrator, enableflags } = model.opt;
    if (integrator === mujoco.mjtIntegrator.mjINT_RK4.value || enableflags & ~HARMLESS_FLAGS) return undefined;
    // A tendon between two trees can wake one of them.
    if (model.nflex || model.nplugin || model.tendon_treenum.some((trees: number) => trees > 1)) return undefined;
    const bodies = solidBodiesOf(model);
    const { body_mocapid: mocaps, body_rootid: roots } = model;
    if (!bodies || bodies.some(({ id }) => mocaps[roots[id]] >= 0)) return undefined;
    return new CulledStepper(model, data, bodies);
  }

  private constructor(model: MjModel, data: MjData, bodies: SolidBody[]) {
    this.#data = data;
    this.#bodies = bodies;
    this.#pairs = new BodyPairs(model, bodies);
    this.#trees = range(model.ntree).map((id) => treeOf(model, id));
    this.#views = viewsOf(model, data);
    this.#fullMasks = this.#views.masks.map((mask) => mask.slice());
    this.#culledMasks = this.#views.masks.map((mask) => new Int32Array(mask.length));
    this.#chosen = new Uint8Array(model.nbody);
    this.#centre = new Float64Array(model.nq);
    this.#leeway = new Float64Array(model.nq);
  }

  /** Call when the data has been reset. */
  forget(): void {
    this.#pairs.forget();
    this.#stepsLeft = 0;
  }

  /** `model` is the first one, or a copy with other masses and frictions. It is left as it was. */
  step(model: MjModel): void {
    const culls = this.#stepsLeft > 0 && this.#choiceHolds(this.#viewsOf(model));
    this.#stepsLeft = culls ? this.#stepsLeft - 1 : 0;
    if (this.#stepsLeft === 0) this.#centre.set(this.#viewsOf(model).qpos);
    if (culls) this.#cull(model, true);
    try {
      mujoco.mj_step(model, this.#data);
    } finally {
      if (culls) this.#cull(model, false);
    }
    if (this.#stepsLeft === 0) this.#choose(this.#viewsOf(model));
  }

  #viewsOf(model: MjModel): Views {
    if (model !== this.#views.model || !this.#views.masks[0].length) this.#views = viewsOf(model, this.#data);
    return this.#views;
  }

  /** Switches the collisions of the bodies that are not chosen off, or on again. */
  #cull(model: MjModel, off: boolean): void {
    const { masks, options, disabled } = this.#viewsOf(model);
    const values = off ? this.#culledMasks : this.#fullMasks;
    if (this.#nothingTouches) options.disableflags = off ? disabled | NO_CONTACTS : disabled;
    else for (let index = 0; index < masks.length; index++) masks[index].set(values[index]);
  }

  #choiceHolds({ qpos, qvel, jointForces, bodyForces }: Views): boolean {
    const centre = this.#centre;
    const leeway = this.#leeway;
    for (let at = 0; at < centre.length; at++) if (!(Math.abs(qpos[at] - centre[at]) <= leeway[at])) return false;
    for (const { dofs, forces } of this.#sleepers)
      if (!isZero(qvel, dofs) || !isZero(jointForces, dofs) || !isZero(bodyForces, forces)) return false;
    return true;
  }

  /** Call after the step that started at the centre, since a step leaves the shapes' poses as they were at its start. */
  #choose({ model, qpos, asleep, positions, rotations }: Views): void {
    const centre = this.#centre;
    const leeway = this.#leeway;
    this.#sleepers = [];
    for (const tree of this.#trees) {
      const sleeps = asleep[tree.id] >= 0;
      if (sleeps) this.#sleepers.push(tree);
      for (let at = tree.qpos.start; at < tree.qpos.end; at++)
        leeway[at] = sleeps ? 0 : SPEED_ALLOWANCE * HORIZON_STEPS * Math.abs(qpos[at] - centre[at]) + MIN_LEEWAY;
    }
    const needed = bodiesNeeded(this.#pairs.mayTouch(centre, leeway, positions, rotations), asleep);
    for (const body of this.#bodies) if (this.#chosen[body.id] !== +needed.has(body)) this.#toggle(body);
    // MuJoCo checks the pairs of shapes that a model lists, whatever their masks.
    this.#nothingTouches = needed.size === 0 && model.npair === 0;
    this.#stepsLeft = HORIZON_STEPS;
  }

  #toggle({ id, geoms }: SolidBody): void {
    this.#chosen[id] ^= 1;
    for (const [index, name] of MASKS.entries())
      for (const at of name.startsWith("body") ? [id] : geoms)
        this.#culledMasks[index][at] = this.#chosen[id] && this.#fullMasks[index][at];
  }
}

/**
 * The bodies of the pairs in which one is awake or may wake. A sleeper that is touched wakes with all that fell asleep
 * with it, and they need their own contacts in the same step.
 */
function bodiesNeeded(close: BodyPair[], asleep: Int32Array): Set<SolidBody> {
  const needed = new Set<SolidBody>();
  const mayWake = new Set<number>();
  const isLive = ({ tree }: SolidBody): boolean => tree >= 0 && (asleep[tree] < 0 || mayWake.has(tree));
  const rouse = (body: SolidBody): void => {
    needed.add(body);
    if (body.tree < 0 || isLive(body)) return;
    for (let tree = body.tree; !mayWake.has(tree); tree = asleep[tree]) mayWake.add(tree);
  };
  for (let known = -1; known < mayWake.size; ) {
    known = mayWake.size;
    for (const { a, b } of close) {
      if (!isLive(a) && !isLive(b)) continue;
      rouse(a);
      rouse(b);
    }
  }
  return needed;
}

function viewsOf(model: MjModel, data: MjData): Views {
  const { qpos, qvel, qfrc_applied, xfrc_applied, tree_asleep, geom_xpos, geom_xmat } = data;
  return {
    model,
    options: model.opt,
    disabled: model.opt.disableflags,
    masks: MASKS.map((name) => model[name]),
    qpos,
    qvel: wordsOf(qvel),
    jointForces: wordsOf(qfrc_applied),
    bodyForces: wordsOf(xfrc_applied),
    asleep: tree_asleep,
    positions: geom_xpos,
    rotations: geom_xmat,
  };
}

function treeOf(model: MjModel, id: number): Tree {
  const [dof, body] = [model.tree_dofadr[id], model.tree_bodyadr[id]];
  const dofs = { start: dof, end: dof + model.tree_dofnum[id] };
  const qposAt = (at: number): number => (at < model.nv ? model.jnt_qposadr[model.dof_jntid[at]] : model.nq);
  return {
    id,
    qpos: { start: qposAt(dofs.start), end: qposAt(dofs.end) },
    dofs,
    forces: { start: 6 * body, end: 6 * (body + model.tree_bodynum[id]) },
  };
}

function wordsOf({ buffer, byteOffset, length }: Float64Array): Int32Array {
  return new Int32Array(buffer, byteOffset, 2 * length);
}

/** MuJoCo wakes a tree that is given any speed or force, even -0. */
function isZero(words: Int32Array, { start, end }: Span): boolean {
  let bits = 0;
  for (let index = 2 * start; index < 2 * end; index++) bits |= words[index];
  return bits === 0;
}
