import type { Cameras } from "../hardware/cameras/cameras.ts";
import { cameraOf } from "../hardware/cameras/observe.ts";
import { type Channels, simulatedParts } from "../hardware/channels/channels.ts";
import { unitNamed } from "../hardware/units/registry.ts";
import type { Permission } from "../platform/access/grants.ts";
import type { Call } from "../platform/access/tool.ts";
import { ArmatureError } from "../platform/errors.ts";
import type { Store } from "../platform/store/store.ts";
import { isArm } from "../robot/profile.ts";
import { layoutOfArms } from "../robot/vector-layout.ts";
import { checkUnitAlone, READ } from "../sim/arguments.ts";
import type { Address, Embodiments } from "../sim/host/embodiments.ts";
import type { DraftState, RecordingInfo } from "./format.ts";
import { type RecordingSource, WorldSource } from "./world-source.ts";

export interface SubjectServices {
  store: Store;
  embodiments: Embodiments;
  channels: Channels;
  cameras: Cameras;
}

export interface RecordingRequest extends Address {
  unit?: string;
  camera?: string;
  picturesPerSecond?: number;
}

/** What can be recorded. */
export interface Subject {
  /** An embodiment's id, or a real unit's name. */
  key: string;
  about: Pick<RecordingInfo, "kind" | "subject" | "camera" | "cameras" | "layouts">;
  need: Permission;
  isGone(): boolean;
  open(draftState: DraftState): Promise<RecordingSource>;
}

/** For a simulated robot, the subject is its whole world. */
export function subjectOf(
  services: SubjectServices,
  call: Call,
  { unit, camera, ...where }: RecordingRequest,
): Subject {
  if (unit === undefined) return worldSubject(services, call, where, camera);
  checkUnitAlone(call, where);
  const simulated = simulatedParts(unit);
  return simulated ? worldSubject(services, call, simulated, camera) : unitSubject(services, unit, camera);
}

function worldSubject({ embodiments }: SubjectServices, call: Call, where: Address, camera?: string): Subject {
  const embodiment = embodiments.find(call, where);
  const key = embodiment.embodimentId;
  return {
    key,
    about: { kind: "sim", subject: embodiment.world, camera },
    need: READ,
    isGone: () => !embodiments.list(call.caller).some(({ embodimentId }) => embodimentId === key),
    async open(draftState) {
      const source = new WorldSource(draftState);
      await embodiments.use(embodiment, (world) => source.moveTo(world));
      return source;
    },
  };
}

function unitSubject({ store, channels, cameras }: SubjectServices, name: string, camera?: string): Subject {
  const unit = unitNamed(store, name);
  const channel = channels.of(unit.name);
  if (!channel)
    throw new ArmatureError(
      "wrong_state",
      `${name} is measured only while a channel is open. Call open_channel first.`,
    );
  const { name: id, profile, cameras: all = [] } = unit;
  const own = camera === "twin" ? [] : camera === undefined || !all.length ? all : [cameraOf(unit, camera)];
  const layouts = isArm(profile)
    ? { lerobot: layoutOfArms([{ id, profile }], "lerobot"), si: layoutOfArms([{ id, profile }], "si") }
    : undefined;
  const feeds = own.map((one) => (after: number) => cameras.frame(one, after));
  return {
    key: id,
    about: { kind: "real", subject: id, camera: own[0] && "real", cameras: own.map((one) => one.name), layouts },
    need: { on: `unit:${unit.name}`, verb: "read" },
    isGone: () => channel.state === "closed",
    open: async (draftState) => (await import("./unit-source.ts")).UnitSource.start(channel, draftState, feeds),
  };
}
