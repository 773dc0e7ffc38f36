// A channel's process. It alone holds its unit's port, and it stops its machine when the host goes silent or away.
import { createReadStream } from "node:fs";
import { raisePriority } from "../../platform/child-process.ts";
import { ArmatureError, type ErrorBody, messageOf } from "../../platform/errors.ts";
import { cancelled, RpcPeer } from "../../platform/rpc.ts";
import type { Kinematics } from "../../robot/kinematics/forward-kinematics.ts";
import { isArm, type Travel } from "../../robot/profile.ts";
import type { Segment } from "../../robot/trajectory/segments.ts";
import type { GcodeCheck, GcodeDriver, GcodeSource, MachineLimits, MachineStatus } from "../drivers/driver.ts";
import { ToolpathImage } from "../drivers/gcode/toolpath-image.ts";
import type { Port } from "../drivers/serial-port.ts";
import { Guard, stoppedBy } from "../guard/guard.ts";
import type { ArmEnvelope } from "../guard/trajectory-check.ts";
import { publishStopAddress, readStopAddresses, removeStopAddress, type StopAddress } from "../stop/stop-socket.ts";
import { describeUnit } from "../units/description.ts";
import { restoreHoming, saveHoming } from "../units/homing-mark.ts";
import { connectArm, gcodeProtocolOf, openPortOf } from "../units/open-port.ts";
import type { Unit } from "../units/registry.ts";
import { clearTorqueMark, markTorqueOn } from "../units/torque-marks.ts";
import { ArmLoop, type ArmStatus } from "./arm-loop.ts";

/** In milliseconds. */
const EXIT_TIMEOUT_MS = 10_000;
const READ_BYTES = 16_384;

export type HostOperations = { stopped(cause: ErrorBody): void };
export interface PortStatus {
  arm?: ArmStatus;
  machine?: MachineStatus;
  /** Of the G-code that is running. */
  linesDone: number;
}

/** `askedAt` is when the request that this comes from reached the host, on the monotonic clock. */
type Asked<Request = unknown> = Request & { askedAt: number };
type Gcode = { limits: MachineLimits } & ({ file: string } | { text: string });

let held: { unit: Unit; home: string; port: Port; guard: Guard } | undefined;
let arm: ArmLoop | undefined;
let machine: GcodeDriver | undefined;
let linesDone = 0;
let leaving: Promise<void> | undefined;

function required<Part>(part: Part | undefined): Part {
  if (part) return part;
  throw new ArmatureError("wrong_state", "The unit is not connected, or is not that kind of machine.");
}

function sourceOf(gcode: Gcode): GcodeSource {
  return () =>
    "file" in gcode ? createReadStream(gcode.file, { highWaterMark: READ_BYTES }) : [Buffer.from(gcode.text)];
}

function asFault(error: unknown): ArmatureError {
  return error instanceof ArmatureError
    ? error
    : new ArmatureError("device_fault", messageOf(error), { fault: "disconnected" });
}

