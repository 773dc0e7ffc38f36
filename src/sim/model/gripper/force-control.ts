// A jaw's control may lie past the closed end of its range. That asks for a force and not a position: at each step the
// servo's target is kept that far ahead of the jaw. So a grip is saved, recorded and ended like any other control.
import { openingAtPosition, positionAtOpening } from "../../../robot/description.ts";
import { type MjModel, mujoco } from "../../engine.ts";
import { restingControl } from "../actuators.ts";
import { controlPerTravel, type Jaw } from "./jaws.ts";
import { drivesMotor, engageServo } from "./motor-servo.ts";

/** Where a servo whose control has no limit starts to take it as a force, in strokes past closed. */
const UNLIMITED_STROKES = 1000;
/** The speed of a jaw that presses on nothing. */
const PRESSING_STROKES_PER_S = 1;

function rangeEndOf({ actuator: { range }, open, closed }: Jaw): number {
  const end = range[closed < open ? 0 : 1];
  return Number.isFinite(end) ? end : closed + UNLIMITED_STROKES * (closed - open);
}

/** How far ahead of the jaw a control keeps its target. It is positive only for a control that asks for a force. */
function leadOf(jaw: Jaw, control: number): number {
  return drivesMotor(jaw.actuator, control) ? 0 : (control - rangeEndOf(jaw)) * Math.sign(jaw.closed - jaw.open);
}

function gainOf(model: MjModel, { actuator }: Jaw): number {
  return actuator.motor?.stiffness ?? Math.abs(model.actuator_gainprm[mujoco.mjNGAIN * actuator.id]);
}

/** The control that makes a jaw's servo press with a force, before gearing. */
export function controlForForce(model: MjModel, jaw: Jaw, force: number): number {
  return rangeEndOf(jaw) + (Math.sign(jaw.closed - jaw.open) * force) / gainOf(model, jaw);
}

/** An actuator's control as a target: a jaw that presses with a force is told to close, and a motor is run fully one way. */
export function targetOf({ jaws }: { jaws: Jaw[] }, controls: Float64Array, control: number): number {
  const jaw = jaws.find(({ actuator }) => actuator.control === control);
  if (!jaw || drivesMotor(jaw.actuator, controls[control])) return controls[control];
  const target = leadOf(jaw, controls[control]) > 0 ? jaw.closed : controls[control];
  return jaw.actuator.motor?.fullControls[+(target > (jaw.open + jaw.closed) / 2)] ?? target;
}

/** MuJoCo would cut a target that is past the closed end. Commands keep to the range that the actuator had. */
export function allowForceControl(model: MjModel, jaws: Jaw[]): void {
  for (const { actuator, open, closed } of jaws.filter(({ actuator }) => !actuator.motor))
    model.actuator_ctrlrange[2 * actuator.control + (closed < open ? 0 : 1)] =
      Math.sign(closed - open) * mujoco.mjMAXVAL;
}

export function asksForForce(jaws: Jaw[], controls: Float64Array): boolean {
  for (const jaw of jaws) if (leadOf(jaw, controls[jaw.actuator.control]) > 0) return true;
  return false;
}

/** Carries out one gripper's controls that ask for a force, or a motor for a position. It runs at every step, so it asks little of MuJoCo. */
export class ForceControl {
  readonly #jaws: Jaw[];
  /** Where each joint is in `qpos`, by id. */
  readonly #addresses: Int32Array;
  /** The other integrators solve the contacts before they apply damping, and a load would slip. */
  readonly #damps: boolean;
  /** For each joint of each jaw: its own damping, and what is added for each unit of the jaw's lead. */
  readonly #dampers: { dof: number; own: number; perLead: number }[][];
  readonly #asked: Float64Array;
  readonly #disengages: (() => void)[] = [];
  #isActive = false;

  constructor(model: MjModel, jaws: Jaw[]) {
    this.#jaws = jaws;
    this.#addresses = model.jnt_qposadr.slice();
    this.#damps = model.opt.integrator === mujoco.mjtIntegrator.mjINT_DISCRETE.value;
    this.#asked = new Float64Array(jaws.length);
    this.#dampers = jaws.map((jaw) => {
      const speed = (PRESSING_STROKES_PER_S * Math.abs(jaw.open - jaw.closed)) / controlPerTravel(jaw);
      return jaw.actuator.drives.map(({ joint, gear }) => {
        const dof = model.jnt_dofadr[joint];
        return { dof, own: model.dof_damping[dof], perLead: (gainOf(model, jaw) * Math.abs(gear)) / speed };
      });
    });
  }

  /** Replaces each control that asks for a force with the target that gives it, for the jaws as they are in `qpos`. */
  beforeStep(model: MjModel, qpos: Float64Array, controls: Float64Array): void {
    const jaws = this.#jaws;
    for (const { actuator } of jaws)
      if (actuator.motor && !drivesMotor(actuator, controls[actuator.control]))
        this.#disengages.push(engageServo(model, actuator));
    this.#isActive = asksForForce(jaws, controls);
    if (!this.#isActive) return;
    const positionOf = (joint: number): number => qpos[this.#addresses[joint]];
    // From their mean opening, so that fingers with a servo each stay centred.
    let opening = 0;
    for (const jaw of jaws) opening += openingAtPosition(jaw, restingControl(jaw.actuator, positionOf)) / jaws.length;
    for (let index = 0; index < jaws.length; index++) {
      const jaw = jaws[index];
      const { control } = jaw.actuator;
      this.#asked[index] = controls[control];
      const lead = leadOf(jaw, controls[control]);
      if (lead <= 0) continue;
      controls[control] = positionAtOpening(jaw, opening) + lead * Math.sign(jaw.closed - jaw.open);
      this.#damp(model, index, lead);
    }
  }

  /** Puts back all that `beforeStep` changed. */
  afterStep(model: MjModel, controls: Float64Array): void {
    while (this.#disengages.length) this.#disengages.pop()?.();
    for (let index = 0; this.#isActive && index < this.#jaws.length; index++) {
      controls[this.#jaws[index].actuator.control] = this.#asked[index];
      this.#damp(model, index, 0);
    }
  }

  /** As a gearbox would. A light finger that loses its contact for one step would otherwise fly millimetres into its load. */
  #damp(model: MjModel, jaw: number, lead: number): void {
    if (!this.#damps) return;
    const damping: Float64Array = model.dof_damping;
    for (const { dof, own, perLead } of this.#dampers[jaw]) damping[dof] = own + lead * perLead;
  }
}
