import type { Grant, GrantLimits } from "../../platform/access/grants.ts";
import type { ArmatureError } from "../../platform/errors.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import type {
  StreamDescription,
  StreamObservation,
  StreamReading,
  StreamRequest,
} from "../../robot/streaming/messages.ts";
import type { Units } from "../../robot/vector-layout.ts";
import type { StateEstimate } from "../../sim/twin/state-estimate.ts";
import type { UnitCommand } from "../channels/unit-command.ts";
import type { Twin } from "../twin/twin.ts";

/** One request's authority to move a machine. */
export interface Order {
  /** When it reached the host, on the monotonic clock. */
  askedAt: number;
  /** Aborts, with the cause, at a stop. */
  signal: AbortSignal;
  /** The grant that it runs under, with the tightest limits of all the holder's grants on the unit. */
  grant: Grant;
  /** Takes one motion of a program through the gate. */
  pass<Result>(what: string, details: object, send: () => Promise<Result>): Promise<Result>;
  /** Records the totals of a stream that has ended. */
  sumUp(what: string, totals: object): void;
}

/** `path` is the project file that it came from. */
export type ProgramText = { params: object; path?: string } & ({ code: string } | { gcode: string } | { file: string });

/** A policy prepares itself. */
export type ProgramSource = ProgramText | { path?: undefined; prepare(order: Order): Promise<PreparedProgram> };

export interface RehearsalReport {
  /** false for an arm with no model, whose program is checked against its limits alone. */
  rehearsed: boolean;
  /** In seconds. */
  duration: number;
  /** false if it ran longer than a rehearsal may. Each motion is still checked as it comes. */
  complete: boolean;
  /** The smallest gap to anything but what it grasps, in metres, up to 0.05. */
  clearance?: number;
  [detail: string]: unknown;
}

/** A program that has been read once, and rehearsed. */
export interface PreparedProgram {
  /** The SHA-256 of its text. */
  program: string;
  rehearsal: RehearsalReport;
  /** Where an arm's tool went in it. */
  path?: Vec3[];
  picture(): Promise<Uint8Array | undefined>;
  run(order: Order): Promise<{ value: unknown; logs?: string[] }>;
  /** From 0 to 1. */
  progress(): number;
  dispose(): void;
}

export interface Reading {
  joints: Record<string, number | null>;
  tool: { position: (number | null)[]; quat?: number[] } | null;
  [detail: string]: unknown;
}

export interface OpenStream {
  send(request: StreamRequest): Promise<StreamReading>;
  /** Brakes, and resolves at rest. */
  end(): Promise<void>;
}

/** How an arm follows streamed targets. */
export interface Streaming {
  describe(limits: GrantLimits, units: Units): Promise<StreamDescription>;
  open(order: Order): Promise<OpenStream>;
  /** Resolves at the next tick of its control loop, whether or not a stream is open. */
  nextObservation(): Promise<StreamObservation>;
}

/** What a channel drives: a real arm, a G-code machine, or a robot in a running world. */
export interface Machine {
  /** A real arm's, if the arm has a model. */
  readonly twin?: Twin;
  /** An arm's. */
  readonly streaming?: Streaming;
  /** Whether it will go on holding its pose under torque after the channel closes. */
  readonly holds?: boolean;
  /** Whether it takes a program as a file to stream, which may be too large to read into memory. */
  readonly streamsFiles?: boolean;
  /** For one that can have a twin: its measured joints, and where the twin's objects are thought to be. */
  estimate?(): Promise<StateEstimate>;
  /** It only reads. */
  open(): Promise<void>;
  read(): Promise<Reading>;
  /** `maxSpeed` is the largest share of its top speed that it will be asked for. */
  arm(order: Order, maxSpeed: number): Promise<void>;
  /** `onStart` is called once it has been checked, and before anything is sent. */
  command(command: UnitCommand, order: Order, onStart: () => void): Promise<object>;
  prepare(source: ProgramText, order: Order): Promise<PreparedProgram>;
  /** Sends the stop before it returns its promise. */
  halt(cause: ArmatureError): Promise<void>;
  close(): Promise<void>;
}
