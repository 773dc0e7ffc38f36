import { z } from "zod";
import { OVER_LIMIT, positive, quantity } from "../platform/schemas.ts";
import { COMMANDS, robotId, valuesByName } from "../robot/commands.ts";
import { vec3 } from "../robot/geometry/schemas.ts";
import { devicePlacement, physics, worldDefinition } from "./definition.ts";

const nothing = z.strictObject({});

/**
 * What `act` takes: the robot's commands, and what only a simulation can do. `list_controls` and the docs are generated
 * from these entries.
 */
export const ACTIONS = {
  run: { label: "Let the clock run in real time, until pause.", payload: nothing },
  pause: { label: "Stop the clock. It then moves only during a command.", payload: nothing },
  step: {
    label: "Advance the physics by n timesteps (0.002 s each in the built-in worlds).",
    payload: COMMANDS.step,
  },
  speed: {
    label: "Set how many simulated seconds pass in a real one while the clock runs.",
    payload: z.strictObject({ x: z.number().min(0).max(64, OVER_LIMIT) }),
  },
  reset: { label: "Put everything back where it started, at time 0 or at the saved state.", payload: nothing },
  describe: { label: "As describe_world.", payload: nothing },
  params: { label: "Change gravity or the timestep.", payload: z.strictObject({ values: physics }) },
  load: {
    label: "Replace the world by a definition (scene), or by the world of that name.",
    payload: z.strictObject({
      world: z.strictObject({
        name: z.string().max(1024),
        kind: z.literal("simulation").optional(),
        scene: worldDefinition.optional(),
      }),
    }),
  },
  ik: { label: "As the ik tool.", payload: COMMANDS.ik },
  move_line: { label: "As the move_line tool.", payload: COMMANDS.move_line },
  move_joints: {
    label: "Move joints to these values along a planned path that avoids obstacles. The others stay.",
    payload: COMMANDS.move_joints.extend({ joints: valuesByName }),
  },
  plan: {
    label:
      "Plan the path that move_joints would take to joints, or ik to a target, and move nothing. The result has its waypoints, and its duration in seconds.",
    payload: COMMANDS.plan.extend({ joints: valuesByName.optional().describe("The goal, in place of target.") }),
  },
  home: { label: "Move the arm to its home pose along a planned path.", payload: COMMANDS.home },
  pick: { label: "As the pick tool.", payload: COMMANDS.pick },
  place: { label: "As the place tool.", payload: COMMANDS.place },
  stream: {
    label:
      "Set joints' newest targets, a jaw's too. While time passes the arm follows them as near as is safe, and limited says what holds it short. After 0.25 s with no target it brakes and holds.",
    payload: COMMANDS.stream,
  },
  ctrl: {
    label: "Set actuators' targets, with no planning. They act when time next passes: follow with step or run.",
    payload: z.strictObject({ robotId, targets: valuesByName }),
  },
  actuator: {
    label: "As ctrl, for one actuator.",
    payload: z.strictObject({ robotId, name: z.string(), value: quantity }),
  },
  pose: {
    label: "Put joints at these values at once, with no motion and no check for collisions.",
    payload: z.strictObject({ robotId, joints: valuesByName }),
  },
  trajectory: {
    label:
      "Play actuators' targets through the physics, in straight lines between waypoints, with no planning. It fails if a servo is stopped short of its last target.",
    payload: z.strictObject({
      robotId,
      waypoints: z
        .array(
          z.strictObject({
            at: quantity.min(0).describe("Seconds from now, in increasing order."),
            targets: valuesByName,
          }),
        )
        .min(1)
        .max(10_000, OVER_LIMIT),
    }),
  },
  grip: {
    label:
      "Close or open the gripper, and wait until it stops. It presses as its load needs, or with force. The result names what it holds. It fails if a finger is blocked.",
    payload: COMMANDS.grip,
  },
  stop: {
    label: "End the running command, drop those waiting, and hold the arm where it is. The gripper keeps its load.",
    payload: z.strictObject({ robotId: z.string().optional().describe("Default: every robot.") }),
  },
  grab: {
    label:
      "Tie a spring from a point on a body to a target. It pulls when time passes: follow with step or run. The result says how far the point still is.",
    payload: z.strictObject({
      body: z.string().describe("An object's id, or a robot's link as robotId/link."),
      local: vec3.describe("The point, in the body's frame."),
      target: vec3,
      stiffness: positive.optional().describe("In N/m. Default: 1000 per kilogram."),
      damping: quantity.min(0).optional().describe("In N·s/m."),
      max_force: positive.optional().describe("In newtons. Default: 100 per kilogram."),
      max_speed: positive.optional().describe("Of the spring's far end, in m/s. Default 1."),
    }),
  },
  drag: { label: "Move the spring's target.", payload: z.strictObject({ target: vec3 }) },
  release: { label: "Remove the spring that grab attached. It does not open the gripper.", payload: nothing },
  add_robot: { label: "Add a robot. All else stays as it is.", payload: devicePlacement.required({ at: true }) },
  remove_robot: { label: "Take a robot away.", payload: z.strictObject({ robotId }) },
} as const;

export type ActionName = keyof typeof ACTIONS;
export type ActionPayload<Name extends ActionName> = z.infer<(typeof ACTIONS)[Name]["payload"]>;
/** An action with its checked payload. */
export type WorldAction = { [Name in ActionName]: { name: Name; payload: ActionPayload<Name> } }[ActionName];
