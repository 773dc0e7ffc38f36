import { Site } from "../../test/support/host.ts";
import { CUBE_IN_BIN, copyModelsTo, putCubeInBin } from "../../test/support/public-robots.ts";
import { sharedModels } from "../models.js";
import { judged } from "../report.js";

const TRIALS = 100;
const SEED = 1000;
const MIN_SUCCESSES = 98;

export async function* run() {
  sharedModels();
  const site = await Site.start();
  try {
    copyModelsTo(site);
    const agent = await site.agent("bench");
    const rows = [];
    for (const [robot, world] of Object.entries(CUBE_IN_BIN)) {
      const { successes, simSeconds } = await putCubeInBin(agent, world, TRIALS, SEED);
      rows.push({
        Robot: robot,
        "In the bin": judged(String(successes), successes >= MIN_SUCCESSES),
        "Simulated time of a trial": `${(simSeconds / TRIALS).toFixed(1)} s`,
      });
    }
    yield {
      title: `Public robots put a cube in a bin and go home, ${TRIALS} times, with ±4 cm and any yaw. Target: ${MIN_SUCCESSES}`,
      rows,
    };
  } finally {
    await site.close();
  }
}
