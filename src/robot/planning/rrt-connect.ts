import { interpolate, type Joints, jointDistance, randomJoints } from "../joint-space.ts";
import { type Random, seededRandom } from "../random.ts";
import type { FreeSpace } from "./free-space.ts";

interface Node {
  joints: Joints;
  parent?: Node;
}

/** How far a tree grows towards a sample. */
const EXTEND_STEP_RAD = 0.5;
const SHORTCUT_TRIES = 30;

/**
 * Waypoints from `start` to one of `goals`, both included, by RRT-Connect (Kuffner and LaValle, 2000).
 * The effort is a count of samples and not a time, so that the answer does not depend on the machine's load.
 */
export function planPath(space: FreeSpace, start: Joints, goals: Joints[], samples: number): Joints[] | undefined {
  const inSight = goals.find((goal) => space.canTravel(start, goal));
  if (inSight) return [start, inSight];
  const random = seededRandom(1);
  const trees: Node[][] = [[{ joints: start }], goals.map((joints) => ({ joints }))];
  for (let sample = 0; sample < samples; sample++) {
    const side = sample % 2;
    const around = interpolate(start, goals[(sample >> 1) % goals.length], random());
    // Samples close by find short detours and the way out of tight places. Far ones find the rest.
    const target = interpolate(around, randomJoints(space.limits, around, random), Math.min(1, 0.2 + random()));
    const grown = extend(space, trees[side], nearest(trees[side], target), target);
    if (!grown) continue;
    let other: Node | undefined = nearest(trees[1 - side], grown.joints);
    while (other && other.joints !== grown.joints) other = extend(space, trees[1 - side], other, grown.joints);
    if (!other) continue;
    const [fromStart, fromGoal] = side === 0 ? [grown, other] : [other, grown];
    return shorten(space, [...branch(fromStart).reverse(), ...branch(fromGoal).slice(1)], random);
  }
  return undefined;
}

function nearest(tree: Node[], target: Joints): Node {
  let best = tree[0];
  let least = Number.POSITIVE_INFINITY;
  for (const node of tree) {
    const away = jointDistance(node.joints, target);
    if (away < least) [best, least] = [node, away];
  }
  return best;
}

function extend(space: FreeSpace, tree: Node[], parent: Node, target: Joints): Node | undefined {
  const away = jointDistance(parent.joints, target);
  for (const step of [EXTEND_STEP_RAD, EXTEND_STEP_RAD / 8]) {
    const joints = away <= step ? target : interpolate(parent.joints, target, step / away);
    if (!space.canTravel(parent.joints, joints)) continue;
    const node = { joints, parent };
    tree.push(node);
    return node;
  }
  return undefined;
}

function branch(tip: Node): Joints[] {
  const path: Joints[] = [];
  for (let node: Node | undefined = tip; node; node = node.parent) path.push(node.joints);
  return path;
}

/** Drops the waypoints that it can, then draws the others towards the line between their neighbours. */
function shorten(space: FreeSpace, rough: Joints[], random: Random): Joints[] {
  const path = skipWaypoints(space, rough);
  for (let attempt = 0; attempt < SHORTCUT_TRIES && path.length > 2; attempt++) {
    const at = 1 + (attempt % (path.length - 2));
    const straight = interpolate(path[at - 1], path[at + 1], random());
    // Half of the joints at a time: most detours need only one or two of them.
    const share = random();
    const drawn = path[at].map((value, joint) => (random() < 0.5 ? value : value + share * (straight[joint] - value)));
    const lengthVia = (via: Joints): number => jointDistance(path[at - 1], via) + jointDistance(via, path[at + 1]);
    if (lengthVia(drawn) >= lengthVia(path[at])) continue;
    if (space.canTravel(path[at - 1], drawn) && space.canTravel(drawn, path[at + 1])) path[at] = drawn;
  }
  return skipWaypoints(space, path);
}

function skipWaypoints(space: FreeSpace, path: Joints[]): Joints[] {
  const kept = [path[0]];
  for (let from = 0; from < path.length - 1; ) {
    let to = path.length - 1;
    while (to > from + 1 && !space.canTravel(path[from], path[to])) to--;
    kept.push(path[to]);
    from = to;
  }
  return kept;
}
