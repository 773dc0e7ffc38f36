import { ArmatureError } from "../../src/platform/errors.ts";
import { findGrasp } from "../../src/sim/skills/find-grasp.ts";
import { Arm } from "../../src/sim/world/arm.ts";
import { objectNamed } from "../../src/sim/world/solids.ts";
import { ARMS, dropAtRandom, putInBin, SCANS, scanWorld } from "../../test/support/scanned-objects.ts";
import { sharedModels } from "../models.js";
import { judged, milliseconds } from "../report.js";
import { median, quantile } from "../statistics.js";

const TRIALS = 100;
const FIRST_SEED = 1000;
const MIN_PLACED_SHARE = { overall: 0.9, each: 0.7 };
const MAX_MEDIAN_MS = 20;

export function* run() {
  sharedModels();
  for (const [arm, device] of Object.entries(ARMS)) {
    const byObject = Object.keys(SCANS).map((name) => [name, trialsOf(device, name)]);
    const all = byObject.flatMap(([, trials]) => trials);
    yield {
      title: `The ${arm} puts each scan in a bin, ${TRIALS} times, from the pose that it lands in when dropped. A refusal counts against it. The time is to find a grasp and plan the way there`,
      rows: [
        ...byObject.map(([name, trials]) => rowOf(name, trials, MIN_PLACED_SHARE.each)),
        rowOf("All", all, MIN_PLACED_SHARE.overall),
      ],
    };
  }
}

function trialsOf(device, name) {
  const world = scanWorld(device, name);
  const robot = world.robot(undefined);
  const trials = Array.from({ length: TRIALS }, (_, trial) => {
    dropAtRandom(world, FIRST_SEED + trial);
    const began = performance.now();
    try {
      findGrasp(world, new Arm(world, robot, robot.tool), objectNamed(world, "thing"), { avoided: [] });
    } catch (error) {
      if (!(error instanceof ArmatureError)) throw error;
    }
    return { ms: performance.now() - began, ...putInBin(world) };
  });
  world.dispose();
  return trials;
}

function rowOf(name, trials, leastShare) {
  const count = (outcome) => trials.filter((trial) => trial.outcome === outcome).length;
  const times = trials.map(({ ms }) => ms);
  return {
    Object: name,
    Placed: judged(String(count("placed")), count("placed") >= leastShare * trials.length),
    Refused: String(count("refused")),
    Failed: String(count("failed")),
    Median: judged(milliseconds(median(times)), median(times) < MAX_MEDIAN_MS),
    "95th percentile": milliseconds(quantile(times, 0.95)),
    First: milliseconds(times[0]),
  };
}
