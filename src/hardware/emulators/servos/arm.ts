import type { ArmProfile } from "../../../robot/profile.ts";
import type { Calibration } from "../../drivers/driver.ts";
import type { Emulator } from "../emulator.ts";
import { type ArmBody, weightlessBody } from "./body.ts";
import { type EmulatedArm, injectFault } from "./faults.ts";
import type { Firmware } from "./firmware.ts";
import { Hand } from "./hand.ts";
import { EmulatedJoint } from "./joint.ts";

const STEP_S = 0.002;
/**
 * If the emulator is off the CPU for longer, the extra time is skipped, or its watchdog would trip through no fault of
 * the host.
 */
const MAX_CATCH_UP_S = 0.1;
/** A servo drops a packet that breaks off for this long. */
const PACKET_TIMEOUT_S = 0.015;
const IDLE_TICK_MS = 10;

const OFFSET_TICKS = [-1210, 985, 1530, -640, 1751, 420];
const MIDDLE_TICKS = [2031, 2066, 1987, 2058, 2047, 2640];
/** How far a joint's stops lie beyond its model's limits. */
const OVERTRAVEL_RAD = 0.08;
const TICKS_PER_RADIAN = 4095 / (2 * Math.PI);
/** How an SO-100 or SO-101 lies when it is put down, which is past its model's limits. */
const SO_FOLDED_DEG: Record<string, number> = { shoulder_lift: -101, elbow_flex: 97, wrist_flex: 70 };

/** What a careful sweep of such an arm would give. */
export function emulatedCalibration(profile: ArmProfile): Calibration {
  return Object.fromEntries(
    Object.entries(profile.joints).map(([name, { range, servo, middle: centre = 0, driveMode = 0 }], at) => {
      const reach =
        name === profile.gripper?.joint
          ? (range[1] - range[0]) / 2
          : Math.max(centre - range[0], range[1] - centre) + OVERTRAVEL_RAD;
      const half = Math.min(2047, Math.round(reach * TICKS_PER_RADIAN));
      const middle = Math.max(half, Math.min(4095 - half, MIDDLE_TICKS[at % MIDDLE_TICKS.length]));
      const homing_offset = OFFSET_TICKS[at % OFFSET_TICKS.length];
      return [
        name,
        {
          id: servo ?? at + 1,
          drive_mode: driveMode,
          homing_offset,
          range_min: middle - half,
          range_max: middle + half,
        },
      ];
    }),
  );
}

function foldedAngle({ model, gripper, joints }: ArmProfile, name: string): number {
  if (name === gripper?.joint) return gripper.closed + 0.03 * (gripper.open - gripper.closed);
  if (model === "so100" || model === "so101") return ((SO_FOLDED_DEG[name] ?? 0) * Math.PI) / 180;
  return joints[name].rest ?? joints[name].home;
}

export interface EmulatedArmOptions {
  firmware: Firmware;
  profile: ArmProfile;
  /** What its servos hold. Default: `emulatedCalibration`. */
  calibration?: Calibration;
  /** Default: joints with no weight and no surroundings. */
  body?: ArmBody;
}

/** An arm's chain of servos, folded and limp. */
export function emulateArm(send: (bytes: Uint8Array) => void, options: EmulatedArmOptions): Emulator {
  const { firmware, profile, calibration = emulatedCalibration(profile) } = options;
  const joints = Object.keys(profile.joints).map(
    (name) => new EmulatedJoint(profile, name, calibration[name], firmware),
  );
  const body = options.body ?? weightlessBody(joints.length);
  const hand = new Hand(body);
  const arm: EmulatedArm = { joints, body, hand, gripper: profile.gripper?.joint, echo: false };
  let unread: Buffer = Buffer.alloc(0);
  let quietFor = 0;
  let now = performance.now() / 1000;

  const sense = (seconds: number): void => {
    for (const [at, joint] of joints.entries()) joint.sense(body.positions[at], body.loads[at], seconds);
  };
  const catchUp = (): void => {
    const present = performance.now() / 1000;
    for (now = Math.max(now, present - MAX_CATCH_UP_S); now + STEP_S <= present; now += STEP_S) {
      hand.advance(STEP_S);
      body.advance(
        joints.map((joint) => joint.drive(STEP_S)),
        STEP_S,
      );
      sense(STEP_S);
      quietFor += STEP_S;
    }
  };

  for (const [at, joint] of joints.entries()) body.place(at, joint.reachable(foldedAngle(profile, joint.name)));
  sense(0);
  const timer = setInterval(catchUp, IDLE_TICK_MS).unref();

  return {
    receive(bytes) {
      catchUp();
      if (arm.echo) send(bytes);
      unread = quietFor > PACKET_TIMEOUT_S ? bytes : Buffer.concat([unread, bytes]);
      quietFor = 0;
      const listening = joints.filter(({ silent }) => !silent).map(({ servo }) => servo);
      for (let used = -1; used !== 0; unread = unread.subarray(used)) used = firmware.serve(unread, listening, send);
    },

    fault(words) {
      catchUp();
      injectFault(arm, words);
      sense(0);
    },

    state() {
      catchUp();
      const states = joints.map(({ name, servo, goal, celsius }, at) => {
        const { halted: _, ...demand } = servo.demand();
        return [name, { position: body.positions[at], goal, ...demand, load: body.loads[at], temperature: celsius }];
      });
      const total = (kind: "goal" | "eeprom"): number => joints.reduce((sum, { servo }) => sum + servo.writes[kind], 0);
      return {
        joints: Object.fromEntries(states),
        goalWrites: total("goal"),
        eepromWrites: total("eeprom"),
        handMoves: hand.movesLeft,
        ...body.state?.(),
      };
    },

    close: () => clearInterval(timer),
  };
}
