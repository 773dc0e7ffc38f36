import { readFileSync } from "node:fs";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import type { Pose } from "../../src/robot/geometry/pose.ts";
import type { Quat } from "../../src/robot/geometry/rotation.ts";
import { fromAxes } from "../../src/robot/geometry/rotation.ts";
import type { Vec3 } from "../../src/robot/geometry/vector.ts";
import { cross, DOWN, vec3At } from "../../src/robot/geometry/vector.ts";
import { Chain } from "../../src/robot/kinematics/forward-kinematics.ts";
import { solveIk } from "../../src/robot/kinematics/inverse-kinematics.ts";
import { type WorldDefinition, worldDefinition } from "../../src/sim/definition.ts";
import { type SimulatedDevice, simulatedDevice } from "../../src/sim/devices.ts";
import { type MjData, type MjModel, mujoco } from "../../src/sim/engine.ts";
import { compileModel } from "../../src/sim/model/compile.ts";
import { composeWorld } from "../../src/sim/model/compose.ts";
import { findContacts, idOf, nameOf, poseOfFrame } from "../../src/sim/model/tree.ts";

export type Setting = Record<string, number>;

export function readWorld(name: string): WorldDefinition {
  const text = readFileSync(new URL(`../../worlds/${name}.json`, import.meta.url), "utf8");
  return worldDefinition.parse(JSON.parse(text));
}

export function alone(device: string): WorldDefinition {
  return { devices: [{ id: device, device }] };
}

/** A world of one device, at home, driven through its actuators with none of the host's planning or control. */
export class Rig {
  readonly model: MjModel;
  readonly data: MjData;
  readonly profile: SimulatedDevice;
  readonly #prefix: string;

  constructor(definition: WorldDefinition) {
    const [{ id, device }] = definition.devices ?? [];
    this.model = compileModel(composeWorld(definition, { project: { root: process.cwd() }, limits: DEFAULT_LIMITS }));
    this.data = new mujoco.MjData(this.model);
    this.profile = simulatedDevice(device);
    this.#prefix = `${id}/`;
    this.place(this.home);
  }

  get home(): Setting {
    return Object.fromEntries(Object.entries(this.profile.joints).map(([name, { home }]) => [name, home]));
  }

  get tool(): Pose {
    return poseOfFrame(this.data, { body: 0, site: this.id("site", this.profile.tool) });
  }

  /** The id of one of the device's parts. */
  id(kind: Parameters<typeof idOf>[1], name: string): number {
    const id = idOf(this.model, kind, this.#prefix + name);
    if (id === undefined) throw new Error(`The device has no ${kind} ${name}.`);
    return id;
  }

  object(name: string): Pose {
    const body = idOf(this.model, "body", name);
    if (body === undefined) throw new Error(`The world has no ${name}.`);
    return poseOfFrame(this.data, { body });
  }

  /** The overlaps of the device with itself or the world, each as "body, body". */
  touches(): string[] {
    const pairs = findContacts(this.model, this.data).map(({ bodies }) =>
      bodies.map((body) => nameOf(this.model, "body", body)).join(", "),
    );
    return [...new Set(pairs)].filter((pair) => pair.includes(this.#prefix));
  }

  /** Sets joints and their servos at once. */
  place(setting: Setting): void {
    for (const [name, value] of Object.entries(setting)) {
      this.data.qpos[this.model.jnt_qposadr[this.id("joint", name)]] = value;
      this.data.ctrl[this.id("actuator", name)] = value;
    }
    mujoco.mj_forward(this.model, this.data);
  }

  /** The joints, nearest to the present ones, that give the tool this pose. */
  solve(goal: Pose): Setting {
    const names = Object.keys(this.profile.joints).filter((name) => name !== this.profile.gripper?.joint);
    const ids = names.map((name) => this.id("joint", name));
    const screws = ids.map((id, joint) => {
      return {
        anchor: vec3At(this.data.xanchor, id),
        axis: vec3At(this.data.xaxis, id),
        slides: false,
        joint,
        ratio: 1,
      };
    });
    const present = Float64Array.from(ids, (id) => this.data.qpos[this.model.jnt_qposadr[id]]);
    const limits = names.map((name) => {
      const { range, ...rates } = this.profile.joints[name];
      return { lower: range[0], upper: range[1], ...rates };
    });
    const { done, value } = solveIk({
      chain: new Chain(screws, present, this.tool),
      limits,
      goal,
      tolerance: 1e-4,
    }).next();
    if (done) throw new Error(`The tool cannot reach ${goal.position}.`);
    return Object.fromEntries(names.map((name, joint) => [name, value[joint]]));
  }

  /** Runs the servos along a straight line in joint space, as fast as the profile allows. */
  move(setting: Setting): void {
    const legs = Object.entries(setting).map(([name, to]) => {
      const control = this.id("actuator", name);
      const from: number = this.data.ctrl[control];
      return { control, from, travel: to - from, ...this.profile.joints[name] };
    });
    const acceleration = Math.min(1e6, ...legs.map((leg) => leg.maxAcceleration / Math.abs(leg.travel)));
    const speed = Math.min(Math.sqrt(acceleration), ...legs.map((leg) => leg.maxSpeed / Math.abs(leg.travel)));
    const { timestep } = this.model.opt;
    const duration = 1 / speed + speed / acceleration;
    const ramp = (time: number): number => (acceleration * Math.max(0, time) ** 2) / 2;
    for (let time = timestep; time < duration + timestep; time += timestep) {
      const share = ramp(time) - ramp(time - speed / acceleration) - ramp(time - 1 / speed) + ramp(time - duration);
      for (const { control, from, travel } of legs) this.data.ctrl[control] = from + share * travel;
      mujoco.mj_step(this.model, this.data);
    }
  }

  wait(seconds: number): void {
    const steps = seconds / this.model.opt.timestep;
    for (let step = 0; step < steps; step++) mujoco.mj_step(this.model, this.data);
    mujoco.mj_forward(this.model, this.data);
  }

  /** The rotation that points the tool down, with its jaws closing along a level direction. */
  pointingDown(across: Vec3): Quat {
    const approachesAlongX = this.profile.approachAxis[0] === 1;
    return approachesAlongX ? fromAxes(DOWN, cross(across, DOWN), across) : fromAxes(cross(across, DOWN), across, DOWN);
  }

  [Symbol.dispose](): void {
    this.data.delete();
    this.model.delete();
  }
}
