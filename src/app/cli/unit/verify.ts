import { ArmatureError, listed, unknownName } from "../../../platform/errors.ts";
import { Home } from "../../../platform/store/home.ts";
import type { ArmProfile } from "../../../robot/profile.ts";
import type { CommonOptions } from "../options.ts";
import { ask, confirm, print, printJson, say } from "../terminal.ts";
import { type Angles, type ArmUnit, degrees, isArmUnit, withLimpArm } from "./limp-arm.ts";
import { changeUnit, readUnit, voidsGrants } from "./registry.ts";
import { hasMarks, withoutMarks } from "./table-fit.ts";
import { withPictures } from "./temp-pictures.ts";
import { type JointTest, posesFor } from "./verify-poses.ts";

/** About as exactly as a person can pose a joint. */
const ZERO_TOLERANCE_RAD = (10 * Math.PI) / 180;
/** Shares of the requested rotation: the least that counts as a movement, and how far from closed the jaws may read. */
const MIN_ROTATION_SHARE = 0.5;
const JAW_TOLERANCE_SHARE = 0.3;
const TRIES = 3;

export const VERIFY_PLAN =
  "You pose the limp arm by hand, and its servos are read. Nothing is written to them, and nothing moves.";

export function withReversed(profile: ArmProfile, names: string[] = []): ArmProfile {
  const joints = { ...profile.joints };
  for (const name of names) {
    if (!Object.hasOwn(joints, name)) throw unknownName("joint", name, Object.keys(joints));
    joints[name] = { ...joints[name], reversed: !joints[name].reversed };
  }
  return { ...profile, joints };
}

/** Resolves to how far the joint moved from `start`, or to a message if it did not move. */
async function runJointTest(
  { joint, instruction, by }: JointTest,
  start: Angles,
  measure: () => Promise<Angles>,
): Promise<number | string> {
  const before = await measure();
  const enough = (radians: number): boolean => Math.abs(radians) >= MIN_ROTATION_SHARE * Math.abs(by);
  for (let tries = 1; ; tries++) {
    await ask(`From that pose, ${instruction}\nHold it there, and press Enter: `);
    const now = await measure();
    if (enough(now[joint] - start[joint])) return now[joint] - start[joint];
    const others = Object.keys(now).filter(
      (name) => enough(now[name] - before[name]) && enough(now[name] - start[name]),
    );
    const miss = `${joint} hardly moved${others.length ? `, and ${listed(others)} did` : ""}.`;
    if (tries === TRIES) return `${miss} Check that its servo has the right id, and that its horn is tight.`;
    say(`${miss} Try again.`);
  }
}

/** Has the owner pose the arm. Returns what is wrong with its joints, a sentence each. */
export function checkJoints(unit: ArmUnit, options: CommonOptions): Promise<string[]> {
  return withLimpArm(unit, options, (measure) =>
    withPictures(async (save) => {
      const { reference, instruction, tests } = await posesFor(unit, new Home(options.home), save);
      await ask(`\n${instruction}\nHold it there, and press Enter: `);
      const start = await measure();
      const problems: string[] = [];
      for (const test of tests) {
        const { joint, by, directed } = test;
        const isGripper = joint === unit.profile.gripper?.joint;
        const moved = await runJointTest(test, start, measure);
        const isReversed = typeof moved === "number" && directed && moved * by < 0;
        if (typeof moved === "string") problems.push(moved);
        if (isReversed)
          problems.push(
            `${joint} is reversed: it counts against the way that you turned it. If you turned it as asked, run this again with --reverse ${joint}.`,
          );
        const error = start[joint] - reference[joint];
        // Reversed jaws read open when they are closed. That is not reported as a second fault.
        if (
          isGripper
            ? !isReversed && Math.abs(error) > JAW_TOLERANCE_SHARE * Math.abs(by)
            : Math.abs(error) > ZERO_TOLERANCE_RAD
        )
          problems.push(
            `${joint} has a wrong zero: it read ${degrees(start[joint])} where it should read ${degrees(reference[joint])}. If you held it as asked, run \`armature unit calibrate\`.`,
          );
      }
      const unchecked = tests.filter(({ directed }) => !directed).map(({ joint }) => joint);
      if (unchecked.length) say(`With no model to compare, the directions of ${listed(unchecked)} were not checked.`);
      return problems;
    }),
  );
}

export async function verifyUnit(name: string, options: CommonOptions & { reverse?: string[] }): Promise<void> {
  const unit = await readUnit(name, options);
  if (!isArmUnit(unit))
    throw new ArmatureError(
      "invalid_argument",
      `${name} is a G-code machine, which has nothing to pose. \`armature doctor\` checks its port.`,
    );
  const { reverse = [] } = options;
  const profile = withReversed(unit.profile, reverse);
  const reversing = reverse.length ? `\nIf it passes, ${listed(reverse)} will count the other way from now on.` : "";
  await confirm(`Verify ${name}, the ${profile.id} on ${unit.port}.\n${VERIFY_PLAN}${reversing}\n${voidsGrants(name)}`);
  const problems = await checkJoints({ ...unit, profile }, options);
  const verified = !problems.length;
  // The cameras' points were measured with the old joint directions.
  const cameras = reverse.length ? withoutMarks(unit) : unit.cameras;
  await changeUnit(
    options,
    unit,
    verified ? { verified, flaws: undefined, profile, cameras } : { verified, flaws: problems },
    "unit verify",
  );
  if (!verified) process.exitCode = 1;
  if (options.json) return printJson({ name, verified, problems });
  const recamera = hasMarks(unit) && reverse.length ? " Run `armature unit camera` again." : "";
  return print(
    verified
      ? `${name} is verified.${recamera}`
      : `${problems.join("\n")}\n${name} is not verified, and cannot be ${profile.leader ? "used" : "armed"} until it is.`,
  );
}
