import { ArmatureError } from "../../../platform/errors.ts";
import { type ArmProfile, type DeviceProfile, isArm } from "../../../robot/profile.ts";
import type { WorldDefinition } from "../../../sim/definition.ts";
import { deviceIds, readDevice } from "../../../sim/devices.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";
import { readWorld } from "../../../sim/world-files.ts";
import type { EmulatorScene } from "./physics-process.ts";

/** This lets an SO-100 take an SO-101's place. */
function hasSameJoints(device: string, { joints }: ArmProfile): boolean {
  const builtIn = deviceIds().includes(device) ? readDevice(device) : undefined;
  return !!builtIn && isArm(builtIn) && Object.keys(builtIn.joints).join() === Object.keys(joints).join();
}

/** The world that an emulated arm is to stand in: a built-in one, or one in the project's worlds/. */
export function sceneFor(
  profile: DeviceProfile,
  name: string,
  seed: number | undefined,
  sources: WorldSources,
): EmulatorScene {
  if (!isArm(profile) || !profile.model || profile.leader)
    throw new ArmatureError("invalid_argument", `${profile.id} has no model to stand in a world. Leave out --world.`);
  const definition = readWorld(name, sources);
  const { devices = [] } = definition;
  const robot =
    devices.find(({ device }) => device === profile.id || device === profile.model) ??
    devices.find(({ device }) => hasSameJoints(device, profile));
  if (!robot)
    throw new ArmatureError(
      "invalid_argument",
      `The world ${name} has no ${profile.model} among its devices. Choose one that has, such as simulation/desk.`,
    );
  const placed = { ...robot, device: profile.model, args: profile.args };
  const withArm = { ...definition, devices: devices.map((device) => (device === robot ? placed : device)) };
  return { definition: withFixedSizes(withArm), seed, sources, robotId: robot.id };
}

/** The twin knows each fixed object as it is laid out, so a seed must not change its size. */
function withFixedSizes(definition: WorldDefinition): WorldDefinition {
  const { randomize, objects = [] } = definition;
  if (!randomize?.objects) return definition;
  const ranges = Object.entries(randomize.objects).map(([id, half]) =>
    objects.some((object) => object.id === id && object.fixed) ? [id, { ...half, scale: undefined }] : [id, half],
  );
  return { ...definition, randomize: { ...randomize, objects: Object.fromEntries(ranges) } };
}

/** The world as a twin may know it: the fixed objects, and none of the loose ones. */
export function withoutLooseObjects({ randomize: _, state: __, ...definition }: WorldDefinition): WorldDefinition {
  return { ...definition, objects: definition.objects?.filter(({ fixed }) => fixed) };
}
