import { onTestFinished } from "vitest";
import { Site } from "./host.ts";
import { Rig } from "./rig.ts";
import { onTerminal } from "./terminal.ts";

const FRAMING = {
  feetech: { instructionAt: 4, lengthOf: (bytes) => 4 + bytes[3] },
  dynamixel: { instructionAt: 7, lengthOf: (bytes) => 7 + bytes[5] },
};
/** Ping, read and sync read, in both protocols. */
const READS = [0x01, 0x02, 0x82];

/** A site that ends with the test. */
export function newSite() {
  const site = new Site();
  onTestFinished(() => site.close());
  return site;
}

/** An emulated machine that ends with the test. In any site but `site`, it is a machine like any other. */
export async function emulated(site, device, ...extra) {
  const rig = await Rig.start(site, device, ...extra);
  onTestFinished(() => rig.close());
  return rig;
}

/** An emulated machine that is registered in none of the test's sites. */
export function plugIn(device, ...extra) {
  return emulated(newSite(), device, ...extra);
}

export function addArguments(rig, device, ...extra) {
  const calibration = rig.calibration ? ["--calibration", rig.calibration] : [];
  const consent = device === "koch" ? ["--unrehearsed"] : [];
  return ["unit", "add", "bench", "--device", device, "--port", rig.port, ...calibration, ...consent, ...extra];
}

/** Registers it as the unit `bench`, unverified, and returns what the terminal showed. */
export async function add(site, rig, device, ...extra) {
  const { status, output } = await onTerminal(site, addArguments(rig, device, "--skip-verify", ...extra), "yes");
  if (status !== 0) throw new Error(output);
  return output;
}

export function bytesHeard(rig) {
  return Buffer.concat(rig.heard().map(({ bytes }) => bytes));
}

/** The instructions that have reached an arm and are not reads. It throws if none at all has. */
export function writesHeard(rig, protocol = "feetech") {
  const { instructionAt, lengthOf } = FRAMING[protocol];
  const all = bytesHeard(rig);
  if (!all.includes(0xff)) throw new Error("No packet reached the arm.");
  const instructions = [];
  for (let bytes = all.subarray(all.indexOf(0xff)); bytes.length; bytes = bytes.subarray(lengthOf(bytes)))
    instructions.push(bytes[instructionAt]);
  return instructions.filter((instruction) => !READS.includes(instruction));
}

export async function pose(rig, joints) {
  for (const [joint, radians] of Object.entries(joints)) await rig.tell(`pose ${joint} ${radians}`);
}
