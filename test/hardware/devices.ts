// What the suites that every driver inherits need to know of each.
import { readDevice } from "../../src/sim/devices.ts";
import { Rig } from "../support/rig.ts";
import { Tap } from "./traffic-tap.ts";

export const TICKS_A_RADIAN = 4095 / (2 * Math.PI);

/** `move` drives one axis, `stray` another, so that the wire shows which of the two a byte came from. */
function arm(device) {
  return {
    device,
    isArm: true,
    flags: [],
    move: (share) => ({ joints: { wrist_roll: 0.1 * share } }),
    stray: { joints: { shoulder_pan: 0.5 } },
    program: (shares) => ({
      code: shares.map((share) => `await robot.moveJoints({ wrist_roll: ${0.1 * share} });`).join("\n"),
    }),
    strayProgram: { code: "await robot.moveJoints({ shoulder_pan: 0.5 });" },
    /** For the policy of `followPrompt`. */
    policy: (joint, radians) => ({
      name: "obliging",
      seconds: 0.5,
      units: "si",
      prompt: JSON.stringify([Object.keys(readDevice(device).joints).indexOf(joint), radians]),
    }),
    /** `first` is the first goal that was seen. */
    isStray: ({ kind, values }, first) => kind === "goal" && Math.abs(values[1] - first.values[1]) > 8,
    faults: [
      ["heat 3 90", "heat 3 30"],
      ["silent 2", "silent 2 off"],
      ["stall 5", "stall 5 off"],
      ["unplug", "plug"],
    ],
  };
}

/** The emulated router has a work offset. */
export function inMachineCoordinates(device) {
  return device === "grbl" ? "G53 G1" : "G1";
}

function machine(device) {
  const line = (share) => `${inMachineCoordinates(device)} X${10 + 5 * share} F600`;
  return {
    device,
    isArm: false,
    flags: ["--speedup", "50"],
    move: (share) => ({ gcode: line(share) }),
    stray: { gcode: "G1 Y77 F600" },
    program: (shares) => ({ gcode: shares.map(line).join("\n") }),
    strayProgram: { gcode: "G1 Y77 F600" },
    isStray: ({ values }) => values.Y === 77,
    faults: [["unplug", "plug"]],
  };
}

export const DEVICES = [arm("so101"), arm("koch"), machine("grbl"), machine("marlin")];

/** An emulated device with a tap on its line. An arm is first lifted to its home by hand. */
export async function startRig(site, device, ...flags) {
  const rig = await Rig.start(site, device, ...flags);
  for (const [name, { home }] of Object.entries(readDevice(device).joints ?? {}))
    await rig.tell(`pose ${name} ${home}`);
  return Object.assign(rig, { tap: new Tap(rig) });
}

export async function homeIfNeeded(channel) {
  if ((await channel.read()).machine?.needsHoming) await channel.send({ home: true });
}

/** A policy that sends one joint where its prompt says, and keeps the others where they are. */
export function followPrompt({ prompt, "observation.state": state }) {
  return Array(10).fill([...state.data].with(...JSON.parse(prompt)));
}