const operations = {
  async connect({ unit, home }: { unit: Unit; home: string }): Promise<StopAddress> {
    const halt = async (cause: Error): Promise<void> => (arm ? arm.hold(cause) : machine?.stop());
    // If the host is gone, this process is leaving anyway.
    const guard = new Guard(home, halt, (cause) => void host.call("stopped", cause.toBody()).catch(() => {}));
    const onFault = (fault: unknown): void => void (leaving || guard.stopQuietly(asFault(fault)));
    const { profile } = unit;
    const port = await openPortOf(unit);
    held = { unit, home, port, guard };
    if (isArm(profile)) {
      const driver = await connectArm({ ...unit, profile }, port);
      markTorqueOn(home, unit);
      arm = new ArmLoop(driver, describeUnit({ ...unit, profile }), await driver.read(), onFault);
    } else {
      const protocol = await gcodeProtocolOf(profile);
      // The last holder never saw its stop through, as after a pulled cable, so a spindle or heater may be on.
      const abandoned = readStopAddresses(home).some((line) => line.unit === unit.name);
      machine = await protocol.connect(port, profile).catch(async (error) => {
        const stillMoves = abandoned && error.code === "wrong_state";
        if (!stillMoves) throw error;
        await protocol.rescue(port);
        return protocol.connect(port, profile);
      });
      machine.onFault(onFault);
      await restoreHoming(machine, home, unit);
      if (abandoned) await machine.stop();
    }
    port.lost.addEventListener("abort", () => onFault(port.lost.reason));
    const line = { unit: unit.name, pid: process.pid, ...(await guard.listen(() => arm?.confirmRest())) };
    publishStopAddress(home, line);
    return line;
  },

  status: (): PortStatus => ({ arm: arm?.status(), machine: machine?.status(), linesDone }),

  async arm({ askedAt, maxSpeed }: Asked<{ maxSpeed: number }>): Promise<void> {
    const { guard, unit } = required(held);
    if (unit.flaws)
      throw new ArmatureError(
        "forbidden",
        `${unit.name} failed \`armature unit verify\`. Ask the owner. ${unit.flaws.join(" ")}`,
      );
    if (isArm(unit.profile) && !unit.twin && !unit.unrehearsed)
      throw new ArmatureError(
        "forbidden",
        `${unit.name} has no model, so nothing checks its motions for collisions. Ask the owner, who can accept that with: armature unit accept ${unit.name} --unrehearsed`,
      );
    if (machine && !machine.status().promptStop && !unit.lateStop)
      throw new ArmatureError(
        "forbidden",
        `This firmware has no emergency parser, so a stop may come late. Ask the owner to build it with EMERGENCY_PARSER, or to add ${unit.name} again with --accept-late-stop.`,
      );
    const lease = guard.arm(askedAt);
    try {
      await arm?.arm(maxSpeed, lease);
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
    required(held).guard.admit(askedAt);
    const result = await required(arm).play(segment, envelope, kinematics);
    return { ...required(arm).status(), ...(result as object) };
  },

  async relax({ askedAt }: Asked): Promise<void> {
    const { guard } = required(held);
    // A faulty arm cannot be armed, and going limp may be what it needs.
    if (!required(arm).status().faults.length) guard.admit(askedAt);
    guard.disarm();
    await required(arm).relax();
  },

  /** With a `view`, the machine's whole travel, it also draws the toolpath. */
  async check(
    { view, ...gcode }: Gcode & { view?: Travel },
    signal: AbortSignal,
  ): Promise<GcodeCheck & { sketch?: Uint8Array }> {
    // Every job is checked first, so none starts with the last one's count.
    linesDone = 0;
    const sketch = view && new ToolpathImage(view, gcode.limits.travel);
    const check = await required(machine)
      .check(sourceOf(gcode), gcode.limits, signal, sketch?.drawSegment)
      .catch((error) => Promise.reject(signal.aborted ? cancelled() : error));
    return { ...check, sketch: sketch?.finish() };
  },

  stream({ askedAt, ...gcode }: Asked<Gcode>): Promise<void> {
    required(held).guard.admit(askedAt);
    return required(machine).run(sourceOf(gcode), gcode.limits, (done) => {
      linesDone = done;
    });
  },

  home({ askedAt }: Asked): Promise<void> {
    required(held).guard.admit(askedAt);
    return required(machine).home();
  },

  async stop(cause: ErrorBody): Promise<void> {
    await required(held).guard.stop(ArmatureError.fromBody(cause));
    await arm?.confirmRest();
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
  const { guard, port, home, unit } = held;
  try {
    await guard.stop(stoppedBy("The channel's closing"));
    if (machine) await saveHoming(machine, home, unit);
    await (arm ?? machine)?.leave();
    if (arm && !arm.status().torque) clearTorqueMark(home, unit.name);
    removeStopAddress(home, unit.name);
  } finally {
    await port.close();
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
