// What the port's process needs of a driver. Nothing here names a transport: each driver opens and closes its own.
import type { Travel } from "../../robot/profile.ts";
import type { GcodeCheck, MachineLimits, MachineStatus } from "../drivers/driver.ts";
import type { UnitRecord } from "../units/unit.ts";
import type { ArmLoop, ArmStatus } from "./arm-loop.ts";

export interface PortStatus {
  arm?: ArmStatus;
  machine?: MachineStatus;
  /** How many lines of the running G-code the firmware has taken. */
  linesDone: number;
}

export type GcodeJob = { limits: MachineLimits } & ({ file: string } | { text: string });

export interface GcodeJobs {
  /** With a `view`, the machine's whole travel, it also draws the toolpath. */
  check(job: GcodeJob & { view?: Travel }, signal: AbortSignal): Promise<GcodeCheck & { image?: Uint8Array }>;
  stream(job: GcodeJob): Promise<void>;
  home(): Promise<void>;
}

/** A live connection to a unit. It does not decide whether the unit may move: the guard does. */
export interface Session {
  /** The kinds of motion that it takes. */
  readonly offers: { trajectories?: ArmLoop; gcode?: GcodeJobs };
  /** The rest of connecting. `halt` and `leave` already work while this runs. */
  start(): Promise<void>;
  status(): PortStatus;
  /** Throws if arming has a risk that the owner has not accepted. */
  checkArmable(): void;
  /** For a device that must be switched on before it moves. It sends nothing more once `signal` aborts. */
  enable?(maxSpeed: number, signal: AbortSignal): Promise<void>;
  /** Sends the stop before it returns its promise. */
  halt(cause: Error): Promise<void>;
  /** For a device that may still be braking when `halt` resolves: resolves once it is seen at rest. */
  confirmRest?(): Promise<void>;
  /** After a halt: makes the device safe to leave, and saves what the next connection needs to know. */
  leave(): Promise<void>;
  /** Frees the transport. */
  close(): Promise<void>;
}

export interface SessionHooks {
  home: string;
  /** Called at each fault of the device or of its transport. It must lead to `halt`. */
  onFault(fault: unknown): void;
}

/** The two ways to reach a unit. */
export interface Connector {
  /** It starts no motion. */
  connect(unit: UnitRecord, hooks: SessionHooks): Promise<Session>;
  /** Stops a unit that has no session, whatever it is doing. It throws unless the unit is then known to be at rest. */
  stop(unit: UnitRecord, lockWaitMs: number): Promise<void>;
}
