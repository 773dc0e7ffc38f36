// Lists, adds, changes and removes registered units.
import { cpSync, existsSync } from "node:fs";
import type { Calibration } from "../../../hardware/drivers/driver.ts";
import { forgetTwinObjects } from "../../../hardware/twin/stored-objects.ts";
import { allUnits, findUnit, refuseLeader, type Unit, unitNamed } from "../../../hardware/units/registry.ts";
import type { UnitCamera } from "../../../hardware/units/unit.ts";
import type { Owner } from "../../../platform/access/owner.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { newId } from "../../../platform/ids.ts";
import { checkName } from "../../../platform/parse.ts";
import { Home } from "../../../platform/store/home.ts";
import { type DeviceProfile, isArm } from "../../../robot/profile.ts";
import type { WorldDefinition } from "../../../sim/definition.ts";
import { isModelPath } from "../../../sim/devices.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";
import type { CommonOptions } from "../options.ts";
import { asOwner } from "../owner.ts";
import { confirm, print, printJson, printTable } from "../terminal.ts";
import { samePort } from "./ports.ts";
import { copyTwinFiles, removeUnitFolder, twinFor, unitFolder } from "./twin-files.ts";

export function readUnits(options: CommonOptions): Promise<Unit[]> {
  return asOwner(options, async ({ store }) => allUnits(store));
}

export function readUnit(name: string, options: CommonOptions): Promise<Unit> {
  return asOwner(options, async ({ store }) => unitNamed(store, name));
}

/** Unit names are not case-sensitive. */
export function sameName(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}

/** A machine may be registered only once, or a grant on one name would bypass the limits on the other. */
export function refuseDuplicatePort(units: Unit[], unit: Pick<Unit, "name" | "port" | "serialNumber">): void {
  const duplicate = units.find(
    ({ name, port, serialNumber }) =>
      !sameName(name, unit.name) &&
      (serialNumber && unit.serialNumber ? serialNumber === unit.serialNumber : samePort(port, unit.port)),
  );
  if (duplicate)
    throw new ArmatureError(
      "wrong_state",
      `${unit.port} is already the unit ${duplicate.name}. Remove that one first.`,
    );
}

/** A warning for each command that changes a unit. */
export function voidsGrants(name: string): string {
  return `This changes ${name}, and so voids its grants.`;
}

export const UNREHEARSED_WARNING =
  "Nothing is rehearsed: an agent can drive it into the table, into itself or into anything near.";

/** Deletes a unit and its grants. Call it inside Store.write. Returns the unit's id, which names its folder. */
function deleteUnit({ store }: Owner, name: string): string | undefined {
  const record = store.get<{ record: string }>("SELECT record FROM units WHERE name = ?", name)?.record;
  store.run("DELETE FROM units WHERE name = ?", name);
  store.run("DELETE FROM grants WHERE target = ? COLLATE NOCASE", `unit:${name}`);
  return record && JSON.parse(record).id;
}

/** Registers a unit, or changes one, which voids its grants. `check` runs in the same transaction. */
export async function saveUnit(
  options: CommonOptions,
  unit: Unit,
  action: string,
  check?: (owner: Owner) => void,
): Promise<void> {
  const save = (owner: Owner): string | undefined => {
    check?.(owner);
    refuseDuplicatePort(allUnits(owner.store), unit);
    // A unit that is added again keeps its twin's objects. A new unit under a free name starts with none.
    if (!findUnit(owner.store, unit.name)) forgetTwinObjects(owner.store, unit.name);
    const old = deleteUnit(owner, unit.name);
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
      removeUnitFolder(home, unit.id);
      throw error;
    },
  );
  removeUnitFolder(home, old);
}

/** Saves a changed copy of a unit, unless something else has changed it since it was read. */
export async function changeUnit(
  options: CommonOptions,
  unit: Unit,
  changes: Partial<Unit>,
  action: string,
): Promise<void> {
  const home = new Home(options.home);
  const changed = { ...unit, ...changes, id: newId("unit") };
  if (existsSync(unitFolder(home, unit.id)))
    cpSync(unitFolder(home, unit.id), unitFolder(home, changed.id), { recursive: true });
  await saveUnit(options, changed, action, ({ store }) => {
    if (findUnit(store, unit.name)?.id !== unit.id)
      throw new ArmatureError("wrong_state", `${unit.name} was changed or removed meanwhile. Run this again.`);
  });
}

export async function acceptUnrehearsed(name: string, options: CommonOptions): Promise<void> {
  const unit = await readUnit(name, options);
  refuseLeader(unit);
  if (unit.twin || !isArm(unit.profile))
    throw new ArmatureError("invalid_argument", `${name} has a model or is not an arm, so there is nothing to accept.`);
  await confirm(`Let ${name} be armed, though it has no model. ${UNREHEARSED_WARNING}\n${voidsGrants(name)}`);
  await changeUnit(options, unit, { unrehearsed: true }, "unit accept");
  await (options.json ? printJson({ name, unrehearsed: true }) : print(`${name} can be armed, once you grant it.`));
}

export async function removeUnit(name: string, options: CommonOptions): Promise<void> {
  const remove = (owner: Owner): string | undefined => {
    forgetTwinObjects(owner.store, name);
    return deleteUnit(owner, unitNamed(owner.store, name).name);
  };
  removeUnitFolder(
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

export function showUnits(options: CommonOptions): Promise<void> {
  return asOwner(options, ({ store }) => {
    const units = allUnits(store).map(
      ({ name, profile, port, serialNumber, twin, verified, cameras, emulatorPid }) => ({
        name,
        device: profile.id,
        port,
        serialNumber,
        twin: !!twin,
        verified: !!verified,
        camera: !!cameras?.length,
        cameras: cameras?.map((camera) => camera.name),
        emulated: emulatorPid !== undefined,
      }),
    );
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
  cameras?: UnitCamera[];
}

/** This asks for no confirmation, so it must never replace a real unit: that would void its grants or take its name. */
export async function registerEmulated(
  options: CommonOptions,
  { world, ...emulated }: Emulated,
  sources: WorldSources,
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
  await copyTwinFiles(home, madeOfFiles ? unit : { ...unit, twin: undefined }, sources);
  await saveUnit(options, unit, "emulate", ({ store }) => {
    if (allUnits(store).some((other) => sameName(other.name, name)))
      throw new ArmatureError("wrong_state", `There is already a unit ${name}. Choose another name.`);
  });
  return async () => {
    const leave = (owner: Owner): string | undefined =>
      findUnit(owner.store, name)?.emulatorPid === process.pid ? deleteUnit(owner, name) : undefined;
    removeUnitFolder(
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
