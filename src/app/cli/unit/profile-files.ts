// The files that an owner gives: a device's profile and a LeRobot calibration.

import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Calibration } from "../../../hardware/drivers/driver.ts";
import { driverOf, hasDriver } from "../../../hardware/drivers/registry.ts";
import { readCalibration } from "../../../hardware/drivers/servos/calibration-file.ts";
import { ArmatureError, listed } from "../../../platform/errors.ts";
import { decodeText, parseJson, validate } from "../../../platform/parse.ts";
import { inProject, openProject, type Project, projectPath } from "../../../platform/project/project.ts";
import { type ArmProfile, type DeviceProfile, deviceProfile, isArm, servoNames } from "../../../robot/profile.ts";
import { deviceIds, isModelPath, readDevice } from "../../../sim/devices.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";

const MAX_FILE_BYTES = 2 ** 20;

const isProfilePath = (device: string): boolean => /\.json$/i.test(device);

function textOf(file: string, what: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new ArmatureError("not_found", `There is no file ${file}. Give the path of ${what}.`);
  if (stats.size > MAX_FILE_BYTES) throw new ArmatureError("limit", `${file} is too large to be ${what}.`);
  return decodeText(readFileSync(file), file);
}

/** The usual project, or the profile's own folder if it lies outside that. */
export function projectFor(device: string, usual: string): Project {
  const project = openProject(usual);
  const outside = isProfilePath(device) && existsSync(device) && !inProject(project, realpathSync.native(device));
  return outside ? openProject(dirname(device)) : project;
}

function contradictionIn(profile: ArmProfile): string | undefined {
  const { joints, gripper } = profile;
  const names = Object.keys(joints);
  if (!names.length) return "it lists no joint";
  if (servoNames(profile).size < names.length) return "two joints have one servo id. Give each its own `servo`";
  if (profile.protocol !== "dynamixel" && names.some((name) => joints[name].driveMode !== undefined))
    return "driveMode is for Dynamixel servos. Use `reversed`";
  if (gripper && !names.includes(gripper.joint)) return `gripper.joint must be one of ${listed(names)}`;
  if (gripper && gripper.open === gripper.closed) return "gripper.open and gripper.closed must differ";
  for (const [name, { range, home, rest }] of Object.entries(joints)) {
    const isGripper = name === gripper?.joint;
    if (!isGripper && range[1] - range[0] > 2 * Math.PI + 0.01)
      return `the range of ${name} is more than a turn. Give it in radians`;
    const values = { home, rest, ...(isGripper && { open: gripper.open, closed: gripper.closed }) };
    for (const [key, value] of Object.entries(values))
      if (value !== undefined && (value < range[0] || value > range[1]))
        return `${name} has ${key} at ${value}, outside its range of ${range.join(" to ")}`;
  }
  return undefined;
}

function readProfileFile(file: string, { project, limits }: WorldSources): DeviceProfile {
  const profile = validate(deviceProfile, parseJson(textOf(file, "a device's profile"), file, limits.jsonDepth), file);
  if (!isArm(profile)) return profile;
  const contradiction = contradictionIn(profile);
  if (contradiction) throw new ArmatureError("invalid_argument", `${file}: ${contradiction}.`);
  if (!profile.model || !isModelPath(profile.model)) return profile;
  const model = resolve(realpathSync.native(dirname(file)), profile.model);
  if (!inProject(project, model))
    throw new ArmatureError(
      "invalid_argument",
      `${model} is outside the project, ${project.root}. Use a project folder that holds the model and its meshes.`,
    );
  return { ...profile, model: projectPath(project, model) };
}

/**
 * Reads a built-in device that has a driver, or the owner's profile file. A model's path is made relative to the
 * project.
 */
export function readProfile(device: string, sources: WorldSources): DeviceProfile {
  const profile = isProfilePath(device) ? readProfileFile(device, sources) : readDevice(device);
  if (hasDriver(profile)) return profile;
  const others = listed(deviceIds().filter((id) => hasDriver(readDevice(id))));
  throw new ArmatureError("invalid_argument", `${device} exists only in simulation. Choose from: ${others}.`);
}

export async function readCalibrationFile(file: string, profile: ArmProfile): Promise<Calibration> {
  return readCalibration(textOf(file, "a LeRobot calibration"), file, profile, await driverOf(profile).loadProtocol());
}

/** The calibrations that LeRobot has saved on this computer for such an arm. */
export function lerobotFiles({ id, leader }: ArmProfile): string[] {
  const { HF_LEROBOT_CALIBRATION, HF_LEROBOT_HOME, HF_HOME } = process.env;
  const lerobot = HF_LEROBOT_HOME || join(HF_HOME || join(homedir(), ".cache/huggingface"), "lerobot");
  const root = HF_LEROBOT_CALIBRATION || join(lerobot, "calibration");
  const type = leader ? id : `${id}_follower`;
  return [...new Set([type, type.replace(/^so10[01]_/, "so_")])]
    .map((name) => join(root, leader ? "teleoperators" : "robots", name))
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder).map((file) => join(folder, file)))
    .filter((file) => file.endsWith(".json"));
}
