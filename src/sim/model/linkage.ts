import type { MjModel } from "../engine.ts";
import type { Actuator } from "./actuators.ts";
import type { Coupling } from "./mimic-joints.ts";
import { type Frame, nameOf, range } from "./tree.ts";

/** A robot's parts, before anything is known of what they are for. */
export interface Linkage {
  /** The prefix of its parts' names in the model. Callers use the names without it. */
  prefix: string;
  bodies: Set<number>;
  /** Its hinges and slides. */
  movable: number[];
  couplings: Map<number, Coupling>;
  actuators: Actuator[];
}

/** Its bodies and then its sites, under the names that callers use. */
export function framesIn(model: MjModel, { bodies, prefix }: Pick<Linkage, "bodies" | "prefix">): Frame[] {
  const frames: Frame[] = [
    ...[...bodies].map((body) => ({ name: nameOf(model, "body", body), body })),
    ...range(model.nsite).map((site) => ({ name: nameOf(model, "site", site), body: model.site_bodyid[site], site })),
  ];
  return frames
    .filter(({ body }) => bodies.has(body))
    .map((frame) => ({ ...frame, name: frame.name.replace(prefix, "") }));
}
