import { type Call, toolsOf } from "../../platform/access/tool.ts";
import { COMMANDS } from "../../robot/commands.ts";
import type { ActionPayload } from "../actions.ts";
import { address, COMMAND } from "../arguments.ts";
import type { Address, Embodiments } from "../host/embodiments.ts";
import { type HandlingResult, handlingResult, type IkResult, ikResult } from "../results.ts";
import type { WorkerAction } from "../worker/world-actions.ts";

const tool = toolsOf<{ embodiments: Embodiments }>("worlds", ["host", "api"]);

/** For a tool that is also an action. */
function actionHandler<Name extends WorkerAction["name"], Result>(name: Name) {
  return (
    { embodimentId, threadId, ...payload }: ActionPayload<Name> & Address,
    services: { embodiments: Embodiments },
    call: Call,
  ): Promise<Result> =>
    services.embodiments.useNamed(call, { embodimentId, threadId }, (world) =>
      world.call("act", { action: { name, payload } as WorkerAction }, call.signal),
    ) as Promise<Result>;
}

/** The tools that move a world's robot along a planned path. */
export const motionTools = [
  tool({
    name: "ik",
    description:
      'Moves the robot\'s tool, the point between its fingers, to a target. It plans a path around obstacles, drives it through the physics, and reports where the tool ended. If the target is out of reach or would collide, nothing moves and the error says what to try. Examples: {"target": [0.3, 0, 0.4]}; with the gripper pointing down, {"target": [0.4, 0.1, 0.2], "along": [0, 0, -1]}.',
    input: COMMANDS.ik.extend(address),
    output: ikResult,
    effect: "changes",
    needs: COMMAND,
    handler: actionHandler<"ik", IkResult>("ik"),
  }),
  tool({
    name: "move_line",
    description:
      'Moves the tool to a target in a straight line, keeping its orientation unless you give one. Use it close to things, as when lowering onto an object. If the line is blocked or out of reach, nothing moves. Example: {"target": [0.4, 0, 0.05], "speed": 0.3}.',
    input: COMMANDS.move_line.extend(address),
    output: ikResult,
    effect: "changes",
    needs: COMMAND,
    handler: actionHandler<"move_line", IkResult>("move_line"),
  }),
  tool({
    name: "pick",
    description:
      'Picks up an object: finds a grasp from above or the side, goes there around obstacles, squeezes and lifts. Only friction holds it. If it slips, another grasp is tried, and then the error says where it is. Examples: {"object": "parcel_red"}; by a point from locate, {"at": [0.5, 0.1, 0.04]}.',
    input: COMMANDS.pick.extend(address),
    output: handlingResult,
    effect: "changes",
    needs: COMMAND,
    handler: actionHandler<"pick", HandlingResult>("pick"),
  }),
  tool({
    name: "place",
    description:
      'Sets down the object that the gripper holds, lets go, and backs away. In a bin it finds a free spot. It succeeds only if the object is then there, released and at rest; otherwise the error says where it is. Examples: {"at": "bin_left"}; {"at": [0.5, 0.1, 0]}.',
    input: COMMANDS.place.extend(address),
    output: handlingResult,
    effect: "changes",
    needs: COMMAND,
    handler: actionHandler<"place", HandlingResult>("place"),
  }),
];
