import { isDeepStrictEqual } from "node:util";
import { combinedLimits, type Grant, type GrantLimits, overlap, type Terms } from "../../platform/access/grants.ts";
import { ArmatureError, invalid, listed } from "../../platform/errors.ts";
import type { Range } from "../../platform/schemas.ts";
import type { Envelope } from "../../robot/limits.ts";
import { type ArmProfile, isArm, type MachineProfile } from "../../robot/profile.ts";
import type { MachineLimits } from "../drivers/driver.ts";
import { rangesOf } from "../drivers/servos/calibration.ts";
import type { Unit } from "../units/registry.ts";
import type { ArmEnvelope } from "./trajectory-check.ts";

/** The share of top speed that applies when no grant on the unit states one. */
export const DEFAULT_SPEED_SHARE = 0.25;
/** How far a twin may differ from the real arm, through backlash, sag and calibration. */
const TWIN_MARGIN_M = 0.003;

/** What bounds a motion under all of a principal's grants on a unit, whatever their verbs. */
export function motionLimits(grants: Pick<Terms, "limits">[]): GrantLimits {
  const { maxSpeed = DEFAULT_SPEED_SHARE, box, joints } = combinedLimits(grants);
  return { maxSpeed, box, joints };
}

/** Whether `now` forbids anything that `before` allowed. Both are from `motionLimits`. */
export function isTighter(now: GrantLimits, before: GrantLimits): boolean {
  return !isDeepStrictEqual(motionLimits([{ limits: before }, { limits: now }]), before);
}

/** The joint, or the tool, for which the limits of several grants do not overlap. */
export function emptyRangeIn({ box, joints = {} }: GrantLimits): string | undefined {
  if (box?.min.some((lower, axis) => lower > box.max[axis])) return "the tool";
  return Object.keys(joints).find((name) => joints[name][0] > joints[name][1]);
}

/** The tightest of the device's, the calibration's and the grant's limits. */
export function envelopeOf({ profile, calibration }: Unit & { profile: ArmProfile }, limits: GrantLimits): ArmEnvelope {
  const calibrated = calibration && rangesOf(profile, calibration);
  const joints = Object.entries(profile.joints).map(([name, { range, maxSpeed, maxAcceleration, stream }], index) => {
    const [lower, upper] = overlap(range, calibrated?.[index], limits.joints?.[name]);
    return [name, { lower, upper, maxSpeed, maxAcceleration, stream }];
  });
  return {
    maxSpeed: limits.maxSpeed ?? DEFAULT_SPEED_SHARE,
    joints: Object.fromEntries(joints),
    box: limits.box,
    margin: TWIN_MARGIN_M,
  };
}

/** For `limitsOf`: the limits of a program on that unit under these grants. With no grant, a new grant's defaults. */
export function trialLimitsOf(unit: Unit, grants: Grant[]): Envelope {
  const { profile, name } = unit;
  if (!isArm(profile))
    throw new ArmatureError("invalid_argument", `limitsOf takes an arm, and ${name} is a G-code machine.`);
  return envelopeOf({ ...unit, profile }, motionLimits(grants.filter(({ on }) => on === `unit:${name}`)));
}

export function machineLimitsOf(
  profile: MachineProfile,
  { maxSpeed = DEFAULT_SPEED_SHARE, box }: GrantLimits,
): MachineLimits {
  const along = (axis: number, range?: Range): Range =>
    overlap(range, box && [1000 * box.min[axis], 1000 * box.max[axis]]);
  const { x, y, z } = profile.travel;
  return {
    ...profile,
    travel: { x: along(0, x), y: along(1, y), z: along(2, z) },
    maxFeed: maxSpeed * profile.maxFeed,
    rapidShare: maxSpeed,
  };
}

interface Axes {
  /**
   * Where each may go, in radians for a joint and in metres for a linear axis. Infinite where only the firmware knows.
   */
  ranges: Record<string, Range>;
  /** Those that a grant can limit by name. */
  joints: string[];
  /** Whether the tool's position is known, as a grant's box needs. */
  locatesTool: boolean;
}

/** A unit's joints or linear axes, under these limits. */
export function axesOf(unit: Unit, limits: GrantLimits = {}): Axes {
  const { profile } = unit;
  if (!isArm(profile)) {
    const travel = Object.entries(machineLimitsOf(profile, limits).travel);
    const ranges = travel.map(([axis, [lower, upper]]) => [axis, [lower / 1000, upper / 1000]]);
    return { ranges: Object.fromEntries(ranges), joints: [], locatesTool: true };
  }
  const { joints } = envelopeOf({ ...unit, profile }, limits);
  const ranges = Object.entries(joints).map(([name, { lower, upper }]) => [name, [lower, upper]]);
  return { ranges: Object.fromEntries(ranges), joints: Object.keys(joints), locatesTool: !!unit.twin };
}

/** Refuses limits that could not be enforced, or that would leave no room at all. */
export function checkGrantOn(unit: Unit, limits: GrantLimits): void {
  const { name } = unit;
  const { ranges, joints, locatesTool } = axesOf(unit, limits);
  const unknown = Object.keys(limits.joints ?? {}).filter((joint) => !joints.includes(joint));
  if (unknown.length) throw invalid(`${name} has no joint ${listed(unknown)}. Choose from: ${listed(joints)}.`);
  if (limits.box && !locatesTool)
    throw invalid(`${name} has no model, so its tool's position is not known. Use --joint in place of --box.`);
  const empty = Object.entries(ranges).find(([, [lower, upper]]) => lower > upper);
  if (empty)
    throw invalid(`Those limits leave ${empty[0]} no room within ${name}'s own. They are in radians and metres.`);
}
