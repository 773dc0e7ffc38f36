import { between, seededRandom } from "../src/robot/random.ts";

/** Where each arm works, in view of its cameras: the corners of a box, and `ik`'s other arguments. */
const WORKSPACES = {
  "simulation/warehouse": { low: [0.3, -0.3, 0.15], high: [0.5, 0.3, 0.35], along: [0, 0, -1] },
  "so101/scene.xml": { low: [0.15, -0.15, 0.08], high: [0.3, 0.15, 0.25] },
};

/** Arguments for `ik`, each with another target. */
export function seededMoves(world, count, seed = 1) {
  const { low, high, along } = WORKSPACES[world];
  const random = seededRandom(seed);
  return Array.from({ length: count }, () => ({
    target: low.map((least, axis) => between(random, least, high[axis])),
    along,
  }));
}
