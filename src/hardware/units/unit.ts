import type { Vec3 } from "../../robot/geometry/vector.ts";
import type { DeviceProfile } from "../../robot/profile.ts";
import type { Calibration } from "../drivers/driver.ts";

export interface UnitCamera {
  /** The name that programs and datasets use, such as that of the matching camera in a simulated world. */
  name: string;
  /** A URL, a webcam or a video file. It may hold a password. */
  source: string;
  /** The link that it rides on. A fixed camera has none. */
  on?: string;
  /** The size of the picture in which `points` were measured, in pixels. */
  width: number;
  height: number;
  /** The vertical field of view in radians, if the owner has given it. */
  fov?: number;
  /** Points on the table, each with its pixel. Locating anything takes at least four. */
  points: { pixel: [number, number]; position: Vec3 }[];
}

/** A real machine, as the owner registered it. It holds copies, so no later edit to a project file changes it. */
export interface UnitRecord<Profile extends DeviceProfile = DeviceProfile> {
  /** New at each change. The unit's files are in the home, under units/ID. */
  id: string;
  name: string;
  profile: Profile;
  port: string;
  /** The USB adapter's serial number, by which it is found again under another path. */
  serialNumber?: string;
  calibration?: Calibration;
  /** Its twin's world. The port's process needs to know only whether there is one: `Unit` gives the type. */
  twin?: object;
  /** The owner accepts firmware that may act late on a stop. */
  lateStop?: boolean;
  /** The owner accepts that an arm with no model moves with no rehearsal. */
  unrehearsed?: boolean;
  /** The owner has posed it by hand, and each joint's direction and zero were right. */
  verified?: boolean;
  /** What the last `unit verify` found wrong. It cannot be armed until one passes. */
  flaws?: string[];
  /** The first is the one that a call gets if it names none. */
  cameras?: UnitCamera[];
  /** The process of its emulator. An emulated unit is registered only while that process runs. */
  emulatorPid?: number;
}
