import { z } from "zod";
import { fixedArray, identifier, modelArgs, positive, quantity } from "../platform/schemas.ts";
import { direction, quat, vec3 } from "../robot/geometry/schemas.ts";
import type { Vec3 } from "../robot/geometry/vector.ts";
import { NAMED_COLORS } from "./colors.ts";

/** The vertical field of view. */
export const DEFAULT_FOV_RAD = 0.8;

const COLOR_NAMES = Object.keys(NAMED_COLORS);
const halfRange = quantity.min(0);
const numbers = z.array(z.number());

const color = z
  .string()
  .toLowerCase()
  .overwrite((name) => name.replace("gray", "grey"))
  .regex(new RegExp(`^(#[0-9a-f]{6}|${COLOR_NAMES.join("|")})$`), `use #rrggbb or one of ${COLOR_NAMES.join(", ")}`);

const placement = {
  position: vec3.optional().describe("Of the centre, in metres. Default [0, 0, 0]."),
  yaw: quantity.optional().describe("A rotation about Z, in radians, applied after quat."),
  quat: quat.optional().describe("[w, x, y, z]"),
};

const form = {
  shape: z
    .enum(["box", "sphere", "cylinder", "bin"])
    .optional()
    .describe("Default box. A cylinder stands along Z. A bin is a box with no lid."),
  size: fixedArray<Vec3>(3, positive).describe("Full extents along X, Y and Z, in metres."),
  wall: positive.optional().describe("A bin's thickness, in metres. Default 0.005."),
  color: color.optional(),
  material: identifier.optional().describe("A material that `mjcf` defines."),
};

const repeat = z
  .array(z.strictObject({ count: z.int().min(1), step: vec3 }))
  .max(3)
  .optional()
  .describe("Makes a row of copies, `step` metres apart. Two entries make a grid.");

const shape = z
  .strictObject({
    ...form,
    ...placement,
    repeat,
    solid: z.boolean().optional().describe("false: it is drawn, and nothing collides with it."),
  })
  .meta({ id: "shape" });

const objectFields = z.strictObject({
  id: identifier,
  kind: identifier.optional().describe("A word such as parcel or bin. Default: the shape."),
  ...form,
  size: form.size.optional().describe("Full extents along X, Y and Z, in metres. Required without `mesh` or `model`."),
  mesh: z.string().optional().describe("A mesh file in the project, in place of shape and size."),
  model: z
    .string()
    .optional()
    .describe("An MJCF or URDF file in the project, in place of shape and size. It may have joints."),
  scale: z
    .union([positive, fixedArray<Vec3>(3, positive)])
    .optional()
    .describe("Multiplies the mesh, as a whole or along X, Y and Z. 0.001 for a file in millimetres."),
  ...placement,
  fixed: z.boolean().optional().describe("true: it never moves."),
  mass: positive.optional().describe("In kilograms. Default: 500 kg per cubic metre."),
  friction: halfRange.optional().describe("Sliding friction. Default 1. Of two things that touch, the lower counts."),
  decals: z.array(shape).optional().describe("Shapes in the object's frame that are only drawn, such as tape."),
});

const object = objectFields.superRefine((given, context) => {
  const refuse = (field: keyof typeof given, message: string): void =>
    context.addIssue({ code: "custom", path: [field], message });
  const file = given.mesh !== undefined ? "mesh" : given.model !== undefined ? "model" : undefined;
  if (!file && !given.size) refuse("size", "give a size, or a mesh or a model in its place");
  if (file !== "mesh" && given.scale !== undefined) refuse("scale", "only a mesh can be scaled. Remove this");
  if (file === "mesh" && given.model !== undefined) refuse("model", "give a mesh or a model, not both");
  if (file === "model" && given.material !== undefined)
    refuse("material", "a model has its own materials. Remove this");
  for (const field of file ? (["shape", "size", "wall"] as const) : [])
    if (given[field] !== undefined) refuse(field, `the ${file} gives the shape and size. Remove this`);
});

const scenery = z.strictObject({
  name: identifier.describe("What a collision with it is called."),
  ...placement,
  repeat,
  shapes: z.array(shape),
});

export const devicePlacement = z.strictObject({
  id: identifier.describe("The robotId that it will have."),
  device: z.string().describe("An id from list_devices, or the path of an MJCF, URDF or xacro file in the project."),
  args: modelArgs.optional().describe("Its xacro arguments."),
  at: vec3.optional().describe("Where its base stands, in metres. Default [0, 0, 0]."),
  yaw: quantity.optional().describe("A rotation about Z, in radians."),
  joints: z.record(z.string(), quantity).optional().describe("Where its joints start. Default: its home pose."),
  friction: halfRange.optional().describe("Its gripper's sliding friction. Default: its model's."),
  endEffector: z
    .strictObject({
      device: z.string().describe("The path of its MJCF, URDF or xacro file."),
      args: modelArgs.optional(),
      mount: z.string().optional().describe("The arm's site or link that it is fixed to. Default: the flange."),
    })
    .optional()
    .describe("A gripper's model, which becomes part of this robot."),
  tool: z.string().optional().describe("The site or link that ik places. Default: the grasp point, or the arm's end."),
  gripper: z
    .union([z.string(), z.array(z.string()).min(1), z.literal(false)], {
      error: "expected the name of an actuator or joint, a list of them, or false",
    })
    .optional()
    .describe("The actuators or joints that work its gripper, or false for none. Default: found by moving each one."),
  keyframe: z.string().optional().describe("Its model's keyframe to start from. Default: home, or else the first."),
});

