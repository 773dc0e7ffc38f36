import { createReadStream } from "node:fs";
import { ArmatureError } from "../../platform/errors.ts";
import { cancelled } from "../../platform/rpc.ts";
import type { MachineProfile } from "../../robot/profile.ts";
import type { GcodeProtocol, GcodeSource } from "../drivers/driver.ts";
import { ToolpathImage } from "../drivers/gcode/toolpath-image.ts";
import { readStopAddresses } from "../stop/stop-socket.ts";
import { addressOf, openPortOf } from "../units/open-port.ts";
import { refuseOtherSenders } from "../units/port-holders.ts";
import { restoreHoming, saveHoming } from "../units/saved-homing.ts";
import type { UnitRecord } from "../units/unit.ts";
import type { Connector, GcodeJob, GcodeJobs, Session, SessionHooks } from "./session.ts";

const READ_BYTES = 16_384;

type MachineRecord = UnitRecord<MachineProfile>;

/** For a machine whose firmware takes G-code over a serial port. */
export function gcodeConnector(protocol: GcodeProtocol): Connector {
  return {
    connect: (unit: MachineRecord, hooks) => connect(protocol, unit, hooks),
    async stop(unit, lockWaitMs) {
      const port = await openPortOf(unit, protocol.baud, lockWaitMs);
      try {
        // The stop goes out even if another program has the port open.
        await protocol.stopUnconnected(port).finally(async () => refuseOtherSenders(await addressOf(unit)));
      } finally {
        await port.close();
      }
    },
  };
}

function sourceOf(job: GcodeJob): GcodeSource {
  return () => ("file" in job ? createReadStream(job.file, { highWaterMark: READ_BYTES }) : [Buffer.from(job.text)]);
}

async function connect(
  protocol: GcodeProtocol,
  unit: MachineRecord,
  { home, onFault }: SessionHooks,
): Promise<Session> {
  const port = await openPortOf(unit, protocol.baud);
  // The last process ended without a confirmed stop, as after a pulled cable, so a spindle or heater may be on.
  const abandoned = readStopAddresses(home).some((address) => address.unit === unit.name);
  const driver = await protocol.connect(port, unit.profile).catch(async (error) => {
    const stillMoves = abandoned && error.code === "wrong_state";
    if (!stillMoves) throw error;
    await protocol.stopUnconnected(port);
    return protocol.connect(port, unit.profile);
  });
  let linesDone = 0;
  const gcode: GcodeJobs = {
    async check({ view, ...job }, signal) {
      // Every job is checked first, so none starts with the last one's count.
      linesDone = 0;
      const image = view && new ToolpathImage(view, job.limits.travel);
      const check = await driver
        .check(sourceOf(job), job.limits, signal, image?.drawSegment)
        .catch((error) => Promise.reject(signal.aborted ? cancelled() : error));
      return { ...check, image: image?.finish() };
    },
    stream: (job) =>
      driver.run(sourceOf(job), job.limits, (done) => {
        linesDone = done;
      }),
    home: () => driver.home(),
  };
  return {
    offers: { gcode },
    async start() {
      driver.onFault(onFault);
      await restoreHoming(driver, home, unit);
      if (abandoned) await driver.stop();
      port.lost.addEventListener("abort", () => onFault(port.lost.reason));
    },
    status: () => ({ machine: driver.status(), linesDone }),
    checkArmable() {
      if (!driver.status().promptStop && !unit.lateStop)
        throw new ArmatureError(
          "forbidden",
          `This firmware has no emergency parser, so a stop may come late. Ask the owner to build it with EMERGENCY_PARSER, or to add ${unit.name} again with --accept-late-stop.`,
        );
    },
    halt: () => driver.stop(),
    async leave() {
      await saveHoming(driver, home, unit);
      await driver.leave();
    },
    close: () => port.close(),
  };
}
