import { unknownName } from "../../platform/errors.ts";
import type { DevicePlacement } from "../definition.ts";
import type { MjModel } from "../engine.ts";
import { isFitted } from "./fitting-mark.ts";
import { nameOf, range } from "./tree.ts";

/** The keyframe that a device starts from, or with none, the world's own model: the one named, `home`, or the first. */
export function startKeyframeOf(
  model: MjModel,
  devices: DevicePlacement[],
  device?: DevicePlacement,
): number | undefined {
  const keys = new Map<string, number>();
  for (const key of range(model.nkey)) {
    const name = nameOf(model, "key", key);
    if (devices.find(({ id }) => name.startsWith(`${id}/`)) === device)
      keys.set(name.slice(device ? device.id.length + 1 : 0), key);
  }
  const named = device?.keyframe;
  if (named !== undefined && !keys.has(named)) throw unknownName("keyframe", named, keys.keys());
  return keys.get(named ?? "home") ?? (isFitted(model) ? [...keys.values()][0] : undefined);
}
