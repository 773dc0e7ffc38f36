// A real arm's stream, from its tracker down to its bytes, on a clock that the test turns. An emulated SO-101 takes the
// bytes, and MuJoCo judges the goals in them.
import { onTestFinished, vi } from "vitest";
import { feetech } from "../../src/hardware/drivers/feetech/driver.ts";
import { connectArm } from "../../src/hardware/drivers/servos/arm-driver.ts";
import { feetechFirmware } from "../../src/hardware/emulators/feetech/firmware.ts";
import { emulateArm, emulatedCalibration } from "../../src/hardware/emulators/servos/arm.ts";
import { envelopeOf } from "../../src/hardware/guard/limits.ts";
import { ArmStream } from "../../src/hardware/port-process/arm-stream.ts";
import { RealRobot } from "../../src/hardware/port-process/real-robot.ts";
import { describeUnit } from "../../src/hardware/units/description.ts";
import { guardModelOf } from "../../src/sim/collision/guard-model.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { mujoco } from "../../src/sim/engine.ts";
import { findContacts } from "../../src/sim/model/tree.ts";
import { applyEstimate } from "../../src/sim/twin/state-estimate.ts";
import { streamAxesOf } from "../../src/sim/world/stream-axes.ts";
import { framingOf } from "../hardware/traffic-tap.ts";
import { openWorld } from "./worlds.ts";

export const SO101 = readDevice("so101");
export const NAMES = Object.keys(SO101.joints);
const byName = (values) => Object.fromEntries(NAMES.map((name, at) => [name, values[at]]));
export const HOME = NAMES.map((name) => SO101.joints[name].home);

const CALIBRATION = emulatedCalibration(SO101);

/** As LeRobot reads a calibration: from the middle of the range, and the gripper stretched over its whole travel. */
function radiansOf(name, ticks) {
  const { range_min: min, range_max: max } = CALIBRATION[name];
  const [lower, upper] = SO101.joints[name].range;
  if (name === "gripper") return lower + ((upper - lower) * (ticks - min)) / (max - min);
  return ((ticks - (min + max) / 2) * 2 * Math.PI) / 4095;
}

/** Measures poses of a world's first robot with MuJoCo alone. */
class PoseJudge {
  constructor(definition) {
    this.world = openWorld(definition);
    this.robot = this.world.robot();
    onTestFinished(() => this.world.dispose());
  }

  #posed(joints) {
    const { model, data, compiled } = this.world;
    compiled.scratch.qpos.set(data.qpos);
    for (const [at, { qpos }] of this.robot.joints.entries()) compiled.scratch.qpos[qpos] = joints[at];
    mujoco.mj_kinematics(model, compiled.scratch);
    return compiled.scratch;
  }

  tool(joints) {
    const { site } = this.robot.tool;
    return [...this.#posed(joints).site_xpos.subarray(3 * site, 3 * site + 3)];
  }

  /** The least distance of a link from what is fixed, and from another link, up to `within`. The jaws may meet. */
  gaps(joints, within) {
    const { model } = this.world;
    const { bodies: own, gripperBodies } = this.robot;
    const gaps = { fixed: within, links: within };
    for (const { bodies, distance } of findContacts(model, this.#posed(joints), within)) {
      const others = bodies.filter((body) => !own.has(body));
      if (bodies.every((body) => gripperBodies.has(body)) || others.some((body) => model.body_weldid[body])) continue;
      const kind = others.length ? "fixed" : "links";
      gaps[kind] = Math.min(gaps[kind], distance);
    }
    return gaps;
  }
}

/** `start` is where the limp arm is put. Without it, the arm lies folded. */
export async function streamRig(definition, limits, start) {
  vi.useFakeTimers({ toFake: ["performance", "hrtime"] });
  onTestFinished(() => vi.useRealTimers());
  const goals = [];
  let reply;
  const emulator = emulateArm((bytes) => reply(Buffer.from(bytes)), { firmware: feetechFirmware, profile: SO101 });
  onTestFinished(() => emulator.close());
  for (const [at, position] of start?.entries() ?? []) emulator.fault(["pose", NAMES[at], String(position)]);
  const port = {
    lost: new AbortController().signal,
    onData: (listener) => (reply = listener),
    async write(bytes) {
      const [, order] = framingOf("so101")(Buffer.from(bytes));
      for (const [id, ticks] of Object.entries(order?.kind === "goal" ? order.values : {}))
        goals[id - 1] = radiansOf(NAMES[id - 1], ticks);
      emulator.receive(Buffer.from(bytes));
    },
  };
  const unit = { name: "arm", profile: SO101, calibration: CALIBRATION };
  const [description, envelope] = [describeUnit(unit), envelopeOf(unit, limits)];
  const driver = await connectArm(feetech, port, unit);
  await driver.enable(
    NAMES.map(() => 4),
    new AbortController().signal,
  );
  const robot = new RealRobot(driver, description, await driver.read());

  const judge = new PoseJudge(definition);
  const twin = openWorld(definition);
  const twinRobot = applyEstimate(twin, { joints: byName(robot.getObservation().positions) });
  const model = guardModelOf(twin, twinRobot, streamAxesOf(twin, twinRobot));
  twin.dispose();
  const stream = new ArmStream(description, Float64Array.from(driver.goals), envelope, model);
  const [steps, driven] = [stream.steps(robot), new Map(stream.tracker.limits.entries())];
  return {
    judge,
    tracker: stream.tracker,
    /** As the servos last heard them. */
    goals,
    measured: () => robot.getObservation().positions,
    send: (targets, speed) => stream.setTargets({ joints: Array.isArray(targets) ? byName(targets) : targets, speed }),
    wait: (seconds) => vi.advanceTimersByTime(1000 * seconds),
    /** `waitedS` of the period has already passed. */
    async tick(periodS = 0.01, waitedS = 0) {
      vi.advanceTimersByTime(1000 * (periodS - waitedS));
      robot.advance(steps, driven, periodS);
      await robot.exchange();
    },
  };
}
