// Each planner takes a world and the goal joints by name. It gives its time, and a path unless it found none.
import { ArmatureError } from "../../src/platform/errors.ts";
import { collisionCheckerOf } from "../../src/sim/collision/collision-model.ts";
import { composeWorld } from "../../src/sim/model/compose.ts";
import { nameOf } from "../../src/sim/model/tree.ts";
import { element } from "../../src/sim/model/xml.ts";
import { plan } from "../../src/sim/skills/plan.ts";
import { pathTo } from "../../src/sim/skills/plan-path.ts";
import { writeComposition } from "../export-scene.js";
import { armOf, sharedSources } from "./problems.js";

/** The longest step between two poses that OMPL checks on an edge. Its default is four times this, for a Panda. */
export const OMPL_RESOLUTION_RAD = 1 / 32;
export const OMPL_TIMEOUT_S = 5;

function timed(work) {
  const began = performance.now();
  try {
    const path = work();
    return { millis: performance.now() - began, path };
  } catch (error) {
    if (!(error instanceof ArmatureError)) throw error;
    return { millis: performance.now() - began };
  }
}

/** The planning that `move_joints` does, from the arm's kinematics and the scene's set-up to the shortened path. */
export function planInProcess(world, goal) {
  return timed(() => {
    const arm = armOf(world);
    const joints = Float64Array.from(arm.joints, ({ name }) => goal[name]);
    const checker = collisionCheckerOf(world, arm);
    return checker.isClear(joints) ? pathTo(arm, checker, joints).waypoints : undefined;
  });
}

/** The whole of the action `plan`, which also blends the path and times it. */
export function planActionInProcess(world, goal) {
  const { millis, path } = timed(() => plan(world, { joints: goal }).waypoints);
  return { millis, path: path?.map(Object.values) };
}

/** The action `plan` as an MCP client sees it. `call` is that of a client with a running world, which gets replaced. */
export function plannerOverMcp(call) {
  let loaded;
  return async (world, goal) => {
    if (world !== loaded) await load(call, world.definition);
    loaded = world;
    return planOverMcp(call, goal);
  };
}

export function load(call, scene) {
  return call("act", { action: "load", payload: { world: { name: "problem", scene } } });
}

async function planOverMcp(call, goal) {
  const began = performance.now();
  const { waypoints } = await call("act", { action: "plan", payload: { joints: goal } }).catch((error) => {
    if (!error.message.includes("would_collide")) throw error;
    return {};
  });
  return { millis: performance.now() - began, path: waypoints?.map(Object.values) };
}

/** `folder` is for the worlds of one robot. Loading the model is not timed, as compiling ours is not. */
export function planWithOmpl(ompl, folder, world, goal) {
  const { joints, present } = armOf(world);
  const composition = composeWorld(world.definition, sharedSources());
  composition.root.children.push(element("contact", {}, uncheckedPairs(world)));
  return ompl.plan({
    model: writeComposition(composition, folder),
    positions: [...world.data.qpos],
    addresses: joints.map(({ qpos }) => qpos),
    ranges: joints.map(({ lower, upper }) => [lower, upper]),
    start: [...present],
    goal: joints.map(({ name }) => goal[name]),
    resolution: OMPL_RESOLUTION_RAD,
    seconds: OMPL_TIMEOUT_S,
  });
}

/** The links that pass through each other in our world, and each finger with every other. */
function uncheckedPairs(world) {
  const { model } = world;
  const fingers = [...world.robot(undefined).fingers];
  const pairs = [
    ...Array.from(model.exclude_signature, (signature) => [signature >> 16, signature & 0xffff]),
    ...fingers.flatMap((first, index) => fingers.slice(index + 1).map((second) => [first, second])),
  ];
  return pairs
    .map((pair) => pair.map((body) => nameOf(model, "body", body)))
    .map(([body1, body2]) => element("exclude", { body1, body2 }));
}
