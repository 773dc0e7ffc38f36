import sharp, { type OverlayOptions } from "sharp";
import { type Pose, toLocal } from "../../robot/geometry/pose.ts";
import { lookingAt, rotate } from "../../robot/geometry/rotation.ts";
import {
  AXES,
  add,
  addScaled,
  cross,
  distance,
  dot,
  normalized,
  ORIGIN,
  scale,
  UP,
  type Vec3,
} from "../../robot/geometry/vector.ts";
import { maxWidthOf } from "../../robot/gripper-geometry.ts";
import type { RobotModel } from "../model/robots.ts";
import { boundsOf, cornersOf, geomsOf, PLANE, poseOfFrame, range } from "../model/tree.ts";
import type { Poses, View } from "../render/description.ts";
import { drawLabels } from "../render/labels.ts";
import { Scene } from "../render/scene.ts";
import type { Segment } from "../render/segments.ts";
import { viewOf } from "../world/camera.ts";
import type { World } from "../world/world.ts";
import { collisionSceneOf } from "./collision-scene.ts";

const [WIDTH, HEIGHT] = [640, 480];
const FOV_RAD = 0.6;
const MAX_CLOSE_UPS = 3;
const AXIS_COLORS = ["#e02020", "#10a030", "#2060ff"];
/** As a share of the radius that a row shows. */
const AXIS_LENGTH = 0.3;

/** One row of the picture: a sphere, seen from a direction. */
interface Shot {
  title: string;
  centre: Vec3;
  radius: number;
  from: Vec3;
  up?: Vec3;
  /** The tools whose frames are drawn, and whether their axes are named. */
  tools: Pose[];
  named: boolean;
}

/** A PNG: looks on the left and collision shapes on the right, of the whole model and then of each tool. */
export async function pictureOf(world: World): Promise<Uint8Array> {
  const posed = world.posed();
  const poses: Poses = { positions: posed.geom_xpos.slice(), rotations: posed.geom_xmat.slice() };
  const shots = [
    wholeOf(world),
    ...world.compiled.robots.slice(0, MAX_CLOSE_UPS).map((robot) => closeUpOf(world, robot)),
  ];
  // The model's own lights may leave a tool in the dark.
  const lit = {
    ...(await world.compiled.scene()).description,
    lights: [],
    ambient: scale([1, 1, 1], 0.3),
    headlight: scale([1, 1, 1], 0.45),
  };
  const columns = [
    { caption: "looks", description: lit },
    { caption: "collision shapes", description: await collisionSceneOf(world.compiled, lit) },
  ];
  const layers: OverlayOptions[] = [];
  for (const [column, { caption, description }] of columns.entries()) {
    const scene = new Scene(description);
    try {
      for (const [row, shot] of shots.entries()) {
        const place = { left: column * WIDTH, top: row * HEIGHT };
        layers.push(
          ...panelOf(scene, poses, shot, `${shot.title}: ${caption}`).map((layer) => ({ ...layer, ...place })),
        );
      }
    } finally {
      scene.dispose();
    }
  }
  const size = { width: columns.length * WIDTH, height: shots.length * HEIGHT };
  return sharp({ create: { ...size, channels: 3, background: "white" } })
    .composite(layers)
    .png()
    .toBuffer();
}

function wholeOf(world: World): Shot {
  const { model, compiled } = world;
  const posed = world.posed();
  const ofRobots = compiled.robots.flatMap(({ bodies }) => [...bodies].flatMap((body) => geomsOf(model, body)));
  const geoms = (ofRobots.length ? ofRobots : range(model.ngeom)).filter((geom) => model.geom_type[geom] !== PLANE);
  const tools = compiled.robots.map(({ tool }) => poseOfFrame(posed, tool));
  const points = [...cornersOf(model, posed, geoms), ...tools.map(({ position }) => position)];
  const { centre } = boundsOf(points.length ? points : [ORIGIN]);
  const radius = points.reduce((most, point) => Math.max(most, distance(point, centre)), 0.02);
  return { title: "start", centre, radius, from: [0.8, -1, 0.6], tools, named: false };
}

/** Looks across the jaws, from a little ahead of them, with the gripper pointing down the picture. */
function closeUpOf(world: World, robot: RobotModel): Shot {
  const tool = poseOfFrame(world.posed(), robot.tool);
  const [approach, closing] = [robot.approachAxis, robot.closingAxis].map((axis) => rotate(tool.quat, axis));
  const across = cross(approach, closing);
  const side = scale(across, dot(across, UP) < -0.1 ? -1 : 1);
  const { gripperGeometry: geometry } = robot;
  const radius = geometry ? 0.8 * Math.max(maxWidthOf(geometry), geometry.depth) + 0.04 : 0.3 * wholeOf(world).radius;
  return {
    title: `${robot.id}/${robot.tool.name}`,
    centre: addScaled(tool.position, approach, -0.3 * radius),
    radius,
    from: add(side, add(scale(closing, 0.3), scale(approach, 0.2))),
    up: scale(approach, -1),
    tools: [tool],
    named: true,
  };
}

/** The picture, and over it the tools' axes, which nothing hides. */
function panelOf(scene: Scene, poses: Poses, shot: Shot, caption: string): OverlayOptions[] {
  const position = addScaled(shot.centre, normalized(shot.from), shot.radius / Math.sin(FOV_RAD / 2));
  const camera = { position, quat: lookingAt(position, shot.centre, shot.up) };
  const view = viewOf({ fov: FOV_RAD }, camera, WIDTH, HEIGHT);
  const axes = shot.tools.flatMap((tool) =>
    AXES.map((axis, index) => {
      const tip = addScaled(tool.position, rotate(tool.quat, axis), AXIS_LENGTH * shot.radius);
      return { index, from: pixelOf(view, camera, tool.position), to: pixelOf(view, camera, tip) };
    }),
  );
  const image = { rgb: scene.render(poses, view).rgb.slice(), width: WIDTH, height: HEIGHT };
  const labelAt = (index: number, [x, y]: number[]): Segment => ({ index, box: [x, y, x, y], color: "" });
  const labels = [labelAt(AXES.length, [1, 1]), ...(shot.named ? axes.map(({ index, to }) => labelAt(index, to)) : [])];
  drawLabels(image, labels, ["x", "y", "z", caption]);
  const lines = axes.map(
    ({ index, from, to }) => `<path d="M${from} L${to}" stroke="${AXIS_COLORS[index]}" stroke-width="3"/>`,
  );
  const border = `<rect width="${WIDTH}" height="${HEIGHT}" fill="none" stroke="white" stroke-width="2"/>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${HEIGHT}">${lines.join("")}${border}</svg>`;
  return [
    { input: Buffer.from(image.rgb), raw: { width: WIDTH, height: HEIGHT, channels: 3 } },
    { input: Buffer.from(svg) },
  ];
}

function pixelOf({ fx, fy, cx, cy }: View, camera: Pose, point: Vec3): number[] {
  const [x, y, z] = toLocal(camera, point);
  return [Math.round(cx - (fx * x) / z), Math.round(cy + (fy * y) / z)];
}
