// The register of real machines: what is in it, and each way that it changes.
import { cpSync, existsSync } from "node:fs";
import type { Owner } from "../access/owner.ts";
import { forgetTwinObjects } from "../control/twin-objects.ts";
import { allUnits, findUnit, type Unit, type UnitCamera, unitNamed } from "../control/units.ts";
import { ArmatureError } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import { checkName } from "../core/parse.ts";
import type { Calibration } from "../drivers/contracts.ts";
import { type DeviceProfile, isArm } from "../robot/profile.ts";
import type { WorldDefinition } from "../sim/definition.ts";
import { isModelPath } from "../sim/devices.ts";
import type { Sources } from "../sim/model/compose.ts";
import { Home } from "../store/home.ts";
import type { Common } from "./options.ts";
import { asOwner } from "./owner.ts";
import { confirm, print, printJson, printTable } from "./terminal.ts";
import { samePort } from "./unit/ports.ts";
import { folderOf, pinTwin, removeFolder, twinFor } from "./unit/twin.ts";

export function readUnits(options: Common): Promise<Unit[]> {
  return asOwner(options, async ({ store }) => allUnits(store));
}

export function readUnit(name: string, options: Common): Promise<Unit> {
  return asOwner(options, async ({ store }) => unitNamed(store, name));
}

/** Names that differ only in case are one unit's. */
export function sameName(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}

/** One machine is one unit, or a grant on one name would get round the limits on the other. */
export function refuseRival(units: Unit[], unit: Pick<Unit, "name" | "port" | "serialNumber">): void {
  const rival = units.find(
    ({ name, port, serialNumber }) =>
      !sameName(name, unit.name) &&
      (serialNumber && unit.serialNumber ? serialNumber === unit.serialNumber : samePort(port, unit.port)),
  );
  if (rival)
    throw new ArmatureError("wrong_state", `${unit.port} is already the unit ${rival.name}. Remove that one first.`);
}

/** For the plan of each command that changes a unit. */
export function voidsGrants(name: string): string {
  return `This changes ${name}, and so voids its grants.`;
}

export const UNREHEARSED =
  "Nothing is rehearsed: an agent can drive it into the table, into itself or into anything near.";

/** Takes the unit of that name away, with its grants. Inside Store.write. Returns the folder that it had. */
function forget({ store }: Owner, name: string): string | undefined {
  const record = store.get<{ record: string }>("SELECT record FROM units WHERE name = ?", name)?.record;
  store.run("DELETE FROM units WHERE name = ?", name);
  store.run("DELETE FROM grants WHERE target = ? COLLATE NOCASE", `unit:${name}`);
  return record && JSON.parse(record).id;
}

/** Registers a unit, or changes one, which voids its grants. `check` runs in the same transaction. */
export async function saveUnit(
  options: Common,
  unit: Unit,
  action: string,
  check?: (owner: Owner) => void,
): Promise<void> {
  const save = (owner: Owner): string | undefined => {
    check?.(owner);
    refuseRival(allUnits(owner.store), unit);
    // A unit that is added again stands among the same things. Another that takes a free name does not.
    if (!findUnit(owner.store, unit.name)) forgetTwinObjects(owner.store, unit.name);
    const old = forget(owner, unit.name);
    owner.store.run("INSERT INTO units VALUES (?, ?)", unit.name, JSON.stringify(unit));
    return old;
  };
  const describe = (): object => ({
    action,
    name: unit.name,
    device: unit.profile.id,
    port: unit.port,
    verified: !!unit.verified,
    unrehearsed: unit.unrehearsed || undefined,
  });
  const home = new Home(options.home);
  const old = await asOwner(options, (owner) => owner.journal.recordChange(() => save(owner), describe)).catch(
    (error) => {
      removeFolder(home, unit.id);
      throw error;
    },
  );
  removeFolder(home, old);
}