const camera = z.strictObject({
  id: identifier,
  on: z
    .string()
    .optional()
    .describe("`robotId/link`: it rides on that link, and position, lookAt and up are in the link's frame."),
  position: vec3,
  lookAt: vec3,
  up: direction.optional().describe("The direction that is up in the picture. Default Z, or X when looking along Z."),
  fov: z.number().min(0.02).max(3).optional().describe("Vertical field of view, in radians. Default 0.8."),
});

const light = z.strictObject({
  direction: direction.describe("The way that its parallel rays travel."),
  intensity: z.number().min(0).max(2).optional().describe("Default 0.7."),
  color: color.optional(),
  shadows: z.boolean().optional().describe("Default true."),
});

export const physics = z.strictObject({
  gravity: vec3.optional().describe("In m/s². Default [0, 0, -9.81]."),
  timestep: z.number().min(1e-5).max(0.1).optional().describe("In seconds. Default 0.002."),
});

const halfRanges = fixedArray<Vec3>(3, halfRange);

export const randomization = z.strictObject({
  objects: z
    .record(
      z.string(),
      z.strictObject({
        position: halfRanges.optional().describe("± metres along X, Y and Z."),
        yaw: halfRange.optional().describe("± radians."),
        mass: halfRange.optional().describe("± kilograms."),
        friction: halfRange.optional().describe("± sliding friction."),
        scale: z.number().min(0).max(0.9).optional().describe("± a share of its size."),
        color: z.number().min(0).max(1).optional().describe("± on each of red, green and blue, which run to 1."),
      }),
    )
    .optional(),
  cameras: z
    .record(
      z.string(),
      z.strictObject({
        position: halfRanges.optional().describe("± metres along X, Y and Z."),
        rotation: halfRange.optional().describe("± radians of tilt, pan and roll."),
        fov: halfRange.optional().describe("± radians."),
      }),
    )
    .optional(),
  lights: z
    .strictObject({
      intensity: z.number().min(0).max(1).optional().describe("± a share of it."),
      direction: halfRange.optional().describe("± radians about X and Y."),
      color: z.number().min(0).max(1).optional().describe("± a share of each of red, green and blue."),
    })
    .optional(),
});

const variation = z.strictObject({
  objects: z.record(z.string(), z.strictObject({ scale: positive.optional(), color: vec3.optional() })).optional(),
  cameras: z
    .record(
      z.string(),
      z.strictObject({ position: vec3.optional(), rotation: vec3.optional(), fov: quantity.optional() }),
    )
    .optional(),
  lights: z
    .strictObject({ intensity: halfRange.optional(), direction: vec3.optional(), color: halfRanges.optional() })
    .optional(),
});

const spring = z.strictObject({
  body: z.string(),
  local: vec3,
  anchor: vec3,
  target: vec3,
  stiffness: z.number(),
  damping: z.number(),
  maxForce: z.number(),
  maxSpeed: z.number(),
});

const state = z.strictObject({
  time: z.number().min(0),
  joints: z.record(
    z.string(),
    z.strictObject({
      position: numbers.describe("One value; for a free object, its position and then its quaternion."),
      velocity: numbers.optional(),
      warmstart: numbers.optional().describe("The solver's last answer, which an exact restart needs."),
    }),
  ),
  actuators: z.record(z.string(), z.strictObject({ control: numbers, activation: numbers.optional() })),
  materials: z
    .record(z.string(), z.strictObject({ mass: positive.optional(), friction: halfRange.optional() }))
    .optional()
    .describe("The masses and frictions that randomisation drew, by object."),
  variation: variation.optional().describe("The sizes, colours, cameras and lights that randomisation drew."),
  spring: spring.optional(),
  sleep: z
    .strictObject({ trees: z.array(z.int()), check: z.string() })
    .optional()
    .describe("Which objects MuJoCo has put to sleep. After any edit to the world, `check` fails and all wake."),
  engine: numbers.optional().describe("The rest of MuJoCo's state: histories, plugins and plastic strain."),
});

export const worldDefinition = z
  .strictObject({
    $schema: z.string().optional(),
    version: z.literal(1).optional().describe("The version of this format."),
    description: z.string().max(1000).optional(),
    model: z.string().optional().describe("An MJCF, URDF or xacro file in the project. All else is added to it."),
    args: modelArgs.optional().describe("The xacro arguments of `model`."),
    physics: physics.optional(),
    devices: z.array(devicePlacement).optional(),
    objects: z.array(object).optional().describe("What describe_world and observe report."),
    scenery: z.array(scenery).optional().describe("Fixed shapes that are drawn and avoided, and not reported."),
    cameras: z.array(camera).optional().describe("The first is the default."),
    lights: z.array(light).optional(),
    randomize: randomization.optional().describe("Half-ranges (±) to sample from, when a launch has a seed."),
    mjcf: z
      .union([z.string(), z.array(z.string())])
      .optional()
      .describe("A <mujoco> document, whole or as lines, for anything else. Its paths start at the project."),
    state: state.optional().describe("Written by save_world. It overrides the starting poses above."),
  })
  .meta({ title: "Armature world" });

export type WorldDefinition = z.infer<typeof worldDefinition>;
export type ModelArgs = z.infer<typeof modelArgs>;
export type ShapeDefinition = z.infer<typeof shape>;
export type ObjectDefinition = z.infer<typeof object>;
export type SceneryDefinition = z.infer<typeof scenery>;
export type CameraDefinition = z.infer<typeof camera>;
export type LightDefinition = z.infer<typeof light>;
export type DevicePlacement = z.infer<typeof devicePlacement>;
export type Randomization = z.infer<typeof randomization>;
export type Variation = z.infer<typeof variation>;
export type Spring = z.infer<typeof spring>;
export type WorldState = z.infer<typeof state>;

export function worldJsonSchema(): string {
  return `${JSON.stringify(z.toJSONSchema(worldDefinition, { io: "input" }), null, 2)}\n`;
}
