import { onTestFinished } from "vitest";
import { until } from "./host.ts";
import { Terminal } from "./terminal.ts";

/** The real `armature teleop` on a pty, once its owner has typed yes. It ends with the test. */
export async function teleop(site, leader, follower, ...flags) {
  const terminal = new Terminal(site, ["teleop", leader, follower, ...flags]);
  onTestFinished(() => terminal.kill());
  return terminal.agrees();
}

/** Moves an emulated leader as a hand would, and resolves when it has arrived. */
export async function reach(leader, seconds, joints) {
  const targets = Object.entries(joints).map(([name, radians]) => `${name}=${radians}`);
  await leader.tell(`move ${seconds} ${targets.join(" ")}`);
  await until(async () => !(await leader.state()).handMoves, "the hand");
}

/** Resolves once these joints of an emulated arm are within two ticks or so of these angles. */
export function arrives(rig, joints, tolerance = 0.005) {
  const isThere = async () => {
    const state = await rig.state();
    return Object.entries(joints).every(([name, to]) => Math.abs(state.joints[name].position - to) < tolerance);
  };
  return until(isThere, `${rig.name} to reach ${JSON.stringify(joints)}`, 30, 30);
}
