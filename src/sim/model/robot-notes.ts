import { listed } from "../../platform/errors.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { maxWidthOf } from "../../robot/gripper-geometry.ts";
import type { MjModel } from "../engine.ts";
import { forceLimitOf } from "./gripper/force.ts";
import type { Jaw } from "./gripper/jaws.ts";
import type { RobotModel } from "./robots.ts";
import type { StartFault } from "./start-pose.ts";
import { nameOf } from "./tree.ts";

/** Closed jaws that are this far apart cannot hold what is thinner. */
const MIN_NOTED_GAP_MM = 3;
/** Less is often a placeholder, such as effort="1". */
const MIN_USEFUL_FORCE_N = 3;

/** What was worked out about a robot from a user's model. `fault` is why it was given a start of Armature's choosing. */
export function notesOn(model: MjModel, robot: RobotModel, fault: StartFault | undefined): string[] {
  const { id, prefix, tool, keyframe, otherJaws, gripperGeometry } = robot;
  const given = keyframe === undefined ? "zero" : `the keyframe ${nameOf(model, "key", keyframe).slice(prefix.length)}`;
  const start = fault ? `a clear pose, since at ${given} it ${fault}` : given;
  const added = tool.offset ? ", a frame that was added between the pads" : "";
  const notes = [`The tool is ${tool.name}${added}. It starts at ${start}. ${gripperNote(model, robot)}`];
  if (gripperGeometry && gripperGeometry.maxForce < MIN_USEFUL_FORCE_N)
    notes.push(
      "Its gripper can hold only light loads. If the real one is stronger, raise its joint's effort in a URDF, or its actuator's forcerange in MJCF.",
    );
  if (otherJaws.length)
    notes.push(
      `It has other arms, with the grippers ${namesOf(otherJaws)}. Commands work one arm: to choose another, give the device its gripper.`,
    );
  return notes.map((note) => `${id}: ${note}`);
}

function gripperNote(model: MjModel, { jaws, gripperGeometry: geometry, padBodies, oneSided }: RobotModel): string {
  if (!geometry) return "No gripper was found.";
  const width = `${rounded(1000 * maxWidthOf(geometry), 0)} mm`;
  const gap = rounded(1000 * geometry.stroke[0].width, 0);
  const span = gap >= MIN_NOTED_GAP_MM ? `from ${gap} mm to ${width}` : `to ${width}`;
  const shape = padBodies.length
    ? `${oneSided ? "one moving jaw, which opens" : "fingers that open"} ${span}`
    : `no pads that were seen to meet, so its opening is taken to be ${width}`;
  const isStated = jaws.some((jaw) => Number.isFinite(forceLimitOf(model, jaw)));
  const force = `${rounded(geometry.maxForce, 1)} N${isStated ? "" : ", since the model states no limit"}`;
  const motor = jaws.some(({ actuator }) => actuator.motor)
    ? " For grip and pick, its motor acts as a position servo."
    : "";
  return `The gripper is ${namesOf(jaws)}, with ${shape}. It presses with up to ${force}.${motor}`;
}

function namesOf(jaws: Jaw[]): string {
  return listed(jaws.map(({ actuator }) => actuator.name));
}
