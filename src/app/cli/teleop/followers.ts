// The arms that `teleop` and `replay` drive: real units, or the robots of a world that they launch.

import type { MappedArm } from "../../../hardware/teleop/mapping.ts";
import { refuseLeader, type Unit, unitNamed } from "../../../hardware/units/registry.ts";
import type { UnitCamera } from "../../../hardware/units/unit.ts";
import { ArmatureError, invalid, listed, quoted } from "../../../platform/errors.ts";
import type { Store } from "../../../platform/store/store.ts";
import { type ArmProfile, isArm } from "../../../robot/profile.ts";
import type { StreamReady } from "../../../robot/streaming/messages.ts";
import { layoutOfArms, type Units, type VectorLayout } from "../../../robot/vector-layout.ts";
import { deviceIds, readDevice } from "../../../sim/devices.ts";
import { openStream } from "../../sdk/stream.ts";
import type { OwnerSession } from "./owner-session.ts";

/** The ids that two arms have in a dataset, as in LeRobot. */
const SIDES = ["left", "right"];

export type FollowerUnit = Unit & { profile: ArmProfile };

/** An arm with an open channel. */
export interface Follower extends Omit<MappedArm, "profile">, Pick<StreamReady, "layout"> {
  /** Missing for a simulated robot that is not a built-in device. */
  profile?: ArmProfile;
  channel: string;
  /** The largest share of its top speed that it may be asked for. */
  maxSpeed: number;
  cameras: (Pick<UnitCamera, "name"> & Partial<UnitCamera>)[];
  /** For a simulated robot. */
  embodimentId?: string;
}

export function followerUnit(store: Store, name: string): FollowerUnit {
  const unit = unitNamed(store, name);
  refuseLeader(unit);
  if (!isArm(unit.profile)) throw invalid(`${name} is a G-code machine. Only an arm can follow.`);
  return { ...unit, profile: unit.profile };
}

async function openChannel({ url, credential, call }: OwnerSession, unit: string) {
  const { channel } = await call<{ channel: string }>("open_channel", { unit }).catch((error) => {
    if (!error.details?.channel) throw error;
    const advice = "End what is using it, or close its channel in the workbench (`armature open`).";
    throw new ArmatureError("wrong_state", `${unit} has an open channel already. ${advice}`);
  });
  const stream = await openStream(url, credential, channel, 1);
  stream.close();
  const { layout, maxSpeed, cameras } = stream.ready;
  return { channel, layout, maxSpeed, cameras: cameras.map((name) => ({ name })) };
}

export async function openUnit(session: OwnerSession, unit: FollowerUnit): Promise<Follower> {
  const { name, profile, calibration, cameras = [] } = unit;
  return { ...(await openChannel(session, name)), name, profile, calibration, cameras };
}

/** Launches a world, and opens its first robots. Of two, one named `left` comes first. */
export async function openWorld(
  session: OwnerSession,
  { world, seed, count, maxSpeed = 1 }: { world: string; seed?: number; count: number; maxSpeed?: number },
  unitNames: string[],
): Promise<Follower[]> {
  const { embodimentId } = await session.call<{ embodimentId: string }>("launch", { world, seed }).catch((error) => {
    if (error.code !== "not_found") throw error;
    throw new ArmatureError(
      "not_found",
      `${quoted(world)} is not one of the units (${listed(unitNames)}). ${error.message}`,
    );
  });
  const { units } = await session.call<{ units: { id: string; device: string }[] }>("list_units", {});
  const robots = units.filter(({ id }) => id.startsWith(`${embodimentId}/`));
  if (robots.length < count) throw invalid(`This takes ${count} robots, and ${world} has ${robots.length}.`);
  const isLeft = ({ id }: { id: string }): number => +(id === `${embodimentId}/${SIDES[0]}`);
  const chosen = robots.toSorted((one, other) => isLeft(other) - isLeft(one)).slice(0, count);
  return Promise.all(
    chosen.map(async ({ id, device }) => {
      const opened = await openChannel(session, id);
      // A model with the SO-101's joints and zeros is driven as one.
      const kind = deviceIds().includes(device) ? device : opened.layout.robotType === "so_follower" && "so101";
      const profile = kind ? (readDevice(kind) as ArmProfile) : undefined;
      return { ...opened, name: id.slice(embodimentId.length + 1), profile, maxSpeed, embodimentId };
    }),
  );
}

export function profileOf({ name, profile }: { name: string; profile?: ArmProfile }): ArmProfile {
  if (profile) return profile;
  throw invalid(`The robot ${name} is not a built-in device. Emulate it with its profile, and name that unit.`);
}

/** The id of each arm in `layoutOf`. */
export function robotIdsOf(layout: VectorLayout): string[] {
  return [...new Set(layout.state.map(({ robot }) => robot))];
}

/** How one arm, or a left and a right, appear in a dataset. */
export function layoutOf(arms: Pick<Follower, "name" | "profile">[], units: Units): VectorLayout {
  return layoutOfArms(
    arms.map((arm, at) => ({ id: arms.length > 1 ? SIDES[at] : arm.name, profile: profileOf(arm) })),
    units,
  );
}
