import { ArmatureError, unknownName } from "../../platform/errors.ts";
import type { Pose } from "../../robot/geometry/pose.ts";
import { fromAxes, multiply, rotate } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { AXES, add, length, normalized, scale, vec3At } from "../../robot/geometry/vector.ts";
import { checkPixel } from "../arguments.ts";
import { castRay } from "../collision/raycast.ts";
import { type MjData, mujoco } from "../engine.ts";
import type { Camera } from "../model/cameras.ts";
import { LAST_DRAWN_GROUP, poseOfFrame, range, rgbaOf } from "../model/tree.ts";
import { type DrawResult, draw } from "../render/drawing.ts";
import type { Output } from "../render/outputs.ts";
import type { View } from "../render/scene.ts";
import type { Segment } from "../render/segments.ts";
import type { CameraView, LocateResult } from "../results.ts";
import type { World } from "./world.ts";

export interface CameraRequest {
  camera?: string;
  width: number;
  height: number;
}

export interface ObserveOptions extends CameraRequest {
  depth?: boolean;
  segmentation?: boolean;
  labels?: boolean;
  /** For `rgbOf`: an earlier picture of this size, which it may overwrite. */
  into?: Uint8Array;
  /** The picture is drawn smaller until its images together fit in this. */
  maxBytes?: number;
}

const DRAWN_GROUPS = range(6).map((group) => +(group <= LAST_DRAWN_GROUP));
/** The renderer sees through a shape with less alpha than this. */
const MIN_OPAQUE_ALPHA = 0.5;

/** A picture as a program gets it. Rows run from the top, and a pixel's red, green and blue lie together. */
interface Pixels extends PictureDetails {
  rgb: Uint8Array;
  /** In metres along the optical axis. 0 is nothing. */
  depth?: Float32Array;
  /** An index into `ids`, or -1. */
  segmentation?: Int32Array;
  ids?: string[];
}

type PictureDetails = Omit<CameraView, "jpeg" | "depthPng" | "segmentationPng">;

/** One moment of a world, as a camera sees it. */
interface Capture {
  drawAs<Kind extends Output>(output: Kind, width: number, height: number): Promise<DrawResult<Kind>>;
  names: string[];
  detailsOf(size: { width: number; height: number }, segments: Segment[], coloured?: boolean): PictureDetails;
}

async function withCapture<Picture>(
  world: World,
  options: ObserveOptions,
  render: (capture: Capture) => Promise<Picture>,
  signal?: AbortSignal,
): Promise<Picture> {
  const camera = cameraNamed(world, options.camera);
  const compiled = world.compiled.retain();
  try {
    // Copied before the first await: the world may move on, or close, while the picture is made.
    const posed = world.posed();
    const poses = { positions: posed.geom_xpos.slice(), rotations: posed.geom_xmat.slice() };
    const pose = cameraPose(world, posed, camera);
    const simTime = rounded(world.data.time);
    const owners = [...compiled.objects, ...compiled.robots];
    const indices = new Map<unknown, number>(owners.map((owner, index) => [owner, index]));
    const segmentOfShape = compiled.model.geom_bodyid.map(
      (body: number) => indices.get(compiled.owners.get(body)) ?? -1,
    );
    const names = owners.map(({ id }) => id);
    const scene = await compiled.scene();

    const detailsOf: Capture["detailsOf"] = ({ width, height }, segments, coloured) => {
      const { fx, fy, cx, cy } = viewOf(camera, pose, width, height);
      const detections = (robots: boolean): CameraView["objects"] =>
        segments
          .filter(({ index }) => index >= compiled.objects.length === robots)
          .map(({ index, box, color }) => ({
            id: names[index],
            box,
            segment: coloured ? color : undefined,
          }));
      return {
        camera: camera.id,
        width,
        height,
        simTime,
        intrinsics: { fx: rounded(fx, 3), fy: rounded(fy, 3), cx, cy },
        // A rotation of 180° about X takes MuJoCo's camera frame to the optical one.
        pose: { position: rounded(pose.position, 6), quat: rounded(multiply(pose.quat, [0, 1, 0, 0]), 6) },
        objects: detections(false),
        robots: detections(true),
      };
    };
    const { labels, depth, segmentation, into } = options;
    const wanted = { segmentOfShape, names, labels, depth, segmentation, into };
    const requester = { principal: world.principal ?? "", signal };
    const drawAs: Capture["drawAs"] = (output, width, height) =>
      draw(scene, { output, poses, view: viewOf(camera, pose, width, height), options: wanted }, requester);
    return await render({ drawAs, names, detailsOf });
  } finally {
    compiled.release();
  }
}

