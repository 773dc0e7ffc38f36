import { expect } from "vitest";
import { CollisionChecker } from "../../src/robot/collision/collision-checker.ts";
import { CollisionScene } from "../../src/robot/collision/kernel.ts";
import { interpolate, jointDistance, randomJoints } from "../../src/robot/joint-space.ts";
import { between, seededRandom } from "../../src/robot/random.ts";
import { collisionModelOf } from "../../src/sim/collision/collision-model.ts";
import { mujoco } from "../../src/sim/engine.ts";
import { findContacts } from "../../src/sim/model/tree.ts";

/** MuJoCo's own tolerance for convex shapes, and our rounding. */
const TOLERANCE_M = 3e-6;
const NEAR_M = 0.02;

/** Holds the collision checker to MuJoCo's own kinematics, filters and distances, on seeded poses and lines. */
export class CollisionOracle {
  constructor(world, arm, seed) {
    Object.assign(this, { world, arm, random: seededRandom(seed) });
    this.model = collisionModelOf(world, arm);
    this.checker = new CollisionChecker(this.model, arm, world.envelope);
    // A body may go on touching a shape that it touches at the start, and two links may go on touching each other.
    this.touching = new Set(this.contactsAt(arm.present, 4e-4).map((contact) => this.keyOf(contact)));
  }

  keyOf({ bodies, geoms }) {
    const part = (body, side) => (this.arm.screwsAbove(body).length ? `body ${body}` : `geom ${geoms[side]}`);
    return bodies.map(part).sort().join();
  }

  posedAt(joints) {
    const { model, data, compiled } = this.world;
    const { scratch } = compiled;
    const { robot, present } = this.arm;
    scratch.qpos.set(data.qpos);
    for (const [index, { id }] of this.arm.joints.entries()) {
      const travel = joints[index] - present[index];
      scratch.qpos[model.jnt_qposadr[id]] += travel;
      for (const [follower, { leader, ratio }] of robot.couplings)
        if (leader === id) scratch.qpos[model.jnt_qposadr[follower]] += ratio * travel;
    }
    mujoco.mj_kinematics(model, scratch);
    return scratch;
  }

  /** Those that the arm's joints can change. */
  contactsAt(joints, within) {
    const carriers = (body) => this.arm.screwsAbove(body);
    const isRigid = ([a, b]) => a.length === b.length && a.at(-1) === b.at(-1);
    const contacts = findContacts(this.world.model, this.posedAt(joints), within);
    return contacts.filter(({ bodies }) => !isRigid(bodies.map(carriers)));
  }

  /** The least distance of any pair that did not touch at the start, or `within`. */
  gapAt(joints, within = 0) {
    const fresh = this.contactsAt(joints, within).filter((contact) => !this.touching.has(this.keyOf(contact)));
    return Math.min(within, ...fresh.map(({ distance }) => distance));
  }

  randomPose(near) {
    const pose = randomJoints(this.arm.joints, this.arm.present, this.random);
    return near ? interpolate(near, pose, this.random()) : pose;
  }

  clearPose(near) {
    for (let draw = 0; draw < 2000; draw++) {
      const pose = this.randomPose(near);
      if (this.checker.isClear(pose)) return pose;
    }
    throw new Error("No clear pose was drawn.");
  }

  /** The last share that passes, of the way from one that does to one that does not, and the first that fails. */
  static boundary(passes) {
    let [low, high] = [0, 1];
    for (let halving = 0; halving < 22; halving++) {
      const middle = (low + high) / 2;
      if (passes(middle)) low = middle;
      else high = middle;
    }
    return [low, high];
  }

