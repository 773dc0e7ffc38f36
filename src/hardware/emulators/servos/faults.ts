import { ArmatureError, quoted, unknownName } from "../../../platform/errors.ts";
import type { ArmBody } from "./body.ts";
import type { Hand } from "./hand.ts";
import type { EmulatedJoint } from "./joint.ts";

/** In ticks, as measured on a loaded SO-101. */
const DEFAULT_SAG_TICKS = 25;
const FREE = [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY] as const;

export interface EmulatedArm {
  joints: EmulatedJoint[];
  body: ArmBody;
  hand: Hand;
  gripper?: string;
  echo: boolean;
}

function numberIn(word: string | undefined, min: number, max: number): number {
  const value = word?.trim() ? Number(word) : Number.NaN;
  if (value >= min && value <= max) return value;
  throw new ArmatureError("invalid_argument", `Give a number from ${min} to ${max}, and not ${quoted(word ?? "")}.`);
}

function isOn(word: string | undefined): boolean {
  if (word === undefined || word === "off") return word === undefined;
  throw new ArmatureError("invalid_argument", `Only "off" may follow, and not ${quoted(word)}.`);
}

/** A servo is named by its id or by its joint. */
export function injectFault(arm: EmulatedArm, [fault = "", first, ...rest]: string[]): void {
  const [second] = rest;
  const { joints, body } = arm;
  const at = (word = first): number => {
    const found = joints.findIndex(({ name, servo }) => name === word || String(servo.id) === word);
    if (found >= 0) return found;
    const known = joints.map(({ name, servo }) => `${name} or ${servo.id}`);
    throw unknownName("servo", word ?? "", known);
  };
  const limp = (word = first): number => {
    if (!joints[at(word)].servo.demand().torque) return at(word);
    throw new ArmatureError("wrong_state", `${joints[at(word)].name} holds, and cannot be moved by hand.`);
  };
  const faults: Record<string, () => void> = {
    heat() {
      joints[at()].celsius = Math.round(numberIn(second, 0, 255));
    },
    voltage() {
      const volts = first === "off" ? undefined : numberIn(first, 0, 25);
      for (const joint of joints) joint.volts = volts;
    },
    silent() {
      joints[at()].silent = isOn(second);
    },
    offset: () => joints[at()].servo.storeOffset(Math.round(numberIn(second, -2047, 2047))),
    jump() {
      joints[at()].slip += Math.round(numberIn(second, -8192, 8192));
    },
    stall() {
      const here = body.positions[at()];
      body.confine(at(), ...(isOn(second) ? ([here, here] as const) : FREE));
    },
    block() {
      if (second === "off") return body.confine(at(), ...FREE);
      const radians = numberIn(second, -7, 7);
      if (body.positions[at()] >= radians) body.confine(at(), radians, FREE[1]);
      else body.confine(at(), FREE[0], radians);
    },
    pose: () => body.place(limp(), numberIn(second, -7, 7)),
    move() {
      const seconds = numberIn(first, 0.01, 3600);
      const targets = rest.map((word) => word.split("="));
      arm.hand.queue(seconds, new Map(targets.map(([joint, radians]) => [limp(joint), numberIn(radians, -7, 7)])));
    },
    release: () => arm.hand.release(),
    "drive-mode"() {
      const { servo } = joints[limp()];
      if (!servo.storeDriveMode) throw new ArmatureError("invalid_argument", "These servos have no drive mode.");
      servo.storeDriveMode(Math.round(numberIn(second, 0, 1)));
    },
    reverse: () => joints[limp()].reverse(),
    sag() {
      const ticks = first === "off" ? 0 : numberIn(first ?? String(DEFAULT_SAG_TICKS), -500, 500);
      for (const joint of joints) joint.sag = joint.name === arm.gripper ? 0 : ticks;
    },
    "power-cycle"() {
      for (const { servo } of first === undefined ? joints : [joints[at()]]) servo.powerUp();
    },
    echo() {
      arm.echo = isOn(first);
    },
  };
  if (!Object.hasOwn(faults, fault)) throw unknownName("servo fault", fault, Object.keys(faults));
  faults[fault]();
}
