import { invalid, unknownName } from "../../platform/errors.ts";
import { compose, type Pose } from "../../robot/geometry/pose.ts";
import { lookingAt, quatAt } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, distance, normalized, ORIGIN, scale, vec3At } from "../../robot/geometry/vector.ts";
import { type CameraDefinition, DEFAULT_FOV_RAD } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { framesIn } from "./linkage.ts";
import type { RobotModel } from "./robots.ts";
import { boundsOf, cornersOf, type Frame, jointsAbove, nameOf, PLANE, poseOfFrame, range } from "./tree.ts";

export interface Camera {
  id: string;
  /** Vertical, in radians. */
  fov: number;
  /** One of the model's cameras, or a pose in a body's frame that looks along its -Z with its Y up. */
  source: number | (Pose & { body: number });
}

/** The definition's cameras come first. A model with no fixed camera gets `overview` and `top`. */
export function findCameras(
  model: MjModel,
  posed: MjData,
  robots: RobotModel[],
  defined: CameraDefinition[],
): Camera[] {
  const perspective = mujoco.mjtProjection.mjPROJ_PERSPECTIVE.value;
  const own = range(model.ncam).filter((camera) => model.cam_projection[camera] === perspective);
  const names = own.map((camera) => nameOf(model, "camera", camera));
  const shortNames = names.map((name) => name.slice(name.indexOf("/") + 1));
  const mounted = defined.filter(({ on }) => on !== undefined).map((camera) => mountedCamera(model, robots, camera));
  const taken = [...shortNames, ...mounted.map(({ id }) => id)];
  const cameras: Camera[] = own.map((source, index) => {
    const isUnique = taken.indexOf(shortNames[index]) === taken.lastIndexOf(shortNames[index]);
    return { id: (isUnique ? shortNames : names)[index], fov: (model.cam_fovy[source] * Math.PI) / 180, source };
  });
  for (const camera of mounted) {
    if (cameras.some(({ id }) => id === camera.id))
      throw invalid(`There are two cameras named ${camera.id}. Rename one.`);
    cameras.push(camera);
  }
  const rides = ({ source }: Camera): boolean =>
    model.body_weldid[typeof source === "number" ? model.cam_bodyid[source] : source.body] !== 0;
  const added = cameras.every(rides) ? defaultCameras(model, posed, robots) : [];
  const all = [...added.filter(({ id }) => !cameras.some((camera) => camera.id === id)), ...cameras];
  const rank = (camera: Camera): number => {
    const at = defined.findIndex(({ id }) => id === camera.id);
    return at < 0 ? defined.length + +rides(camera) : at;
  };
  return all.sort((a, b) => rank(a) - rank(b));
}

/** `on` is a robot's id, a slash, and one of its links or sites. */
function mountedCamera(model: MjModel, robots: RobotModel[], camera: CameraDefinition): Camera {
  const { id, on = "", position, lookAt, up, fov = DEFAULT_FOV_RAD } = camera;
  const framesOf = (robot: RobotModel): [string, Frame][] =>
    [...framesIn(model, robot), robot.tool].map((frame) => [`${robot.id}/${frame.name}`, frame]);
  const named = robots.filter((robot) => on.startsWith(`${robot.id}/`));
  const frames = new Map((named.length ? named : robots).flatMap(framesOf));
  const frame = frames.get(on);
  if (!frame) throw unknownName(`link for the camera ${id} named`, on, frames.keys());
  const { body, site, offset } = frame;
  const mount =
    offset ?? (site !== undefined && { position: vec3At(model.site_pos, site), quat: quatAt(model.site_quat, site) });
  const pose = { position, quat: lookingAt(position, lookAt, up) };
  return { id, fov, source: { body, ...(mount ? compose(mount, pose) : pose) } };
}

/** Two cameras that see all that moves, and most of what the arms can reach. */
function defaultCameras(model: MjModel, posed: MjData, robots: RobotModel[]): Camera[] {
  const [types, bodyOf, weldOf]: Int32Array[] = [model.geom_type, model.geom_bodyid, model.body_weldid];
  const finite = range(model.ngeom).filter((geom) => types[geom] !== PLANE);
  const ofInterest = finite.filter((geom) => {
    const body = bodyOf[geom];
    return weldOf[body] !== 0 || robots.some(({ bodies }) => bodies.has(body));
  });
  const corners = cornersOf(model, posed, ofInterest.length ? ofInterest : finite);
  const { centre } = boundsOf(corners.length ? corners : [ORIGIN]);
  const spans = robots.map(({ tool }) => {
    const points = jointsAbove(model, tool.body).map((joint) => vec3At(posed.xanchor, joint));
    points.push(poseOfFrame(posed, tool).position);
    return points.slice(1).reduce((sum, point, index) => sum + distance(point, points[index]), 0);
  });
  const extent = corners.reduce((most, corner) => Math.max(most, distance(corner, centre)), 0);
  const radius = Math.max(0.05, 1.1 * extent, ...spans.map((span) => 0.75 * span));
  const from = (id: string, direction: Vec3): Camera => {
    const position = add(centre, scale(normalized(direction), radius / Math.sin(DEFAULT_FOV_RAD / 2)));
    return { id, fov: DEFAULT_FOV_RAD, source: { body: 0, position, quat: lookingAt(position, centre) } };
  };
  return [from("overview", [0.8, -1, 0.6]), from("top", [0, 0, 1])];
}