/** Saves a changed copy of a unit, unless something else has changed it since it was read. */
export async function changeUnit(options: Common, unit: Unit, changes: Partial<Unit>, action: string): Promise<void> {
  const home = new Home(options.home);
  const changed = { ...unit, ...changes, id: newId("unit") };
  if (existsSync(folderOf(home, unit.id)))
    cpSync(folderOf(home, unit.id), folderOf(home, changed.id), { recursive: true });
  await saveUnit(options, changed, action, ({ store }) => {
    if (findUnit(store, unit.name)?.id !== unit.id)
      throw new ArmatureError("wrong_state", `${unit.name} was changed or removed meanwhile. Run this again.`);
  });
}

export async function acceptUnrehearsed(name: string, options: Common): Promise<void> {
  const unit = await readUnit(name, options);
  if (unit.twin || !isArm(unit.profile))
    throw new ArmatureError("invalid_argument", `${name} is no arm without a model, so there is nothing to accept.`);
  await confirm(`Let ${name} be armed, though it has no model. ${UNREHEARSED}\n${voidsGrants(name)}`);
  await changeUnit(options, unit, { unrehearsed: true }, "unit accept");
  await (options.json ? printJson({ name, unrehearsed: true }) : print(`${name} can be armed, once you grant it.`));
}

export async function removeUnit(name: string, options: Common): Promise<void> {
  const remove = (owner: Owner): string | undefined => {
    forgetTwinObjects(owner.store, name);
    return forget(owner, unitNamed(owner.store, name).name);
  };
  removeFolder(
    new Home(options.home),
    await asOwner(options, (owner) =>
      owner.journal.recordChange(
        () => remove(owner),
        () => ({ action: "unit remove", name }),
      ),
    ),
  );
  await (options.json ? printJson({ removed: name }) : print(`Removed ${name}, with its grants.`));
}

export function showUnits(options: Common): Promise<void> {
  return asOwner(options, ({ store }) => {
    const units = allUnits(store).map(({ name, profile, port, serialNumber, twin, verified, camera, emulatorPid }) => ({
      name,
      device: profile.id,
      port,
      serialNumber,
      twin: !!twin,
      verified: !!verified,
      camera: !!camera,
      emulated: emulatorPid !== undefined,
    }));
    if (options.json) return printJson({ units });
    const traits = ["twin", "verified", "camera", "emulated"] as const;
    return printTable(
      ["NAME", "DEVICE", "PORT", "HAS"],
      units.map((unit) => [unit.name, unit.device, unit.port, traits.filter((trait) => unit[trait]).join(", ")]),
    );
  });
}

interface Emulated {
  name: string;
  profile: DeviceProfile;
  port: string;
  calibration?: Calibration;
  lateStop: boolean;
  world?: WorldDefinition;
  camera?: UnitCamera;
}

/** It asks nothing, so it may never take the place of a real unit, whose grants it would void or whose name it would borrow. */
export async function registerEmulated(
  options: Common,
  { world, ...emulated }: Emulated,
  sources: Sources,
): Promise<() => Promise<void>> {
  const { name, profile } = emulated;
  checkName(name);
  const home = new Home(options.home);
  const twin = twinFor(profile, world);
  // An emulated arm can hit nothing real.
  const unit: Unit = {
    ...emulated,
    id: newId("unit"),
    twin,
    unrehearsed: isArm(profile) && !twin,
    emulatorPid: process.pid,
  };
  const madeOfFiles =
    world?.mjcf?.toString().includes("file") || unit.twin?.devices?.some(({ device }) => isModelPath(device));
  await pinTwin(home, madeOfFiles ? unit : { ...unit, twin: undefined }, sources);
  await saveUnit(options, unit, "emulate", ({ store }) => {
    if (allUnits(store).some((other) => sameName(other.name, name)))
      throw new ArmatureError("wrong_state", `There is already a unit ${name}. Choose another name.`);
  });
  return async () => {
    const leave = (owner: Owner): string | undefined =>
      findUnit(owner.store, name)?.emulatorPid === process.pid ? forget(owner, name) : undefined;
    removeFolder(
      home,
      await asOwner(options, (owner) =>
        owner.journal.recordChange(
          () => leave(owner),
          () => ({ action: "emulator ended", name }),
        ),
      ),
    );
  };
}
