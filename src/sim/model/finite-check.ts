import { quoted } from "../../platform/errors.ts";
import type { MjModel } from "../engine.ts";
import { nameOf } from "./tree.ts";

/** Poses, masses and actuator gains. A bad number anywhere else shows as instability at the first step. */
const FIELDS = {
  geom: ["geom_pos", "geom_quat", "geom_size"],
  site: ["site_pos", "site_quat"],
  body: ["body_pos", "body_quat", "body_mass", "body_ipos"],
  joint: ["jnt_pos", "jnt_axis"],
  camera: ["cam_pos", "cam_quat", "cam_fovy"],
  actuator: ["actuator_gainprm", "actuator_biasprm", "actuator_gear"],
  key: ["key_qpos", "key_act", "key_ctrl", "key_mpos", "key_mquat"],
} as const;

/** Beyond any real model, and small enough that products stay finite. */
const MAX_MAGNITUDE = 1e30;

/** MuJoCo loads `nan` with only a warning, and overflows with none. */
export function unusableNumberIn(model: MjModel): string | undefined {
  const { ngeom, nsite, nbody, njnt, ncam, nactuator, nkey } = model;
  const counts = { geom: ngeom, site: nsite, body: nbody, joint: njnt, camera: ncam, actuator: nactuator, key: nkey };
  for (const kind of Object.keys(FIELDS) as (keyof typeof FIELDS)[]) {
    for (const field of FIELDS[kind]) {
      const values: Float64Array = model[field];
      const at = values.findIndex((value) => !(Math.abs(value) < MAX_MAGNITUDE));
      if (at < 0) continue;
      const name = nameOf(model, kind, Math.floor((at * counts[kind]) / values.length));
      return `The ${kind} ${quoted(name)} has ${values[at]} in its ${field.split("_")[1]}`;
    }
  }
  return undefined;
}
