import { z } from "zod";
import { direction, OVER_LIMIT, positive, quantity, quat, vec3 } from "../core/shapes.ts";
import { devicePlacement, physics, worldDefinition } from "./definition.ts";

const robotId = z.string().optional().describe("Default: the world's first arm.");
const speed = z.number().min(0.01).max(1).optional().describe("A share of the top speed. Default: as fast as allowed.");
const valuesByName = z.record(z.string(), quantity);
const nothing = z.strictObject({});

export const ikArguments = z.strictObject({
  target: vec3.describe("[x, y, z] in metres, in the world's frame. Z is up."),
  quat: quat.optional().describe("The whole orientation, [w, x, y, z]. It takes six joints to meet most."),
  axis: direction.optional().describe("A direction in the tool's frame. Default: the way that the gripper points."),
  along: direction.optional().describe("The direction in the world that axis should take. Default [0, 0, -1], down."),
  frame: z.string().optional().describe("Another site or body to place, from list_controls. Default: the tool."),
  tolerance: z.number().min(1e-6).max(10).optional().describe("In metres. Default 0.001."),
  move: z.boolean().optional().describe("false only solves, and moves nothing. Default true."),
  speed,
  robotId,
});

export type IkArguments = z.infer<typeof ikArguments>;

/** What `act` takes. Each entry is all that `list_controls` and the docs say of an action. */
export const ACTIONS = {
  run: { label: "Let the clock run in real time, until pause.", payload: nothing },
  pause: { label: "Stop the clock. It then moves only during a command.", payload: nothing },
  step: {
    label: "Advance the physics by n timesteps (0.002 s each in the built-in worlds).",
    payload: z.strictObject({ n: z.int().min(0).max(100_000, OVER_LIMIT).optional().describe("Default 1.") }),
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
  ik: { label: "As the ik tool.", payload: ikArguments },
  move_line: { label: "As the move_line tool.", payload: ikArguments.omit({ move: true }) },
  move_joints: {
    label: "Move joints to these values along a planned path that avoids obstacles. The others stay.",
    payload: z.strictObject({ joints: valuesByName, speed, robotId }),
  },
  home: { label: "Move the arm to its home pose along a planned path.", payload: z.strictObject({ speed, robotId }) },
  pick: {
    label: "As the pick tool.",
    payload: z.strictObject({ object: z.string().describe("An id from describe_world."), speed, robotId }),
  },
  place: {
    label: "As the place tool.",
    payload: z.strictObject({
      at: z
        .union([vec3, z.string()])
        .describe("An object's id, to put it in or on that; or [x, y, z], to set it on the surface there."),
      yaw: quantity
        .optional()
        .describe("The object's turn about Z when it is down, in radians. Default: whichever suits."),
      speed,
      robotId,
    }),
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
        .array(z.strictObject({ at: quantity.min(0).describe("Seconds from now, rising."), targets: valuesByName }))
        .min(1)
        .max(10_000, OVER_LIMIT),
    }),
  },
  grip: {
    label:
      "Close or open the gripper, and wait until it stops. The result names what it holds. It fails if a finger is blocked.",
    payload: z.strictObject({
      robotId,
      close: z.boolean(),
      opening: z.number().min(0).max(1).optional().describe("How far to open, from 0 to 1. Default 1."),
    }),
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
      stiffness: positive.optional().describe("In N/m. Default: 1000 a kilogram."),
      damping: quantity.min(0).optional().describe("In N·s/m."),
      max_force: positive.optional().describe("In newtons. Default: 100 a kilogram."),
      max_speed: positive.optional().describe("Of the spring's far end, in m/s. Default 1."),
    }),
  },
  drag: { label: "Move the spring's target.", payload: z.strictObject({ target: vec3 }) },
  release: { label: "Take the spring of grab off. It does not open the gripper.", payload: nothing },
  add_robot: { label: "Add a robot. All else stays as it is.", payload: devicePlacement.required({ at: true }) },
  remove_robot: { label: "Take a robot away.", payload: z.strictObject({ robotId }) },
} as const;

export type ActionName = keyof typeof ACTIONS;
export type Payload<Name extends ActionName> = z.infer<(typeof ACTIONS)[Name]["payload"]>;
/** An action with its checked payload. */
export type WorldAction = { [Name in ActionName]: { name: Name; payload: Payload<Name> } }[ActionName];
