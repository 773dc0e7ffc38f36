import type { RobotModel } from "../../../sim/model/robots.ts";
import { findContacts, geomsOf } from "../../../sim/model/tree.ts";
import type { World } from "../../../sim/world/world.ts";

/** A contact bit that no model is likely to use. */
const LOOSE_ONLY = 1 << 30;
/** How near to its folded pose the arm counts as lying down. */
const NEAR_FOLDED_RAD = 0.3;
/** The first joint only turns the arm on its base, and the last two only its hand. */
const FOLDING = { from: 1, to: -2 };
const STEPS_PER_CHECK = 10;

/**
 * A folded arm rests on itself and on the table, where its model's convex hulls overlap by centimetres and would fling
 * it away. So while it is folded, or after it was posed by hand, it collides only with loose objects until it is clear.
 */
export class FoldedArmContacts {
  readonly #world: World;
  readonly #robot: RobotModel;
  readonly #solid: { geom: number; contype: number; conaffinity: number }[];
  readonly #loose = new Set<number>();
  /** The pose in which it was first found. */
  #folded?: number[];
  #ignoring = false;
  #steps = 0;

  constructor(world: World, robot: RobotModel) {
    const { model } = world;
    this.#world = world;
    this.#robot = robot;
    const solidsOf = (body: number): number[] =>
      geomsOf(model, body).filter((geom) => model.geom_contype[geom] || model.geom_conaffinity[geom]);
    this.#solid = [...robot.bodies]
      .flatMap(solidsOf)
      .map((geom) => ({ geom, contype: model.geom_contype[geom], conaffinity: model.geom_conaffinity[geom] }));
    for (const body of robot.bodies) if (solidsOf(body).length) model.body_contype[body] |= LOOSE_ONLY;
    for (const body of world.compiled.objects.flatMap(({ bodies }) => bodies)) {
      if (model.body_weldid[body] === 0) continue;
      this.#loose.add(body);
      model.body_conaffinity[body] |= LOOSE_ONLY;
      for (const geom of solidsOf(body)) model.geom_conaffinity[geom] |= LOOSE_ONLY;
    }
  }

  ignoreContacts(): void {
    this.#setIgnoring(true);
  }

  /** Call it before each step. */
  update(positions: number[]): void {
    const pose = positions.slice(FOLDING.from, FOLDING.to);
    this.#folded ??= pose;
    if (this.#steps++ % STEPS_PER_CHECK) return;
    if (this.#folded.every((angle, at) => Math.abs(angle - pose[at]) < NEAR_FOLDED_RAD)) this.ignoreContacts();
    else if (this.#ignoring) {
      this.#setIgnoring(false);
      this.#setIgnoring(this.#overlaps());
    }
  }

  #overlaps(): boolean {
    return findContacts(this.#world.model, this.#world.posed()).some(
      ({ bodies, distance }) =>
        distance < 0 &&
        bodies.some((body) => this.#robot.bodies.has(body)) &&
        !bodies.some((body) => this.#loose.has(body)),
    );
  }

  #setIgnoring(ignoring: boolean): void {
    if (ignoring === this.#ignoring) return;
    this.#ignoring = ignoring;
    const { geom_contype, geom_conaffinity } = this.#world.model;
    for (const { geom, contype, conaffinity } of this.#solid) {
      geom_contype[geom] = ignoring ? LOOSE_ONLY : contype;
      geom_conaffinity[geom] = ignoring ? 0 : conaffinity;
    }
  }
}
