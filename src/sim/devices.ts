import { readdirSync, readFileSync } from "node:fs";
import { ArmatureError, listed, unknownName } from "../platform/errors.ts";
import { installedPath } from "../platform/install.ts";
import { type ArmProfile, type DeviceProfile, deviceProfile, isArm } from "../robot/profile.ts";

/** A built-in arm that can be simulated. */
export type SimulatedDevice = ArmProfile & Required<Pick<ArmProfile, "model" | "tool" | "approachAxis">>;

export function deviceIds(): string[] {
  return readdirSync(installedPath("devices")).sort();
}

export function readDevice(id: string): DeviceProfile {
  if (!deviceIds().includes(id)) throw unknownName("device", id, deviceIds());
  return deviceProfile.parse(JSON.parse(readFileSync(installedPath(`devices/${id}/profile.json`), "utf8")));
}

function hasModel(id: string): boolean {
  const profile = readDevice(id);
  return isArm(profile) && profile.model !== undefined && !profile.leader;
}

export function simulatedDevice(id: string): SimulatedDevice {
  if (hasModel(id)) return readDevice(id) as SimulatedDevice;
  throw new ArmatureError(
    "invalid_argument",
    `The device ${id} has no model to simulate. Choose from: ${listed(deviceIds().filter(hasModel))}.`,
  );
}

/** The folder that holds its model.xml. */
export function deviceFolder(id: string): string {
  return installedPath(`devices/${simulatedDevice(id).model}`);
}

/** Whether a name is the path of an MJCF or URDF file, and not a built-in's id or a saved world's name. */
export function isModelPath(name: string): boolean {
  return /\.(xml|mjcf|urdf|xacro)$/i.test(name);
}
