import { inverse, multiply, type Quat, rotate } from "./rotation.ts";
import { add, subtract, type Vec3 } from "./vector.ts";

export interface Pose {
  position: Vec3;
  quat: Quat;
}

/** `local`, given in the frame of `parent`, in the frame that `parent` is given in. */
export function compose(parent: Pose, local: Pose): Pose {
  return {
    position: add(parent.position, rotate(parent.quat, local.position)),
    quat: multiply(parent.quat, local.quat),
  };
}

export function toLocal(frame: Pose, point: Vec3): Vec3 {
  return rotate(inverse(frame.quat), subtract(point, frame.position));
}
