// The process that holds a unit's port, one for each open channel. It stops the unit if the host freezes or exits.

import { raisePriority } from "../../platform/child-process.ts";
import { ArmatureError, type ErrorBody, messageOf } from "../../platform/errors.ts";
import { RpcPeer } from "../../platform/rpc.ts";
import type { Kinematics } from "../../robot/kinematics/forward-kinematics.ts";
import type { GuardModel } from "../../robot/streaming/boundary.ts";
import type { StreamObservation, StreamRequest } from "../../robot/streaming/messages.ts";
import type { Segment } from "../../robot/trajectory/segments.ts";
import { driverOf } from "../drivers/registry.ts";
import { Guard, stoppedBecause } from "../guard/guard.ts";
import type { ArmEnvelope } from "../guard/trajectory-check.ts";
import { publishStopAddress, removeStopAddress, type StopAddress } from "../stop/stop-socket.ts";
import type { UnitRecord } from "../units/unit.ts";
import type { ArmStatus } from "./arm-loop.ts";
import type { GcodeJob, GcodeJobs, PortStatus, Session } from "./session.ts";

const EXIT_TIMEOUT_MS = 10_000;

export type HostOperations = { stopped(cause: ErrorBody): void };

/** `askedAt` is when the agent's request reached the host, on the monotonic clock. A later stop voids it. */
type Asked<Request = unknown> = Request & { askedAt: number };

let held: { unit: UnitRecord; home: string; guard: Guard; session: Session } | undefined;
let leaving: Promise<void> | undefined;

function required<Part>(part: Part | undefined): Part {
  if (part) return part;
  throw new ArmatureError("wrong_state", "The unit is not connected, or is not that kind of machine.");
}

/** Throws unless the guard lets a motion start now. */
function admitted(askedAt: number): Session["offers"] {
  const { guard, session } = required(held);
  guard.admit(askedAt);
  return session.offers;
}

function asFault(error: unknown): ArmatureError {
  return error instanceof ArmatureError
    ? error
    : new ArmatureError("device_fault", messageOf(error), { fault: "disconnected" });
}

const operations = {
  async connect({ unit, home }: { unit: UnitRecord; home: string }): Promise<StopAddress> {
    const halt = async (cause: Error): Promise<void> => held?.session.halt(cause);
    // If the host is gone, this process is exiting anyway.
    const guard = new Guard(home, halt, (cause) => void host.call("stopped", cause.toBody()).catch(() => {}));
    const onFault = (fault: unknown): void => void (leaving || guard.stopQuietly(asFault(fault)));
    const connector = await driverOf(unit.profile).loadConnector();
    const session = await connector.connect(unit, { home, onFault });
    held = { unit, home, guard, session };
    await session.start();
    const address = { unit: unit.name, pid: process.pid, ...(await guard.listen(() => session.confirmRest?.())) };
    publishStopAddress(home, address);
    return address;
  },

  status: (): PortStatus => required(held).session.status(),

  async arm({ askedAt, maxSpeed }: Asked<{ maxSpeed: number }>): Promise<void> {
    const { guard, unit, session } = required(held);
    if (unit.flaws)
      throw new ArmatureError(
        "forbidden",
        `${unit.name} failed \`armature unit verify\`. Ask the owner. ${unit.flaws.join(" ")}`,
      );
    session.checkArmable();
    const lease = guard.arm(askedAt);
    try {
      await session.enable?.(maxSpeed, lease);
      guard.admit(askedAt);
    } catch (error) {
      if (!lease.aborted) guard.disarm();
      throw error;
    }
  },

  async play({
    askedAt,
    segment,
    envelope,
    kinematics,
  }: Asked<{ segment: Segment; envelope: ArmEnvelope; kinematics?: Kinematics }>): Promise<
    ArmStatus & { blocked?: boolean }
  > {
    const loop = required(admitted(askedAt).trajectories);
    const result = await loop.play(segment, envelope, kinematics);
    return { ...loop.status(), ...(result as object) };
  },

  openStream({ askedAt, envelope, model }: Asked<{ envelope: ArmEnvelope; model?: GuardModel }>): void {
    required(admitted(askedAt).trajectories).openStream(envelope, model);
  },

  streamTargets: ({ askedAt, ...request }: Asked<StreamRequest>): StreamObservation =>
    required(admitted(askedAt).trajectories).streamTargets(request),

  endStream: ({ askedAt }: Asked): Promise<void> => required(admitted(askedAt).trajectories).endStream(),

  nextObservation: (): Promise<StreamObservation> => required(held?.session.offers.trajectories).nextObservation(),

  async relax({ askedAt }: Asked): Promise<void> {
    const { guard, session } = required(held);
    const loop = required(session.offers.trajectories);
    // A faulty arm cannot be armed, and going limp may be what it needs.
    if (!loop.status().faults.length) guard.admit(askedAt);
    guard.disarm();
    await loop.relax();
  },

  check: ((job, signal) => required(held?.session.offers.gcode).check(job, signal)) as GcodeJobs["check"],

  stream: ({ askedAt, ...job }: Asked<GcodeJob>): Promise<void> => required(admitted(askedAt).gcode).stream(job),

  home: ({ askedAt }: Asked): Promise<void> => required(admitted(askedAt).gcode).home(),

  async stop(cause: ErrorBody): Promise<void> {
    const { guard, session } = required(held);
    await guard.stop(ArmatureError.fromBody(cause));
    await session.confirmRest?.();
  },

  leave(): Promise<void> {
    leaving ??= release();
    return leaving;
  },
};

export type PortOperations = typeof operations;

/** Stops the machine, leaves an arm holding, and frees the port. */
async function release(): Promise<void> {
  if (!held) return;
  const { guard, session, home, unit } = held;
  try {
    await guard.stop(stoppedBecause("its channel was closed"));
    await session.leave();
    removeStopAddress(home, unit.name);
  } finally {
    await session.close();
  }
}

function leaveAndExit(): void {
  const exit = (): boolean => process.kill(process.pid, "SIGKILL");
  setTimeout(exit, EXIT_TIMEOUT_MS);
  operations.leave().then(exit, exit);
}

raisePriority();
const host: RpcPeer<HostOperations> = new RpcPeer(process, operations, console.error);
for (const event of ["disconnect", "SIGINT", "SIGTERM", "SIGHUP"]) process.on(event, leaveAndExit);
process.on("uncaughtException", (error) => {
  console.error(error);
  leaveAndExit();
});