  /** Random poses, and poses that only just pass or fail. Returns how many collided. */
  checkPoses(count) {
    let colliding = 0;
    for (let draw = 0; draw < count; draw++) {
      const pose = this.randomPose();
      if (this.checker.isClear(pose)) {
        expect(this.gapAt(pose), `clear at ${pose}`).toBeGreaterThan(-TOLERANCE_M);
        continue;
      }
      colliding++;
      const clear = this.clearPose();
      const shares = CollisionOracle.boundary((share) => this.checker.isClear(interpolate(clear, pose, share)));
      const [last, first] = shares.map((share) => interpolate(clear, pose, share));
      expect(this.gapAt(last), `clear at ${last}`).toBeGreaterThan(-TOLERANCE_M);
      const measured = ({ geoms }) =>
        mujoco.mj_geomDistance(this.world.model, this.posedAt(first), ...geoms, 1e-3, null);
      const nearest = Math.min(...this.contactsAt(first, 1e-3).map(measured));
      expect(nearest, `refused at ${first}`).toBeLessThan(1e-4);
    }
    return colliding;
  }

  /** Every gap under 2 cm is MuJoCo's distance. Returns how many were compared. */
  checkDistances(count) {
    const { model } = this.world;
    const { shapes } = this.model;
    const scene = new CollisionScene(this.model);
    const within = { links: NEAR_M, held: NEAR_M, loose: NEAR_M, fixed: NEAR_M, exceptions: [] };
    let compared = 0;
    for (let draw = 0; draw < count; draw++) {
      const pose = this.randomPose();
      const posed = this.posedAt(pose);
      for (const { a, b, gap } of scene.gapsAt(within, pose)) {
        const geoms = [a, b].map((shape) => shapes[shape].id);
        // A height field is many shapes to us, and one to MuJoCo.
        if (gap < 1e-5 || model.geom_type[geoms[1]] === mujoco.mjtGeom.mjGEOM_HFIELD.value) continue;
        const distance = mujoco.mj_geomDistance(model, posed, ...geoms, 2 * NEAR_M, null);
        expect(Math.abs(gap - distance), `geoms ${geoms} at ${pose}: ${gap}, ${distance}`).toBeLessThan(2e-5);
        compared++;
      }
    }
    return compared;
  }

  /**
   * Lines that only just pass: one end is swung from a line that is clear towards one that is blocked. Every other
   * one is allowed a deviation, and is then followed on a wave of that height. Returns how many were checked.
   */
  checkLines(count, spacing) {
    let checked = 0;
    for (let draw = 0; draw < 60 * count && checked < count; draw++) {
      const from = this.clearPose();
      const [clear, blocked] = [this.clearPose(from), this.clearPose(from)];
      const deviation = checked % 2 ? from.map(() => between(this.random, 0, 0.002)) : undefined;
      const space = this.checker.spaceTo([clear], 0);
      const passes = (share) => space.canTravel(from, interpolate(clear, blocked, share), deviation);
      if (!passes(0) || passes(1)) continue;
      const to = interpolate(clear, blocked, CollisionOracle.boundary(passes)[0]);
      const steps = Math.ceil(jointDistance(from, to) / spacing);
      for (let step = 0; step <= steps; step++) {
        const wave = (value, joint) => value + (deviation ? deviation[joint] * (this.random() < 0.5 ? -1 : 1) : 0);
        const pose = interpolate(from, to, step / steps).map(wave);
        const gap = this.gapAt(pose);
        if (gap < -TOLERANCE_M) expect.fail(`${gap} m at ${pose}, on the line from ${from} to ${to}`);
      }
      checked++;
    }
    return checked;
  }
}

/** Scenery on every side of an arm of this reach, thin wires and plates among it. */
export function clutter(reach, count, seed) {
  const random = seededRandom(seed);
  return Array.from({ length: count }, (_, index) => {
    const [x, y, z] = [0, 1, 2].map(() => reach * between(random, 0.04, 0.25));
    const [shape, size] = [
      ["box", [x, y, z]],
      ["box", [x, y, 0.001]],
      ["cylinder", [x, x, z]],
      ["cylinder", [0.001, 0.001, 3 * z]],
      ["sphere", [x, x, x]],
    ][index % 5];
    const [radius, bearing] = [reach * between(random, 0.55, 0.9), between(random, -Math.PI, Math.PI)];
    const position = [radius * Math.cos(bearing), radius * Math.sin(bearing), reach * between(random, 0.1, 0.9)];
    return { shape, size, position, quat: [0, 1, 2, 3].map(() => between(random, -1, 1)) };
  });
}