export function observe(world: World, options: ObserveOptions, signal?: AbortSignal): Promise<CameraView> {
  const render = async ({ drawAs, detailsOf }: Capture): Promise<CameraView> => {
    for (let { width, height } = options; ; ) {
      const { segments, ...images } = await drawAs("encoded", width, height);
      const bytes = images.jpeg.length + (images.depthPng?.length ?? 0) + (images.segmentationPng?.length ?? 0);
      if (bytes <= (options.maxBytes ?? Infinity)) {
        const shrunk = width !== options.width || height !== options.height;
        const note = shrunk
          ? `Drawn at ${width}×${height} to keep the result under 1 MB. Give that size to locate.`
          : undefined;
        return { ...detailsOf({ width, height }, segments, options.segmentation), note, ...images };
      }
      // Compressed size falls more slowly than area does.
      const share = 0.95 * ((options.maxBytes ?? 0) / bytes) ** 0.7;
      [width, height] = [width, height].map((side) => Math.max(16, Math.floor(side * share)));
    }
  };
  return withCapture(world, options, render, signal);
}

export function pixelsOf(world: World, options: ObserveOptions): Promise<Pixels> {
  return withCapture(world, options, async ({ drawAs, detailsOf, names }) => {
    const { segments, ...arrays } = await drawAs("raw", options.width, options.height);
    return { ...detailsOf(options, segments), ...arrays, ids: options.segmentation ? names : undefined };
  });
}

/** The colours alone, without the work of finding what is in the picture. */
export function rgbOf(world: World, request: CameraRequest & Pick<ObserveOptions, "into">): Promise<Uint8Array> {
  return withCapture(world, request, async ({ drawAs }) => (await drawAs("rgb", request.width, request.height)).rgb);
}

/** What a pixel shows, by a ray through the true shapes. */
export function locate(
  world: World,
  { camera: id, width, height }: CameraRequest,
  [u, v]: [number, number],
): LocateResult {
  checkPixel([u, v], { width, height });
  const camera = cameraNamed(world, id);
  const posed = world.posed();
  const pose = cameraPose(world, posed, camera);
  const { fx, fy, cx, cy } = viewOf(camera, pose, width, height);
  const atUnitDepth: Vec3 = [(u - cx) / fx, (cy - v) / fy, -1];
  const direction = rotate(pose.quat, normalized(atUnitDepth));
  const hit = castRay(
    world.model,
    posed,
    pose.position,
    direction,
    (geom) => rgbaOf(world.model, geom)[3] >= MIN_OPAQUE_ALPHA,
    DRAWN_GROUPS,
  );
  if (!hit)
    throw new ArmatureError(
      "not_found",
      `Pixel [${u}, ${v}] shows only background. Choose one inside a box that observe reports.`,
    );
  const owner = world.compiled.owners.get(world.model.geom_bodyid[hit.geom]);
  return {
    position: rounded(add(pose.position, scale(direction, hit.distance)), 5),
    objectId: owner && "kind" in owner ? owner.id : null,
    surface: world.compiled.labelOf(hit.geom),
    normal: rounded(hit.normal, 3),
    depth: rounded(hit.distance / length(atUnitDepth), 5),
  };
}

export function cameraNamed({ compiled: { cameras } }: World, id: string | undefined): Camera {
  const camera = id === undefined ? cameras[0] : cameras.find((one) => one.id === id);
  if (!camera)
    throw unknownName(
      "camera",
      id ?? "",
      cameras.map((one) => one.id),
    );
  return camera;
}

function cameraPose({ model }: World, posed: MjData, { source }: Camera): Pose {
  if (typeof source !== "number") return poseOfFrame(posed, { body: source.body, offset: source });
  mujoco.mj_comPos(model, posed);
  mujoco.mj_camlight(model, posed);
  const rows: Float64Array = posed.cam_xmat.subarray(9 * source);
  const [x, y, z] = range(3).map((column): Vec3 => [rows[column], rows[3 + column], rows[6 + column]]);
  return { position: vec3At(posed.cam_xpos, source), quat: fromAxes(x, y, z) };
}

export function viewOf({ fov }: Pick<Camera, "fov">, { position, quat }: Pose, width: number, height: number): View {
  const columns = AXES.map((axis) => rotate(quat, axis));
  const rotation = range(9).map((at) => columns[at % 3][Math.floor(at / 3)]);
  const focal = height / 2 / Math.tan(fov / 2);
  return { width, height, position, rotation, fx: focal, fy: focal, cx: (width - 1) / 2, cy: (height - 1) / 2 };
}
