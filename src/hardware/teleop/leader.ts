import { monotonicSeconds } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { type ArmProfile, servoNames } from "../../robot/profile.ts";
import type { Calibration } from "../drivers/driver.ts";
import { driverOf } from "../drivers/registry.ts";
import type { Port } from "../drivers/serial-port.ts";
import type { ServoBus } from "../drivers/servos/bus.ts";
import { MISMATCH_ADVICE, ServoJoint } from "../drivers/servos/joint.ts";
import { openPortOf } from "../units/open-port.ts";
import type { UnitRecord } from "../units/unit.ts";

export type LeaderUnit = UnitRecord<ArmProfile> & { calibration: Calibration };

export interface LeaderReading {
  /** When it was asked for: in seconds, on the monotonic clock. */
  time: number;
  /** In radians. */
  joints: Record<string, number>;
  /** As the encoders count. */
  ticks: Record<string, number>;
}

/** A leader arm's port. It sends nothing but reads. */
export class Leader {
  readonly unit: LeaderUnit;
  #connection?: { port: Port; bus: Pick<ServoBus, "positions">; joints: ServoJoint[] };

  constructor(unit: LeaderUnit) {
    this.unit = unit;
  }

  /** It connects first if it must. After a failure the next call connects anew, and checks that it is the same arm. */
  async read(): Promise<LeaderReading> {
    try {
      this.#connection ??= await this.#connect();
      const { bus, joints } = this.#connection;
      const reading: LeaderReading = { time: monotonicSeconds(), joints: {}, ticks: {} };
      const ids = joints.map(({ id }) => id);
      for (const [at, state] of (await bus.positions(ids)).entries()) {
        const joint = joints[at];
        joint.track(state);
        reading.joints[joint.name] = joint.scale.toRadians(joint.ticks);
        reading.ticks[joint.name] = joint.ticks;
      }
      return reading;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    const port = this.#connection?.port;
    this.#connection = undefined;
    await port?.close();
  }

  async #connect() {
    const { profile, calibration } = this.unit;
    const servos = await driverOf(profile).loadProtocol();
    const port = await openPortOf(this.unit, servos.baud);
    try {
      const names = servoNames(profile);
      const bus = servos.open(port, profile.baud ?? servos.baud, names);
      const settings = await bus.settings([...names.keys()]);
      const joints = [...names.values()].map(
        (name, at) => new ServoJoint(servos, profile, calibration, name, settings[at]),
      );
      const mismatch = joints.map((joint, at) => joint.mismatch(settings[at])).find(Boolean);
      if (mismatch)
        throw new ArmatureError("device_fault", `${mismatch} Check that this is the leader's port. ${MISMATCH_ADVICE}`);
      return { port, bus, joints };
    } catch (error) {
      await port.close();
      throw error;
    }
  }
}
