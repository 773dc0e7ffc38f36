// The poses that `unit verify` asks the owner to make, with words and pictures that come from the twin.

import type { Home } from "../../../platform/store/home.ts";
import { fromAxisAngle, rotate } from "../../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../../robot/geometry/vector.ts";
import { clamp, length, scale, subtract, UP } from "../../../robot/geometry/vector.ts";
import type { Kinematics } from "../../../robot/kinematics/forward-kinematics.ts";
import { toolPose } from "../../../robot/kinematics/forward-kinematics.ts";
import type { ArmProfile } from "../../../robot/profile.ts";
import { type Angles, type ArmUnit, degrees } from "./limp-arm.ts";
import type { SavePicture } from "./temp-pictures.ts";
import { withTwin } from "./twin-files.ts";

const TEST_ROTATION_RAD = Math.PI / 6;
/** If the tool moves less than this, the instruction describes a rotation and not a displacement. */
const MIN_VISIBLE_TRAVEL_M = 0.02;
/** For -X and +X of the arm's base, then Y and Z. */
const MOVES = [
  ["back", "forward"],
  ["to the arm's right", "to the arm's left"],
  ["down", "up"],
];
const VIEWPOINTS = ["in front", "the arm's left", "above"];

export interface JointTest {
  joint: string;
  instruction: string;
  /** In radians, from the reference pose. */
  by: number;
  /** false where nothing says which way the joint should count. */
  directed: boolean;
}

export interface Poses {
  reference: Angles;
  instruction: string;
  tests: JointTest[];
}

function referenceOf({ joints, gripper }: ArmProfile): Angles {
  return Object.fromEntries(
    Object.entries(joints).map(([name, { range, middle = 0 }]) => [
      name,
      name === gripper?.joint ? gripper.closed : clamp(middle, ...range),
    ]),
  );
}

export function middlePoseOf({ model }: ArmProfile): string {
  const shape =
    model === "so100" || model === "so101"
      ? ": upper arm upright, forearm and hand level and pointing forward, moving jaw on top"
      : "";
  return `Hold the arm with each joint at the middle of its travel${shape}.`;
}

function mainAxis(vector: Vec3): number {
  const sizes = vector.map(Math.abs);
  return sizes.indexOf(Math.max(...sizes));
}

/** With no twin, only the resting pose tells a joint's direction. */
function testTowardsRest(joint: string, { rest }: ArmProfile["joints"][string], from: number): JointTest {
  const directed = rest !== undefined && Math.abs(rest - from) >= TEST_ROTATION_RAD;
  const way = directed ? "towards where it lies when the arm is folded" : "either way";
  return {
    joint,
    instruction: `turn ${joint} about ${degrees(TEST_ROTATION_RAD)} ${way}`,
    by: directed ? Math.sign(rest - from) * TEST_ROTATION_RAD : TEST_ROTATION_RAD,
    directed,
  };
}

function testFromTwin(
  joint: string,
  { range }: ArmProfile["joints"][string],
  reference: Angles,
  kinematics: Kinematics,
  yaw: number,
): JointTest | undefined {
  const screw = kinematics.screws.find((one) => kinematics.names[one.joint] === joint);
  if (!screw) return undefined;
  const inBase = (vector: Vec3): Vec3 => rotate(fromAxisAngle(UP, -yaw), vector);
  const toolAt = toolPose(kinematics);
  const travelFor = (by: number): Vec3 =>
    inBase(subtract(toolAt({ ...reference, [joint]: reference[joint] + by }).position, toolAt(reference).position));
  const roomFor = (by: number): number => Math.abs(clamp(reference[joint] + by, ...range) - reference[joint]);
  // Away from the table, if the joint has room that way.
  const preferred =
    travelFor(-TEST_ROTATION_RAD)[2] > travelFor(TEST_ROTATION_RAD)[2] + MIN_VISIBLE_TRAVEL_M
      ? -TEST_ROTATION_RAD
      : TEST_ROTATION_RAD;
  const by = roomFor(preferred) >= 0.99 * roomFor(-preferred) ? preferred : -preferred;
  const [travel, spin] = [travelFor(by), inBase(scale(screw.axis, by * screw.ratio))];
  const [along, about] = [mainAxis(travel), mainAxis(spin)];
  const way =
    length(travel) > MIN_VISIBLE_TRAVEL_M
      ? `so that the tool moves ${MOVES[along][+(travel[along] > 0)]}`
      : `${spin[about] > 0 ? "anticlockwise" : "clockwise"}, as seen from ${VIEWPOINTS[about]}`;
  return { joint, instruction: `turn ${joint} about ${degrees(TEST_ROTATION_RAD)} ${way}`, by, directed: true };
}

export async function posesFor({ id, profile, twin }: ArmUnit, home: Home, save: SavePicture): Promise<Poses> {
  const { gripper, leader } = profile;
  const reference = referenceOf(profile);
  const [close, open] = leader
    ? ["Squeeze the trigger shut", "open the trigger wide"]
    : ["Close the jaws", "open the jaws wide"];
  const instruction = `${middlePoseOf(profile)}${gripper ? ` ${close}.` : ""}`;
  const testsFrom = (onTwin?: (joint: string) => JointTest | undefined): JointTest[] =>
    Object.entries(profile.joints).map(([joint, limits]) =>
      joint === gripper?.joint
        ? { joint, instruction: open, by: (gripper.open - gripper.closed) / 2, directed: true }
        : (onTwin?.(joint) ?? testTowardsRest(joint, limits, reference[joint])),
    );
  if (!twin) return { reference, instruction, tests: testsFrom() };

  return withTwin(home, id, twin, async (world) => {
    const picture = async (name: string, joints: Angles): Promise<string> =>
      save(name, (await world.call("renderTwin", { estimate: { joints }, width: 640, height: 480 })).jpeg);
    const kinematics = await world.call("kinematics", { joints: reference });
    const yaw = twin.devices?.[0].yaw ?? 0;
    const tests = testsFrom((joint) => testFromTwin(joint, profile.joints[joint], reference, kinematics, yaw));
    const first = await picture("0", reference);
    for (const [at, test] of tests.entries()) {
      const joints = { ...reference, [test.joint]: reference[test.joint] + test.by };
      test.instruction += `, as in ${await picture(String(at + 1), joints)}`;
    }
    return { reference, instruction: `${instruction} It should look as in ${first}`, tests };
  });
}
