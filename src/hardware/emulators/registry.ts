// The emulator of each protocol. It shares nothing with the drivers' registry but the protocols' names.
import type { ArmProfile, DeviceProfile, MachineProfile } from "../../robot/profile.ts";
import type { Calibration, HomingMark } from "../drivers/driver.ts";
import type { ProtocolName } from "../drivers/registry.ts";
import type { Emulator } from "./emulator.ts";
import { emulateArm } from "./servos/arm.ts";
import type { ArmBody } from "./servos/body.ts";
import type { Firmware } from "./servos/firmware.ts";

export interface DeviceSetup<Profile extends DeviceProfile = DeviceProfile> {
  profile: Profile;
  /** For an arm: what its servos hold. */
  calibration?: Calibration;
  speedup?: number;
  emergencyParser?: boolean;
}

type Create = (send: (bytes: Uint8Array) => void) => Emulator;

interface EmulatorEntry {
  /** The parts of the setup that it has a use for. */
  options: Exclude<keyof DeviceSetup, "profile">[];
  /** For one that starts homed: the mark that a channel would have left after homing it. */
  homingMark?: HomingMark;
  load(setup: DeviceSetup, body?: ArmBody): Promise<Create>;
}

const GRBL_HOMED: HomingMark = { position: [0, 0, 0], tool: 255 };

function servoArm(loadFirmware: () => Promise<Firmware>): EmulatorEntry {
  return {
    options: ["calibration"],
    async load({ profile, calibration }: DeviceSetup<ArmProfile>, body) {
      const firmware = await loadFirmware();
      return (send) => emulateArm(send, { firmware, profile, calibration, body });
    },
  };
}

const EMULATORS: Record<ProtocolName, EmulatorEntry> = {
  feetech: servoArm(async () => (await import("./feetech/firmware.ts")).feetechFirmware),
  dynamixel: servoArm(async () => (await import("./dynamixel/firmware.ts")).dynamixelFirmware),
  grbl: {
    options: ["speedup"],
    homingMark: GRBL_HOMED,
    async load({ profile: { travel }, speedup }: DeviceSetup<MachineProfile>) {
      const { emulateGrbl } = await import("./grbl/emulator.ts");
      return (send) => emulateGrbl(send, { speedup, travel, tool: GRBL_HOMED.tool });
    },
  },
  marlin: {
    options: ["speedup", "emergencyParser"],
    async load({ profile: { travel }, speedup, emergencyParser }: DeviceSetup<MachineProfile>) {
      const { emulateMarlin } = await import("./marlin/emulator.ts");
      return (send) => emulateMarlin(send, { speedup, emergencyParser, travel });
    },
  },
};

/** For a profile that has a driver. */
export function emulatorOf({ protocol }: DeviceProfile): EmulatorEntry {
  return EMULATORS[protocol as ProtocolName];
}
