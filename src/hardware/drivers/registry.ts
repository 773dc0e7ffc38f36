// Every protocol that a real unit can speak. Code above the drivers asks here, and never for a protocol by name.
import { ArmatureError } from "../../platform/errors.ts";
import type { ArmProfile, DeviceProfile, MachineProfile } from "../../robot/profile.ts";
import type { Connector } from "../port-process/session.ts";
import type { GcodeProtocol } from "./driver.ts";
import type { ServoProtocol } from "./servos/bus.ts";

export type ProtocolName = Exclude<DeviceProfile["protocol"], "none">;

/** What is known of a protocol without loading its code. */
export interface Driver {
  offers: {
    /**
     * Servos on a bus, which can be scanned, calibrated and posed by hand. No other device may be sent their packets.
     */
    servos: boolean;
    /** Homing that lasts from one connection to the next, and that the owner can declare. */
    lastingHoming: boolean;
  };
  stop: {
    /** It comes to rest by itself when its sender goes silent. If not, the host must take over from a dead process. */
    holdsWhenSilent: boolean;
    /** Some builds of its firmware act on a stop only after their queued moves. */
    mayBeLate: boolean;
  };
  loadProtocol(): Promise<{ baud: number }>;
  loadConnector(): Promise<Connector>;
}

interface ServoDriver extends Driver {
  loadProtocol(): Promise<ServoProtocol>;
}

interface FirmwareDriver extends Driver {
  /** Matches what the firmware prints when it is probed. */
  signature: RegExp;
  /** The settings that give its travel, for the owner to read. */
  travelSource: string;
  loadProtocol(): Promise<GcodeProtocol>;
}

/** An arm's last goal is only a moment's travel away, so it holds when the goals end. */
function servoArm(loadProtocol: () => Promise<ServoProtocol>): ServoDriver {
  return {
    offers: { servos: true, lastingHoming: false },
    stop: { holdsWhenSilent: true, mayBeLate: false },
    loadProtocol,
    loadConnector: async () => (await import("../port-process/arm-session.ts")).armConnector(await loadProtocol()),
  };
}

/** A G-code machine runs its queued moves whether or not its sender is there, and leaves its tool on. */
function gcodeMachine(
  loadProtocol: () => Promise<GcodeProtocol>,
  {
    lastingHoming,
    mayBeLate,
    ...firmware
  }: Pick<FirmwareDriver, "signature" | "travelSource"> & Record<"lastingHoming" | "mayBeLate", boolean>,
): FirmwareDriver {
  return {
    ...firmware,
    offers: { servos: false, lastingHoming },
    stop: { holdsWhenSilent: false, mayBeLate },
    loadProtocol,
    loadConnector: async () => (await import("../port-process/gcode-session.ts")).gcodeConnector(await loadProtocol()),
  };
}

export const DRIVERS = {
  feetech: servoArm(async () => (await import("./feetech/driver.ts")).feetech),
  dynamixel: servoArm(async () => (await import("./dynamixel/driver.ts")).dynamixel),
  grbl: gcodeMachine(async () => (await import("./grbl/driver.ts")).grbl, {
    signature: /Grbl|<[A-Z][\w:]+[|,]/,
    travelSource: "$130 to $132, $23 and $27",
    lastingHoming: true,
    mayBeLate: false,
  }),
  marlin: gcodeMachine(async () => (await import("./marlin/driver.ts")).marlin, {
    signature: /start|echo:|Marlin/,
    travelSource: "M211",
    lastingHoming: false,
    mayBeLate: true,
  }),
} satisfies Record<ProtocolName, Driver>;

export type ServoProtocolName = Extract<ProtocolName, ArmProfile["protocol"]>;

const NAMES = Object.keys(DRIVERS) as ProtocolName[];
export const SERVO_PROTOCOLS = NAMES.filter((name): name is ServoProtocolName => DRIVERS[name].offers.servos);
export const GCODE_PROTOCOLS = NAMES.filter((name): name is MachineProfile["protocol"] => "signature" in DRIVERS[name]);

/** false for a device that exists only in simulation. */
export function hasDriver({ protocol }: DeviceProfile): boolean {
  return Object.hasOwn(DRIVERS, protocol);
}

export function driverOf(profile: ArmProfile): ServoDriver;
export function driverOf(profile: MachineProfile): FirmwareDriver;
export function driverOf(profile: DeviceProfile): Driver;
export function driverOf(profile: DeviceProfile): Driver {
  if (hasDriver(profile)) return DRIVERS[profile.protocol as ProtocolName];
  throw new ArmatureError("invalid_argument", `${profile.id} exists only in simulation.`);
}
