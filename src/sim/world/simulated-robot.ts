import { ArmatureError } from "../../platform/errors.ts";
import type { Action } from "../../robot/action.ts";
import type { RobotDescription } from "../../robot/description.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { Observation } from "../../robot/observation.ts";
import type { Robot } from "../../robot/robot.ts";
import type { RobotModel } from "../model/robots.ts";
import type { World } from "./world.ts";

/** A joint that is this far from its target is given all that overcomes its dry friction. Metres for a slide. */
const FULL_STICTION_RAD = 0.001;

/** One robot of a world. Its control period is the physics' timestep. */
export class SimulatedRobot implements Robot {
  readonly description: RobotDescription;
  readonly periodS: number;
  readonly #world: World;
  readonly #model: RobotModel;

  constructor(world: World, model: RobotModel) {
    this.description = model.description;
    this.periodS = world.timestep;
    this.#world = world;
    this.#model = model;
  }

  /** Loads and sensors are from the last step. A load includes the weight that gravity compensation bears for it. */
  getObservation(): Observation {
    const { time, qpos, qvel, qfrc_actuator: driven, qfrc_gravcomp: weights, sensordata } = this.#world.data;
    const { joints, sensorAddresses } = this.#model;
    const sensors = this.description.sensors.map(({ name, size }, sensor) => [
      name,
      [...sensordata.subarray(sensorAddresses[sensor], sensorAddresses[sensor] + size)],
    ]);
    return {
      time,
      positions: Float64Array.from(joints, (joint) => qpos[joint.qpos]),
      velocities: Float64Array.from(joints, ({ dof }) => qvel[dof]),
      loads: Float64Array.from(
        joints,
        ({ dof, index }) => (driven[dof] + weights[dof]) / (this.description.joints[index].maxEffort ?? Infinity),
      ),
      sensors: Object.fromEntries(sensors),
    };
  }

  sendAction(action: Action): Action {
    const { joints, positions, velocities } = action;
    const { controls } = this.#world;
    let sent = positions;
    for (let at = 0; at < joints.length; at++) {
      const { name, qpos, servo: actuator } = this.#model.joints[joints[at]];
      if (!actuator?.servo)
        throw new ArmatureError("wrong_state", `${name} has no position servo, so it takes no target.`);
      const { offset, scale, lead } = actuator.servo;
      const [{ gear }] = actuator.drives;
      const speed = velocities ? velocities[at] : 0;
      const { stiction } = actuator;
      // It never exceeds the friction, so it cannot shake the joint.
      const friction = stiction
        ? stiction * Math.sign(gear) * clamp((positions[at] - this.#world.data.qpos[qpos]) / FULL_STICTION_RAD, -1, 1)
        : 0;
      const wanted = offset + gear * (scale * positions[at] + lead * speed) + friction;
      const control = clamp(wanted, actuator.range[0], actuator.range[1]);
      controls[actuator.control] = control;
      if (control !== wanted) sent = sent.with(at, positions[at] + (control - wanted) / (gear * scale));
    }
    return sent === positions ? action : { ...action, positions: sent };
  }
}
