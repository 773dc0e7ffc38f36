import { clamp, vec3At } from "../../../robot/geometry/vector.ts";
import { gripperTorqueShare } from "../../../robot/gripper-torque.ts";
import type { ArmProfile } from "../../../robot/profile.ts";
import type { Actuator } from "../../../sim/model/actuators.ts";
import type { RobotModel } from "../../../sim/model/robots.ts";
import type { World } from "../../../sim/world/world.ts";
import type { ArmBody, JointDrive } from "../servos/body.ts";
import { FoldedArmContacts } from "./folded-arm-contacts.ts";

/** How far a real arm's stops may lie beyond its model's limits. */
const OVERTRAVEL_RAD = 0.25;

interface Mount {
  qpos: number;
  dof: number;
  control: number;
  /** In N·m. */
  fullTorque: number;
  /** Where a limp joint stays. */
  resting: number;
  bounds: [lower: number, upper: number];
}

/** An arm that stands in a simulated world. It changes that world's model, which nothing else may be using. */
export class SimulatedBody implements ArmBody {
  readonly positions: number[];
  readonly loads: number[];
  readonly #world: World;
  readonly #mounts: Mount[];
  readonly #overlap: FoldedArmContacts;
  /** In seconds: time that has passed and is not yet simulated. */
  #unsimulatedS = 0;

  constructor(world: World, robot: RobotModel, profile: ArmProfile) {
    const { model } = world;
    this.#world = world;
    world.disableForceControl();
    const names = Object.keys(profile.joints);
    this.#mounts = names.map((name) => {
      const { id, qpos, dof, servo } = robot.joints.find(
        (joint) => joint.name === name,
      ) as RobotModel["joints"][number];
      const { control } = servo as Actuator;
      for (const [ranges, at] of [
        [model.jnt_range, id],
        [model.actuator_ctrlrange, control],
      ]) {
        ranges[2 * at] -= OVERTRAVEL_RAD;
        ranges[2 * at + 1] += OVERTRAVEL_RAD;
      }
      // The model's gripper has the usual cap built in, and here the servo's register sets it.
      const capped = name === profile.gripper?.joint ? gripperTorqueShare(profile) : 1;
      const fullTorque = model.actuator_forcerange[2 * control + 1] / capped;
      return { qpos, dof, control, fullTorque, resting: world.data.qpos[qpos], bounds: [-Infinity, Infinity] };
    });
    this.positions = this.#mounts.map(({ resting }) => resting);
    this.loads = names.map(() => 0);
    this.#overlap = new FoldedArmContacts(world, robot);
  }

  advance(drives: JointDrive[], seconds: number): void {
    const world = this.#world;
    const forceRanges: Float64Array = world.model.actuator_forcerange;
    for (const [at, mount] of this.#mounts.entries()) {
      const { target, torque } = drives[at];
      if (torque) mount.resting = this.positions[at];
      // A limp joint is held where it is, as its gears' friction would nearly do.
      const maxTorque = (torque || 1) * mount.fullTorque;
      forceRanges.set([-maxTorque, maxTorque], 2 * mount.control);
      world.controls[mount.control] = torque ? target : mount.resting;
    }
    this.#overlap.update(this.positions);
    for (this.#unsimulatedS += seconds; this.#unsimulatedS > world.timestep / 2; this.#unsimulatedS -= world.timestep)
      world.step();

    const { qpos, qfrc_actuator: forces, qfrc_gravcomp: weights } = world.data;
    for (const [at, { qpos: address, dof, fullTorque, bounds }] of this.#mounts.entries()) {
      const { torque } = drives[at];
      this.positions[at] = clamp(qpos[address], ...bounds);
      if (this.positions[at] !== qpos[address]) this.#put(at, this.positions[at]);
      this.loads[at] = clamp((forces[dof] + weights[dof]) / fullTorque, -torque, torque) || 0;
    }
  }

  place(joint: number, radians: number): void {
    this.#put(joint, radians);
    this.#mounts[joint].resting = radians;
    this.#overlap.ignoreContacts();
  }

  confine(joint: number, lower: number, upper: number): void {
    this.#mounts[joint].bounds = [lower, upper];
  }

  state(): object {
    const { xpos } = this.#world.posed();
    const objects = this.#world.compiled.objects.map(({ id, bodies }) => [id, { position: vec3At(xpos, bodies[0]) }]);
    return { objects: Object.fromEntries(objects) };
  }

  #put(joint: number, radians: number): void {
    const { qpos, dof } = this.#mounts[joint];
    this.#world.data.qpos[qpos] = radians;
    this.#world.speeds[dof] = 0;
    this.positions[joint] = radians;
  }
}
