import type { Pose } from "../../robot/geometry/pose.ts";
import { lookingAt } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, distance, normalized, ORIGIN, scale, vec3At } from "../../robot/geometry/vector.ts";
import { type CameraDefinition, DEFAULT_FOV_RAD } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import type { RobotModel } from "./robots.ts";
import { boundsOf, cornersOf, jointsAbove, nameOf, PLANE, poseOfFrame, range } from "./tree.ts";

export interface Camera {
  id: string;
  /** Vertical, in radians. */
  fov: number;
  /** One of the model's cameras, or a fixed pose that looks along its -Z with its Y up. */
  source: number | Pose;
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
  const cameras = own.map((source, index) => {
    const isUnique = shortNames.indexOf(shortNames[index]) === shortNames.lastIndexOf(shortNames[index]);
    return { id: (isUnique ? shortNames : names)[index], fov: (model.cam_fovy[source] * Math.PI) / 180, source };
  });
  const rides = (source: number): boolean => model.body_weldid[model.cam_bodyid[source]] !== 0;
  const rank = ({ id, source }: (typeof cameras)[number]): number =>
    defined.some((camera) => camera.id === id) ? 0 : 1 + +rides(source);
  cameras.sort((a, b) => rank(a) - rank(b));
  if (!own.every(rides)) return cameras;
  const added = defaultCameras(model, posed, robots).filter(({ id }) => !cameras.some((camera) => camera.id === id));
  return [...added, ...cameras];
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
    return { id, fov: DEFAULT_FOV_RAD, source: { position, quat: lookingAt(position, centre) } };
  };
  return [from("overview", [0.8, -1, 0.6]), from("top", [0, 0, 1])];
}
